"""The model that `gkat train` fits."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.graph import Graph, check_count
from gkat.kernels import RandomWalk
from gkat.masks import Mask
from gkat.nn.block import Block
from gkat.nn.inputs import InputLayer
from gkat.nn.neighbours import graph_max, graph_mean, smooth

_RESTART = 0.1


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
        attention: int = 2,
        dropout: float = 0.0,
        label_dim: int = 0,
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
            Block(
                channels,
                heads,
                copy.deepcopy(kernel) if layers - i <= attention else None,
                dropout,
                edge_dim,
            )
            for i in range(check_count("layers", layers, 1))
        )
        self.label_dim = label_dim
        self.lin_label = nn.Linear(label_dim, channels, False) if label_dim else None
        self.norm = nn.LayerNorm(channels)
        self.readout = nn.Linear(2 * channels + 1, channels) if graph_level else None
        self.head = nn.Linear(channels, check_count("out_channels", out_channels, 1))

    def forward(
        self,
        x: Tensor | None,
        graph: Graph,
        edge_attr: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> Tensor:
        h = self.inputs(x, graph)
        if labels is not None and self.lin_label is not None:
            h = h + self.lin_label(labels)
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
