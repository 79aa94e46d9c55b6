"""What the layers and models do to their inputs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.graph import check_count


def dropped(x: Any, p: float, training: bool) -> Any:
    """Dropout that leaves a sparse tensor sparse."""
    if not (training and p and isinstance(x, Tensor)):
        return x
    if x.layout == torch.strided:
        return F.dropout(x, p)
    x = x.to_sparse_coo().coalesce()
    values = F.dropout(x.values(), p)
    return torch.sparse_coo_tensor(
        x.indices(), values, x.shape, is_coalesced=True, check_invariants=False
    )


def head_width(channels: int, heads: int) -> int:
    if check_count("channels", channels, 1) % check_count("heads", heads, 1):
        raise ValueError(f"channels ({channels}) must be a multiple of heads ({heads})")
    return channels // heads


def linear(name: str, width: int, out: int, bias: bool) -> nn.Linear:
    """For inputs of this width, or with -1 of the first call's."""
    if width == -1:
        return _LazyLinear(out, bias)
    return nn.Linear(check_count(name, width, 1), out, bias)


class _LazyLinear(nn.LazyLinear):
    """Under `torch.compile(dynamic=True)` the width is a symbol, which torch's cannot take."""

    def initialize_parameters(self, input: Tensor) -> None:
        super().initialize_parameters(torch.empty(0, int(input.shape[-1]), device="meta"))


def check_rows(name: str, x: Tensor, rows: int | None, width: int) -> None:
    if not isinstance(x, Tensor) or not x.is_floating_point():
        found = x.dtype if isinstance(x, Tensor) else type(x).__name__
        raise TypeError(f"{name} must be a tensor with a floating-point dtype, not {found}")
    # Under `torch.compile` a size may be a symbol, which `in` cannot compare.
    if x.dim() != 2 or (rows is not None and x.shape[0] != rows) or -1 != width != x.shape[1]:
        wanted = f"[{'N' if rows is None else rows}, {'channels' if width == -1 else width}]"
        raise ValueError(f"{name} must have shape {wanted}, not {list(x.shape)}")
