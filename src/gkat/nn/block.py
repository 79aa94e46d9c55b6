"""The default model's block."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.graph import Graph
from gkat.masks import Mask
from gkat.nn.conv import GKATConv
from gkat.nn.dropout import dropout
from gkat.nn.hops import GROUPS, directions, one_hop
from gkat.nn.inputs import head_width

_FIRST_GATE = 0.5


class Block(nn.Module):
    """`x + W relu(own + one hop + gate · attention)`. With no kernel it has no attention."""

    def __init__(
        self,
        channels: int,
        heads: int,
        kernel: Callable[[Graph], Mask] | None,
        chance: float,
        edge_dim: int,
        directed: bool,
    ) -> None:
        super().__init__()
        self.chance, self.directed = chance, directed
        self.lin_own, self.lin_out = nn.Linear(channels, channels), nn.Linear(channels, channels)
        self.hops = nn.ModuleList(_Hop(channels, edge_dim) for _ in range(1 + directed))
        self.conv: GKATConv | None = None
        if kernel is not None:
            width = head_width(channels, heads)
            self.conv = GKATConv(channels, width, heads, kernel=kernel, root_weight=False)
            self.gate = nn.Parameter(torch.full((channels,), _FIRST_GATE))

    def forward(self, x: Tensor, graph: Graph, edge_attr: Tensor | None) -> Tensor:
        y = dropout(x, self.chance, self.training)
        out = self.lin_own(y)
        for hop, side in zip(self.hops, directions(graph, self.directed), strict=True):
            out = out + hop(y, side, edge_attr)
        if self.conv is not None:
            out = out + self.gate * self.conv(y, graph)
        return x + self.lin_out(F.relu(out))


class _Hop(nn.Module):
    """Edge features gate the edges, which takes GROUPS numbers an edge and not one a channel."""

    def __init__(self, channels: int, edge_dim: int) -> None:
        super().__init__()
        self.lin = nn.Linear(channels, channels + -channels % GROUPS, bias=False)
        self.lin_edge = nn.Linear(edge_dim, GROUPS) if edge_dim else None

    def forward(self, x: Tensor, graph: Graph, edge_attr: Tensor | None) -> Tensor:
        gates = None
        if self.lin_edge is not None and edge_attr is not None:
            gates = 1 + self.lin_edge(edge_attr).tanh()
        out = one_hop(self.lin(x), graph, gates)
        return out if out.shape == x.shape else out[:, : x.shape[1]]
