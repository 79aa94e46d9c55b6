"""Kernels under `torch.compile` and `torch.export`, with `edge_index` as an input.

A tracer sees no values, so a custom op checks the edges and walks on them when the program runs.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.library import custom_op
from torch.utils.weak import WeakIdKeyDictionary

from gkat.graph import Graph, dtype_for
from gkat.kernels.adjacency import Adjacency, edge_pattern
from gkat.kernels.edge_list import EdgeList
from gkat.kernels.learned_walk import LearnedWalk
from gkat.kernels.random_walk import RandomWalk
from gkat.kernels.walking import sampling_of, step_visits
from gkat.masks import FactoredMask, Mask
from gkat.ops.sparse import Pattern, SparseMatrix

_MOST_GRAPHS = 64  # one for each relation of a heterogeneous graph


def is_traceable(kernel: Any) -> bool:
    return type(kernel) in _MASKS  # a subclass may read the graph in ways of its own


def traced_mask(kernel: Any, edges: EdgeList) -> Mask:
    given = edges if edges.weight is None else edges._replace(weight=edges.weight.detach())
    return _MASKS[type(kernel)](kernel, _TracedGraph(edges), given)


class _TracedGraph(Graph):
    """Unchecked, and with nothing computed from values until it is asked for."""

    def __init__(self, edges: EdgeList) -> None:
        edge_index, self.edge_weight = edges.joined()
        self.edge_index, self.num_nodes = edge_index.long(), edges.nodes
        self.batch = self.edge_index.new_zeros(edges.nodes) if edges.batch is None else edges.batch
        self.batch, self.dtype = self.batch.long(), dtype_for(edges.weight)

    @property
    def sizes(self) -> Tensor:  # type: ignore[override]
        return torch.bincount(self.batch, minlength=1)

    @property
    def num_graphs(self) -> int:  # type: ignore[override]
        return self.sizes.shape[0]

    @property
    def num_pairs(self) -> int:  # type: ignore[override]
        return int(self.sizes.square().sum())


class _RecentGraphs:
    """An op has no layer to keep its graph in. A graph lasts here as long as its `edge_index`.

    The latest lasts anyway, as a program may compute equal edges afresh in every call.
    """

    def __init__(self) -> None:
        self._by_tensor, self._lock = WeakIdKeyDictionary(), threading.Lock()
        self._latest: Graph | None = None

    def of(self, *fields: Any) -> Graph:
        edges = EdgeList(*fields)
        graph = edges.graph(self._by_tensor.get(edges.edge_index), self._latest)
        with self._lock:
            if len(self._by_tensor) >= _MOST_GRAPHS and edges.edge_index not in self._by_tensor:
                self._by_tensor.clear()
            self._by_tensor[edges.edge_index] = self._latest = graph
        return graph


_recent = _RecentGraphs()


def _copied(pattern: Pattern, values: Tensor) -> list[Tensor]:
    """A compiler may write over an op's results, and the graph still needs its own."""
    return [x.clone(memory_format=torch.contiguous_format) for x in (*pattern, values)]


def _blank_pattern(edge_index: Tensor, nodes: int, entries: Any) -> list[Tensor]:
    sizes = nodes + 1, entries, nodes + 1, entries, entries
    return [edge_index.new_empty(size, dtype=torch.int64) for size in sizes]


def _blank_walks(edge_index: Tensor, weight: Tensor | None, nodes: int, width: int) -> list[Tensor]:
    entries = torch.library.get_ctx().new_dynamic_size()
    values = edge_index.new_empty(entries, width, dtype=dtype_for(weight))
    return [*_blank_pattern(edge_index, nodes, entries), values]


@custom_op("gkat::random_walk", mutates_args=())
def _random_walk(
    edge_index: Tensor,
    weight: Tensor | None,
    batch: Tensor | None,
    nodes: int,
    sources: int | None,
    seed: Tensor,
    steps: int,
    decay: float,
    alpha: float,
    stop: float,
    walks: int | None,
    anchors: int | None,
    spread: bool,
    anchor_choice: str,
) -> list[Tensor]:
    """ψᵀ of `RandomWalk`."""
    options: dict[str, Any] = {"spread": spread, "anchor_choice": anchor_choice}
    kernel = RandomWalk(steps, decay, alpha, stop, walks, anchors, int(seed), **options)
    return _copied(*kernel(_recent.of(edge_index, weight, batch, nodes, sources)).factors()[0])


@_random_walk.register_fake
def _(edge_index: Tensor, weight: Any, batch: Any, nodes: int, *rest: Any) -> list[Tensor]:
    return _blank_walks(edge_index, weight, nodes, 1)


@custom_op("gkat::step_visits", mutates_args=())
def _step_visits(
    edge_index: Tensor,
    weight: Tensor | None,
    batch: Tensor | None,
    nodes: int,
    sources: int | None,
    seed: Tensor,
    steps: int,
    walks: int | None,
    spread: bool,
    by_start: bool,
) -> list[Tensor]:
    graph = _recent.of(edge_index, weight, batch, nodes, sources)
    sampling = sampling_of(steps, 0.0, walks, spread, int(seed))
    return _copied(*step_visits(graph, sampling, by_start))


@_step_visits.register_fake
def _(
    edge_index: Tensor,
    weight: Any,
    batch: Any,
    nodes: int,
    sources: Any,
    seed: Tensor,
    steps: int,
    *rest: Any,
) -> list[Tensor]:
    return _blank_walks(edge_index, weight, nodes, steps + 1)


@custom_op("gkat::edge_pattern", mutates_args=())
def _edge_pattern(
    edge_index: Tensor,
    weight: Tensor | None,
    batch: Tensor | None,
    nodes: int,
    sources: int | None,
    self_loops: bool,
) -> list[Tensor]:
    return _copied(*edge_pattern(_recent.of(edge_index, weight, batch, nodes, sources), self_loops))


@_edge_pattern.register_fake
def _(
    edge_index: Tensor, weight: Any, batch: Any, nodes: int, sources: Any, self_loops: bool
) -> list[Tensor]:
    entries = edge_index.shape[1] * (1 if sources is None else 2) + (nodes if self_loops else 0)
    edges = edge_index.new_empty(entries, dtype=torch.int64)
    return [*_blank_pattern(edge_index, nodes, entries), edges]


def _of_random_walk(kernel: RandomWalk, graph: Graph, edges: EdgeList) -> Mask:
    shape = kernel.steps, kernel.decay, kernel.alpha, kernel.stop
    sampling = kernel.walks, kernel.anchors, kernel.spread, kernel.anchor_choice
    *pattern, psi = _random_walk(*edges, kernel.seed, *shape, *sampling)
    return FactoredMask(graph, SparseMatrix(Pattern(*pattern), psi))


def _of_learned_walk(kernel: LearnedWalk, graph: Graph, edges: EdgeList) -> Mask:
    settings = kernel.steps, kernel.walks, kernel.spread, kernel.sides == "query"
    *pattern, visits = _step_visits(*edges, kernel.seed, *settings)
    return kernel.mask_of(graph, Pattern(*pattern), visits)


def _of_adjacency(kernel: Adjacency, graph: Graph, edges: EdgeList) -> Mask:
    *pattern, edge = _edge_pattern(*edges, kernel.self_loops)
    return kernel.mask_of(graph, Pattern(*pattern), edge)


_MASKS: dict[type, Callable[[Any, Graph, EdgeList], Mask]] = {
    RandomWalk: _of_random_walk,
    LearnedWalk: _of_learned_walk,
    Adjacency: _of_adjacency,
}
