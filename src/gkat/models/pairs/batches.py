"""Batches of pairs, each with only the nodes that it reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from gkat.loaders.batch import Batch, Loader, Step, as_features, dense
from gkat.models.pairs.table import Table
from gkat.nn.pair_attention import Shared
from gkat.nn.pair_model import Between

_ANSWERED, _EPOCH_ROWS = 8192, 100_000


def batch_of(task: Any, table: Table, device: torch.device) -> Batch:
    nodes, places = np.unique(table.nodes, return_inverse=True)
    if nodes[0] < 0:
        nodes, places = nodes[1:], places - 1
    x, places = task.whole.graph.x, places.reshape(table.nodes.shape)
    shared = Shared.of(places[:, :2].T, places[:, 2:], table.sides, len(nodes), device)
    between = Between(shared, dense(table.structure[nodes], device))
    given = as_features(x[nodes % x.shape[0]], device), between, dense(table.values, device)
    return Batch(*given, table.rows, dense(task.y[table.rows], device))


def batches(task: Any, table: Table, device: torch.device) -> Iterator[Batch]:
    for start in range(0, len(table.rows), _ANSWERED):
        yield batch_of(task, table.take(slice(start, start + _ANSWERED)), device)


@dataclass(eq=False)
class PairLoader(Loader):
    """An epoch is a pass over the rows, or over a fresh sample of many."""

    tables: tuple[Table, Table]
    """Of training and of validation."""
    device: torch.device

    def __post_init__(self) -> None:
        self.epoch_rows = min(len(self.train.rows), _EPOCH_ROWS)
        self._validation = list(batches(self.val.task, self.tables[1], self.device))

    def epoch(self, done: int) -> Iterator[Step]:
        for _ in range(self.passes):
            order = torch.randperm(len(self.train.rows))[: int(self.epoch_rows)]
            for places in order.split(self.batch_size):
                batch = batch_of(self.train.task, self.tables[0].take(places.numpy()), self.device)
                yield Step(batch, batch.rows, len(batch.rows))

    def validation(self) -> Iterator[Batch]:
        return iter(self._validation)

    def typical(self) -> Batch:
        step = max(len(self.train.rows) // _ANSWERED, 1)
        return batch_of(self.train.task, self.tables[0].take(slice(None, None, step)), self.device)
