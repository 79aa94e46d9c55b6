"""A float64 FFT for numba, with one sequence in each lane, and a 2-D convolution made of it.

A row of a block becomes a *point*: LANES / 2 complex numbers, the real parts first. A real table
keeps real and imaginary parts apart, so two channels share each transform. Lengths are powers of
two, and spectra stay in bit-reversed order.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy import ndarray

from gkat.ops import registers as r
from gkat.ops.compiler import compiled, inlined
from gkat.ops.registers import LANES, PLACE, WIDE, word
from gkat.ops.vector import at, fill, load, prefetch, row, store

POINT = 2 * LANES  # the float32 places that a point takes
_HALF = LANES // 2
_POINT = type(WIDE)("point", ir.VectorType(ir.DoubleType(), LANES))
_AHEAD = 16  # points between a prefetch and its use


def _parts(b: Any, z: Any) -> list[Any]:
    return [r.shuffle(b, z, z, list(range(first, first + _HALF))) for first in (0, _HALF)]


@word(_POINT, PLACE)
def _point(b: Any, place: Any) -> Any:
    return r.read(b, place, _POINT.layout)


@word(_POINT, WIDE)
def _widen(b: Any, x: Any) -> Any:
    return b.fpext(x, _POINT.layout)


@word(WIDE, _POINT)
def _narrow(b: Any, z: Any) -> Any:
    return b.fptrunc(z, WIDE.layout)


@word(_POINT, _POINT, types.complex128)
def _times(b: Any, z: Any, number: Any) -> Any:
    (x, y), (u, v) = _parts(b, z), (r.spread(b, b.extract_value(number, c), _HALF) for c in (0, 1))
    real = b.fsub(r.times(b, x, u), r.times(b, y, v), flags=["contract"])
    return r.shuffle(b, real, r.plus(b, r.times(b, x, v), r.times(b, y, u)), list(range(LANES)))


@word(types.complex128, _POINT, _POINT)
def _inner(b: Any, z: Any, other: Any) -> Any:
    """`Σ z · conj(other)` over the lanes."""
    (x, y), (u, v) = _parts(b, z), _parts(b, other)
    real = r.plus(b, r.times(b, x, u), r.times(b, y, v))
    imaginary = b.fsub(r.times(b, y, u), r.times(b, x, v), flags=["contract"])
    return cgutils.pack_struct(b, [r.fold(b, part, r.plus) for part in (real, imaginary)])


@inlined
def _halve(z: ndarray, start: int, size: int) -> None:
    """The first level of butterflies, whose root is 1. It is its own inverse, but for a factor."""
    for i in range(start, start + size // 2):
        p, q = row(z, i, 0), row(z, i + size // 2, 0)
        a, b = _point(p), _point(q)
        store(p, a + b)
        store(q, a - b)


@inlined
def _transform(z: ndarray, start: int, bits: int, roots: ndarray) -> None:
    """The DFT of 2^bits points in place, two levels of butterflies at a time."""
    if bits % 2:
        _halve(z, start, 1 << bits)
    for level in range(bits % 2, bits, 2):
        step = 1 << (bits - level - 2)
        for j in range(1 << level):
            w, low, high = at(roots, j), at(roots, 2 * j), at(roots, 2 * j + 1)
            for i in range(start + 4 * j * step, start + (4 * j + 1) * step):
                p = (
                    row(z, i, 0),
                    row(z, i + step, 0),
                    row(z, i + 2 * step, 0),
                    row(z, i + 3 * step, 0),
                )
                a, b = _point(p[0]), _point(p[1])
                c, d = _times(_point(p[2]), w), _times(_point(p[3]), w)
                a, b, c, d = a + c, _times(b + d, low), a - c, _times(b - d, high)
                store(p[0], a + b)
                store(p[1], a - b)
                store(p[2], c + d)
                store(p[3], c - d)


@inlined
def _restore(z: ndarray, start: int, bits: int, roots: ndarray) -> None:
    """The inverse of `_transform`, times 2^bits."""
    for level in range(bits - 2, -1, -2):
        step = 1 << (bits - level - 2)
        for j in range(1 << level):
            w = at(roots, j).conjugate()
            low, high = at(roots, 2 * j).conjugate(), at(roots, 2 * j + 1).conjugate()
            for i in range(start + 4 * j * step, start + (4 * j + 1) * step):
                p = (
                    row(z, i, 0),
                    row(z, i + step, 0),
                    row(z, i + 2 * step, 0),
                    row(z, i + 3 * step, 0),
                )
                a, b, c, d = _point(p[0]), _point(p[1]), _point(p[2]), _point(p[3])
                a, b, c, d = a + b, _times(a - b, low), c + d, _times(c - d, high)
                store(p[0], a + c)
                store(p[1], b + d)
                store(p[2], _times(a - c, w))
                store(p[3], _times(b - d, w))
    if bits % 2:
        _halve(z, start, 1 << bits)


@compiled("void(i8[::1], f4[:, ::1], f4[::1], i8[::1], i8, c16[::1], f4[:, ::1], i8, i8)")
def transform_rows(
    _: ndarray,
    x: ndarray,
    by: ndarray,
    slots: ndarray,
    bits: int,
    roots: ndarray,
    z: ndarray,
    first: int,
    last: int,
) -> None:
    """Put each grid row of `x · by` at its `slots` among 2^bits zeros, and transform it.

    Rows of z lie 2^bits + 1 points apart, or a column would fall into one set of the cache.
    """
    for i in range(first, last):
        start = i * ((1 << bits) + 1)
        for c in range(1 << bits):
            store(row(z, start + c, 0), _widen(fill(0.0)))
        for c in range(len(slots)):
            node = i * len(slots) + c
            store(row(z, start + at(slots, c), 0), _widen(load(row(x, node, 0)) * at(by, node)))
        _transform(z, start, bits, roots)


@compiled("void(i8[::1], f4[:, ::1], i8[::1], i8, c16[::1], f4[:, ::1], i8, i8)")
def restore_rows(
    _: ndarray,
    x: ndarray,
    slots: ndarray,
    bits: int,
    roots: ndarray,
    z: ndarray,
    first: int,
    last: int,
) -> None:
    """The inverse of `transform_rows`, times 2^bits."""
    for i in range(first, last):
        start = i * ((1 << bits) + 1)
        _restore(z, start, bits, roots)
        for c in range(len(slots)):
            store(row(x, i * len(slots) + c, 0), _narrow(_point(row(z, start + at(slots, c), 0))))


@compiled(
    "void(f4[:, :, ::1], i8, i8, c16[::1], c16[:, ::1], c16[:, ::1], f4[:, ::1], i8, i8, i8, i8)"
)
def convolve_columns(
    z: ndarray,
    height: int,
    bits: int,
    roots: ndarray,
    spectrum: ndarray,
    d_spectrum: ndarray,
    line: ndarray,
    first_row: int,
    last_row: int,
    first: int,
    last: int,
) -> None:
    """Transform some columns, multiply them by the table's spectrum and restore them, in cache.

    `z[0]` takes T. If there is a `z[1]` it takes Tᵀ, and `d_spectrum` gains their correlation.
    """
    size, pitch = 1 << bits, len(spectrum) + 1
    for top_row in range(first_row, last_row, height):
        for column in range(first, last):
            top = top_row * pitch + column
            for side in range(len(z)):
                source, start = z[side], side * size
                for i in range(height):
                    later = top + min(i + _AHEAD, height - 1) * pitch
                    prefetch(row(source, later, 0))
                    prefetch(row(source, later, LANES))
                    store(row(line, start + i, 0), _point(row(source, top + i * pitch, 0)))
                for i in range(height, size):
                    store(row(line, start + i, 0), _widen(fill(0.0)))
                _transform(line, start, bits, roots)
            for i in range(size):
                x, factor = _point(row(line, i, 0)), spectrum[column, i]
                store(row(line, i, 0), _times(x, factor.conjugate()))
                if len(z) > 1:
                    grad = _point(row(line, size + i, 0))
                    store(row(line, size + i, 0), _times(grad, factor))
                    d_spectrum[column, i] += _inner(x, grad)
            for side in range(len(z)):
                target, start = z[side], side * size
                _restore(line, start, bits, roots)
                for i in range(height):
                    store(row(target, top + i * pitch, 0), _point(row(line, start + i, 0)))
