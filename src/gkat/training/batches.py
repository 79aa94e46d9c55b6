"""Encoded data as tensors: one whole graph, or many graphs packed without padding."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from gkat.data import Encoded
from gkat.graph import Graph
from gkat.nn.structure import graph_returns

MAX_NODES = 16_384
"""Nodes in a batch of graphs. Memory follows nodes, and graph sizes can vary a thousandfold."""


@dataclass(frozen=True, eq=False)
class Batch:
    x: Tensor
    graph: Graph
    edge_attr: Tensor | None
    rows: np.ndarray
    """The rows of the data that this batch answers for."""
    pick: Tensor | None = None
    """Where those rows stand in the network's output; None if they are all of it."""

    def through(self, network: torch.nn.Module, labels: Tensor | None = None) -> Tensor:
        return self.picked(self.whole(network, labels))

    def whole(self, network: torch.nn.Module, labels: Tensor | None = None) -> Tensor:
        return network(self.x, self.graph, self.edge_attr, *([] if labels is None else [labels]))

    def picked(self, output: Tensor) -> Tensor:
        return output if self.pick is None else output.index_select(0, self.pick)


class _Source(ABC):
    @abstractmethod
    def plan(self, rows: np.ndarray, size: int | None, sharers: int) -> Iterator[np.ndarray]:
        """`rows` in parts that give so many processes a batch each."""

    @abstractmethod
    def batch(self, rows: np.ndarray) -> Batch: ...

    def batches(self, rows: np.ndarray, size: int | None = None) -> Iterator[Batch]:
        return map(self.batch, self.plan(rows, size, 1))


class WholeGraph(_Source):
    """Rows are nodes. Every batch shares one `Graph`, and so its prepared masks."""

    def __init__(self, data: Encoded, device: torch.device) -> None:
        self.device = device
        self.x = as_features(data.x, device)
        self.edge_attr = _take(data.edge_attr, slice(None), device)
        self.graph = _whole_graph(data).to(device)

    def plan(self, rows: np.ndarray, size: int | None, sharers: int) -> Iterator[np.ndarray]:
        yield rows

    def batch(self, rows: np.ndarray) -> Batch:
        return Batch(self.x, self.graph, self.edge_attr, rows, torch.tensor(rows).to(self.device))


class PackedGraphs(_Source):
    """Rows are graphs. A batch is cut out of the packed arrays without a loop over graphs."""

    def __init__(
        self, data: Encoded, device: torch.device, max_nodes: int = MAX_NODES, returns: int = 0
    ) -> None:
        assert data.batch is not None
        self.data, self.device, self.max_nodes = data, device, max_nodes
        owner = data.batch[data.edge_index[0]]
        self.edge_order = np.argsort(owner, kind="stable")
        self.node_count = np.bincount(data.batch, minlength=data.num_rows)
        self.edge_count = np.bincount(owner, minlength=data.num_rows)
        self.node_start, self.edge_start = _starts(self.node_count), _starts(self.edge_count)
        self.returns = returns
        if returns > 1:  # once for all graphs, and not again in every epoch
            self.chances = graph_returns(_whole_graph(data), returns)

    def plan(self, rows: np.ndarray, size: int | None, sharers: int) -> Iterator[np.ndarray]:
        """At most `size` graphs a batch. A graph over the node bound goes alone."""
        if len(rows) == 0:
            return
        # Even parts: a last batch of one graph would make a step as large as any, from noise.
        for part in np.array_split(rows, -(-len(rows) // (sharers * (size or len(rows))))):
            ends = np.cumsum(self.node_count[part])
            first = 0
            while first < len(part):
                limit = sharers * self.max_nodes + (ends[first - 1] if first else 0)
                last = max(first + 1, int(np.searchsorted(ends, limit, side="right")))
                own = part[first:last]
                # In order of size, the graphs are dealt out evenly, and no process waits long.
                yield own if sharers == 1 else own[np.argsort(self.node_count[own], kind="stable")]
                first = last

    def batch(self, rows: np.ndarray) -> Batch:
        data, cpu = self.data, torch.device("cpu")
        node_count, edge_count = self.node_count[rows], self.edge_count[rows]
        nodes = _ranges(self.node_start[rows], node_count)
        edges = self.edge_order[_ranges(self.edge_start[rows], edge_count)]
        shift = np.repeat(_starts(node_count) - self.node_start[rows], edge_count)
        graph = Graph(
            torch.from_numpy(np.ascontiguousarray(data.edge_index[:, edges] + shift)),
            len(nodes),
            edge_weight=_take(data.edge_weight, edges, cpu),
            batch=torch.from_numpy(np.repeat(np.arange(len(rows)), node_count)),
            num_graphs=len(rows),
        )
        if self.returns > 1:
            graph_returns(graph, self.returns, self.chances[nodes])
        x = as_features(data.x[nodes], self.device)
        return Batch(x, graph.to(self.device), _take(data.edge_attr, edges, self.device), rows)


def batch_source(
    data: Encoded, device: torch.device, returns: int = 0
) -> WholeGraph | PackedGraphs:
    """Batches of graphs come with their return chances of up to `returns` steps prepared."""
    if data.batch is None:
        return WholeGraph(data, device)
    return PackedGraphs(data, device, returns=returns)


def _whole_graph(data: Encoded) -> Graph:
    weight = _take(data.edge_weight, slice(None), torch.device("cpu"))
    return Graph(torch.tensor(data.edge_index), data.num_nodes, weight)


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts) - counts


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`arange(start, start + count)` for each pair, end to end."""
    return np.arange(counts.sum()) + np.repeat(starts - _starts(counts), counts)


def _dense(values: np.ndarray, device: torch.device) -> Tensor:
    # Shares memory where it can. torch warns about read-only arrays, which polars hands out.
    return torch.from_numpy(np.require(values, np.float32, ["C", "W"])).to(device)


def _take(
    values: np.ndarray | None, index: np.ndarray | slice, device: torch.device
) -> Tensor | None:
    return None if values is None else _dense(values[index], device)


def as_features(x: np.ndarray | csr_array, device: torch.device) -> Tensor:
    if isinstance(x, np.ndarray):
        return _dense(x, device)
    if not x.has_canonical_format:
        x = x.copy()
        x.sum_duplicates()
    entries = x.tocoo()
    index = torch.from_numpy(np.stack([entries.row, entries.col]).astype(np.int64)).to(device)
    values = _dense(entries.data, device)
    return torch.sparse_coo_tensor(
        index, values, x.shape, is_coalesced=True, check_invariants=False
    )
