"""The default model's block."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.graph import Graph
from gkat.kernels import Complete
from gkat.masks import Mask
from gkat.nn.conv import GKATConv
from gkat.nn.dropout import dropout
from gkat.nn.inputs import head_width
from gkat.nn.neighbours import edge_mean, smooth

_USUAL_MASS = 12


class Block(nn.Module):
    """A node's own path, a one-hop path and gated multi-hop attention, beside a skip path."""

    def __init__(
        self,
        channels: int,
        heads: int,
        kernel: Callable | None,
        chance: float,
        edge_dim: int | None,
    ) -> None:
        super().__init__()
        self.chance, width = chance, head_width(channels, heads)
        self.norm = nn.LayerNorm(channels)
        self.conv = kernel and GKATConv(channels, width, heads, kernel=kernel, root_weight=False)
        self.gate = nn.Parameter(torch.full((channels,), 0.5))
        self.lin_edge = edge_dim and nn.Linear(edge_dim, channels)
        # The complete kernel's mass is only the size of the graph.
        self.lin_mass = None if isinstance(kernel, Complete) else nn.Linear(heads, channels, False)
        self.lin_own, self.lin_hop, self.lin_out = (nn.Linear(channels, channels) for _ in range(3))

    def forward(self, x: Tensor, graph: Graph, edge_attr: Tensor | None) -> Tensor:
        y = dropout(self.norm(x), self.chance, self.training)
        out = self.lin_own(y) + smooth(self.lin_hop(y), graph)
        if self.lin_edge and edge_attr is not None:
            out = out + edge_mean(y[:, None], self.lin_edge(edge_attr)[:, None], graph)[:, 0]
        if self.conv is not None:
            mask = self.conv.kernel(graph)
            far = self.conv(y, mask)
            if self.lin_mass is not None:
                far = far + self.lin_mass(_crowding(mask).to(y.dtype).expand(-1, self.conv.heads))
            out = out + self.gate * far
        return x + self.lin_out(F.gelu(out))


def _crowding(mask: Mask) -> Tensor:
    """[N, 1 or H], from each row's mass: what attention divides by, and so cannot see.

    It is bounded, so that a graph far larger than those of training stays in range.
    """
    ones = torch.ones(mask.shape[1], mask.heads or 1, 1, dtype=mask.dtype, device=mask.graph.device)
    with torch.autocast(ones.device.type, enabled=False):
        mass = mask.abs().matmul(ones)[..., 0]
    return 6 * (mass - _USUAL_MASS) / (mass + _USUAL_MASS)
