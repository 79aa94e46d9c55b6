"""The gkat network's block."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.graph import Graph
from gkat.masks import Mask
from gkat.nn.conv import GKATConv
from gkat.nn.dropout import dropout
from gkat.nn.hops import GROUPS, one_hop
from gkat.nn.inputs import head_width
from gkat.nn.subgraph import Edges, Neighbourhood

_FIRST_GATE = 0.5


class Block(nn.Module):
    """`x + W relu(own + one hop + gate · attention)`. With no kernel it has no attention.

    With `norm`, batch normalisation comes before the `relu` and dropout after it, so that the
    messages stay exact.
    """

    def __init__(
        self,
        channels: int,
        heads: int,
        kernel: Callable[[Graph], Mask] | None,
        dropout: float,
        edge_dim: int,
        directed: bool,
        norm: bool = False,
    ) -> None:
        super().__init__()
        self.dropout = dropout
        # The norm would cancel a bias, and Adam would then move it by rounding errors alone.
        self.lin_own = nn.Linear(channels, channels, bias=not norm)
        self.lin_out = nn.Linear(channels, channels)
        self.hops = nn.ModuleList(Hop(channels, edge_dim) for _ in range(1 + directed))
        self.norm = _BatchNorm(channels) if norm else None
        self.conv: GKATConv | None = None
        if kernel is not None:
            width = head_width(channels, heads)
            self.conv = GKATConv(channels, width, heads, kernel=kernel, root_weight=False)
            self.gate = nn.Parameter(torch.full((channels,), _FIRST_GATE))

    def forward(
        self,
        x: Tensor,
        neighbourhood: Neighbourhood,
        messages: Sequence[Tensor] = (),
        attended: Tensor | None = None,
    ) -> Tensor:
        """The targets' new states, from the sources' states `x`.

        A caller that comes back with the same sources may pass each `hop.lin(x)` as `messages`,
        and one that has the targets' attention already, as `attended`.
        """
        y = dropout(x, self.dropout, self.training) if self.norm is None else x
        total = self.lin_own(neighbourhood.at_targets(y))
        for side, (hop, edges) in enumerate(zip(self.hops, neighbourhood.edges, strict=True)):
            term = hop(y, edges, messages[side] if messages else None)
            total = total + (term if term.shape == total.shape else term[:, : total.shape[1]])
        if self.conv is not None:
            attended = self.conv(*neighbourhood.for_attention(y)) if attended is None else attended
            total = total + self.gate * attended
        if self.norm is None:
            hidden = F.relu(total)
        else:
            hidden = dropout(F.relu(self.norm(total)), self.dropout, self.training)
        return neighbourhood.at_targets(x) + self.lin_out(hidden)


class _BatchNorm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        # One row has no variance of its own.
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)


class Hop(nn.Module):
    """Edge features gate the edges, which takes GROUPS numbers an edge and not one a channel."""

    def __init__(self, channels: int, edge_dim: int) -> None:
        super().__init__()
        self.lin = nn.Linear(channels, channels + -channels % GROUPS, bias=False)
        self.lin_edge = nn.Linear(edge_dim, GROUPS) if edge_dim else None

    def forward(self, x: Tensor, edges: Edges, messages: Tensor | None = None) -> Tensor:
        gates = None
        if self.lin_edge is not None and edges.attr is not None:
            gates = 1 + self.lin_edge(edges.attr).tanh()
        return one_hop(self.lin(x) if messages is None else messages, edges, gates)
