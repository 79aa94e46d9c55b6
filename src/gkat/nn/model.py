"""The model that `gkat train` fits."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.graph import Graph, check_count
from gkat.kernels import Complete, RandomWalk
from gkat.masks import Mask
from gkat.nn.conv import GKATConv
from gkat.nn.inputs import InputLayer, head_width
from gkat.nn.neighbours import graph_max, graph_mean, smooth

_RESTART = 0.1
_USUAL_MASS = 12


class Block(nn.Module):
    """A node's own path, a one-hop path and gated multi-hop attention, beside a skip path."""

    def __init__(
        self, channels: int, heads: int, kernel: Callable, dropout: float, edge_dim: int | None
    ) -> None:
        super().__init__()
        self.dropout, width = dropout, head_width(channels, heads)
        self.norm = nn.LayerNorm(channels)
        self.conv = GKATConv(
            channels, width, heads, kernel=kernel, edge_dim=edge_dim, root_weight=False
        )
        self.gate = nn.Parameter(torch.full((channels,), 0.5))
        # The complete kernel's mass is only the size of the graph.
        self.lin_mass = None if isinstance(kernel, Complete) else nn.Linear(heads, channels, False)
        self.lin_own, self.lin_hop, self.lin_out = (nn.Linear(channels, channels) for _ in range(3))

    def forward(self, x: Tensor, graph: Graph, edge_attr: Tensor | None) -> Tensor:
        y, mask = F.dropout(self.norm(x), self.dropout, self.training), self.conv.kernel(graph)
        far = self.conv(y, mask, edge_attr)
        if self.lin_mass is not None:
            far = far + self.lin_mass(_crowding(mask).to(y.dtype).expand(-1, self.conv.heads))
        y = self.lin_own(y) + smooth(self.lin_hop(y), graph) + self.gate * far
        return x + self.lin_out(F.gelu(y))


def _crowding(mask: Mask) -> Tensor:
    """[N, 1 or H], from each row's mass: what attention divides by, and so cannot see.

    It is bounded, so that a graph far larger than those of training stays in range.
    """
    ones = torch.ones(mask.shape[1], mask.heads or 1, 1, dtype=mask.dtype, device=mask.graph.device)
    with torch.autocast(ones.device.type, enabled=False):
        mass = mask.abs().matmul(ones)[..., 0]
    return 6 * (mass - _USUAL_MASS) / (mass + _USUAL_MASS)


class GKAT(nn.Module):
    """A stack of attention blocks, with one output row for each node or for each graph.

    Each block adds `W gelu(own + one hop + gate · attention)` of its normalised input to it.
    A graph's row is a small network of its nodes' mean and maximum, and of its size.

    Args:
        in_channels: The width of `x`, dense or sparse; 0 for a graph with no features.
        out_channels: Logits or numbers in an output row.
        channels: The hidden width, a multiple of `heads`.
        kernel: Each block gets a copy; `RandomWalk()` by default.
        edge_dim: The width of `edge_attr`.
        graph_level: Pool each graph of the batch into one row.
        smoothing: Rounds of personalised PageRank over the nodes' outputs (Gasteiger et al.
            2019). It helps where labels are few and neighbours agree.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        channels: int = 64,
        layers: int = 2,
        heads: int = 4,
        kernel: Callable[[Graph], Mask] | None = None,
        dropout: float = 0.0,
        edge_dim: int | None = None,
        graph_level: bool = False,
        smoothing: int = 0,
    ) -> None:
        super().__init__()
        kernel = RandomWalk() if kernel is None else kernel
        self.dropout = dropout
        self.smoothing = check_count("smoothing", smoothing, 0)
        self.inputs = InputLayer(check_count("in_channels", in_channels, 0), channels, dropout)
        self.blocks = nn.ModuleList(
            Block(channels, heads, copy.deepcopy(kernel), dropout, edge_dim)
            for _ in range(check_count("layers", layers, 1))
        )
        self.norm = nn.LayerNorm(channels)
        self.readout = nn.Linear(2 * channels + 1, channels) if graph_level else None
        self.head = nn.Linear(channels, check_count("out_channels", out_channels, 1))

    def forward(self, x: Tensor | None, graph: Graph, edge_attr: Tensor | None = None) -> Tensor:
        h = self.inputs(x, graph)
        for block in self.blocks:
            h = block(h, graph, edge_attr)
        h = F.dropout(self.norm(h), self.dropout, self.training)
        if self.readout is not None:
            size = graph.sizes[:, None].log1p().to(h.dtype) - 3
            pooled = torch.cat([graph_mean(h, graph), graph_max(h, graph), size], 1)
            return self.head(F.gelu(self.readout(pooled)))
        out = start = self.head(h)
        for _ in range(self.smoothing):
            out = torch.lerp(smooth(out, graph), start, _RESTART)
        return out
