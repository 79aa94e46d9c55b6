"""How node features enter a model."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.graph import Graph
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
