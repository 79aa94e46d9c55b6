"""`Σ_t c_t W^t` for blocks.

With `W = S B S`, the powers `u_t = S W^t x` follow `u_t = S² B u_(t−1)`. They take turns in two
blocks, which stay in cache. Only every third step adds to the sum, the three powers that it sees.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy import ndarray
from torch import Tensor

from gkat.ops import registers as r
from gkat.ops.blocks.sums import Factors, Product, sums_operation
from gkat.ops.compiler import compiled, inlined
from gkat.ops.pool import run
from gkat.ops.registers import BLOCK, LANES, PLACE, TILE, WIDE, word
from gkat.ops.runtime import empty, shares, threads_for
from gkat.ops.vector import at, load_tile, place_of, row, store, zero_tile

AHEAD = 128  # entries between the prefetch of a row and its use
_RUNS = 16  # for each thread in each step, so that little is left to wait for at its end


class _Series(Product):
    """The weight is the fixed coefficients c, and the structure the `Slices` of a symmetric W."""

    def __init__(self, weight: Tensor, structure: list[Tensor]) -> None:
        self.c, self.nodes = weight, structure[0]
        self.scale, ptr, *entries = (x.numpy() for x in structure[1:])
        self.matrix = ptr, *entries, self.scale**2, 1 / self.scale
        self.blocks = empty(3, len(self.nodes), LANES)
        self.threads = threads_for(4 * LANES * (int(ptr[-1]) + len(self.nodes)))
        cost = ptr + TILE * np.arange(len(ptr))
        self.runs = np.array(shares(cost, self.threads * _RUNS), np.int64)
        c = [*weight.tolist(), 0.0][: max(2, len(weight))]  # there is at least one step
        # For each step, the coefficients of the powers that it adds, the newest first.
        self.added = np.zeros((len(c), 3), np.float32)
        for t, coefficient in enumerate(c):
            step = min(t // 3 * 3 + 2, len(c) - 1)
            self.added[step, step - t] = coefficient

    def forward(self, head: int, x: Factors) -> ndarray:
        counts = np.zeros(2, np.int64)
        task = self.matrix, self.added, x[0], x[1] * self.scale, self.blocks, self.runs, counts
        run(_series, [task] * self.threads, self.threads)
        return self.blocks[2]

    def backward(self, head: int, x: Factors, grad: Factors) -> Iterator[ndarray]:
        yield self.forward(head, x)
        yield self.forward(head, grad)

    def weight_gradient(self) -> Tensor:
        return torch.zeros_like(self.c)


series_sums = sums_operation("series_sums", _Series)


@word(types.void, PLACE)
def _fetch(b: Any, place: Any) -> None:
    """Prefetch into the first-level cache."""
    place = b.bitcast(place, ir.IntType(8).as_pointer())
    r.llvm(b, "prefetch.p0", ir.VoidType(), place, r.I32(0), r.I32(3), r.I32(1))


@word(BLOCK, PLACE, PLACE)
def _gather(b: Any, block: Any, col: Any) -> Any:
    """The tile `load(block + col[c])`, for int32 columns."""
    places = [b.gep(block, [r.read(b, col, r.I32, c)]) for c in range(TILE)]
    return cgutils.pack_array(b, [r.read(b, place, WIDE.layout) for place in places])


@word(BLOCK, BLOCK, PLACE)
def _weigh(b: Any, tile: Any, place: Any) -> Any:
    """The tile `tile[c] · place[c]`."""
    weights = [r.spread(b, r.read(b, place, r.F32, c), LANES) for c in range(TILE)]
    pairs = zip(r.vectors(b, tile), weights, strict=True)
    return cgutils.pack_array(b, [r.times(b, *pair) for pair in pairs])


@word(BLOCK, BLOCK, types.float32)
def _scaled(b: Any, tile: Any, number: Any) -> Any:
    wide = r.spread(b, number, LANES)
    return cgutils.pack_array(b, [r.times(b, x, wide) for x in r.vectors(b, tile)])


@word(types.int64, PLACE, types.int64)
def _count(b: Any, place: Any, n: Any) -> Any:
    """Add n to an int64 that threads share, and give its earlier value."""
    return b.atomic_rmw("add", b.bitcast(place, n.type.as_pointer()), n, "acq_rel")


@word(types.int64, PLACE)
def _counted(b: Any, place: Any) -> Any:
    return b.load_atomic(b.bitcast(place, ir.IntType(64).as_pointer()), "acquire", 8)


@compiled(
    "void(Tuple((i8[::1], b1[::1], i4[::1], f4[::1], f4[::1], f4[::1])), f4[:, ::1], f4[:, ::1],"
    " f4[::1], f4[:, :, ::1], i8[:, ::1], i8[::1])"
)
def _series(
    matrix: tuple,
    added: ndarray,
    phi: ndarray,
    by: ndarray,
    blocks: ndarray,
    runs: ndarray,
    counts: ndarray,
) -> None:
    """All steps, shared by whichever threads call this: a step is too short to start them for.

    Each takes the next run of slices, and waits only until the step before that run is done.
    """
    taken, done = place_of(counts, 0), place_of(counts, 1)
    turn = _count(taken, 1)
    while turn < len(added) * len(runs):
        t, number = divmod(turn, len(runs))
        while _counted(done) < t * len(runs):
            pass
        first, last = runs[number, 0], runs[number, 1]
        if t == 0:
            for i in range(first * TILE, last * TILE, TILE):
                store(row(blocks[0], i, 0), _weigh(load_tile(row(phi, i, 0)), place_of(by, i)))
        else:
            _step(matrix, added[t], t > 2, blocks[1 - t % 2], blocks[t % 2], blocks[2], first, last)
        _count(done, 1)
        turn = _count(taken, 1)


@inlined
def _step(
    matrix: tuple,
    c: ndarray,
    begun: bool,
    old: ndarray,
    new: ndarray,
    out: ndarray,
    first: int,
    last: int,
) -> None:
    """The next power after `old`, into `new`, which holds the one before `old` until then."""
    ptr, plain, col, weight, square, unscale = matrix
    adds = c[0] != 0 or c[1] != 0 or c[2] != 0
    for s in range(first, last):
        top, power = s * TILE, zero_tile()
        for i in range(top + 4 * TILE, top + 5 * TILE):
            _fetch(row(new, i, 0))
            if adds:
                _fetch(row(old, i, 0))
                _fetch(row(out, i, 0))
        for p in range(at(ptr, s), at(ptr, s + 1), TILE):
            _fetch(place_of(col, p + 3 * AHEAD))
            for i in range(TILE):
                _fetch(row(old, 0, at(col, p + AHEAD + i)))
            rows = _gather(row(old, 0, 0), place_of(col, p))
            if plain[s]:
                power = power + rows
            else:
                _fetch(place_of(weight, p + 2 * AHEAD))
                power = power + _weigh(rows, place_of(weight, p))
        power = _weigh(power, place_of(square, top))
        if adds:
            terms = _scaled(power, c[0]) + _scaled(load_tile(row(old, top, 0)), c[1])
            if c[2] != 0:
                terms = terms + _scaled(load_tile(row(new, top, 0)), c[2])
            before = load_tile(row(out, top, 0)) if begun else zero_tile()
            store(row(out, top, 0), before + _weigh(terms, place_of(unscale, top)))
        store(row(new, top, 0), power)
