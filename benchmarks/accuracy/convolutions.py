"""PyG's GCN, SAGE and GAT layers, evaluated as sparse products.

They keep PyG's parameters and give its outputs, but build no message for each edge and take sparse
features. That lets a peer be several times larger within the budget.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from torch.nn import functional as F
from torch_geometric.nn import GATConv, GCNConv, SAGEConv
from torch_geometric.utils import softmax

from benchmarks.accuracy.sparse import Sparse


class Adjacency:
    """One graph, without its self-loops, normalised as each layer wants it."""

    def __init__(self, edge_index, nodes):
        source, target = edge_index[:, edge_index[0] != edge_index[1]]
        self.plain = csr_array((np.ones(len(source)), (target, source)), (nodes, nodes))
        self.degree = self.plain.sum(axis=1)

    @cached_property
    def symmetric(self):
        scale = diags_array((self.degree + 1) ** -0.5)
        return Sparse(scale @ (self.plain + eye_array(len(self.degree))) @ scale)

    @cached_property
    def mean(self):
        return Sparse(diags_array(1 / self.degree.clip(1)) @ self.plain)


def product(x, weight):
    return x.times(weight.T) if isinstance(x, Sparse) else F.linear(x, weight)


def linear(layer, x):
    return product(x, layer.weight) + layer.bias if isinstance(x, Sparse) else layer(x)


class GCN(GCNConv):
    def forward(self, x, adjacency):
        return adjacency.symmetric.times(product(x, self.lin.weight)) + self.bias


class SAGE(SAGEConv):
    def forward(self, x, adjacency):
        neighbours = adjacency.mean.times(product(x, self.lin_l.weight))
        return neighbours + self.lin_l.bias + product(x, self.lin_r.weight)


class GAT(GATConv):
    """One head, as Luo et al. use it."""

    def forward(self, x, adjacency):
        pairs, x = adjacency.symmetric, product(x, self.lin.weight)
        scores = (x @ self.att_src.flatten()).index_select(0, pairs.columns)
        scores = scores + (x @ self.att_dst.flatten()).index_select(0, pairs.rows)
        weights = softmax(F.leaky_relu(scores, self.negative_slope), pairs.rows, None, len(x))
        return pairs.times(x, weights) + self.bias


CONVOLUTIONS = {"gcn": GCN, "sage": SAGE, "gat": GAT}
