"""The `Loader` interface, and the `Batch` that every loader yields."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from gkat.graph import Graph
from gkat.nn.pair_model import Between
from gkat.nn.subgraph import Subgraph
from gkat.nn.temporal import Events
from gkat.tasks import Task


@dataclass(frozen=True, eq=False)
class Batch:
    x: Tensor
    graph: Graph | Subgraph | Between | Events
    edge_attr: Tensor | None
    """Of the edges or, beside `Between`, of the pairs. Beside `Events`, the summaries."""
    rows: np.ndarray
    """The examples that this batch answers for."""
    y: Tensor
    pick: Tensor | None = None
    """Where they stand in the network's output; None if they are all of it."""
    labels: Tensor | None = None
    """Known labels, for a network that takes them. A `Subgraph` holds its own."""

    @property
    def inputs(self) -> tuple[Any, ...]:
        """A network's arguments."""
        return self.x, self.graph, self.edge_attr, *([] if self.labels is None else [self.labels])

    def picked(self, output: Tensor) -> Tensor:
        return output if self.pick is None else output.index_select(0, self.pick)


class Step(NamedTuple):
    batch: Batch
    """This process's."""
    rows: np.ndarray
    """Those of all the processes together."""
    progress: int
    """How many of the loader's `epoch_rows` it stands for."""


class Part(NamedTuple):
    """The labelled rows of training or of validation, and the task as they may see it."""

    task: Task
    rows: np.ndarray


@dataclass(frozen=True)
class Shard:
    """One of `size` processes that divide each step's rows among them."""

    rank: int = 0
    size: int = 1

    def share(self, rows: np.ndarray) -> np.ndarray:
        """Each row goes to one process: none is left out or repeated to make the shares even."""
        return rows[self.rank :: self.size]

    def at_least_one(self, rows: np.ndarray) -> np.ndarray:
        """A process with no share still has to take the step, on a row that it does not count."""
        return own if len(own := self.share(rows)) else rows[:1]


@dataclass(eq=False)
class Loader(ABC):
    """The batches of one training. It draws from torch's generator, as every process does alike."""

    source_of: Callable[[Task], Any]
    """Makes what the batches of a task are cut from."""
    train: Part
    val: Part
    known: np.ndarray | None
    """The labels that are inputs, if the network takes any."""
    shard: Shard
    passes: int
    batch_size: int
    epoch_rows: float = field(init=False)

    @abstractmethod
    def epoch(self, done: int) -> Iterator[Step]:
        """The steps of the epoch that starts after `done` steps."""

    @abstractmethod
    def validation(self) -> Iterator[Batch]:
        """This process's share of `val`, which a loader may cut down, alike in every epoch."""

    @abstractmethod
    def typical(self) -> Batch:
        """Training inputs to take scales from."""

    def earlier_graph(self) -> Batch | None:
        """The whole graph of training, if validation's batch is a whole graph with later edges."""
        return None


def dense(values: np.ndarray, device: torch.device) -> Tensor:
    # Shares memory where it can. torch warns about read-only arrays, which polars hands out.
    return torch.from_numpy(np.require(values, np.float32, ["C", "W"])).to(device)


def as_features(x: np.ndarray | csr_array, device: torch.device) -> Tensor:
    if isinstance(x, np.ndarray):
        return dense(x, device)
    if not x.has_canonical_format:
        x = x.copy()
        x.sum_duplicates()
    entries = x.tocoo()
    index = torch.from_numpy(np.stack([entries.row, entries.col]).astype(np.int64)).to(device)
    values = dense(entries.data, device)
    return torch.sparse_coo_tensor(
        index, values, x.shape, is_coalesced=True, check_invariants=False
    )
