"""Teaches numba the types and the arithmetic of `vector.py`, in LLVM's portable vectors."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = llvmlite.binding.get_host_cpu_features().flatten()

LANES = 16 if "+avx512f" in _FEATURES else 8  # Arm runs 8 lanes as two registers
TILE = 8

F32, I32 = ir.FloatType(), ir.IntType(32)
PLACE = types.CPointer(types.float32)


class _Registers(types.Type):
    def __init__(self, name: str, layout: ir.Type) -> None:
        self.layout = layout
        super().__init__(name=f"gkat.{name}")


@register_model(_Registers)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Registers) -> None:
        super().__init__(manager, kind, kind.layout)


WIDE = _Registers("vector", ir.VectorType(F32, LANES))
SHORT = _Registers("short_vector", ir.VectorType(F32, TILE))
BLOCK = _Registers("tile", ir.ArrayType(WIDE.layout, TILE))


def word(result: Any, *kinds: Any) -> Callable[[Callable[..., Any]], Any]:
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


def llvm(b: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return b.call(cgutils.get_or_insert_function(b.module, kind, f"llvm.{name}"), values)


def read(b: Any, place: Any, kind: Any, offset: int = 0) -> Any:
    return b.load(b.bitcast(b.gep(place, [I32(offset)]), kind.as_pointer()), align=4)


def shuffle(b: Any, x: Any, y: Any, lanes: list[int]) -> Any:
    return b.shuffle_vector(x, y, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def spread(b: Any, number: Any, lanes: int) -> Any:
    one = b.insert_element(ir.VectorType(number.type, lanes)(ir.Undefined), number, I32(0))
    return shuffle(b, one, one, [0] * lanes)


def like(x: Any, value: float) -> Any:
    return x.type([value] * x.type.count)


def bits(b: Any, x: Any) -> Any:
    return b.bitcast(x, ir.VectorType(I32, x.type.count))


def times(b: Any, x: Any, y: Any) -> Any:
    return b.fmul(x, y, flags=["contract"])


def plus(b: Any, x: Any, y: Any) -> Any:
    return b.fadd(x, y, flags=["contract"])


def larger(b: Any, x: Any, y: Any) -> Any:
    return b.select(b.fcmp_ordered(">", x, y), x, y)


def polynomial(b: Any, x: Any, *coefficients: float) -> Any:
    """By Horner's rule, the highest power first."""
    numbers = [like(x, c) for c in coefficients]
    return functools.reduce(lambda total, c: plus(b, times(b, total, x), c), numbers)


def fold(b: Any, x: Any, combine: Callable[..., Any]) -> Any:
    while (half := x.type.count // 2) > 0:
        low, high = list(range(half)), list(range(half, 2 * half))
        x = combine(b, shuffle(b, x, x, low), shuffle(b, x, x, high))
    return b.extract_element(x, I32(0))


def vectors(b: Any, tile: Any) -> list[Any]:
    return [b.extract_value(tile, c) for c in range(TILE)]


def sum_of_products(b: Any, left: list[Any], right: list[Any]) -> Any:
    """In two chains, which halves the wait for the result."""
    terms, add = list(map(functools.partial(times, b), left, right)), functools.partial(plus, b)
    return add(functools.reduce(add, terms[::2]), functools.reduce(add, terms[1::2]))


def lanewise(b: Any, emit: Callable[..., Any], x: Any, y: Any) -> Any:
    if isinstance(x.type, ir.ArrayType):
        pairs = zip(vectors(b, x), vectors(b, y), strict=True)
        return cgutils.pack_array(b, [emit(b, *pair) for pair in pairs])
    return emit(b, x, spread(b, y, x.type.count) if y.type == F32 else y)


def _define(symbol: Any, emit: Callable[..., Any]) -> None:
    @type_callable(symbol)
    def _(_context: Any) -> Callable[..., Any]:
        def typer(x: Any, y: Any) -> Any:
            return x(x, x if x == y else types.float32) if isinstance(x, _Registers) else None

        return typer

    for other in (_Registers, types.float32):
        lower_builtin(symbol, _Registers, other)(lambda _c, b, _s, xy: lanewise(b, emit, *xy))


_define(operator.add, plus)
_define(operator.mul, times)
_define(operator.sub, lambda b, x, y: b.fsub(x, y))
_define(operator.truediv, lambda b, x, y: b.fdiv(x, y))
