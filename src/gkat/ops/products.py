"""The two sparse products, which are each other's gradients, as torch custom ops."""

from typing import Any

import torch
from numpy import ndarray
from torch import Tensor

from gkat.ops.runtime import by_rows, compiled, is_compiled_for, round_up, zeros
from gkat.ops.sparse import Pattern, SparseMatrix, owners
from gkat.ops.vector import TILE, add_to, at, load_short, prefetch, row, total, zero_short

_BLOCK = 1 << 22  # numbers in a plain twin's largest temporary
_AHEAD = 8  # entries between a prefetch and its use


def spmm(matrix: SparseMatrix, x: Tensor, transpose: bool = False) -> Tensor:
    """`out[i, h] = Σ_j matrix[i, j, h] · x[j, h]` for [N, H, C] x."""
    return _spmm(matrix.weight.to(x.dtype), x, list(matrix.pattern), transpose)


def edge_dots(pattern: Pattern, x: Tensor, y: Tensor) -> Tensor:
    """`x[i, h] · y[j, h]` for each entry `(i, j)`, as [Z, H]."""
    return _edge_dots(x, y, list(pattern))


def spmm_plain(ptr: Tensor, col: Tensor, weight: Tensor, x: Tensor) -> Tensor:
    out, rows = x.new_zeros(len(ptr) - 1, *x.shape[1:]), owners(ptr, len(col))
    for part in _blocks(len(col), x):
        out.index_add_(0, rows[part], weight[part, :, None] * x[col[part]])
    return out


def edge_dots_plain(ptr: Tensor, col: Tensor, x: Tensor, y: Tensor) -> Tensor:
    out, rows = x.new_empty(len(col), x.shape[1]), owners(ptr, len(col))
    for part in _blocks(len(col), x):
        out[part] = (x[rows[part]] * y[col[part]]).sum(2)
    return out


def spmm_cpu(ptr: Tensor, col: Tensor, weight: Tensor, x: Tensor) -> Tensor:
    rows, heads = len(ptr) - 1, weight.shape[1]
    width = x.shape[1] * x.shape[2] // heads  # shared weights see all heads as one wide head
    out = zeros(rows, heads, round_up(width, TILE))
    add_spmm_cpu(ptr, col, weight, _padded(x.reshape(len(x), heads, width)), out.flatten(1).numpy())
    return out[..., :width].contiguous().view(rows, *x.shape[1:]).detach()  # not a view


def add_spmm_cpu(ptr: Tensor, col: Tensor, weight: Tensor, x: ndarray, out: ndarray) -> None:
    """Add the product to `out`. Both arrays are [·, H · C], with C padded to whole vectors."""
    _by_rows(_spmm_loop, ptr, col, weight.detach().contiguous().numpy(), x, out)


def edge_dots_cpu(ptr: Tensor, col: Tensor, x: Tensor, y: Tensor) -> Tensor:
    out = zeros(len(col), x.shape[1])
    _by_rows(_edge_dots_loop, ptr, col, out.numpy(), _padded(x), _padded(y))
    return out


_LOOP = "void(i8[::1], i8[::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], i8, i8)"


@compiled(_LOOP)
def _spmm_loop(
    ptr: ndarray, col: ndarray, weight: ndarray, x: ndarray, out: ndarray, first: int, last: int
) -> None:
    width = x.shape[1] // weight.shape[1]
    for i in range(first, last):
        for p in range(ptr[i], ptr[i + 1]):
            j, later = at(col, p), at(col, min(p + _AHEAD, len(col) - 1))
            for h in range(weight.shape[1]):
                w = row(weight, p, h)[0]
                for c in range(h * width, (h + 1) * width, TILE):
                    prefetch(row(x, later, c))
                    add_to(row(out, i, c), load_short(row(x, j, c)) * w)


@compiled(_LOOP)
def _edge_dots_loop(
    ptr: ndarray, col: ndarray, out: ndarray, x: ndarray, y: ndarray, first: int, last: int
) -> None:
    width = x.shape[1] // out.shape[1]
    for i in range(first, last):
        for p in range(ptr[i], ptr[i + 1]):
            j, later = at(col, p), at(col, min(p + _AHEAD, len(col) - 1))
            for h in range(out.shape[1]):
                terms = zero_short()
                for c in range(h * width, (h + 1) * width, TILE):
                    prefetch(row(y, later, c))
                    terms = terms + load_short(row(x, i, c)) * load_short(row(y, j, c))
                row(out, p, h)[0] = total(terms)


def _padded(x: Tensor) -> ndarray:
    x = x.detach()
    if x.shape[2] % TILE:
        x = torch.nn.functional.pad(x, (0, -x.shape[2] % TILE))
    return x.contiguous().flatten(1).numpy()


def _by_rows(loop: Any, ptr: Tensor, col: Tensor, *arrays: ndarray) -> None:
    work = 4 * len(col) * arrays[1].shape[1]  # a gather costs more than its sums
    by_rows(loop, ptr, work, col.numpy(), *arrays)


def _blocks(entries: int, x: Tensor) -> list[slice]:
    size = max(1, _BLOCK // max(1, x.shape[1] * x.shape[2]))
    return [slice(start, start + size) for start in range(0, entries, size)]


@torch.library.custom_op("gkat::spmm", mutates_args=())
def _spmm(weight: Tensor, x: Tensor, pattern: list[Tensor], transpose: bool) -> Tensor:
    ptr, col, t_ptr, t_row, t_order = pattern
    product = spmm_cpu if is_compiled_for(x) else spmm_plain
    if transpose:
        return product(t_ptr, t_row, weight.index_select(0, t_order), x)
    return product(ptr, col, weight, x)


@torch.library.custom_op("gkat::edge_dots", mutates_args=())
def _edge_dots(x: Tensor, y: Tensor, pattern: list[Tensor]) -> Tensor:
    return (edge_dots_cpu if is_compiled_for(x) else edge_dots_plain)(pattern[0], pattern[1], x, y)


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


_spmm.register_autograd(_spmm_gradients, setup_context=_remember_spmm)
_edge_dots.register_autograd(_edge_dots_gradients, setup_context=_remember_edge_dots)
