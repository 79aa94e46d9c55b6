"""A small vector vocabulary for numba, which does not vectorise these loops by itself.

A *vector* is `LANES` floats in a register, and a *short* one `TILE`. A *tile* is `TILE` vectors.
`+`, `-`, `*` and `/` work on all three, and a number after a vector fills every lane. A *place* is
a pointer to floats, from `row(matrix, i, offset)`.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gkat.ops import registers as r
from gkat.ops.registers import BLOCK, I32, LANES, PLACE, SHORT, TILE, WIDE, word

# For annotations; numba infers the types.
Place: TypeAlias = Any
Vector: TypeAlias = Any

FLOOR = np.float32(-1e30)  # a finite shift for "nothing yet": -inf - (-inf) would be NaN
LIFT = 29  # `lifted_exp` is 2^LIFT times too large
LOWER = np.float32(2.0 ** (-2 * LIFT))  # undoes that in a product of two
PAIR = LANES // TILE  # lanes that move together when a tile is turned

# Memory


@intrinsic
def row(_: Any, matrix: Any, i: Any, offset: Any) -> Any:
    """The place of `matrix[i, offset]`. Rows may be strided; their elements are adjacent."""

    def emit(context: Any, b: Any, _signature: Any, values: Any) -> Any:
        array = context.make_array(matrix)(context, b, values[0])
        start = b.bitcast(array.data, ir.IntType(8).as_pointer())
        start = b.gep(start, [b.mul(values[1], b.extract_value(array.strides, 0))])
        return b.gep(b.bitcast(start, r.F32.as_pointer()), [values[2]])

    return PLACE(matrix, types.intp, types.intp), emit


@intrinsic
def at(_: Any, array: Any, p: Any) -> Any:
    """`array[p]` of a contiguous array, without numba's test for a negative index."""

    def emit(context: Any, b: Any, _signature: Any, values: Any) -> Any:
        return b.load(b.gep(context.make_array(array)(context, b, values[0]).data, [values[1]]))

    return array.dtype(array, types.intp), emit


@intrinsic
def ahead(_: Any, array: Any, p: Any) -> Any:
    """`array[p]`, or the last element where p is past the end: what to prefetch."""

    def emit(context: Any, b: Any, _signature: Any, values: Any) -> Any:
        own = context.make_array(array)(context, b, values[0])
        last = b.sub(own.nitems, own.nitems.type(1))
        return b.load(b.gep(own.data, [r.llvm(b, "smin.i64", last.type, values[1], last)]))

    return array.dtype(array, types.intp), emit


@intrinsic(prefer_literal=True)
def scratch(_: Any, count: Any) -> Any:
    """A place on the stack, for a constant number of vectors."""

    def emit(_context: Any, b: Any, _signature: Any, _values: Any) -> Any:
        room = cgutils.alloca_once(b, WIDE.layout, size=count.literal_value)
        return b.bitcast(room, r.F32.as_pointer())

    return PLACE(count), emit


@word(PLACE, PLACE, types.intp)
def nth(b: Any, place: Any, n: Any) -> Any:
    """The place n vectors further on."""
    return b.gep(place, [b.mul(n, n.type(LANES))])


@word(PLACE, PLACE, types.intp)
def nth_short(b: Any, place: Any, n: Any) -> Any:
    return b.gep(place, [b.mul(n, n.type(TILE))])


@intrinsic
def place_of(_: Any, array: Any, p: Any) -> Any:
    """The place of `array[p]`, of any dtype, to prefetch."""

    def emit(context: Any, b: Any, _signature: Any, values: Any) -> Any:
        start = context.make_array(array)(context, b, values[0]).data
        return b.bitcast(b.gep(start, [values[1]]), r.F32.as_pointer())

    return PLACE(array, types.intp), emit


@word(types.void, PLACE)
def prefetch(b: Any, place: Any) -> None:
    """Into the second-level cache, which can wait for more lines at once than the first."""
    place = b.bitcast(place, ir.IntType(8).as_pointer())
    r.llvm(b, "prefetch.p0", ir.VoidType(), place, I32(0), I32(1), I32(1))


@word(WIDE, PLACE)
def load(b: Any, place: Any) -> Any:
    return r.read(b, place, WIDE.layout)


@word(SHORT, PLACE)
def load_short(b: Any, place: Any) -> Any:
    return r.read(b, place, SHORT.layout)


@word(BLOCK, PLACE)
def load_tile(b: Any, place: Any) -> Any:
    return r.read(b, place, BLOCK.layout)


@word(types.void, PLACE, None)
def store(b: Any, place: Any, x: Any) -> None:
    b.store(x, b.bitcast(place, x.type.as_pointer()), align=4)


@word(types.void, PLACE, None)
def add_to(b: Any, place: Any, x: Any) -> None:
    summed = r.lanewise(b, r.plus, r.read(b, place, x.type), x)
    b.store(summed, b.bitcast(place, x.type.as_pointer()), align=4)


# Vectors


@word(WIDE, types.float32)
def fill(b: Any, number: Any) -> Any:
    return r.spread(b, number, LANES)


@word(SHORT, types.float32)
def fill_short(b: Any, number: Any) -> Any:
    return r.spread(b, number, TILE)


@word(None, None, None)
def maximum(b: Any, x: Any, y: Any) -> Any:
    return r.larger(b, x, y)


@word(None, None)
def absolute(b: Any, x: Any) -> Any:
    return r.llvm(b, f"fabs.v{x.type.count}f32", x.type, x)


@word(None, None, None)
def with_sign(b: Any, x: Any, of: Any) -> Any:
    return r.llvm(b, f"copysign.v{x.type.count}f32", x.type, x, of)


@word(types.float32, None)
def total(b: Any, x: Any) -> Any:
    return r.fold(b, x, r.plus)


@word(types.void, PLACE, None)
def store_totals(b: Any, place: Any, four: Any) -> None:
    """The totals of a tuple of four short vectors, which share their shuffles."""

    def pairs(x: Any, y: Any) -> Any:
        even = [0, 2, 8, 10, 4, 6, 12, 14]
        return b.fadd(r.shuffle(b, x, y, even), r.shuffle(b, x, y, [i + 1 for i in even]))

    parts = [b.extract_value(four, c) for c in range(4)]
    x = pairs(pairs(*parts[:2]), pairs(*parts[2:]))
    x = b.fadd(r.shuffle(b, x, x, [0, 1, 2, 3]), r.shuffle(b, x, x, [4, 5, 6, 7]))
    b.store(x, b.bitcast(place, x.type.as_pointer()), align=4)


@word(types.float32, None)
def largest(b: Any, x: Any) -> Any:
    return r.fold(b, x, r.larger)


@word(types.boolean, WIDE, types.float32)
def any_above(b: Any, x: Any, bound: Any) -> Any:
    lanes = b.bitcast(b.fcmp_ordered(">", x, r.spread(b, bound, LANES)), ir.IntType(LANES))
    return b.icmp_unsigned("!=", lanes, lanes.type(0))


@word(SHORT, WIDE)
def halve(b: Any, x: Any) -> Any:
    """A short vector with the same total."""
    first, *rest = (r.shuffle(b, x, x, list(range(g, g + TILE))) for g in range(0, LANES, TILE))
    return r.plus(b, first, *rest) if rest else first


@word(None, None)
def exp(b: Any, x: Any) -> Any:
    """`exp(x)` to 2e-7 for x up to 80, and 0 below -40, so that no product is subnormal."""
    return _exp(b, x, 0, -40.0)


@word(None, None)
def lifted_exp(b: Any, x: Any) -> Any:
    """`2^LIFT · exp(x)` for x up to 60, and 0 below -60."""
    return _exp(b, x, LIFT, -60.0)


def _exp(b: Any, x: Any, lift: int, least: float) -> Any:
    # Adding 1.5 · 2²³ rounds to an integer n, and leaves n + 127 in the low bits.
    magic = 1.5 * 2**23 + 127 + lift
    rounded = r.polynomial(b, x, 1 / math.log(2), magic)
    rest = r.plus(b, r.times(b, b.fsub(rounded, r.like(x, magic)), r.like(x, -math.log(2))), x)
    series = r.polynomial(b, rest, 0.008290314, 0.04189793, 0.16667636, 0.4999915, 0.9999997, 1.0)
    whole = r.bits(b, rounded)
    power = b.bitcast(b.shl(whole, r.like(whole, 23)), x.type)
    return b.select(b.fcmp_ordered("<", x, r.like(x, least)), r.like(x, 0.0), b.fmul(series, power))


@word(None, None)
def log(b: Any, x: Any) -> Any:
    """`log(x)` for finite x ≥ 0. With `x = 2ⁿ m` and m near 1, `log m = 2 atanh((m-1) / (m+1))`."""
    tiny = b.fcmp_ordered("<", x, r.like(x, 2.0**-126))  # subnormal, and so without an exponent
    whole = r.bits(b, b.select(tiny, b.fmul(x, r.like(x, 2.0**24)), x))
    n = b.ashr(b.sub(whole, r.like(whole, 0x3F3504F3)), r.like(whole, 23))  # the bits of √½
    m = b.bitcast(b.sub(whole, b.shl(n, r.like(whole, 23))), x.type)
    s = b.fdiv(b.fsub(m, r.like(x, 1.0)), b.fadd(m, r.like(x, 1.0)))
    series = r.times(b, s, r.polynomial(b, b.fmul(s, s), 2 / 7, 2 / 5, 2 / 3, 2.0))
    n = b.select(tiny, b.sub(n, r.like(whole, 24)), n)
    out = r.plus(b, r.times(b, b.sitofp(n, x.type), r.like(x, math.log(2))), series)
    # Anything else is 0, or NaN and stays so.
    return b.select(b.fcmp_ordered(">", x, r.like(x, 0.0)), out, b.fsub(x, r.like(x, math.inf)))


# Tiles


def _numbers(b: Any, place: Any) -> list[Any]:
    return [r.spread(b, r.read(b, place, r.F32, c), LANES) for c in range(TILE)]


@word(BLOCK)
def zero_tile(b: Any) -> Any:
    return BLOCK.layout(None)


@word(BLOCK, WIDE, PLACE)
def outer(b: Any, x: Any, place: Any) -> Any:
    """The tile `x · place[c]`."""
    return cgutils.pack_array(b, [r.times(b, x, number) for number in _numbers(b, place)])


@word(BLOCK, WIDE, PLACE, types.intp)
def outer_apart(b: Any, x: Any, place: Any, step: Any) -> Any:
    """The tile `x · place[c · step]`."""
    numbers = [b.load(b.gep(place, [b.mul(step, step.type(c))])) for c in range(TILE)]
    return cgutils.pack_array(b, [r.times(b, x, r.spread(b, number, LANES)) for number in numbers])


@word(WIDE, BLOCK, PLACE)
def mix(b: Any, tile: Any, place: Any) -> Any:
    """The vector `Σ_c tile[c] · place[c]`."""
    return r.sum_of_products(b, r.vectors(b, tile), _numbers(b, place))


@word(BLOCK, BLOCK)
def turn(b: Any, tile: Any) -> Any:
    """The tile transposed, for `mix_turned`: no sum across lanes is then left for each use."""
    return cgutils.pack_array(b, _turned(b, r.vectors(b, tile)))


@word(WIDE, PLACE, PLACE)
def interleave(b: Any, one: Any, other: Any) -> Any:
    """A vector of a turned tile, from the short vectors of `PAIR` lanes: the first and the last."""
    x, y = (r.read(b, place, SHORT.layout) for place in (one, other))
    return r.shuffle(b, x, y, [i % PAIR * TILE + i // PAIR for i in range(LANES)])


@word(BLOCK, BLOCK)
def from_lanes(b: Any, tile: Any) -> Any:
    """Each lane's short vector, end to end."""
    order = [i % TILE * PAIR + i // TILE for i in range(LANES)]
    return cgutils.pack_array(
        b, [r.shuffle(b, x, x, order) for x in _turned(b, r.vectors(b, tile))]
    )


def _turned(b: Any, parts: list[Any]) -> list[Any]:
    for step in (1, 2, 4):
        move = step * PAIR
        low = [i - move + LANES if i & move else i for i in range(LANES)]
        high = [i + LANES if i & move else i + move for i in range(LANES)]
        parts = [
            r.shuffle(b, parts[c & ~step], parts[c | step], high if c & step else low)
            for c in range(TILE)
        ]
    return parts


@word(SHORT, BLOCK, PLACE)
def mix_turned(b: Any, turned: Any, place: Any) -> Any:
    """For `turned = turn(tile)`, the short vector of `total(tile[c] · load(place))`."""
    pairs = [r.read(b, place, ir.IntType(32 * PAIR), t * PAIR) for t in range(TILE)]
    pairs = [b.bitcast(r.spread(b, pair, TILE), WIDE.layout) for pair in pairs]
    x = r.sum_of_products(b, r.vectors(b, turned), pairs)
    first, *rest = (r.shuffle(b, x, x, list(range(g, LANES, PAIR))) for g in range(PAIR))
    return b.fadd(first, *rest) if rest else first
