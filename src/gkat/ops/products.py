"""The two sparse products, which are each other's gradients, as torch custom ops."""

import functools
from collections.abc import Sized
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.ops.compiler import compiled
from gkat.ops.gathers import dots, weighted_sum
from gkat.ops.operation import operation
from gkat.ops.runtime import by_rows, empty, flat, is_compiled_for, unflat
from gkat.ops.sparse import Pattern, SparseMatrix, owners
from gkat.ops.vector import TILE, at

_BLOCK = 1 << 22  # numbers in a reference implementation's largest temporary
IN_ORDER = np.empty(0, np.int64)


def spmm(matrix: SparseMatrix, x: Tensor, transpose: bool = False) -> Tensor:
    """`out[i, h] = Σ_j matrix[i, j, h] · x[j, h]` for [N, H, C] x."""
    return _spmm(matrix.weight.to(x.dtype), x, list(matrix.pattern), transpose)


def edge_dots(pattern: Pattern, x: Tensor, y: Tensor) -> Tensor:
    """`x[i, h] · y[j, h]` for each entry `(i, j)`, as [Z, H]."""
    return _edge_dots(x, y, list(pattern))


def spmm_reference(ptr: Tensor, col: Tensor, weight: Tensor, x: Tensor) -> Tensor:
    out, rows = x.new_zeros(len(ptr) - 1, *x.shape[1:]), owners(ptr, len(col))
    for part in _blocks(len(col), x):
        out.index_add_(0, rows[part], weight[part, :, None] * x[col[part]])
    return out


def edge_dots_reference(ptr: Tensor, col: Tensor, x: Tensor, y: Tensor) -> Tensor:
    out, rows = x.new_empty(len(col), x.shape[1]), owners(ptr, len(col))
    for part in _blocks(len(col), x):
        out[part] = (x[rows[part]] * y[col[part]]).sum(2)
    return out


def spmm_cpu(ptr: Tensor, col: Tensor, weight: Tensor, x: Tensor, order: Tensor | None) -> Tensor:
    heads = weight.shape[1]
    width = x.shape[1] * x.shape[2] // heads  # shared weights see all heads as one wide head
    places = ptr.numpy(), col.numpy(), IN_ORDER if order is None else order.numpy()
    weights, rows = weight.contiguous().numpy(force=True), x.reshape(len(x), heads, width)
    out = unflat(spmm_rows(*places, weights, flat(rows, TILE)), heads, width)
    return out if heads == x.shape[1] else out.view(len(out), *x.shape[1:]).detach()  # not a view


def spmm_rows(ptr: ndarray, col: ndarray, order: ndarray, weight: ndarray, x: ndarray) -> ndarray:
    """For [N, H · C] x, with C padded to short vectors. Entry p weighs `weight[order[p]]`."""
    out, heads = empty(len(ptr) - 1, x.shape[1]), head_of(x.shape[1], weight.shape[1])
    by_rows(_spmm_loop, ptr, _work(col, x), col, order, weight, x, heads, out)
    return out


def edge_dots_cpu(ptr: Tensor, col: Tensor, x: Tensor, y: Tensor) -> Tensor:
    out, rows = empty(len(col), x.shape[1]), (flat(x, TILE), flat(y, TILE))
    by_rows(_edge_dots_loop, ptr.numpy(), _work(col, rows[0]), col.numpy(), *rows, out)
    return torch.from_numpy(out)


@functools.cache
def head_of(width: int, heads: int) -> ndarray:
    """The head of each short vector in a row of this width."""
    return np.arange(heads, dtype=np.int64).repeat(width // heads // TILE)


@compiled("void(i8[::1], i8[::1], i8[::1], f4[:, :], f4[:, ::1], i8[::1], f4[:, ::1], i8, i8)")
def _spmm_loop(
    ptr: ndarray,
    col: ndarray,
    order: ndarray,
    weight: ndarray,
    x: ndarray,
    heads: ndarray,
    out: ndarray,
    first: int,
    last: int,
) -> None:
    for i in range(first, last):
        run = at(ptr, i), at(ptr, i + 1)
        if len(order):
            weighted_sum(weight, order, 0, x, col, run, heads, out, i)
        else:
            weighted_sum(weight, None, 0, x, col, run, heads, out, i)


@compiled("void(i8[::1], i8[::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], i8, i8)")
def _edge_dots_loop(
    ptr: ndarray, col: ndarray, x: ndarray, y: ndarray, out: ndarray, first: int, last: int
) -> None:
    for i in range(first, last):
        dots(x, i, y, col, (at(ptr, i), at(ptr, i + 1)), out.shape[1], out, 0)


def _work(col: Sized, x: ndarray) -> int:
    return 4 * len(col) * x.shape[1]  # a gather costs more than its sums


def _blocks(entries: int, x: Tensor) -> list[slice]:
    size = max(1, _BLOCK // max(1, x.shape[1] * x.shape[2]))
    return [slice(start, start + size) for start in range(0, entries, size)]


@operation("spmm")
def _spmm(weight: Tensor, x: Tensor, pattern: list[Tensor], transpose: bool) -> Tensor:
    ptr, col, t_ptr, t_row, t_order = pattern
    ptr, col, order = (t_ptr, t_row, t_order) if transpose else (ptr, col, None)
    if is_compiled_for(x):
        return spmm_cpu(ptr, col, weight, x, order)
    return spmm_reference(ptr, col, weight if order is None else weight.index_select(0, order), x)


@operation("edge_dots")
def _edge_dots(x: Tensor, y: Tensor, pattern: list[Tensor]) -> Tensor:
    way = edge_dots_cpu if is_compiled_for(x) else edge_dots_reference
    return way(pattern[0], pattern[1], x, y)


@_spmm.register_fake
def _(weight: Tensor, x: Tensor, pattern: list[Tensor], transpose: bool) -> Tensor:
    return x.new_empty(Pattern(*pattern).shape[transpose], *x.shape[1:])


@_edge_dots.register_fake
def _(x: Tensor, y: Tensor, pattern: list[Tensor]) -> Tensor:
    return x.new_empty(pattern[1].shape[0], x.shape[1])


def _remember_spmm(ctx: Any, inputs: tuple, output: Tensor) -> None:
    weight, x, pattern, ctx.transpose = inputs
    ctx.save_for_backward(weight, x if weight.requires_grad else None, *pattern)


def _spmm_gradients(ctx: Any, grad: Tensor) -> tuple:
    weight, x, *pattern = ctx.saved_tensors
    d_weight = d_x = None
    if x is not None:
        pair = (x, grad) if ctx.transpose else (grad, x)
        if weight.shape[1] == 1:
            pair = pair[0].flatten(1)[:, None], pair[1].flatten(1)[:, None]
        d_weight = _edge_dots(*pair, pattern)
    if ctx.needs_input_grad[1]:
        d_x = _spmm(weight, grad, pattern, not ctx.transpose)
    return d_weight, d_x, [None] * len(pattern), None


def _remember_edge_dots(ctx: Any, inputs: tuple, output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2], *inputs[2])


def _edge_dots_gradients(ctx: Any, grad: Tensor) -> tuple:
    x, y, *pattern = ctx.saved_tensors
    return _spmm(grad, y, pattern, False), _spmm(grad, x, pattern, True), [None] * len(pattern)


_spmm.register_autograd(_spmm_gradients, _remember_spmm)
_edge_dots.register_autograd(_edge_dots_gradients, _remember_edge_dots)
