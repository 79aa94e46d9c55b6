"""Kernels that follow the edges."""

import torch
from numpy import ndarray
from torch import Tensor

from gkat.graph import Graph
from gkat.kernels.base import Kernel, check_graph
from gkat.kernels.rows import Rows, Store
from gkat.masks import SparseMask
from gkat.ops.sparse import Pattern, SparseMatrix


class Adjacency(Kernel):
    """`T = A + I`, or `A` without `self_loops`: one-hop attention. Edge weights take gradients.

    With exact softmax and no self-loops this is the attention of PyG's TransformerConv, except
    that a node with no source returns its own value.
    """

    sparse = True

    def __init__(self, self_loops: bool = True) -> None:
        super().__init__()
        self.self_loops = self_loops

    def forward(self, graph: Graph) -> SparseMask:
        check_graph(graph)
        pattern, edges = edge_pattern(graph, self.self_loops)
        if graph.edge_weight is not None and graph.edge_weight.requires_grad:
            return self.mask_of(graph, pattern, edges)
        weight = graph.prepared(("edge weights", self.self_loops), lambda: _weights(graph, edges))
        return _mask(graph, SparseMatrix(pattern, weight), edges)

    def mask_of(self, graph: Graph, pattern: Pattern, edges: Tensor) -> SparseMask:
        """From the results of `edge_pattern`."""
        return _mask(graph, SparseMatrix(pattern, _weights(graph, edges)), edges)

    def rows(self, store: Store, nodes: ndarray) -> Rows:
        found = store.neighbours(nodes)
        found.values[found.ptr[:-1]] = self.self_loops
        return found


def _weights(graph: Graph, edges: Tensor) -> Tensor:
    return torch.nn.functional.pad(graph.weights(), (0, 1), value=1.0)[edges, None]


def _mask(graph: Graph, matrix: SparseMatrix, edges: Tensor) -> SparseMask:
    mask = SparseMask(graph, matrix)
    mask.edges = edges
    return mask


def edge_pattern(graph: Graph, self_loops: bool) -> tuple[Pattern, Tensor]:
    """An entry for each edge, repeats kept apart, and each entry's edge: E for an added loop."""

    def build() -> tuple[Pattern, Tensor]:
        loops = torch.arange(graph.num_nodes if self_loops else 0, device=graph.device)
        source, target = torch.cat([graph.edge_index, loops.expand(2, -1)], 1)
        pattern, order = Pattern.of(target, source, (graph.num_nodes, graph.num_nodes))
        return pattern, order.clamp(max=graph.num_edges)

    return graph.prepared(("edges", self_loops), build)
