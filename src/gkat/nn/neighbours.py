"""One-hop paths and pooling: sums that need no attention."""

import torch
from torch import Tensor

from gkat.graph import Graph
from gkat.kernels.adjacency import edge_pattern
from gkat.kernels.complete import membership
from gkat.ops.products import spmm
from gkat.ops.sparse import SparseMatrix


def degrees(graph: Graph, weighted: bool = True) -> tuple[Tensor, Tensor]:
    """Each node's [N] incoming and outgoing weight, or number of edges."""
    weight = graph.weights() if weighted else torch.ones_like(graph.weights())
    blank = weight.new_zeros(graph.batch.shape[0])
    source, target = graph.edge_index
    return blank.index_add(0, target, weight), blank.index_add(0, source, weight)


def edge_mean(v: Tensor, edges: Tensor, graph: Graph) -> Tensor:
    """`Σ_j P[i, j] · relu(v_j + edges_ji)` for [N, H, E] v and [edges, H, E] terms."""
    source, target = graph.edge_index
    incoming = degrees(graph)[0]
    share = graph.weights() / incoming.masked_fill(incoming == 0, 1)[target]
    messages = _wide((v.index_select(0, source) + edges).relu())
    messages = messages * share.to(messages.dtype)[:, None, None]
    return messages.new_zeros(v.shape).index_add(0, target, messages).to(v.dtype)


def smooth(x: Tensor, graph: Graph) -> Tensor:
    """GCN's `D^-½ (A + I) D^-½ x` for [N, C] x, with edge weights relative to a node's mean."""

    def build() -> SparseMatrix:
        pattern, edges = edge_pattern(graph, self_loops=True)
        counts, weights = degrees(graph, weighted=False), degrees(graph)
        # A self-loop weighs as much as the node's mean edge, so the unit of weights cancels.
        both = weights[0] + weights[1]
        loop = torch.where(both > 0, both / (counts[0] + counts[1]), 1)
        row, col = pattern.row(), pattern.col
        weight = torch.nn.functional.pad(graph.weights(), (0, 1))[edges]
        weight = torch.where(edges == graph.num_edges, loop[row], weight)
        weight = weight * (weights[0] + loop).rsqrt()[row] * (weights[1] + loop).rsqrt()[col]
        return SparseMatrix(pattern, weight[:, None])

    return spmm(graph.prepared("smoothing", build), _wide(x)[:, None])[:, 0].to(x.dtype)


def graph_sum(x: Tensor, graph: Graph) -> Tensor:
    """[graphs, C] from [N, C], in float32 at the least."""
    return spmm(membership(graph), _wide(x)[:, None])[:, 0]


def graph_mean(x: Tensor, graph: Graph) -> Tensor:
    return (graph_sum(x, graph) / graph.sizes.clamp(min=1)[:, None]).to(x.dtype)


def graph_max(x: Tensor, graph: Graph) -> Tensor:
    """[graphs, C], with zeros for a graph of no nodes."""
    blank, owner = x.new_zeros(graph.sizes.shape[0], x.shape[1]), graph.batch[:, None].expand_as(x)
    return blank.scatter_reduce(0, owner, x, "amax", include_self=False)


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))
