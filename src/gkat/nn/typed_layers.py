"""The layers that tell node types and relations apart."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.features import Exp
from gkat.graph import Graph
from gkat.kernels.relation_walk import Bundles, RelationWalk, TypedGraph
from gkat.nn.conv import GKATConv
from gkat.nn.embedding import Embedding
from gkat.nn.hops import GROUPS
from gkat.nn.neighbours import wide
from gkat.ops.products import spmm
from gkat.ops.sparse import SparseMatrix

KEY_WIDTH = 2
"""Each step of a walk carries this many copies of the values."""


class TypedEmbedding(Embedding):
    """Each node type has its own input columns, scale, bias and linear layer.

    A node's type travels as the last column of `structure`.
    """

    gain: Tensor

    def __init__(self, types: int, *arguments: Any) -> None:
        super().__init__(*arguments)
        width, channels = self.weight.shape
        self.register_buffer("gain", torch.ones(types, width))
        self.type_bias = nn.Parameter(torch.zeros(types, channels))
        self.type_weight = nn.Parameter(torch.zeros(types, channels, channels))

    def structure(self, graph: Graph, edge_attr: Tensor | None) -> Tensor:
        assert isinstance(graph, TypedGraph)
        structural = super().structure(graph, edge_attr)
        return torch.cat([structural, graph.types[:, None].to(structural.dtype)], 1)

    @torch.no_grad()
    def fit_scales(self, x: Tensor | None, structural: Tensor) -> None:
        """A type's columns are those that vary within it, and its rows get a length of about 1."""
        super().fit_scales(x, structural[:, :-1])
        self.scale.fill_(1.0)
        for number, gain in enumerate(self.gain):
            rows = (structural[:, -1] == number).nonzero()[:, 0]
            if x is None or not len(rows):
                continue
            own = x.index_select(0, rows).cpu().double()
            mean, square = (part.sum(0).to_dense() / len(rows) for part in (own, own * own))
            varies = square - mean**2 > 1e-9 * square
            gain.copy_((varies / square[varies].sum().sqrt().clamp(min=1e-8)).to(gain.dtype))

    def forward(self, x: Tensor | None, structural: Tensor, spread: Tensor | None) -> Tensor:
        types = structural[:, -1].long()
        h = self._structural(structural[:, :-1]) + self.type_bias.index_select(0, types)
        if x is not None and x.shape[1]:
            h = h + self._features(x, (self.gain, types))
            h = h if self.quantiles is None else h + self.quantiles(x)
        if spread is not None and self.lin_labels is not None:
            h = h + self.lin_labels(spread)
        h, order = F.relu(h), types.argsort(stable=True)
        sizes = torch.bincount(types, minlength=len(self.gain)).tolist()
        own = _by_group(h.index_select(0, order), sizes, self.type_weight)
        return h.index_add(0, order, own.to(h.dtype))


class RelationHop(nn.Module):
    """`Σ_r W_r · mean of the neighbours along route r`, as in R-GCN (Schlichtkrull et al. 2018).

    The means come first, so a route's weights meet only the nodes that have it.
    """

    def __init__(self, channels: int, routes: int, edge_dim: int) -> None:
        super().__init__()
        bound = channels**-0.5
        self.weight = nn.Parameter(torch.empty(routes, channels, channels).uniform_(-bound, bound))
        self.lin_edge = nn.Linear(edge_dim, math.gcd(channels, GROUPS)) if edge_dim else None

    def forward(self, x: Tensor, edges: tuple[Bundles, Tensor | None], _: Any = None) -> Tensor:
        bundles, edge_attr = edges
        pattern, weight = bundles.mean
        if self.lin_edge is not None:
            gates = F.pad(1 + self.lin_edge(edge_attr).tanh(), (0, 0, 1, 0), value=1.0)
            weight = weight * gates.index_select(0, bundles.edge + 1)
        means = spmm(SparseMatrix(pattern, weight), wide(x).unflatten(1, (weight.shape[1], -1)))
        moving = sum(bundles.sizes[:-1])
        messages = _by_group(means.flatten(1)[:moving], bundles.sizes[:-1], self.weight)
        return torch.zeros_like(x).index_add(0, bundles.gather.t_row[:moving], messages.to(x.dtype))


class RelationConv(GKATConv):
    """Linear attention under a `RelationWalk`, with narrow queries and keys and `φ = exp`."""

    def __init__(self, channels: int, width: int, kernel: RelationWalk) -> None:
        heads = kernel.heads
        super().__init__(channels, width, heads, kernel=kernel, features=Exp(), root_weight=False)
        self.lin_query, self.lin_key = (nn.Linear(channels, heads * KEY_WIDTH) for _ in range(2))

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (self.heads, x.shape[1] // self.heads))


def _by_group(x: Tensor, sizes: Any, weight: Tensor) -> Tensor:
    """Each run of rows times its own matrix."""
    return torch.cat([rows @ own for rows, own in zip(x.split(list(sizes)), weight, strict=True)])
