"""A small vector vocabulary for numba, which does not vectorise these loops by itself.

A *vector* is `LANES` floats in a register, or `TILE` of them where it runs along the values.
A *tile* is `TILE` vectors. `+`, `-` and `*` work on both, and a number beside a vector fills
every lane. A *place* is a pointer to floats, from `row(matrix, i, offset)`.

numba's cache watches only the file that defines a loop: after a change here, delete
`__pycache__`.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = llvmlite.binding.get_host_cpu_features().flatten()

LANES = 16 if "+avx512f" in _FEATURES else 8  # Arm runs 8 lanes as two registers
TILE = 8

_F32, _I32 = ir.FloatType(), ir.IntType(32)
_PLACE = types.CPointer(types.float32)


class _Registers(types.Type):
    def __init__(self, name: str, layout: ir.Type) -> None:
        self.layout = layout
        super().__init__(name=f"gkat.{name}")


@register_model(_Registers)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Registers) -> None:
        super().__init__(manager, kind, kind.layout)


_WIDE = _Registers("vector", ir.VectorType(_F32, LANES))
_SHORT = _Registers("short_vector", ir.VectorType(_F32, TILE))
_TILE = _Registers("tile", ir.ArrayType(_WIDE.layout, TILE))


def _word(result: Any, *kinds: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable from numba. A kind of None is the argument's own."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def typed(*given: Any) -> Any:
            arguments = [kind or own for kind, own in zip(kinds, given, strict=True)]
            return (result or given[0])(*arguments), lambda _c, b, _s, values: emit(b, *values)

        by_arity = (
            lambda _: typed(),
            lambda _, x: typed(x),
            lambda _, x, y: typed(x, y),
            lambda _, x, y, z: typed(x, y, z),
        )
        return intrinsic(by_arity[len(kinds)])

    return decorate


def _shuffle(b: Any, x: Any, y: Any, lanes: list[int]) -> Any:
    return b.shuffle_vector(x, y, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def _fill(b: Any, number: Any, lanes: int = LANES) -> Any:
    one = b.insert_element(ir.VectorType(_F32, lanes)(ir.Undefined), number, _I32(0))
    return _shuffle(b, one, one, [0] * lanes)


def _times(b: Any, x: Any, y: Any) -> Any:
    return b.fmul(x, y, flags=["contract"])


def _plus(b: Any, x: Any, y: Any) -> Any:
    return b.fadd(x, y, flags=["contract"])


def _larger(b: Any, x: Any, y: Any) -> Any:
    return b.select(b.fcmp_ordered(">", x, y), x, y)


def _fold(b: Any, x: Any, combine: Callable[..., Any]) -> Any:
    while (half := x.type.count // 2) > 0:
        low, high = list(range(half)), list(range(half, 2 * half))
        x = combine(b, _shuffle(b, x, x, low), _shuffle(b, x, x, high))
    return b.extract_element(x, _I32(0))


def _vectors(b: Any, tile: Any) -> list[Any]:
    return [b.extract_value(tile, c) for c in range(TILE)]


def _numbers(b: Any, place: Any) -> list[Any]:
    return [_fill(b, b.load(b.gep(place, [_I32(c)]))) for c in range(TILE)]


@intrinsic
def row(_: Any, matrix: Any, i: Any, offset: Any) -> Any:
    """The place of `matrix[i, offset]`. Rows may be strided; their elements are adjacent."""

    def emit(context: Any, b: Any, _signature: Any, values: Any) -> Any:
        array = context.make_array(matrix)(context, b, values[0])
        start = b.bitcast(array.data, ir.IntType(8).as_pointer())
        start = b.gep(start, [b.mul(values[1], b.extract_value(array.strides, 0))])
        return b.gep(b.bitcast(start, _F32.as_pointer()), [values[2]])

    return _PLACE(matrix, types.intp, types.intp), emit


@intrinsic
def at(_: Any, array: Any, p: Any) -> Any:
    """`array[p]` of a contiguous array, without numba's test for a negative index."""

    def emit(context: Any, b: Any, _signature: Any, values: Any) -> Any:
        return b.load(b.gep(context.make_array(array)(context, b, values[0]).data, [values[1]]))

    return array.dtype(array, types.intp), emit


@_word(_WIDE, _PLACE)
def load(b: Any, place: Any) -> Any:
    return b.load(b.bitcast(place, _WIDE.layout.as_pointer()), align=4)


@_word(_SHORT, _PLACE)
def load_short(b: Any, place: Any) -> Any:
    return b.load(b.bitcast(place, _SHORT.layout.as_pointer()), align=4)


@_word(types.void, _PLACE, None)
def store(b: Any, place: Any, x: Any) -> None:
    b.store(x, b.bitcast(place, x.type.as_pointer()), align=4)


@_word(types.void, _PLACE, None)
def add_to(b: Any, place: Any, x: Any) -> None:
    place = b.bitcast(place, x.type.as_pointer())
    b.store(_plus(b, b.load(place, align=4), x), place, align=4)


@_word(types.void, _PLACE)
def prefetch(b: Any, place: Any) -> None:
    place = b.bitcast(place, ir.IntType(8).as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [place.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(b.module, kind, "llvm.prefetch.p0")
    b.call(function, [place, _I32(0), _I32(3), _I32(1)])


@_word(_WIDE, types.float32)
def fill(b: Any, number: Any) -> Any:
    return _fill(b, number)


@_word(_SHORT)
def zero_short(b: Any) -> Any:
    return _SHORT.layout(None)


@_word(_TILE)
def zero_tile(b: Any) -> Any:
    return _TILE.layout(None)


@_word(_WIDE, _WIDE, _WIDE)
def maximum(b: Any, x: Any, y: Any) -> Any:
    return _larger(b, x, y)


@_word(types.float32, None)
def total(b: Any, x: Any) -> Any:
    return _fold(b, x, _plus)


@_word(types.float32, _WIDE)
def largest(b: Any, x: Any) -> Any:
    return _fold(b, x, _larger)


@_word(types.boolean, _WIDE, types.float32)
def any_above(b: Any, x: Any, bound: Any) -> Any:
    lanes = b.bitcast(b.fcmp_ordered(">", x, _fill(b, bound)), ir.IntType(LANES))
    return b.icmp_unsigned("!=", lanes, lanes.type(0))


@_word(_WIDE, _WIDE)
def exp(b: Any, x: Any) -> Any:
    """`exp(x)` to 2e-7 for x up to 80, and 0 below -40, so that no product is subnormal."""

    def number(value: float) -> Any:
        return _WIDE.layout([value] * LANES)

    # Adding 1.5 · 2²³ rounds to an integer n, and leaves n + 127 in the low bits.
    magic = number(1.5 * 2**23 + 127)
    rounded = _plus(b, _times(b, x, number(1 / math.log(2))), magic)
    rest = _plus(b, _times(b, b.fsub(rounded, magic), number(-math.log(2))), x)
    series = number(0.008290314)
    for coefficient in (0.04189793, 0.16667636, 0.4999915, 0.9999997, 1.0):
        series = _plus(b, _times(b, series, rest), number(coefficient))
    bits = ir.VectorType(_I32, LANES)
    power = b.bitcast(b.shl(b.bitcast(rounded, bits), bits([23] * LANES)), x.type)
    return b.select(b.fcmp_ordered("<", x, number(-40.0)), number(0.0), b.fmul(series, power))


@_word(_TILE, _WIDE, _PLACE)
def outer(b: Any, x: Any, place: Any) -> Any:
    """The tile `x · place[c]`."""
    return cgutils.pack_array(b, [_times(b, x, number) for number in _numbers(b, place)])


@_word(_WIDE, _TILE, _PLACE)
def mix(b: Any, tile: Any, place: Any) -> Any:
    """The vector `Σ_c tile[c] · place[c]`."""
    terms = map(functools.partial(_times, b), _vectors(b, tile), _numbers(b, place))
    return functools.reduce(functools.partial(_plus, b), terms)


@_word(_SHORT, _TILE, _WIDE)
def dots(b: Any, tile: Any, x: Any) -> Any:
    """The short vector of `total(tile[c] · x)`, all eight sums sharing their shuffles."""
    parts = [b.fmul(vector, x) for vector in _vectors(b, tile)]
    for step in (1, 2, 4):
        own = [i + LANES if i & step else i for i in range(LANES)]
        other = [(i ^ step) + (LANES if i & step else 0) for i in range(LANES)]
        parts = [
            b.fadd(_shuffle(b, even, odd, own), _shuffle(b, even, odd, other))
            for even, odd in zip(parts[::2], parts[1::2], strict=True)
        ]
    runs = [list(range(start, start + TILE)) for start in range(0, LANES, TILE)]
    return functools.reduce(b.fadd, [_shuffle(b, parts[0], parts[0], run) for run in runs])


def _define(symbol: Any, emit: Callable[..., Any]) -> None:
    def lanewise(b: Any, x: Any, y: Any) -> Any:
        if isinstance(x.type, ir.ArrayType):
            pairs = zip(_vectors(b, x), _vectors(b, y), strict=True)
            return cgutils.pack_array(b, [emit(b, *pair) for pair in pairs])
        return emit(b, x, _fill(b, y, x.type.count) if y.type == _F32 else y)

    alike, with_number = (
        _word(None, None, None)(lanewise),
        _word(None, None, types.float32)(lanewise),
    )

    @overload(symbol, jit_options={"forceinline": True})
    def _(x, y):  # type: ignore[no-untyped-def]  # numba compares these two signatures
        if isinstance(x, _Registers):
            word = alike if x == y else with_number
            return lambda x, y: word(x, y)
        return None


_define(operator.add, _plus)
_define(operator.mul, _times)
_define(operator.sub, lambda b, x, y: b.fsub(x, y))
