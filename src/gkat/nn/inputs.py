"""How node features enter a model."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.graph import Graph, check_count
from gkat.nn.neighbours import degrees


class InputLayer(nn.Module):
    """A linear map of the features, dense or sparse, plus one of the degrees.

    Attention is a mean and cannot count, so the degrees are an input. They are the only one for a
    graph with no features.
    """

    def __init__(self, in_channels: int, out_channels: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels))
        self.lin_degree = nn.Linear(4, out_channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = max(len(self.weight), 1) ** -0.5
        nn.init.uniform_(self.weight, -bound, bound)
        self.lin_degree.reset_parameters()
        if len(self.weight):  # beside features, degrees have to earn their weight
            nn.init.zeros_(self.lin_degree.weight)
            nn.init.zeros_(self.lin_degree.bias)

    def forward(self, x: Tensor | None, graph: Graph) -> Tensor:
        counts = graph.prepared("degree inputs", lambda: _degree_inputs(graph))
        out = self.lin_degree(counts.to(self.weight.dtype))
        shape = (out.shape[0], self.weight.shape[0])
        if x is None and shape[1] == 0:
            return out
        if x is None or x.shape != shape:
            found = None if x is None else list(x.shape)
            raise ValueError(f"x must have shape {list(shape)}, not {found}")
        if x.layout == torch.strided:
            return out + F.dropout(x, self.dropout, self.training) @ self.weight
        x = x.to_sparse_coo().coalesce()
        (row, col), values = x.indices(), F.dropout(x.values(), self.dropout, self.training)
        starts = torch.searchsorted(row, torch.arange(len(x), device=x.device))
        values = values.to(self.weight.dtype)
        return out + F.embedding_bag(
            col, self.weight, starts, mode="sum", per_sample_weights=values
        )


def _degree_inputs(graph: Graph) -> Tensor:
    return torch.stack([*degrees(graph, weighted=False), *degrees(graph)], 1).log1p() - 1


def dropped(x: Any, chance: float, training: bool) -> Any:
    """Dropout that leaves a sparse tensor sparse."""
    if not (training and chance and isinstance(x, Tensor)):
        return x
    if x.layout == torch.strided:
        return F.dropout(x, chance)
    x = x.to_sparse_coo().coalesce()
    values = F.dropout(x.values(), chance)
    return torch.sparse_coo_tensor(
        x.indices(), values, x.shape, is_coalesced=True, check_invariants=False
    )


def head_width(channels: int, heads: int) -> int:
    if check_count("channels", channels, 1) % check_count("heads", heads, 1):
        raise ValueError(f"channels ({channels}) must be a multiple of heads ({heads})")
    return channels // heads


def check_rows(name: str, x: Tensor, rows: int | None, width: int) -> None:
    if not isinstance(x, Tensor) or not x.is_floating_point():
        found = x.dtype if isinstance(x, Tensor) else type(x).__name__
        raise TypeError(f"{name} must be a tensor with a floating-point dtype, not {found}")
    if x.dim() != 2 or (rows is not None and x.shape[0] != rows) or width not in (-1, x.shape[1]):
        wanted = f"[{'N' if rows is None else rows}, {'channels' if width == -1 else width}]"
        raise ValueError(f"{name} must have shape {wanted}, not {list(x.shape)}")
