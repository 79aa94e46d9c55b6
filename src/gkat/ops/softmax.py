"""Softmax under a mask T: `T exp(logit) / Σ |T| exp(logit)` along each row.

Each function also says which rows have no weight at all; those rows hold zeros.
"""

from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.ops.runtime import by_rows, compiled, is_compiled_for
from gkat.ops.sparse import SparseMatrix, row_maxima, safe_log
from gkat.ops.vector import row


def sparse_softmax(matrix: SparseMatrix, logits: Tensor) -> tuple[Tensor, Tensor]:
    """For [Z, H] logits, one for each entry."""
    if is_compiled_for(logits) and is_compiled_for(matrix.weight):
        # Two ops, so that the weights' gradient is made only after the scores are freed.
        logits = _add_log(logits, matrix.weight)
        return _softmax(logits, matrix.weight.detach(), matrix.pattern.ptr)
    return sparse_softmax_plain(matrix, logits)


def sparse_softmax_plain(matrix: SparseMatrix, logits: Tensor) -> tuple[Tensor, Tensor]:
    rows, (weight, sign) = matrix.pattern.row(), _log_and_sign(matrix.weight, logits.dtype)
    logits = logits + weight
    blank = logits.new_zeros(matrix.pattern.shape[0], logits.shape[1])
    top = row_maxima(logits, rows, blank.shape[0])
    scores = (logits - top.index_select(0, rows)).exp()
    total = blank.index_add(0, rows, scores)
    return scores * (sign / total.clamp(min=0.5).index_select(0, rows)), total == 0


def dense_softmax(matrix: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """For [H, rows, N] logits."""
    weight, sign = _log_and_sign(matrix, logits.dtype)
    empty = (matrix == 0).all(-1, keepdim=True)
    scores = (logits + weight.masked_fill(empty, 0)).softmax(-1)
    return scores * sign, empty[..., 0].expand(logits.shape[:2])


def _log_and_sign(weight: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    weight = weight.to(torch.promote_types(weight.dtype, dtype))
    return safe_log(weight.abs()).to(dtype), weight.detach().sign().to(dtype)


@compiled("void(i8[::1], f4[:, ::1], i8, i8)")
def _shift(ptr: ndarray, x: ndarray, first: int, last: int) -> None:
    for i in range(first, last):
        for h in range(x.shape[1]):
            top = np.float32(-3e38)
            for p in range(ptr[i], ptr[i + 1]):
                top = max(top, row(x, p, h)[0])
            for p in range(ptr[i], ptr[i + 1]):
                row(x, p, h)[0] -= top


@compiled("void(i8[::1], f4[:, ::1], f4[:, ::1], b1[:, ::1], i8, i8)")
def _normalise(
    ptr: ndarray, x: ndarray, weight: ndarray, empty: ndarray, first: int, last: int
) -> None:
    for i in range(first, last):
        for h in range(x.shape[1]):
            total, own = 0.0, min(h, weight.shape[1] - 1)
            for p in range(ptr[i], ptr[i + 1]):
                total += row(x, p, h)[0]
            empty[i, h] = total == 0
            scale = np.float32(1 / total if total != 0 else 0)
            for p in range(ptr[i], ptr[i + 1]):
                row(x, p, h)[0] *= np.copysign(scale, row(weight, p, own)[0])


@compiled("void(i8[::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], i8, i8)")
def _pull_back(
    ptr: ndarray, y: ndarray, grad: ndarray, out: ndarray, first: int, last: int
) -> None:
    for i in range(first, last):
        for h in range(y.shape[1]):
            along = 0.0
            for p in range(ptr[i], ptr[i + 1]):
                along += row(y, p, h)[0] * row(grad, p, h)[0]
            mean = np.float32(along)
            for p in range(ptr[i], ptr[i + 1]):
                share = row(y, p, h)[0]
                row(out, p, h)[0] = share * row(grad, p, h)[0] - abs(share) * mean


@torch.library.custom_op("gkat::add_log_weights", mutates_args=(), device_types="cpu")
def _add_log(logits: Tensor, weight: Tensor) -> Tensor:
    return weight.abs().log_().expand_as(logits).contiguous().add_(logits)


@torch.library.custom_op("gkat::sparse_softmax", mutates_args=(), device_types="cpu")
def _softmax(logits: Tensor, weight: Tensor, ptr: Tensor) -> tuple[Tensor, Tensor]:
    """Of `weight`, only the signs are read."""
    x, weight = logits.detach().clone(memory_format=torch.contiguous_format), weight.contiguous()
    empty = torch.empty(len(ptr) - 1, x.shape[1], dtype=torch.bool)
    by_rows(_shift, ptr, 8 * x.numel(), x.numpy())
    by_rows(_normalise, ptr, 8 * x.numel(), x.exp_().numpy(), weight.numpy(), empty.numpy())
    return x, empty


@torch.library.custom_op("gkat::sparse_softmax_backward", mutates_args=(), device_types="cpu")
def _softmax_backward(y: Tensor, grad: Tensor, ptr: Tensor) -> Tensor:
    out = y.new_empty(y.shape)
    arrays = (x.detach().contiguous().numpy() for x in (y, grad, out))
    by_rows(_pull_back, ptr, 8 * y.numel(), *arrays)
    return out


@_add_log.register_fake
def _(logits: Tensor, weight: Tensor) -> Tensor:
    return logits.new_empty(logits.shape)


@_softmax.register_fake
def _(logits: Tensor, weight: Tensor, ptr: Tensor) -> tuple[Tensor, Tensor]:
    empty = logits.new_empty(ptr.shape[0] - 1, logits.shape[1], dtype=torch.bool)
    return logits.new_empty(logits.shape), empty


@_softmax_backward.register_fake
def _(y: Tensor, grad: Tensor, ptr: Tensor) -> Tensor:
    return y.new_empty(y.shape)


def _remember_weight(ctx: Any, inputs: tuple, output: Tensor) -> None:
    ctx.save_for_backward(inputs[1])


def _add_log_gradients(ctx: Any, grad: Tensor) -> tuple:
    if not ctx.needs_input_grad[1]:
        return grad, None
    [weight] = ctx.saved_tensors
    return grad, (grad.sum_to_size(weight.shape) / weight).masked_fill_(weight == 0, 0)


def _remember_scores(ctx: Any, inputs: tuple, output: tuple) -> None:
    ctx.save_for_backward(output[0], inputs[2])


def _softmax_gradients(ctx: Any, grad: Tensor, _: Tensor) -> tuple:
    y, ptr = ctx.saved_tensors
    return _softmax_backward(y, grad, ptr), None, None


_add_log.register_autograd(_add_log_gradients, setup_context=_remember_weight)
_softmax.register_autograd(_softmax_gradients, setup_context=_remember_scores)
