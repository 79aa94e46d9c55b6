"""Which implementation of a fused op takes a call: compiled loops, Triton, or the reference."""

import functools
import importlib
import importlib.util
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from gkat.ops.runtime import is_compiled_for, is_reference_forced
from gkat.ops.sparse import SparseMatrix

_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
_TOLERANCE = 1e-3
_TRIAL = 1100, 2, 8  # nodes, enough for a hub of two pieces; heads; width
_failed: set[torch.device] = set()


def is_for_triton(x: Tensor) -> bool:
    return x.is_cuda and x.dtype in _DTYPES


class Ways:
    """The modules `cpu`, `gpu` and `reference` of one op, which have the same two functions.

    `trial(way, *trial_inputs(...))` runs both. The first three arguments of each are
    q, k and v; only Triton takes them in half precision, and every result is at least float32.
    """

    def __init__(self, package: str, trial: Callable[..., list[Tensor]]) -> None:
        self.package, self.trial = package, trial
        self.cpu, self.reference = (self._module(name) for name in ("cpu", "reference"))
        self.trusted: set[tuple[torch.device, torch.dtype]] = set()

    def run(self, function: str, weight: Tensor, *arguments: Any) -> list[Tensor]:
        q, k, v, *rest = arguments
        if all(map(is_for_triton, (q, v, weight))) and self._may_use_triton(v.device):
            try:
                if (gpu := self._checked(v.device, v.dtype)).takes(*arguments):
                    return getattr(gpu, function)(*arguments)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # A compiler or a driver can fail in any way.
                _give_up(v.device, error)
        q, k, v = (x.to(wide_dtype(x)) for x in (q, k, v))
        way = self.cpu if is_compiled_for(q) and is_compiled_for(weight) else self.reference
        return getattr(way, function)(q, k, v, *rest)

    def _may_use_triton(self, device: torch.device) -> bool:
        # The kernels add atomically, in whatever order their programs run.
        ordered = torch.are_deterministic_algorithms_enabled()
        return _has_triton() and not (ordered or is_reference_forced() or device in _failed)

    def _checked(self, device: torch.device, dtype: torch.dtype) -> ModuleType:
        gpu = self._module("gpu")
        if (device, dtype) not in self.trusted:
            q, k, v, *rest = trial_inputs(device, dtype)
            found = self.trial(gpu, q, k, v, *rest)
            wanted = self.trial(self.reference, q.float(), k.float(), v.float(), *rest)
            for one, other in zip(found, wanted, strict=True):
                if not torch.allclose(one, other, _TOLERANCE, _TOLERANCE):
                    raise ArithmeticError("on a small trial their results were wrong")
            self.trusted.add((device, dtype))
        return gpu

    def _module(self, name: str) -> ModuleType:
        return importlib.import_module(f"{self.package}.{name}")


def wide_dtype(x: Tensor) -> torch.dtype:
    return torch.promote_types(x.dtype, torch.float32)


def trial_inputs(device: torch.device, dtype: torch.dtype) -> tuple[Any, ...]:
    """q, k, v, a gradient, and a mask with hubs. The global generator is not used."""
    generator, (nodes, heads, _) = torch.Generator().manual_seed(0), _TRIAL
    drawn: dict[str, Any] = {"generator": generator, "device": "cpu", "dtype": torch.float32}
    *inputs, grad = torch.randn(4, *_TRIAL, **drawn).to(device)
    weight = torch.rand(2 * nodes, heads, **drawn).to(device) + 0.5
    each = torch.arange(nodes, device=device)
    row, col = torch.cat([each * 0, each]), torch.cat([each, each // 1050])
    return *(x.to(dtype) for x in inputs), grad, SparseMatrix.of(row, col, weight, (nodes, nodes))


def _give_up(device: torch.device, error: Exception) -> None:
    _failed.add(device)
    cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
    warnings.warn(
        f"gkat's Triton kernels cannot be used on {device}: {cause}. It takes the slower reference "
        "implementation instead. Set GKAT_PLAIN=1 to go there directly.",
        RuntimeWarning,
        stacklevel=2,
    )


@functools.cache
def _has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None
