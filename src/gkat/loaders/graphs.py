"""A task's graphs as tensors: one whole graph, or many graphs packed without padding."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from gkat.data import Encoded
from gkat.graph import Graph
from gkat.loaders.batch import Batch, as_features, dense
from gkat.nn.structure import graph_returns
from gkat.tasks import MANY_GRAPHS, ONE_GRAPH, Task

MAX_NODES = 16_384
"""Nodes in a batch of graphs. Memory follows nodes, and graph sizes can vary a thousandfold."""
_CPU = torch.device("cpu")


class Graphs(ABC):
    """Batches that hold their examples' graphs whole. `rwse` is the steps to prepare for."""

    bounded: ClassVar[bool]
    """Whether a batch's size stays the same however large the data is."""
    labels: Tensor | None = None
    """What every batch is shown, for a network that leaves a node's own label out by itself."""

    def __init__(self, task: Task, device: torch.device, rwse: int = 0) -> None:
        self.task, self.device, self.rwse = task, device, rwse

    @abstractmethod
    def plan(self, rows: np.ndarray, size: int | None, sharers: int) -> Iterator[np.ndarray]:
        """`rows` in parts that give so many processes a batch each."""

    @abstractmethod
    def batch(self, rows: np.ndarray) -> Batch: ...

    def batches(self, rows: np.ndarray, size: int | None = None) -> Iterator[Batch]:
        return map(self.batch, self.plan(rows, size, 1))


class FullGraph(Graphs):
    """Every batch shares one `Graph`, and so its prepared masks."""

    bounded = False

    def __init__(self, task: Task, device: torch.device, rwse: int = 0) -> None:
        super().__init__(task, device, rwse)
        self.x = as_features(task.encoded.x, device)
        self.edge_attr = _take(task.encoded.edge_attr, slice(None), device)
        self.graph = _as_graph(task.encoded).to(device)

    def plan(self, rows: np.ndarray, size: int | None, sharers: int) -> Iterator[np.ndarray]:
        yield rows

    def batch(self, rows: np.ndarray) -> Batch:
        index, y = self.task.examples(rows)
        pick = torch.tensor(index).to(self.device)
        inputs = self.x, self.graph, self.edge_attr
        return Batch(*inputs, rows, dense(y, self.device), pick, self.labels)


class PackedGraphs(Graphs):
    """A batch is cut out of the packed arrays without a loop over graphs."""

    bounded = True

    def __init__(self, task: Task, device: torch.device, rwse: int = 0) -> None:
        super().__init__(task, device, rwse)
        data = task.encoded
        assert data.batch is not None
        owner = data.batch[data.edge_index[0]]
        self.edge_order = np.argsort(owner, kind="stable")
        self.node_count = np.bincount(data.batch, minlength=data.num_rows)
        self.edge_count = np.bincount(owner, minlength=data.num_rows)
        self.node_start, self.edge_start = _starts(self.node_count), _starts(self.edge_count)
        if rwse > 1:  # once for all graphs, and not again in every epoch
            self.returns = graph_returns(_as_graph(data), rwse)

    def plan(self, rows: np.ndarray, size: int | None, sharers: int) -> Iterator[np.ndarray]:
        """At most `size` graphs a batch. A graph over the node bound goes alone."""
        if len(rows) == 0:
            return
        # Even parts: a last batch of one graph would make a step as large as any, from noise.
        for part in np.array_split(rows, -(-len(rows) // (sharers * (size or len(rows))))):
            ends = np.cumsum(self.node_count[part])
            first = 0
            while first < len(part):
                limit = sharers * MAX_NODES + (ends[first - 1] if first else 0)
                last = max(first + 1, int(np.searchsorted(ends, limit, side="right")))
                own = part[first:last]
                # In order of size, the graphs are dealt out evenly, and no process waits long.
                yield own if sharers == 1 else own[np.argsort(self.node_count[own], kind="stable")]
                first = last

    def batch(self, rows: np.ndarray) -> Batch:
        data, device, (index, y) = self.task.encoded, self.device, self.task.examples(rows)
        node_count, edge_count = self.node_count[index], self.edge_count[index]
        nodes = _ranges(self.node_start[index], node_count)
        edges = self.edge_order[_ranges(self.edge_start[index], edge_count)]
        shift = np.repeat(_starts(node_count) - self.node_start[index], edge_count)
        graph = Graph(
            torch.from_numpy(np.ascontiguousarray(data.edge_index[:, edges] + shift)),
            len(nodes),
            edge_weight=_take(data.edge_weight, edges, _CPU),
            batch=torch.from_numpy(np.repeat(np.arange(len(index)), node_count)),
            num_graphs=len(index),
        )
        if self.rwse > 1:
            graph_returns(graph, self.rwse, self.returns[nodes])
        x, edge_attr = as_features(data.x[nodes], device), _take(data.edge_attr, edges, device)
        return Batch(x, graph.to(device), edge_attr, rows, dense(y, device))


GRAPHS: dict[str, type[Graphs]] = {ONE_GRAPH: FullGraph, MANY_GRAPHS: PackedGraphs}


def _as_graph(data: Encoded) -> Graph:
    weight = _take(data.edge_weight, slice(None), _CPU)
    return Graph(torch.tensor(data.edge_index), data.num_nodes, weight)


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts) - counts


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`arange(start, start + count)` for each pair, end to end."""
    return np.arange(counts.sum()) + np.repeat(starts - _starts(counts), counts)


def _take(
    values: np.ndarray | None, index: np.ndarray | slice, device: torch.device
) -> Tensor | None:
    return None if values is None else dense(values[index], device)
