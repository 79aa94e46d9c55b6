"""The kernel for forests."""

import math

import numpy as np
import torch
from scipy import sparse
from scipy.sparse import csgraph
from torch import Tensor

from gkat.errors import InputError
from gkat.graph import Graph
from gkat.kernels.base import Kernel, check_graph, check_number, symmetric_matrix
from gkat.masks.tree import TreeMask


class Tree(Kernel):
    """`T = exp(a · dist(i, j))` within each tree of a forest, exact and in linear time.

    `dist` counts hops. Directions, repeats, self-loops and the sizes of weights are not read.

    Args:
        a: At most 0. With 0, a node sees its whole tree alike.
    """

    def __init__(self, a: float = -0.5) -> None:
        super().__init__()
        self.a = check_number("a", a, "(-inf, 0]")

    def forward(self, graph: Graph) -> TreeMask:
        check_graph(graph)
        return TreeMask(graph, *graph.prepared("forest", lambda: _rooted(graph)), math.exp(self.a))


def _rooted(graph: Graph) -> tuple[Tensor, Tensor]:
    """Each node's parent, -1 at a root, and an order with parents before their children."""
    size, links = graph.num_nodes, sparse.triu(symmetric_matrix(graph), 1)
    trees, tree = csgraph.connected_components(links, directed=False)
    if extra := links.nnz - (size - trees):
        raise InputError(
            f"The tree kernel needs a forest, but this graph has cycles: {extra:,} edges too many. "
            "The shortest-path kernel (ShortestPath) weighs distances on any graph."
        )
    # One search from a node above all roots serves the whole forest.
    roots = np.unique(tree, return_index=True)[1]
    ends = np.append(links.row, np.full(trees, size)), np.append(links.col, roots)
    joined = sparse.csr_array((np.ones(size), ends), (size + 1, size + 1))
    order, parent = csgraph.breadth_first_order(joined, size, directed=False)
    parent[roots] = -1
    return torch.from_numpy(parent[:size]).long(), torch.from_numpy(order[1:]).long()
