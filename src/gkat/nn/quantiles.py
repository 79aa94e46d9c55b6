"""An embedding of numeric columns that lets one linear layer bend where the data is."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

BINS = 16
_SAMPLE = 100_000  # rows


class QuantileEmbedding(nn.Module):
    """A linear map of the piecewise-linear encoding of Gorishniy et al. (2022).

    Each column is cut at its quantiles, and each bin says how far through it a value has come.
    """

    edges: Tensor

    def __init__(self, columns: Sequence[int], channels: int) -> None:
        super().__init__()
        self.columns, self.lin = list(columns), nn.Linear(len(columns) * BINS, channels, bias=False)
        self.register_buffer("edges", torch.linspace(-2, 2, BINS + 1).repeat(len(columns), 1))

    @torch.no_grad()
    def fit(self, x: Tensor) -> None:
        sample = self._numbers(x)[:: -(-len(x) // _SAMPLE)].to(self.edges.dtype)
        sample = sample[sample.any(1)]  # A split by time blanks the nodes of later periods.
        if len(sample):
            self.edges.copy_(sample.quantile(torch.linspace(0, 1, BINS + 1).to(sample), 0).T)

    def forward(self, x: Tensor) -> Tensor:
        past, widths = self._numbers(x)[..., None] - self.edges[:, :-1], self.edges.diff()
        # Many equal values make a bin of no width, which is left out.
        through = (past / widths.where(widths > 0, torch.inf)).clamp(0, 1)
        return self.lin(through.flatten(1) - 0.5)

    def _numbers(self, x: Tensor) -> Tensor:
        return x.index_select(1, torch.tensor(self.columns, device=x.device)).to_dense()
