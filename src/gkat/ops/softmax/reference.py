"""Softmax under a mask T in torch: `T exp(logit) / Σ |T| exp(logit)` along each row.

`forward` and `backward` are the fused loops' reference implementation, on any device and dtype.
"""

import torch
from torch import Tensor

from gkat.ops.products import edge_dots_reference, spmm_reference
from gkat.ops.sparse import SparseMatrix, row_maxima, safe_log


def sparse_softmax(matrix: SparseMatrix, logits: Tensor) -> tuple[Tensor, Tensor]:
    """For [Z, H] logits: their shares, and each row's log-sum: -inf if it has no weight."""
    rows, (weight, sign) = matrix.pattern.row(), _log_and_sign(matrix.weight, logits.dtype)
    logits = logits + weight
    blank = logits.new_zeros(matrix.pattern.shape[0], logits.shape[1])
    top = row_maxima(logits, rows, blank.shape[0])
    scores = (logits - top.index_select(0, rows)).exp()
    total = blank.index_add(0, rows, scores)
    return scores * (sign / total.clamp(min=0.5).index_select(0, rows)), top + total.detach().log()


def dense_softmax(matrix: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """For [H, rows, N] logits: their shares, and which rows have no weight at all."""
    weight, sign = _log_and_sign(matrix, logits.dtype)
    empty = (matrix == 0).all(-1, keepdim=True)
    scores = (logits + weight.masked_fill(empty, 0)).softmax(-1)
    return scores * sign, empty[..., 0].expand(logits.shape[:2])


def forward(q: Tensor, k: Tensor, v: Tensor, t: SparseMatrix) -> list[Tensor]:
    shares, level = _shares(q, k, t)
    return [spmm_reference(*t.pattern[:2], shares, v), level]


def backward(
    q: Tensor, k: Tensor, v: Tensor, t: SparseMatrix, level: Tensor, grad: Tensor, weights: bool
) -> list[Tensor]:
    (ptr, col, t_ptr, t_row, order), shares = t.pattern, _shares(q, k, t)[0]
    terms, rows = shares * edge_dots_reference(ptr, col, grad, v), t.pattern.row()
    d_logits = terms - shares.abs() * terms.new_zeros(q.shape[:2]).index_add_(0, rows, terms)[rows]
    d_dots = d_logits * q.shape[2] ** -0.5
    return [
        spmm_reference(ptr, col, d_dots, k),
        spmm_reference(t_ptr, t_row, d_dots[order], q),
        spmm_reference(t_ptr, t_row, shares[order], grad),
        (d_logits / t.weight).masked_fill(t.weight == 0, 0) if weights else d_logits.new_empty(0),
    ]


def _shares(q: Tensor, k: Tensor, t: SparseMatrix) -> tuple[Tensor, Tensor]:
    return sparse_softmax(t, edge_dots_reference(*t.pattern[:2], q, k) * q.shape[2] ** -0.5)


def _log_and_sign(weight: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    weight = weight.to(torch.promote_types(weight.dtype, dtype))
    return safe_log(weight.abs()).to(dtype), weight.detach().sign().to(dtype)
