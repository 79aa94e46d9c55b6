"""Degrees, means over edges, and pooling."""

import torch
from torch import Tensor

from gkat.graph import Graph
from gkat.kernels.complete import membership
from gkat.ops.products import spmm


def degrees(graph: Graph, weighted: bool = True) -> tuple[Tensor, Tensor]:
    """Each node's [N] incoming and outgoing weight, or number of edges."""
    weight = graph.weights() if weighted else torch.ones_like(graph.weights())
    blank = weight.new_zeros(graph.batch.shape[0])
    source, target = graph.edge_index
    return blank.index_add(0, target, weight), blank.index_add(0, source, weight)


def incoming_shares(graph: Graph) -> Tensor:
    """[E] each edge's share of the weight that its target receives."""
    incoming = degrees(graph)[0]
    return graph.weights() / incoming.masked_fill(incoming == 0, 1)[graph.edge_index[1]]


def incoming_mean(values: Tensor, graph: Graph) -> Tensor:
    """[N, ...] the weighted mean of [E, ...] values over each node's incoming edges."""
    terms = wide(values)
    terms = terms * incoming_shares(graph).to(terms.dtype).view(-1, *[1] * (values.dim() - 1))
    blank = terms.new_zeros(graph.batch.shape[0], *values.shape[1:])
    return blank.index_add(0, graph.edge_index[1], terms).to(values.dtype)


def edge_messages(v: Tensor, edges: Tensor, source: Tensor) -> Tensor:
    return (v.index_select(0, source) + edges).relu()


def edge_mean(v: Tensor, edges: Tensor, graph: Graph, keep: Tensor | None = None) -> Tensor:
    """`Σ_j P[i, j] · keep_ji · relu(v_j + edges_ji)` for [N, H, E] v and [edges, H, E] terms."""
    messages = edge_messages(v, edges, graph.edge_index[0])
    messages = messages if keep is None else messages * keep[:, None, None]
    return incoming_mean(messages, graph).to(v.dtype)


def graph_sum(x: Tensor, graph: Graph) -> Tensor:
    """[graphs, C] from [N, C], in float32 at the least."""
    return spmm(membership(graph), wide(x)[:, None])[:, 0]


def graph_mean(x: Tensor, graph: Graph) -> Tensor:
    return (graph_sum(x, graph) / graph.sizes.clamp(min=1)[:, None]).to(x.dtype)


def graph_max(x: Tensor, graph: Graph) -> Tensor:
    """[graphs, C], with zeros for a graph of no nodes."""
    blank, owner = x.new_zeros(graph.sizes.shape[0], x.shape[1]), graph.batch[:, None].expand_as(x)
    return blank.scatter_reduce(0, owner, x, "amax", include_self=False)


def wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))
