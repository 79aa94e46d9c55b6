"""The network for pairs: the two nodes, attention over those between, and the pair's own values."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.nn.inputs import dropped, head_width
from gkat.nn.pair_attention import PairAttention, Shared


class Between(NamedTuple):
    """The graph as this network reads it: some pairs, and the nodes that they need."""

    shared: Shared
    structure: Tensor  # [nodes, ·]


class Squashed(nn.Module):
    """`asinh` of each column in units of its smaller values, since walks span decades. It is then
    held to the range of training, and standardised."""

    unit: Tensor
    mean: Tensor
    spread: Tensor
    lowest: Tensor
    highest: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        for name in ("unit", "mean", "spread", "lowest", "highest"):
            self.register_buffer(name, torch.ones(width))

    def fit(self, x: Tensor) -> None:
        sizes = x.abs().where(x != 0, torch.nan)
        self.unit = sizes.nanquantile(0.3, dim=0).nan_to_num(1.0).clamp(min=1e-12)
        x = self._asinh(x)
        self.lowest, self.highest = x.aminmax(dim=0)
        self.mean, self.spread = x.mean(0), x.std(0, correction=0).clamp(min=0.05)

    def forward(self, x: Tensor) -> Tensor:
        return (self._asinh(x).clamp(self.lowest, self.highest) - self.mean) / self.spread

    def _asinh(self, x: Tensor) -> Tensor:
        """Near enough, and several times as fast."""
        return (x.abs() / self.unit).log1p().copysign(x)


class PairModel(nn.Module):
    """Called as `model(x, between, values)`, where `x` has the rows of `between`'s nodes."""

    def __init__(
        self,
        widths: tuple[int, int, int],
        out_channels: int,
        channels: int,
        heads: int,
        steps: int,
        dropout: float,
        input_dropout: float,
    ) -> None:
        """`widths` are those of `x`, of the structure and of the values. Without `steps` there is
        no attention."""
        super().__init__()
        (features, structure, values), hidden = widths, 4 * channels
        self.dropout, self.input_dropout = dropout, input_dropout
        self.structure_scale, self.value_scale = Squashed(structure), Squashed(values)
        self.lin_x = nn.Linear(features, channels, bias=False) if features else None
        self.lin_structure, self.lin_node = (
            nn.Linear(structure, channels),
            nn.Linear(channels, channels),
        )
        self.attention: PairAttention | None = None
        if steps:
            self.attention = PairAttention(
                channels, head_width(channels, heads), heads, steps=steps
            )
        self.lin_values, self.lin_nodes = nn.Linear(values, hidden), nn.Linear(3 * channels, hidden)
        self.lin_pooled = nn.Linear(channels, hidden, bias=False) if steps else None
        self.lin_hidden, self.head = (
            nn.Linear(hidden, hidden // 2),
            nn.Linear(hidden // 2, out_channels),
        )

    def embed(self, x: Tensor, structure: Tensor) -> Tensor:
        h = self.lin_structure(self.structure_scale(structure))
        if self.lin_x is not None:
            with torch.autocast(x.device.type, enabled=False):  # It may be sparse.
                h = h + dropped(x, self.input_dropout, self.training) @ self.lin_x.weight.T
        return h + self.lin_node(F.relu(h))

    def forward(self, x: Tensor, between: Between, values: Tensor) -> Tensor:
        h, shared = self.embed(x, between.structure), between.shared
        one, other = (h.index_select(0, side) for side in shared.pairs)
        z = self.lin_values(self.value_scale(values))
        z = z + self.lin_nodes(torch.cat([one, other, one * other], 1))
        if self.attention is not None and self.lin_pooled is not None:
            z = z + self.lin_pooled(self.attention.attend(h, shared))
        return self.head(F.silu(self.lin_hidden(dropped(F.silu(z), self.dropout, self.training))))
