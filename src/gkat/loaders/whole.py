"""Training and prediction on whole graphs: full-batch on one, or mini-batches of many."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gkat.loaders.batch import Batch, Loader, Step
from gkat.loaders.graphs import Graphs
from gkat.loaders.masked_labels import MaskedLabels, folds


@dataclass(eq=False)
class WholeLoader(Loader):
    """An epoch is `passes` over the training rows. With `known` labels, a pass hides some."""

    def __post_init__(self) -> None:
        self.epoch_rows = float(self.passes * len(self.train.rows))
        self.graphs: Graphs = self.source_of(self.train.task)
        self.labels = _masked(self.graphs, self.known)
        self.grown = self.val.task is not self.train.task
        later = self.source_of(self.val.task) if self.grown else self.graphs
        batches = later.batches(self.shard.share(self.val.rows))
        self.val_batches = [_show(batch, self.labels) for batch in batches]

    def epoch(self, done: int) -> Iterator[Step]:
        graphs, labels = self.graphs, self.labels
        for number in range(done + 1, done + 1 + self.passes):
            drawn = labels.draw(number) if labels else self._shuffled()
            for rows in graphs.plan(drawn, self.batch_size, self.shard.size):
                batch = _show(graphs.batch(self.shard.at_least_one(rows)), labels, hidden=rows)
                yield Step(batch, rows, len(self.train.rows if labels else rows))

    def validation(self) -> Iterator[Batch]:
        return iter(self.val_batches)

    def typical(self) -> Batch:
        return next(self.graphs.batches(self._shuffled()))

    def earlier_graph(self) -> Batch | None:
        return _show(self.graphs.batch(self.train.rows), self.labels) if self.grown else None

    def _shuffled(self) -> np.ndarray:
        return self.train.rows[torch.randperm(len(self.train.rows)).numpy()]


def each_row(
    graphs: Graphs, known: np.ndarray | None, compute: Callable[[Batch], Tensor]
) -> Tensor:
    """`compute` over all the examples, in their order, so that none is shown its own label."""
    labels = _masked(graphs, known)

    def outputs(rows: np.ndarray, hidden: np.ndarray | None = None) -> Tensor:
        batches = (_show(batch, labels, hidden) for batch in graphs.batches(rows))
        return torch.cat([batch.picked(compute(batch)).cpu() for batch in batches])

    output = outputs(np.arange(len(graphs.task.y)))
    for rows in folds(labels.rows) if labels else ():
        output[rows] = outputs(rows, hidden=rows)
    return output


def one_row(graphs: Graphs, known: np.ndarray | None, row: int) -> Batch:
    """The batch of one example, with the labels that `each_row` shows for it."""
    labels = _masked(graphs, known)
    fold = next((rows for rows in folds(labels.rows) if row in rows), None) if labels else None
    return _show(graphs.batch(np.array([row])), labels, fold)


def with_all_labels(batch: Batch, graphs: Graphs, known: np.ndarray | None) -> Batch:
    return _show(batch, _masked(graphs, known))


def _masked(graphs: Graphs, known: np.ndarray | None) -> MaskedLabels | None:
    return None if known is None else MaskedLabels(known, graphs.task.objectives, graphs.device)


def _show(batch: Batch, labels: MaskedLabels | None, hidden: np.ndarray | None = None) -> Batch:
    if labels is None:
        return batch
    return replace(batch, labels=labels.all if hidden is None else labels.without(hidden))
