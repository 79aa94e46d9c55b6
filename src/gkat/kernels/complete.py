"""The kernel that ignores the edges."""

import torch

from gkat.graph import Graph
from gkat.kernels.base import Kernel, check_graph
from gkat.masks import FactoredMask
from gkat.ops.sparse import SparseMatrix


class Complete(Kernel):
    """`T = 1` within each graph: a plain Transformer, or with FAVOR+ a plain Performer."""

    def forward(self, graph: Graph) -> FactoredMask:
        check_graph(graph)
        return FactoredMask(graph, membership(graph))


def membership(graph: Graph) -> SparseMatrix:
    """[graphs, N], with a 1 where a graph holds a node."""

    def build() -> SparseMatrix:
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        ones = torch.ones(graph.num_nodes, 1, dtype=graph.dtype, device=graph.device)
        return SparseMatrix.of(graph.batch, nodes, ones, (graph.num_graphs, graph.num_nodes))

    return graph.prepared("membership", build)
