"""Moves one head's nodes into the rows that the fused loops read, and the results back.

Log-features are made on the way in, so that nothing of size N · H · M is ever stored:
`x W − curve · |x|²`, or `x` itself where the projection `W` has no rows. Tensors come as
[N, H · width], and `W` padded to whole vectors.
"""

import numpy as np
from numpy import ndarray

from gkat.ops.factored_loops import FLOOR
from gkat.ops.runtime import compiled, inlined
from gkat.ops.vector import LANES, TILE, fill, load, load_short, row, store, total

_MATRIX = "f4[:, ::1]"
_MAP = f"Tuple(({_MATRIX}, {_MATRIX}, f4))"  # W; [1, M] of 0, or -inf in the padding; curve


@inlined
def _copy(source: ndarray, i: int, start: int, target: ndarray, to: int, count: int) -> None:
    whole = count - count % TILE
    for c in range(0, whole, TILE):
        store(row(target, i, to + c), load_short(row(source, i, start + c)))
    for c in range(whole, count):
        row(target, i, to + c)[0] = row(source, i, start + c)[0]


@compiled(f"void(f4[:, :], i8, i8, {_MATRIX}, {_MAP}, {_MATRIX}, i8, i8, i8)")
def pack(
    rows: ndarray,
    head: int,
    heads: int,
    x: ndarray,
    feature_map: tuple,
    values: ndarray,
    floor_at: int,
    first: int,
    last: int,
) -> None:
    """Rows of `log-features | values | zeros`, with a fresh shift at `floor_at` if not 0."""
    projection, padding, curve = feature_map
    d, e, m = x.shape[1] // heads, values.shape[1] // heads, padding.shape[1]
    for i in range(first, last):
        own, squares = row(x, i, head * d), np.float32(0)
        for f in range(0, m, LANES):
            logs, squares = load(row(padding, 0, f)), np.float32(0)
            for c in range(len(projection)):
                logs, squares = logs + load(row(projection, c, f)) * own[c], squares + own[c] ** 2
            store(row(rows, i, f), logs - curve * squares)
        for c in range(m, rows.shape[1], LANES):
            store(row(rows, i, c), fill(0.0))
        if len(projection) == 0:
            _copy(x, i, head * d, rows, 0, d)
        _copy(values, i, head * e, rows, m, e)
        if floor_at:
            row(rows, i, floor_at)[0] = FLOOR


@compiled(f"void(f4[:, :], i8, {_MATRIX}, {_MATRIX}, {_MATRIX}, i8, i8)")
def normalise(
    sums: ndarray, head: int, out: ndarray, mass: ndarray, shift: ndarray, first: int, last: int
) -> None:
    """`numerator / denominator`, with the denominator and its shift for the backward pass."""
    e, tail = out.shape[1] // mass.shape[1], sums.shape[1] - 2
    for i in range(first, last):
        own = row(sums, i, 0)
        row(mass, i, head)[0], row(shift, i, head)[0] = own[tail], own[tail + 1]
        scale = np.float32(1) / own[tail] if own[tail] != 0 else np.float32(0)
        for c in range(0, tail, TILE):
            store(row(sums, i, c), load_short(row(sums, i, c)) * scale)
        _copy(sums, i, 0, out, head * e, e)


@compiled(f"void(f4[:, :], i8, {_MATRIX}, {_MATRIX}, {_MATRIX}, i8, i8)")
def denormalise(
    d_sums: ndarray, head: int, out: ndarray, mass: ndarray, shift: ndarray, first: int, last: int
) -> None:
    """Turn rows that hold `∂out` into `∂numerator | ∂denominator, shift`."""
    e, tail = out.shape[1] // mass.shape[1], d_sums.shape[1] - 2
    for i in range(first, last):
        own, mean, denominator = row(d_sums, i, 0), row(out, i, head * e), row(mass, i, head)[0]
        scale = np.float32(1) / denominator if denominator != 0 else np.float32(0)
        along = np.float32(0)
        for c in range(e):
            along += own[c] * mean[c]
        for c in range(0, tail, TILE):
            store(row(d_sums, i, c), load_short(row(d_sums, i, c)) * scale)
        own[tail], own[tail + 1] = -along * scale, row(shift, i, head)[0]


@compiled(f"void(f4[:, :], i8, i8, {_MATRIX}, {_MAP}, {_MATRIX}, {_MATRIX}, i8, i8)")
def unpack(
    d_rows: ndarray,
    head: int,
    heads: int,
    x: ndarray,
    feature_map: tuple,
    d_x: ndarray,
    d_values: ndarray,
    first: int,
    last: int,
) -> None:
    """The gradients of `pack`."""
    projection, padding, curve = feature_map
    d, e, m = x.shape[1] // heads, d_values.shape[1] // heads, padding.shape[1]
    for i in range(first, last):
        own, d_own = row(x, i, head * d), row(d_x, i, head * d)
        for c in range(len(projection)):
            terms, bend = fill(0.0), np.float32(2) * curve * own[c]
            for f in range(0, m, LANES):
                terms = terms + load(row(d_rows, i, f)) * (load(row(projection, c, f)) - bend)
            d_own[c] = total(terms)
        if len(projection) == 0:
            _copy(d_rows, i, 0, d_x, head * d, d)
        _copy(d_rows, i, m, d_values, head * e, e)
