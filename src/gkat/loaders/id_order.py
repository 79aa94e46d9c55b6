"""The nodes in the order of their ids, so that no result depends on the order of a file's rows.

Sampled walks and neighbours, dropout, and the folds of known labels are all drawn by position.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from gkat.data import Encoded
from gkat.data.ids import by_id
from gkat.data.memmap import chunks
from gkat.loaders.memory import Memory, Space
from gkat.tasks import Task


@dataclass(frozen=True, eq=False)
class Order:
    """An order of a task's nodes. The default leaves them as they are."""

    nodes: np.ndarray | None = None
    """The node that comes at each place."""
    packed: bool = False
    """Whether the examples are graphs, which stay where they are."""

    @staticmethod
    def of(nodes: np.ndarray, packed: bool = False) -> "Order":
        return Order(nodes if (nodes[1:] < nodes[:-1]).any() else None, packed)

    @staticmethod
    def of_ids(task: Task) -> "Order":
        """Each graph's nodes stay together."""
        if (batch := task.encoded.batch) is None:
            return Order.of(by_id(task.data.keys))
        if not task.data.schema.graph_column:  # Only tables name the nodes of many graphs.
            return Order()
        nodes = by_id(task.data.nodes.ids)
        return Order.of(nodes[np.argsort(batch[nodes], kind="stable")], packed=True)

    def task(self, task: Task, memory: Memory) -> Task:
        """Only what is encoded moves. The copy is made once, and shared."""
        if self.nodes is None:
            return task
        nodes, moved = _copies.get(task.encoded, (None, task.encoded))
        if nodes is None or not np.array_equal(nodes, self.nodes):
            moved = self._encoded(task.encoded, Space(memory.for_tables(task.encoded)))
            _copies[task.encoded] = self.nodes, moved
        return replace(task, encoded=moved)

    def taken(self, values: Any) -> Any:
        """An array with a row for each example, or None, in this order."""
        return values if self.nodes is None or self.packed or values is None else values[self.nodes]

    def places(self, rows: Any) -> Any:
        return rows if self.nodes is None or self.packed else self._places[rows]

    def restored(self, values: Tensor) -> Tensor:
        """A row for each node, in the task's own order. A virtual node stays last."""
        if self.nodes is None:
            return values
        places = np.concatenate([self._places, np.arange(len(self.nodes), len(values))])
        return values[torch.from_numpy(places)]

    @cached_property
    def _places(self) -> np.ndarray:
        return np.argsort(self.nodes)  # type: ignore[arg-type]

    def _encoded(self, data: Encoded, space: Space) -> Encoded:
        assert self.nodes is not None
        edge_index = space.table(data.edge_index.shape, np.int64)
        for part in chunks(data.edge_index.T, edge_index):
            edge_index[:, part] = self._places[data.edge_index[:, part]]
        if isinstance(data.x, np.ndarray):
            x = space.table(data.x.shape, data.x.dtype)
            for part in chunks(x, data.x):
                x[part] = data.x[self.nodes[part]]
        else:
            x = data.x[self.nodes]
        return replace(
            data, x=x, edge_index=edge_index, y=self.taken(data.y), rare=self.taken(data.rare)
        )


_copies: WeakKeyDictionary[Encoded, tuple[np.ndarray, Encoded]] = WeakKeyDictionary()
