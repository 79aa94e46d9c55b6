"""`Σ_t c_t W^t` for blocks, by Horner's rule.

W is stored as sliced ELLPACK: `TILE` rows advance together, padded to the longest of them. That
leaves one branch for each `TILE` entries, and as many independent sums.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy import ndarray
from scipy.sparse import csr_array
from torch import Tensor

from gkat.ops import registers as r
from gkat.ops.blocks.sums import Product, sums_operation
from gkat.ops.compiler import compiled
from gkat.ops.registers import BLOCK, LANES, PLACE, TILE, WIDE, word
from gkat.ops.runtime import by_rows, empty
from gkat.ops.sparse import SparseMatrix
from gkat.ops.vector import at, load_tile, place_of, row, store, zero_tile

MOST_NODES = (1 << 31) // LANES - TILE  # places in a block are int32
_AHEAD = 128  # entries between the prefetch of a row and its use
_WINDOW = 4096  # nodes that are sorted together
_HUB = 64  # entries in a row that is sorted with all others so long


def sliced(matrix: SparseMatrix) -> tuple[Tensor, ...]:
    """The structure for `series_sums`: the nodes, and W's slices, columns and weights.

    Sorting by degree keeps the padding small, and doing so in windows keeps the nodes' locality.
    """
    ptr, col, weight = (x.numpy() for x in (*matrix.pattern[:2], matrix.weight[:, 0].float()))
    degree = np.diff(ptr)
    order = np.lexsort((degree, np.where(degree < _HUB, np.arange(len(degree)) // _WINDOW, -1)))
    nodes = np.pad(order, (0, -len(order) % TILE), "edge")
    w = csr_array((weight, order.argsort()[col], ptr), matrix.pattern.shape)[nodes]
    rows, degree = np.arange(len(nodes), dtype=np.int32), degree[nodes]
    depths = degree.reshape(-1, TILE).max(1)
    starts = np.pad(depths.cumsum() * TILE, (1, 0))
    # Padding points to its own row, so that an infinite value reaches no other.
    columns = np.pad(rows.reshape(-1, TILE).repeat(depths, 0).flatten(), (0, _AHEAD))
    weights = np.zeros(len(columns), np.float32)
    offsets = starts[rows // TILE] + rows % TILE - TILE * w.indptr[:-1].astype(np.int64)
    places = offsets.repeat(degree) + TILE * np.arange(w.nnz)
    columns[places], weights[places] = w.indices, w.data
    return tuple(map(torch.from_numpy, (nodes, starts, columns * LANES, weights)))


class _Horner(Product):
    """The weight is the fixed coefficients c, and W is symmetric."""

    def __init__(self, weight: Tensor, structure: list[Tensor]) -> None:
        self.c, self.nodes = weight, structure[0]
        self.ptr, self.col, self.w = (x.numpy() for x in structure[1:])
        self.blocks = empty(2, len(self.nodes), LANES)

    def forward(self, head: int, x: ndarray) -> ndarray:
        *c, factor = self.c.tolist()
        if not c:
            return np.multiply(x, factor, self.blocks[0])
        y, work = x, 4 * LANES * len(self.col)
        for t in reversed(range(len(c))):
            out = self.blocks[t % 2]
            by_rows(_step, self.ptr, work, self.col, self.w, factor, y, c[t], x, out)
            y, factor = out, 1.0
        return y

    def backward(self, head: int, x: ndarray, grad: ndarray) -> Iterator[ndarray]:
        yield self.forward(head, x)
        yield self.forward(head, grad)

    def weight_gradient(self) -> Tensor:
        return torch.zeros_like(self.c)


series_sums = sums_operation("series_sums", _Horner)


def _prefetcher(locality: int) -> Any:
    def emit(b: Any, place: Any) -> None:
        place = b.bitcast(place, ir.IntType(8).as_pointer())
        r.llvm(b, "prefetch.p0", ir.VoidType(), place, r.I32(0), r.I32(locality), r.I32(1))

    return word(types.void, PLACE)(emit)


# What a step reads once should not push the two blocks that it needs out of the cache.
_fetch, _fetch_once = _prefetcher(3), _prefetcher(0)


@word(BLOCK, PLACE, PLACE, PLACE)
def _gather(b: Any, block: Any, col: Any, w: Any) -> Any:
    """The tile `load(block + col[c]) · w[c]`."""
    rows = [r.read(b, b.gep(block, [r.read(b, col, r.I32, c)]), WIDE.layout) for c in range(TILE)]
    weights = [r.spread(b, r.read(b, w, r.F32, c), LANES) for c in range(TILE)]
    return cgutils.pack_array(b, [r.times(b, *pair) for pair in zip(rows, weights, strict=True)])


@word(BLOCK, BLOCK, types.float32)
def _scaled(b: Any, tile: Any, number: Any) -> Any:
    wide = r.spread(b, number, LANES)
    return cgutils.pack_array(b, [r.times(b, x, wide) for x in r.vectors(b, tile)])


@compiled("void(i8[::1], i4[::1], f4[::1], f4, f4[:, ::1], f4, f4[:, ::1], f4[:, ::1], i8, i8)")
def _step(
    ptr: ndarray,
    col: ndarray,
    w: ndarray,
    factor: float,
    y: ndarray,
    c: float,
    x: ndarray,
    out: ndarray,
    first: int,
    last: int,
) -> None:
    """`out = factor · W y + c · x` for some slices."""
    for s in range(first, last):
        for i in range(TILE):
            _fetch_once(row(x, (s + 4) * TILE + i, 0))
            _fetch(row(out, (s + 4) * TILE + i, 0))
        summed = zero_tile()
        for p in range(at(ptr, s), at(ptr, s + 1), TILE):
            _fetch_once(place_of(col, p + 3 * _AHEAD))
            _fetch_once(place_of(w, p + 2 * _AHEAD))
            for i in range(TILE):
                _fetch(row(y, 0, at(col, p + _AHEAD + i)))
            summed = summed + _gather(row(y, 0, 0), place_of(col, p), place_of(w, p))
        own = load_tile(row(x, s * TILE, 0))
        store(row(out, s * TILE, 0), _scaled(summed, factor) + _scaled(own, c))
