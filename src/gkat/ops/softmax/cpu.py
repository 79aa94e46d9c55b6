"""The fused loops of exact softmax over a sparse mask, a row at a time.

A row's keys and values are gathered once, for all heads. Its *shares* `T exp(logit) / Σ` lie one
entry to a row, the heads padded to short vectors. The backward pass works them out again, once by
row and once by column, so nothing of the mask's size is ever stored.
"""

from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.ops.compiler import compiled, inlined
from gkat.ops.gathers import AHEAD, dots, weighted_sum
from gkat.ops.products import head_of
from gkat.ops.runtime import by_rows, empty, flat, round_up, unflat
from gkat.ops.sparse import SparseMatrix
from gkat.ops.vector import (
    FLOOR,
    TILE,
    Place,
    Vector,
    absolute,
    ahead,
    at,
    exp,
    fill_short,
    load_short,
    log,
    maximum,
    nth_short,
    prefetch,
    row,
    store,
    with_sign,
)

_MATRIX = "f4[:, ::1]"
_INPUTS = f"i8[::1], i8[::1], {', '.join([_MATRIX] * 4)}, i8, f4, i8[::1]"


def forward(q: Tensor, k: Tensor, v: Tensor, t: SparseMatrix) -> list[Tensor]:
    heads, inputs = q.shape[1], _inputs(q, k, v, t)
    out, level = empty(len(q), inputs[4].shape[1]), empty(len(q), round_up(heads, TILE))
    _by_rows(_forward, *inputs, head_of(out.shape[1], heads), out, level)
    return [unflat(out, heads, v.shape[2]), torch.from_numpy(level[:, :heads].copy())]


def backward(
    q: Tensor, k: Tensor, v: Tensor, t: SparseMatrix, level: Tensor, grad: Tensor, weights: bool
) -> list[Tensor]:
    heads, inputs, d_out = q.shape[1], _inputs(q, k, v, t), flat(grad, TILE)
    d_q, d_k, d_v = (empty(*x.shape) for x in inputs[2:5])
    d_weight, sums = empty(len(t.weight) * weights, heads), empty(len(q), 2 * round_up(heads, TILE))
    key_heads, value_heads = (head_of(x.shape[1], heads) for x in (d_k, d_v))
    _by_rows(_to_queries, *inputs, key_heads, d_out, sums, d_q, d_weight)
    t_ptr, t_row, order = (x.numpy() for x in t.pattern[2:])
    _by_rows(
        _to_keys, t_ptr, t_row, *inputs[2:], key_heads, value_heads, order, d_out, sums, d_k, d_v
    )
    gradients = [unflat(d, heads, x.shape[2]) for d, x in ((d_q, q), (d_k, k), (d_v, v))]
    return [*gradients, torch.from_numpy(d_weight if weights else d_weight.ravel())]


def _inputs(q: Tensor, k: Tensor, v: Tensor, t: SparseMatrix) -> tuple:
    weight = t.weight.contiguous().numpy()
    if weight.shape[1] > 1 and weight.shape[1] % TILE:  # the last vector would read past the end
        weight = np.concatenate([weight, np.ones((TILE, weight.shape[1]), np.float32)])
    places, scale = (x.numpy() for x in t.pattern[:2]), np.float32(q.shape[2] ** -0.5)
    return *places, *(flat(x, TILE) for x in (q, k, v)), weight, q.shape[1], scale


def _by_rows(loop: Any, ptr: ndarray, col: ndarray, q: ndarray, *rest: object) -> None:
    by_rows(loop, ptr, 16 * len(col) * q.shape[1], col, q, *rest)


@inlined
def _weights(weight: ndarray, p: int, h: int) -> Vector:
    shared = weight.shape[1] == 1
    return fill_short(row(weight, p, 0)[0]) if shared else load_short(row(weight, p, h))


@inlined
def _log_weights(weight: ndarray, p: int, h: int) -> Vector:
    if weight.shape[1] == 1 and row(weight, p, 0)[0] == 1:  # as on most graphs
        return fill_short(0.0)
    return log(absolute(_weights(weight, p, h)))


@inlined
def _longest(ptr: ndarray, first: int, last: int) -> int:
    longest = 0
    for i in range(first, last):
        longest = max(longest, at(ptr, i + 1) - at(ptr, i))
    return longest


@inlined
def _softmax(
    shares: ndarray, weight: ndarray, run: tuple, base: int, h: int, scale: float
) -> Vector:
    """Turn a row's `q·k` into shares, for the heads from h on. Returns the log of their sum."""
    top, summed = fill_short(FLOOR), fill_short(0.0)
    for p in range(*run):
        logit = load_short(row(shares, p - base, h)) * scale + _log_weights(weight, p, h)
        store(row(shares, p - base, h), logit)
        top = maximum(logit, top)
    for p in range(*run):
        score = exp(load_short(row(shares, p - base, h)) - top)
        store(row(shares, p - base, h), with_sign(score, _weights(weight, p, h)))
        summed = summed + score
    part = fill_short(1.0) / maximum(summed, fill_short(0.5))  # the sum is 0, or at least 1
    for p in range(*run):
        store(row(shares, p - base, h), load_short(row(shares, p - base, h)) * part)
    return top + log(summed)


@inlined
def _to_logit(share: Vector, along: Vector, scale: float, d_share: Place) -> None:
    """In place: `∂(q·k) = scale · (share · ∂share − |share| · Σ share · ∂share)`."""
    store(d_share, (share * load_short(d_share) - absolute(share) * along) * scale)


@compiled(f"void({_INPUTS}, {_MATRIX}, {_MATRIX}, i8, i8)", allocates=True)
def _forward(
    ptr: ndarray,
    col: ndarray,
    q: ndarray,
    k: ndarray,
    v: ndarray,
    weight: ndarray,
    heads: int,
    scale: float,
    value_heads: ndarray,
    out: ndarray,
    level: ndarray,
    first: int,
    last: int,
) -> None:
    shares = np.empty((_longest(ptr, first, last), level.shape[1]), np.float32)
    for i in range(first, last):
        run = at(ptr, i), at(ptr, i + 1)
        dots(q, i, k, col, run, heads, shares, run[0])
        for h in range(0, heads, TILE):
            store(row(level, i, h), _softmax(shares, weight, run, run[0], h, scale))
        weighted_sum(shares, None, run[0], v, col, run, value_heads, out, i)


@compiled(f"void({_INPUTS}, {', '.join([_MATRIX] * 4)}, i8, i8)", allocates=True)
def _to_queries(
    ptr: ndarray,
    col: ndarray,
    q: ndarray,
    k: ndarray,
    v: ndarray,
    weight: ndarray,
    heads: int,
    scale: float,
    key_heads: ndarray,
    d_out: ndarray,
    sums: ndarray,
    d_q: ndarray,
    d_weight: ndarray,
    first: int,
    last: int,
) -> None:
    """∂q and ∂T. A row's `sums` are its level and `Σ share · ∂share`, a short vector of each."""
    size = _longest(ptr, first, last), sums.shape[1] // 2
    shares, d_dots = np.empty(size, np.float32), np.empty(size, np.float32)
    for i in range(first, last):
        run, base = (at(ptr, i), at(ptr, i + 1)), at(ptr, i)
        dots(q, i, k, col, run, heads, shares, base)
        dots(d_out, i, v, col, run, heads, d_dots, base)
        for h in range(0, heads, TILE):
            level, along = _softmax(shares, weight, run, base, h, scale), fill_short(0.0)
            for p in range(run[1] - base):
                along = along + load_short(row(shares, p, h)) * load_short(row(d_dots, p, h))
            for p in range(run[1] - base):
                _to_logit(load_short(row(shares, p, h)), along, scale, row(d_dots, p, h))
            store(row(sums, i, 2 * h), maximum(level, fill_short(FLOOR)))
            store(row(sums, i, 2 * h + TILE), along)
        for p in range(base, run[1] if len(d_weight) else 0):
            for h in range(heads):
                w = row(weight, p, min(h, weight.shape[1] - 1))[0] * scale
                row(d_weight, p, h)[0] = row(d_dots, p - base, h)[0] / w if w != 0 else w
        weighted_sum(d_dots, None, base, k, col, run, key_heads, d_q, i)


@compiled(f"void({_INPUTS}, i8[::1], i8[::1], {', '.join([_MATRIX] * 4)}, i8, i8)", allocates=True)
def _to_keys(
    ptr: ndarray,
    rows: ndarray,
    q: ndarray,
    k: ndarray,
    v: ndarray,
    weight: ndarray,
    heads: int,
    scale: float,
    key_heads: ndarray,
    value_heads: ndarray,
    order: ndarray,
    d_out: ndarray,
    sums: ndarray,
    d_k: ndarray,
    d_v: ndarray,
    first: int,
    last: int,
) -> None:
    """∂k and ∂v, a column at a time."""
    size = _longest(ptr, first, last), sums.shape[1] // 2
    shares, d_dots = np.empty(size, np.float32), np.empty(size, np.float32)
    for j in range(first, last):
        run, base = (at(ptr, j), at(ptr, j + 1)), at(ptr, j)
        dots(k, j, q, rows, run, heads, shares, base)
        dots(v, j, d_out, rows, run, heads, d_dots, base)
        for h in range(0, heads, TILE):
            for p in range(*run):
                prefetch(row(sums, ahead(rows, p + AHEAD), 2 * h))
                prefetch(row(weight, ahead(order, p + AHEAD), 0))
                entry, own = at(order, p), row(sums, at(rows, p), 2 * h)
                logit = load_short(row(shares, p - base, h)) * scale + _log_weights(
                    weight, entry, h
                )
                share = with_sign(exp(logit - load_short(own)), _weights(weight, entry, h))
                store(row(shares, p - base, h), share)
                _to_logit(share, load_short(nth_short(own, 1)), scale, row(d_dots, p - base, h))
        weighted_sum(d_dots, None, base, q, rows, run, key_heads, d_k, j)
        weighted_sum(shares, None, base, d_out, rows, run, value_heads, d_v, j)
