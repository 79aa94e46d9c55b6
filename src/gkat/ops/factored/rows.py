"""Moves the nodes into the rows that the fused loops read, and the results back.

Features are made on the way in, so that nothing of size N · H · M is ever stored. Their logarithm
is `x W − curve · |x|²`, or `x` itself where there is no projection. `W` comes as a row for each
vector of features.

`rows` holds a few heads, one after another. Tensors come as [N, H · width], with widths padded to
short vectors, and `heads` is `(the first of these heads, how many, H)`. `direct` says which loops
the rows are for. For the direct ones each step returns a *peak*, by which `cpu.py` judges them; it
is NaN where a result is not finite.
"""

import math

import numpy as np
from numpy import ndarray

from gkat.ops.compiler import compiled, inlined
from gkat.ops.runtime import LINE
from gkat.ops.vector import (
    FLOOR,
    LANES,
    LOWER,
    TILE,
    add_to,
    fill,
    fill_short,
    largest,
    lifted_exp,
    load,
    load_short,
    load_tile,
    log,
    maximum,
    mix,
    mix_turned,
    prefetch,
    row,
    store,
    total,
    turn,
)

_AHEAD = 24  # nodes between a prefetch and its use
_MATRIX = "f4[:, ::1]"
_START = "f4[:, :], UniTuple(i8, 3), i8, b1"
_ZERO = np.float32(0)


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


@compiled(f"f4({_START}, {', '.join([_MATRIX] * 3)}, f4, {', '.join([_MATRIX] * 3)}, i8, i8)")
def pack(
    rows: ndarray,
    heads: tuple,
    m: int,
    direct: bool,
    blank: ndarray,
    x: ndarray,
    w: ndarray,
    curve: float,
    values: ndarray,
    out: ndarray,
    level: ndarray,
    first: int,
    last: int,
) -> float:
    """`blank + [features | values]`, and if `out` is given, the backward pass's tail.

    Queries come with `level`. Their direct features are divided by the denominator in the backward
    pass, and before that by the largest of them, whose logarithm `level` then takes. The peak is
    the largest log-feature.
    """
    d, e, peak = x.shape[1] // heads[2], values.shape[1] // heads[2], fill(FLOOR)
    for i in range(first, last):
        for h in range(heads[0], heads[0] + heads[1]):
            to = (h - heads[0]) * len(x) + i
            _fetch(rows, to, 0, rows.shape[1])
            prefetch(row(x, i + _AHEAD, h * d))
            offset, shift = curve * _dot(x, x, i, h * d, d) if curve else _ZERO, _ZERO
            for f in range(0, m, LANES):
                logs = load(row(blank, 0, f)) - offset
                for c in range(0, d if len(w) else 0, TILE):
                    tile = load_tile(row(w, f // LANES, c * LANES))
                    logs = logs + mix(tile, row(x, i, h * d + c))
                store(row(rows, to, f), logs)
            for c in range(0, 0 if len(w) else d, TILE):
                add_to(row(rows, to, c), load_short(row(x, i, h * d + c)))
            for c in range(0, e, TILE):
                prefetch(row(values, i + _AHEAD, h * e + c))
                store(row(rows, to, m + c), load_short(row(values, i, h * e + c)))
            for c in range(m + e, rows.shape[1], TILE):
                store(row(rows, to, c), load_short(row(blank, 0, c)))
            if len(out):
                prefetch(row(level, i + _AHEAD, h))
                tail, shift = row(rows, to, m + e), row(level, i, h)[0]
                shift = -FLOOR if shift == -np.inf else shift
                tail[0], tail[1] = -_dot(values, out, i, h * e, e), shift
            elif len(level) and direct:
                top = fill(FLOOR)
                for f in range(0, m, LANES):
                    top = maximum(load(row(rows, to, f)), top)
                row(level, i, h)[0] = shift = largest(top)
            for f in range(0, m if direct else 0, LANES):
                logs = load(row(rows, to, f)) - shift
                store(row(rows, to, f), lifted_exp(logs))
                peak = maximum(logs, peak)
    return largest(peak)


@compiled("void(f4[:, :], f4[:, :], i8, i8, b1, b1, i8, i8)")
def join(
    rows: ndarray,
    others: ndarray,
    m: int,
    e: int,
    backward: bool,
    direct: bool,
    first: int,
    last: int,
) -> None:
    """Add the sums or the gradients of a second copy of the rows to the first."""
    for i in range(first, last):
        _fetch(rows, i, m, rows.shape[1])
        _fetch(others, i, m, rows.shape[1])
        if backward or direct:
            for c in range(m + e if backward else m, rows.shape[1], TILE):
                add_to(row(rows, i, c), load_short(row(others, i, c)))
            continue
        own, other = row(rows, i, m + e), row(others, i, m + e)
        shift = max(own[1], other[1])
        keep, take = np.float32(math.exp(own[1] - shift)), np.float32(math.exp(other[1] - shift))
        for c in range(m, m + e + 1, TILE):
            joined = load_short(row(rows, i, c)) * keep + load_short(row(others, i, c)) * take
            store(row(rows, i, c), joined)
        own[1] = shift


@compiled(f"f4({_START}, {_MATRIX}, {_MATRIX}, i8, i8)")
def normalise(
    rows: ndarray,
    heads: tuple,
    m: int,
    direct: bool,
    out: ndarray,
    level: ndarray,
    first: int,
    last: int,
) -> float:
    """`numerator / denominator`, and the denominator's logarithm.

    The peak is the one that `pack` will find in the backward pass.
    """
    e, peak, finite = out.shape[1] // heads[2], FLOOR, fill_short(0.0)
    for i in range(first, last):
        for h in range(heads[0], heads[0] + heads[1]):
            own = (h - heads[0]) * len(out) + i
            _fetch(rows, own, m, m + e + 2)
            prefetch(row(level, i + _AHEAD, h))
            tail, own_level = row(rows, own, m + e), row(level, i, h)
            summed = total(load_short(tail)) if direct else tail[0]
            depth = largest(log(fill_short(summed * LOWER if direct else summed)))
            own_level[0] = (own_level[0] if direct else tail[1]) + depth
            peak, scale = (max(peak, -depth), np.float32(1) / summed) if summed else (peak, _ZERO)
            finite = finite + fill_short(summed) * _ZERO
            for c in range(0, e, TILE):
                prefetch(row(out, i + _AHEAD, h * e + c))
                mean = load_short(row(rows, own, m + c)) * scale
                store(row(out, i, h * e + c), mean)
                finite = finite + mean * _ZERO
    return peak + total(finite)


@compiled(f"f4({_START}, {_MATRIX}, {_MATRIX}, f4, {_MATRIX}, {_MATRIX}, i8, i8)")
def unpack(
    rows: ndarray,
    heads: tuple,
    m: int,
    direct: bool,
    x: ndarray,
    w: ndarray,
    curve: float,
    d_x: ndarray,
    d_values: ndarray,
    first: int,
    last: int,
) -> float:
    """The gradients of `pack`."""
    d, e, start = x.shape[1] // heads[2], d_values.shape[1] // heads[2], rows.shape[1] - m
    lower, finite = LOWER if direct else np.float32(1), fill_short(0.0)
    for i in range(first, last):
        for h in range(heads[0], heads[0] + heads[1]):
            own, summed = (h - heads[0]) * len(x) + i, fill(0.0)
            _fetch(rows, own, 0, rows.shape[1])
            for f in range(0, m, LANES):
                d_logs = load(row(rows, own, start + f))
                if direct:
                    d_logs = d_logs * load(row(rows, own, f)) * lower
                    store(row(rows, own, start + f), d_logs)
                summed = summed + d_logs
            for c in range(0, d, TILE):
                prefetch(row(d_x, i + _AHEAD, h * d + c))
                found = fill_short(0.0)
                if len(w) == 0:
                    found = load_short(row(rows, own, start + c))
                elif curve:
                    prefetch(row(x, i + _AHEAD, h * d + c))
                    found = load_short(row(x, i, h * d + c)) * (-2 * curve * total(summed))
                for f in range(0, m if len(w) else 0, LANES):
                    tile = turn(load_tile(row(w, f // LANES, c * LANES)))
                    found = found + mix_turned(tile, row(rows, own, start + f))
                store(row(d_x, i, h * d + c), found)
                finite = finite + found * _ZERO
            for c in range(0, e, TILE):
                prefetch(row(d_values, i + _AHEAD, h * e + c))
                found = load_short(row(rows, own, m + e + c)) * lower
                store(row(d_values, i, h * e + c), found)
                finite = finite + found * _ZERO
    return FLOOR + total(finite)
