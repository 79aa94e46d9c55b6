"""Moves the nodes into the rows that the fused loops read, and the results back.

Features are made on the way in, so that nothing of size N · H · M is ever stored. Their logarithm
is `x W − curve · |x|²`, or `x` itself where there is no projection. `W` comes as a row for each
vector of features.

`rows` holds a few heads, one after another. Tensors come as [N, H · width], with widths padded to
short vectors, and `heads` is `(the first of these heads, how many, H)`. `direct` says which loops
the rows are for. For the direct ones each step returns a *peak*, by which they are judged; it is
NaN where a result is not finite.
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
    nth,
    prefetch,
    row,
    scratch,
    store,
    total,
    turn,
)

_BLOCK = 32  # nodes that go through each step together, while the next are prefetched
_MATRIX = "f4[:, ::1]"
_START = "f4[:, :], UniTuple(i8, 3), i8, b1"
_ZERO, _MINUS_TWO = np.float32(0), np.float32(-2)


@inlined
def _fetch(rows: ndarray, i: int, start: int, stop: int) -> None:
    for c in range(start - start % LINE, stop, LINE):
        prefetch(row(rows, i + _BLOCK, c))


@inlined
def _dot(x: ndarray, y: ndarray, i: int, start: int, count: int) -> float:
    terms = fill_short(0.0)
    for c in range(start, start + count, TILE):
        prefetch(row(y, i + _BLOCK, c))
        terms = terms + load_short(row(x, i, c)) * load_short(row(y, i, c))
    return total(terms)


@inlined
def _copy(
    source: ndarray,
    base: int,
    place: int,
    to: ndarray,
    to_base: int,
    to_place: int,
    count: int,
    nodes: range,
) -> None:
    for c in range(0, count, TILE):
        for i in nodes:
            prefetch(row(source, base + i + _BLOCK, place + c))
            store(row(to, to_base + i, to_place + c), load_short(row(source, base + i, place + c)))


@inlined
def _add_log_features(
    rows: ndarray,
    to: int,
    m: int,
    x: ndarray,
    place: int,
    d: int,
    w: ndarray,
    curve: float,
    nodes: range,
) -> None:
    for c in range(0, d, TILE):
        for i in nodes:
            prefetch(row(x, i + _BLOCK, place + c))
            if len(w) == 0:
                add_to(row(rows, to + i, c), load_short(row(x, i, place + c)))
        for f in range(0, m if len(w) else 0, LANES):
            tile = load_tile(row(w, f // LANES, c * LANES))
            for i in nodes:
                own = row(x, i, place + c)
                offset = curve * total(load_short(own) * load_short(own)) if curve else _ZERO
                add_to(row(rows, to + i, f), mix(tile, own) - offset)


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
    shifts = scratch(_BLOCK)
    for start in range(first, last, _BLOCK):
        nodes = range(start, min(start + _BLOCK, last))
        for h in range(heads[0], heads[0] + heads[1]):
            to = (h - heads[0]) * len(x)
            for c in range(0, rows.shape[1], LANES):
                for i in nodes:
                    prefetch(row(rows, to + i + _BLOCK, c))
                    store(row(rows, to + i, c), load(row(blank, 0, c)))
            _add_log_features(rows, to, m, x, h * d, d, w, curve, nodes)
            _copy(values, 0, h * e, rows, to, m, e, nodes)
            for i in nodes:
                store(nth(shifts, i - start), fill(FLOOR if len(level) else 0.0))
            for i in nodes if len(out) else range(0):
                prefetch(row(level, i + _BLOCK, h))
                tail, shift = row(rows, to + i, m + e), row(level, i, h)[0]
                shift = -FLOOR if shift == -np.inf else shift
                tail[0], tail[1] = -_dot(values, out, i, h * e, e), shift
                store(nth(shifts, i - start), fill(shift))
            for f in range(0, m if direct and len(level) > len(out) else 0, LANES):
                for i in nodes:
                    top = largest(maximum(load(row(rows, to + i, f)), load(nth(shifts, i - start))))
                    store(nth(shifts, i - start), fill(top))
                    row(level, i, h)[0] = top
            for f in range(0, m if direct else 0, LANES):
                for i in nodes:
                    logs = load(row(rows, to + i, f)) - load(nth(shifts, i - start))
                    store(row(rows, to + i, f), lifted_exp(logs))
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
            prefetch(row(level, i + _BLOCK, h))
            tail, own_level = row(rows, own, m + e), row(level, i, h)
            summed = total(load_short(tail)) if direct else tail[0]
            depth = largest(log(fill_short(summed * LOWER if direct else summed)))
            own_level[0] = (own_level[0] if direct else tail[1]) + depth
            peak, scale = (max(peak, -depth), np.float32(1) / summed) if summed else (peak, _ZERO)
            finite = finite + fill_short(summed) * _ZERO
            for c in range(0, e, TILE):
                prefetch(row(out, i + _BLOCK, h * e + c))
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
    lower, finite, sums = LOWER if direct else np.float32(1), fill_short(0.0), scratch(_BLOCK)
    for block in range(first, last, _BLOCK):
        nodes = range(block, min(block + _BLOCK, last))
        for h in range(heads[0], heads[0] + heads[1]):
            own = (h - heads[0]) * len(x)
            for f in range(0, m, LANES):
                for i in nodes:
                    prefetch(row(rows, own + i + _BLOCK, f))
                    prefetch(row(rows, own + i + _BLOCK, start + f))
                    d_logs = load(row(rows, own + i, start + f))
                    if direct:
                        d_logs = d_logs * load(row(rows, own + i, f)) * lower
                        store(row(rows, own + i, start + f), d_logs)
                    store(
                        nth(sums, i - block), d_logs + load(nth(sums, i - block)) if f else d_logs
                    )
            for c in range(0, d, TILE):
                for i in nodes:
                    prefetch(row(d_x, i + _BLOCK, h * d + c))
                    found = fill_short(0.0)
                    if len(w) == 0:
                        found = load_short(row(rows, own + i, start + c))
                    elif curve:
                        prefetch(row(x, i + _BLOCK, h * d + c))
                        summed = total(load(nth(sums, i - block)))
                        found = load_short(row(x, i, h * d + c)) * (_MINUS_TWO * curve * summed)
                    store(row(d_x, i, h * d + c), found)
                for f in range(0, m if len(w) else 0, LANES):
                    turned = turn(load_tile(row(w, f // LANES, c * LANES)))
                    for i in nodes:
                        found = mix_turned(turned, row(rows, own + i, start + f))
                        add_to(row(d_x, i, h * d + c), found)
                for i in nodes:
                    finite = finite + (load_short(row(d_x, i, h * d + c)) * _ZERO)
            for c in range(0, e, TILE):
                for i in nodes:
                    prefetch(row(rows, own + i + _BLOCK, m + e + c))
                    prefetch(row(d_values, i + _BLOCK, h * e + c))
                    found = load_short(row(rows, own + i, m + e + c)) * lower
                    store(row(d_values, i, h * e + c), found)
                    finite = finite + found * _ZERO
    return FLOOR + total(finite)
