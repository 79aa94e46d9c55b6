"""`Σ_t c_t W^t x` for a fixed, sparse W by Horner's rule, as a torch custom op."""

from typing import Any

import torch
from torch import Tensor

from gkat.ops.operation import operation
from gkat.ops.products import IN_ORDER, spmm_reference, spmm_rows
from gkat.ops.runtime import flat, is_compiled_for, unflat
from gkat.ops.sparse import SparseMatrix
from gkat.ops.vector import TILE


def series_product(matrix: SparseMatrix, c: list[float], x: Tensor) -> Tensor:
    """For [N, C] x, and W with [Z, 1] weights."""
    return _series(x, matrix.weight.to(x.dtype), list(matrix.pattern), c, False)


@operation("series_product")
def _series(
    x: Tensor, weight: Tensor, pattern: list[Tensor], c: list[float], transpose: bool
) -> Tensor:
    ptr, col = pattern[2:4] if transpose else pattern[:2]
    weight, x = weight.index_select(0, pattern[4]) if transpose else weight, x.detach()[:, None]
    if is_compiled_for(x):
        matrix, start = (ptr.numpy(), col.numpy(), IN_ORDER, weight.numpy()), flat(x, TILE)
        rows, term = c[-1] * start, torch.from_numpy(start)
        for coefficient in reversed(c[:-1]):
            rows = spmm_rows(*matrix, rows)
            torch.from_numpy(rows).add_(term, alpha=coefficient)
        out = unflat(rows, 1, x.shape[2])
    else:
        out = c[-1] * x
        for coefficient in reversed(c[:-1]):
            out = spmm_reference(ptr, col, weight, out).add_(x, alpha=coefficient)
    return out[:, 0].contiguous().detach()


@_series.register_fake
def _(x: Tensor, *matrix: Any) -> Tensor:
    return x.new_empty(x.shape)


def _remember(ctx: Any, inputs: tuple, output: Tensor) -> None:
    _, weight, pattern, ctx.c, ctx.transpose = inputs
    ctx.save_for_backward(weight, *pattern)


def _gradients(ctx: Any, grad: Tensor) -> tuple:
    weight, *pattern = ctx.saved_tensors
    d_x = _series(grad, weight, pattern, ctx.c, not ctx.transpose)
    return d_x, None, [None] * len(pattern), None, None


_series.register_autograd(_gradients, _remember)
