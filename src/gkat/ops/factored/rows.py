"""Moves the nodes into the rows that the fused loops read, and the results back.

Log-features are made on the way in, so that nothing of size N · H · M is ever stored:
`x W − curve · |x|²`, or `x` itself where the projection `W` has no rows.

`rows` holds a few heads, one after another. Tensors come as [N, H · width], with widths padded to
short vectors, and `heads` is `(the first of these heads, how many, H)`.
"""

import math

import numpy as np
from numpy import ndarray

from gkat.ops.compiler import compiled, inlined
from gkat.ops.runtime import LINE
from gkat.ops.vector import (
    FLOOR,
    LANES,
    TILE,
    add_to,
    fill,
    fill_short,
    load,
    load_short,
    prefetch,
    row,
    store,
    total,
)

_AHEAD = 24  # nodes between a prefetch and its use
_MATRIX = "f4[:, ::1]"
_START = f"{_MATRIX}, UniTuple(i8, 3), i8"


@inlined
def _fetch(rows: ndarray, i: int, start: int, stop: int) -> None:
    for c in range(start - start % LINE, stop, LINE):
        prefetch(row(rows, i + _AHEAD, c))


@inlined
def _dot(x: ndarray, y: ndarray, i: int, start: int, count: int) -> float:
    terms = fill_short(0.0)
    for c in range(start, start + count, TILE):
        prefetch(row(y, i + _AHEAD, c))
        terms = terms + load_short(row(x, i, c)) * load_short(row(y, i, c))
    return total(terms)


@compiled(f"void({_START}, {', '.join([_MATRIX] * 3)}, f4, {', '.join([_MATRIX] * 3)}, i8, i8)")
def pack(
    rows: ndarray,
    heads: tuple,
    m: int,
    blank: ndarray,
    x: ndarray,
    w: ndarray,
    curve: float,
    values: ndarray,
    out: ndarray,
    level: ndarray,
    first: int,
    last: int,
) -> None:
    """`blank + [log-features | values]`, and if `level` is given, the backward pass's tail."""
    d, e = x.shape[1] // heads[2], values.shape[1] // heads[2]
    for i in range(first, last):
        for h in range(heads[0], heads[0] + heads[1]):
            to, own = (h - heads[0]) * len(x) + i, row(x, i, h * d)
            _fetch(rows, to, 0, rows.shape[1])
            offset = curve * _dot(x, x, i, h * d, d)
            for f in range(0, m, LANES):
                logs = load(row(blank, 0, f)) - (offset if curve else np.float32(0))
                for c in range(len(w)):
                    logs = logs + load(row(w, c, f)) * own[c]
                store(row(rows, to, f), logs)
            for c in range(0, 0 if len(w) else d, TILE):
                add_to(row(rows, to, c), load_short(row(x, i, h * d + c)))
            for c in range(0, e, TILE):
                prefetch(row(values, i + _AHEAD, h * e + c))
                store(row(rows, to, m + c), load_short(row(values, i, h * e + c)))
            for c in range(m + e, rows.shape[1], TILE):
                store(row(rows, to, c), load_short(row(blank, 0, c)))
            if len(level):
                prefetch(row(level, i + _AHEAD, h))
                tail, own_level = row(rows, to, m + e), row(level, i, h)[0]
                tail[0] = -_dot(values, out, i, h * e, e)
                tail[1] = -FLOOR if own_level == -np.inf else own_level


@compiled(f"void({_MATRIX}, {_MATRIX}, i8, i8, b1, i8, i8)")
def join(
    rows: ndarray, others: ndarray, m: int, e: int, backward: bool, first: int, last: int
) -> None:
    """Add the sums or the gradients of a second copy of the rows to the first."""
    for i in range(first, last):
        _fetch(rows, i, m, rows.shape[1])
        _fetch(others, i, m, rows.shape[1])
        if backward:
            for c in range(m + e, rows.shape[1], TILE):
                add_to(row(rows, i, c), load_short(row(others, i, c)))
            continue
        own, other = row(rows, i, m + e), row(others, i, m + e)
        shift = max(own[1], other[1])
        keep, take = np.float32(math.exp(own[1] - shift)), np.float32(math.exp(other[1] - shift))
        for c in range(m, m + e + 1, TILE):
            joined = load_short(row(rows, i, c)) * keep + load_short(row(others, i, c)) * take
            store(row(rows, i, c), joined)
        own[1] = shift


@compiled(f"void({_START}, {_MATRIX}, {_MATRIX}, i8, i8)")
def normalise(
    rows: ndarray, heads: tuple, m: int, out: ndarray, level: ndarray, first: int, last: int
) -> None:
    """`numerator / denominator`, and the denominator's logarithm."""
    e = out.shape[1] // heads[2]
    for i in range(first, last):
        for h in range(heads[0], heads[0] + heads[1]):
            own = (h - heads[0]) * len(out) + i
            _fetch(rows, own, m, m + e + 2)
            prefetch(row(level, i + _AHEAD, h))
            tail = row(rows, own, m + e)
            row(level, i, h)[0] = tail[1] + math.log(tail[0])
            scale = np.float32(1) / tail[0] if tail[0] != 0 else np.float32(0)
            for c in range(0, e, TILE):
                prefetch(row(out, i + _AHEAD, h * e + c))
                store(row(out, i, h * e + c), load_short(row(rows, own, m + c)) * scale)


@compiled(f"void({_START}, {_MATRIX}, {_MATRIX}, f4, {_MATRIX}, {_MATRIX}, i8, i8)")
def unpack(
    rows: ndarray,
    heads: tuple,
    m: int,
    x: ndarray,
    w_turned: ndarray,
    curve: float,
    d_x: ndarray,
    d_values: ndarray,
    first: int,
    last: int,
) -> None:
    """The gradients of `pack`, given `Wᵀ`."""
    d, e, start = x.shape[1] // heads[2], d_values.shape[1] // heads[2], rows.shape[1] - m
    for i in range(first, last):
        for h in range(heads[0], heads[0] + heads[1]):
            own, summed = (h - heads[0]) * len(x) + i, fill(0.0)
            _fetch(rows, own, m + e if e else start, rows.shape[1])
            d_logs = row(rows, own, start)
            for f in range(0, m, LANES):
                summed = summed + load(row(rows, own, start + f))
            for c in range(0, d, TILE):
                prefetch(row(d_x, i + _AHEAD, h * d + c))
                even = odd = fill_short(0.0)
                if len(w_turned) == 0:
                    even = load_short(row(rows, own, start + c))
                elif curve:
                    prefetch(row(x, i + _AHEAD, h * d + c))
                    even = load_short(row(x, i, h * d + c)) * (-2 * curve * total(summed))
                for f in range(0, len(w_turned), 2):
                    even = even + load_short(row(w_turned, f, c)) * d_logs[f]
                    odd = odd + load_short(row(w_turned, f + 1, c)) * d_logs[f + 1]
                store(row(d_x, i, h * d + c), even + odd)
            for c in range(0, e, TILE):
                prefetch(row(d_values, i + _AHEAD, h * e + c))
                store(row(d_values, i, h * e + c), load_short(row(rows, own, m + e + c)))
