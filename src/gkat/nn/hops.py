"""Sums over a node's neighbours, which need no attention."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from gkat.graph import Graph
from gkat.kernels.adjacency import edge_pattern
from gkat.nn.neighbours import degrees, wide
from gkat.nn.subgraph import Edges
from gkat.ops.products import spmm
from gkat.ops.series import series_product
from gkat.ops.sparse import SparseMatrix

GROUPS = 8
"""Edge features weigh an edge for each of this many groups of channels."""


class Scales(NamedTuple):
    """What each node brings to the weights of a hop, as [N] each."""

    loop: Tensor
    """A self-loop weighs as much as the node's mean edge, so the unit of weights cancels."""
    target: Tensor
    source: Tensor
    """`smooth` multiplies an edge by these two of its target and its source."""
    total: Tensor
    """`neighbour_mean` divides an edge by this of its target."""

    @staticmethod
    def of(edges: Tensor, incoming: Tensor, outgoing: Tensor) -> "Scales":
        """From the number of edges in and out together, and their weights apart."""
        both = incoming + outgoing
        loop = torch.where(both > 0, both / edges, 1)
        total = incoming.masked_fill(incoming == 0, 1)
        return Scales(loop, (incoming + loop).rsqrt(), (outgoing + loop).rsqrt(), total)


def directions(graph: Graph, directed: bool) -> list[Graph]:
    """The graph and, if it is directed, the same with every edge reversed."""
    return [graph, graph.prepared("turned", graph._turned)] if directed else [graph]


def smooth(x: Tensor, graph: Graph) -> Tensor:
    """GCN's `D^-½ (A + I) D^-½ x` for [N, C] x, with edge weights relative to a node's mean."""
    return _product(_matrices(graph)[0], x)


def pagerank(x: Tensor, graph: Graph, rounds: int, restart: float) -> Tensor:
    """So many rounds of `out = (1 − restart) · smooth(out) + restart · x`, as one power series."""
    series = pagerank_series(rounds, restart)
    return series_product(_matrices(graph)[0], series, wide(x)).to(x.dtype)


def pagerank_series(rounds: int, restart: float) -> list[float]:
    return [(1 - restart) ** t * (restart if t < rounds else 1.0) for t in range(rounds + 1)]


def neighbour_mean(x: Tensor, graph: Graph) -> Tensor:
    """The weighted mean of [N, C] x over each node's sources; zeros where it has none."""
    return _product(_matrices(graph)[1], x)


def edges_of(graph: Graph, edge_attr: Tensor | None = None) -> Edges:
    return Edges(_matrices(graph)[2], edge_attr, edge_pattern(graph, self_loops=True)[1])


def one_hop(x: Tensor, edges: Edges, gates: Tensor | None = None) -> Tensor:
    """`smooth` of the first half of the channels, and `neighbour_mean` of the second.

    The one sees the neighbours' degrees, and the other does not: each is better on some graphs.
    [E, GROUPS] `gates` multiply the edges' weights, for a width that is a multiple of GROUPS.
    """
    pattern, weight = edges.matrix
    if gates is not None and edges.edge is not None:
        gates = F.pad(gates, (0, 0, 0, 1), value=1.0).index_select(0, edges.edge)
        weight = (gates.unflatten(1, (2, GROUPS // 2)) * weight[..., None]).flatten(1)
    return _product(SparseMatrix(pattern, weight), x)


def _product(matrix: SparseMatrix, x: Tensor) -> Tensor:
    heads = matrix.weight.shape[1]
    return spmm(matrix, wide(x).unflatten(1, (heads, x.shape[1] // heads))).flatten(1).to(x.dtype)


def _matrices(graph: Graph) -> tuple[SparseMatrix, ...]:
    """Those of `smooth`, of `neighbour_mean`, and of both as two heads."""

    def build() -> tuple[SparseMatrix, ...]:
        pattern, edges = edge_pattern(graph, self_loops=True)
        scales = Scales.of(torch.add(*degrees(graph, weighted=False)), *degrees(graph))
        row, col = pattern.row(), pattern.col
        weight = F.pad(graph.weights(), (0, 1))[edges]
        mean = weight / scales.total[row]
        weight = torch.where(edges == graph.num_edges, scales.loop[row], weight)
        weight = weight * scales.target[row] * scales.source[col]
        heads = [weight], [mean], [weight, mean]
        return tuple(SparseMatrix(pattern, torch.stack(columns, 1)) for columns in heads)

    return graph.prepared("hops", build)
