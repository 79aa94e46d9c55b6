"""The fused loops of exact softmax over a sparse mask, a row at a time.

A row's keys and values are gathered once, for all heads. Its *shares* `T exp(logit) / Σ` lie one
entry to a row, the heads padded to short vectors. The backward pass works them out again, so
nothing of the mask's size is kept between the passes.
"""

from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.ops.compiler import compiled, inlined
from gkat.ops.gathers import dots, weighted_sum
from gkat.ops.products import head_of, spmm_rows
from gkat.ops.runtime import by_rows, empty, flat, round_up, unflat
from gkat.ops.sparse import SparseMatrix
from gkat.ops.vector import (
    FLOOR,
    TILE,
    Vector,
    absolute,
    at,
    exp,
    fill_short,
    load_short,
    log,
    maximum,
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
    shares, d_dots = (empty(len(t.weight), round_up(heads, TILE)) for _ in range(2))
    d_q, d_weight = empty(*inputs[2].shape), empty(len(t.weight) * weights, heads)
    _by_rows(_backward, *inputs, head_of(d_q.shape[1], heads), d_out, shares, d_dots, d_q, d_weight)
    by_column = t.pattern.t_ptr.numpy(), t.pattern.t_row.numpy(), t.pattern.t_order.numpy()
    d_k = spmm_rows(*by_column, d_dots[:, :heads], inputs[2])
    del d_dots
    d_v = spmm_rows(*by_column, shares[:, :heads], d_out)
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
def _softmax(
    shares: ndarray, weight: ndarray, run: tuple, base: int, h: int, scale: float
) -> Vector:
    """Turn a row's `q·k` into shares, for the heads from h on. Returns the log of their sum."""
    top, summed = fill_short(FLOOR), fill_short(0.0)
    for p in range(*run):
        log_weight = log(absolute(_weights(weight, p, h)))
        logit = load_short(row(shares, p - base, h)) * scale + log_weight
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
    longest = 0
    for i in range(first, last):
        longest = max(longest, at(ptr, i + 1) - at(ptr, i))
    shares = np.empty((longest, level.shape[1]), np.float32)
    for i in range(first, last):
        run = at(ptr, i), at(ptr, i + 1)
        dots(q, i, k, col, run, heads, shares, run[0])
        for h in range(0, heads, TILE):
            store(row(level, i, h), _softmax(shares, weight, run, run[0], h, scale))
        weighted_sum(shares, None, run[0], v, col, run, value_heads, out, i)


@compiled(f"void({_INPUTS}, {', '.join([_MATRIX] * 5)}, i8, i8)")
def _backward(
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
    shares: ndarray,
    d_dots: ndarray,
    d_q: ndarray,
    d_weight: ndarray,
    first: int,
    last: int,
) -> None:
    """`∂logit = share · ∂share − |share| · Σ share · ∂share`, and from it ∂q and ∂T."""
    for i in range(first, last):
        run = at(ptr, i), at(ptr, i + 1)
        dots(q, i, k, col, run, heads, shares, 0)
        dots(d_out, i, v, col, run, heads, d_dots, 0)
        for h in range(0, heads, TILE):
            _softmax(shares, weight, run, 0, h, scale)
            along = fill_short(0.0)
            for p in range(*run):
                along = along + load_short(row(shares, p, h)) * load_short(row(d_dots, p, h))
            for p in range(*run):
                share, d_share = load_short(row(shares, p, h)), load_short(row(d_dots, p, h))
                store(row(d_dots, p, h), (share * d_share - absolute(share) * along) * scale)
        for p in range(run[0], run[1] if len(d_weight) else 0):
            for h in range(heads):
                w = row(weight, p, min(h, weight.shape[1] - 1))[0] * scale
                row(d_weight, p, h)[0] = row(d_dots, p, h)[0] / w if w != 0 else w
        weighted_sum(d_dots, None, 0, k, col, run, key_heads, d_q, i)
