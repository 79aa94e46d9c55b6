"""Softmax under a mask T: `T exp(logit) / Σ |T| exp(logit)` along each row.

Each function also says which rows have no weight at all; those rows hold zeros.
"""

import torch
from torch import Tensor

from gkat.ops.sparse import SparseMatrix, safe_log


def sparse_softmax(matrix: SparseMatrix, logits: Tensor) -> tuple[Tensor, Tensor]:
    """For [Z, H] logits, one for each entry."""
    row, (weight, sign) = matrix.pattern.row(), _log_and_sign(matrix.weight, logits.dtype)
    logits = logits + weight
    blank = logits.new_zeros(matrix.pattern.shape[0], logits.shape[1])
    floor = torch.full_like(blank, torch.finfo(logits.dtype).min)
    top = floor.scatter_reduce(0, row[:, None].expand_as(logits), logits.detach(), "amax")
    scores = (logits - top.index_select(0, row)).exp()
    total = blank.index_add(0, row, scores)
    return scores * (sign / total.clamp(min=0.5).index_select(0, row)), total == 0


def dense_softmax(matrix: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """For [H, rows, N] logits."""
    weight, sign = _log_and_sign(matrix, logits.dtype)
    empty = (matrix == 0).all(-1, keepdim=True)
    scores = (logits + weight.masked_fill(empty, 0)).softmax(-1)
    return scores * sign, empty[..., 0].expand(logits.shape[:2])


def _log_and_sign(weight: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    weight = weight.to(torch.promote_types(weight.dtype, dtype))
    return safe_log(weight.abs()).to(dtype), weight.detach().sign().to(dtype)
