"""The default model's block."""

from collections.abc import Callable, Iterable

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
        self.hops = nn.ModuleList(Hop(channels, edge_dim) for _ in range(1 + directed))
        self.conv: GKATConv | None = None
        if kernel is not None:
            width = head_width(channels, heads)
            self.conv = GKATConv(channels, width, heads, kernel=kernel, root_weight=False)
            self.gate = nn.Parameter(torch.full((channels,), _FIRST_GATE))

    def forward(self, x: Tensor, graph: Graph, edge_attr: Tensor | None) -> Tensor:
        y = dropout(x, self.chance, self.training)
        own, sides = self.lin_own(y), directions(graph, self.directed)
        heard = [hop(y, side, edge_attr) for hop, side in zip(self.hops, sides, strict=True)]
        return self.update(x, own, heard, None if self.conv is None else self.conv(y, graph))

    def update(
        self, x: Tensor, own: Tensor, heard: Iterable[Tensor], attended: Tensor | None
    ) -> Tensor:
        """The new states of any nodes, from what each path brought them."""
        for term in heard:
            own = own + (term if term.shape == own.shape else term[:, : own.shape[1]])
        if attended is not None:
            own = own + self.gate * attended
        return x + self.lin_out(F.relu(own))


class Hop(nn.Module):
    """Edge features gate the edges, which takes GROUPS numbers an edge and not one a channel."""

    def __init__(self, channels: int, edge_dim: int) -> None:
        super().__init__()
        self.lin = nn.Linear(channels, channels + -channels % GROUPS, bias=False)
        self.lin_edge = nn.Linear(edge_dim, GROUPS) if edge_dim else None

    def forward(self, x: Tensor, graph: Graph, edge_attr: Tensor | None) -> Tensor:
        gates = self.gates(edge_attr)
        return one_hop(self.lin(x), graph, gates)

    def gates(self, edge_attr: Tensor | None) -> Tensor | None:
        if self.lin_edge is None or edge_attr is None:
            return None
        return 1 + self.lin_edge(edge_attr).tanh()
