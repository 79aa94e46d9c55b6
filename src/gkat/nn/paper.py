"""The paper's own model."""

import copy
from collections.abc import Callable, Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from gkat.graph import Graph, check_count
from gkat.kernels import RandomWalk
from gkat.masks import Mask
from gkat.nn.conv import GKATConv
from gkat.nn.inputs import dropped, head_width
from gkat.nn.neighbours import degrees, graph_mean


class PaperGKAT(nn.Module):
    """GKAT as in Choromanski et al., arXiv 2107.07999, called as `model(x, graph)`.

    Two layers of RWGNK attention with joined heads and ELU, no skip path, mean pooling for graph
    targets, and a linear head. It reads no edge features.

    Args:
        in_channels: The width of `x`, dense or sparse; 0 for a graph with no features.
        channels: The hidden width, a multiple of `heads`.
        kernel: Each layer gets a copy; exact walks of 5 steps by default.
        degree_moments: With no features the input is the degree, standardised by this mean and
            deviation.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        channels: int = 32,
        layers: int = 2,
        heads: int = 4,
        kernel: Callable[[Graph], Mask] | None = None,
        dropout: float = 0.0,
        graph_level: bool = False,
        degree_moments: Sequence[float] = (0.0, 1.0),
    ) -> None:
        super().__init__()
        kernel = RandomWalk(steps=5, walks=None) if kernel is None else kernel
        self.in_channels = check_count("in_channels", in_channels, 0)
        self.dropout, self.graph_level, self.degree_moments = dropout, graph_level, degree_moments
        widths = [in_channels or 1] + [channels] * (check_count("layers", layers, 1) - 1)
        each = head_width(channels, heads)
        self.convs = nn.ModuleList(
            GKATConv(width, each, heads, kernel=copy.deepcopy(kernel), root_weight=False)
            for width in widths
        )
        self.head = nn.Linear(channels, check_count("out_channels", out_channels, 1))

    def forward(self, x: Tensor, graph: Graph, edge_attr: Tensor | None = None) -> Tensor:
        return self.head(self.embed(x, graph, edge_attr))

    def embed(
        self, x: Tensor, graph: Graph, edge_attr: Tensor | None = None, *, pool: bool = True
    ) -> Tensor:
        """The last hidden states. Without `pool`, a graph-level model gives those of its nodes."""
        if self.in_channels == 0:
            mean, deviation = self.degree_moments
            x = (degrees(graph, weighted=False)[0][:, None] - mean) / deviation
            x = x.to(self.head.weight.dtype)
        for conv in self.convs:
            x = F.elu(conv(dropped(x, self.dropout, self.training), graph))
        return graph_mean(x, graph) if self.graph_level and pool else x
