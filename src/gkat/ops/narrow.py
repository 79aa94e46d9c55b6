"""Products of a tall matrix with a small one, which torch's BLAS takes at half speed on AMD."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.ops.compiler import compiled, inlined
from gkat.ops.pool import run
from gkat.ops.runtime import empty, threads_for
from gkat.ops.vector import (
    LANES,
    TILE,
    Vector,
    load,
    nth,
    outer,
    outer_apart,
    prefetch,
    row,
    scratch,
    store,
    zero_tile,
)

_STEP = 2 * LANES  # columns of the result at a time, in two tiles
_WIDEST = 128  # so that the small matrix stays in cache
_ROWS = 64  # of the tall matrices, summed at a time
_PARTS = 16  # of a sum over the rows, whatever the threads


def takes(x: Tensor, weight: Tensor) -> bool:
    """Two tiles need 32 registers."""
    fits = all(0 < size <= _WIDEST and size % _STEP == 0 for size in weight.shape)
    return LANES == 16 and fits and len(x) >= TILE and x.is_contiguous()


def times(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`x @ weight + bias`"""
    out, small = empty(len(x), weight.shape[1]), empty(len(weight) + 1, weight.shape[1])
    small[:-1], small[-1] = weight.numpy(force=True), 0 if bias is None else bias.numpy(force=True)
    threads = min(threads_for(len(x) * weight.numel()), len(x) // TILE)
    parts = zip(*(np.array_split(own, threads) for own in (x.numpy(force=True), out)), strict=True)
    run(_times, [(rows, small, own) for rows, own in parts], threads)
    return torch.from_numpy(out)


def gram(x: Tensor, y: Tensor) -> Tensor:
    """`x.T @ y`"""
    sums = np.zeros((_PARTS, x.shape[1], y.shape[1]), np.float32)
    parts = (np.array_split(own.numpy(force=True), _PARTS) for own in (x, y))
    run(_gram, list(zip(*parts, sums, strict=True)), threads_for(len(x) * sums[0].size))
    return torch.from_numpy(sums).sum(0)


@inlined
def _add(
    left: Vector, right: Vector, to: ndarray, first: int, step: int, out: ndarray, i: int, c: int
) -> None:
    """`out[i + r, c:] = to[first + step · r, c:] + [left[r], right[r]]`"""
    room = scratch(TILE)
    for tile, place in (left, c), (right, c + LANES):
        store(room, tile)
        for r in range(TILE):
            store(
                row(out, i + r, place), load(nth(room, r)) + load(row(to, first + step * r, place))
            )


@compiled("void(f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def _times(x: ndarray, small: ndarray, out: ndarray) -> None:
    """The last row of `small` is the bias."""
    width = x.shape[1]
    for start in range(0, len(x), TILE):
        i = min(start, len(x) - TILE)
        for c in range(0, out.shape[1], _STEP):
            left, right = zero_tile(), zero_tile()
            for k in range(width):
                prefetch(row(x, i + 4 * TILE, k * TILE))
                left = left + outer_apart(load(row(small, k, c)), row(x, i, k), width)
                right = right + outer_apart(load(row(small, k, c + LANES)), row(x, i, k), width)
            _add(left, right, small, width, 0, out, i, c)


@compiled("void(f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def _gram(x: ndarray, y: ndarray, out: ndarray) -> None:
    for start in range(0, len(x), _ROWS):
        for r in range(0, len(out), TILE):
            for c in range(0, out.shape[1], _STEP):
                left, right = zero_tile(), zero_tile()
                for i in range(start, min(start + _ROWS, len(x))):
                    prefetch(row(y if c else x, i + _ROWS, r))
                    left = left + outer(load(row(y, i, c)), row(x, i, r))
                    right = right + outer(load(row(y, i, c + LANES)), row(x, i, r))
                _add(left, right, out, r, 1, out, r, c)
