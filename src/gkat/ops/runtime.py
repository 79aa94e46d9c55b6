"""Compiling loops, and running them on as many threads as torch may use.

numba's `parallel=True` is avoided: its pool resets torch's thread count, dies in forked
workers and aborts when two Python threads call at once.
"""

import functools
import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

import numba
import numpy as np
import torch
from torch import Tensor

T = TypeVar("T")

_CACHE_LINE = 64
_LEAST_WORK = 1 << 21  # multiply-adds that repay waking a thread


_pool: ThreadPoolExecutor
_compiling: threading.Lock


def _start() -> None:
    global _pool, _compiling
    _pool = ThreadPoolExecutor(1024, thread_name_prefix="gkat")  # threads start on demand
    _compiling = threading.Lock()


_start()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start)


def compiled(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a loop at its first call, once for all shapes, to run without the GIL."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.cache
        def build() -> Callable[..., Any]:
            jit = functools.partial(numba.njit, signature, nogil=True, error_model="numpy")
            try:
                return jit(cache=True)(function)
            except (RuntimeError, OSError):  # nowhere to keep the machine code
                return jit()(function)

        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            with _compiling:
                loop = build()
            return loop(*arguments)

        return call

    return decorate


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a compiled loop."""
    return numba.njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True)(function)


def is_compiled_for(tensor: Tensor) -> bool:
    """Whether the compiled loops take this tensor; any other goes to the plain twins."""
    return tensor.device.type == "cpu" and tensor.dtype == torch.float32


def threads_for(work: int) -> int:
    return max(1, min(torch.get_num_threads(), work // _LEAST_WORK))


def run(function: Callable[..., T], tasks: Sequence[tuple], threads: int) -> list[T]:
    """`[function(*task) for task in tasks]`, on this thread and up to `threads - 1` others."""
    results: list[Any] = [None] * len(tasks)
    waiting = iter(range(len(tasks)))

    def work() -> None:
        for number in waiting:
            results[number] = function(*tasks[number])

    others = [_pool.submit(work) for _ in range(min(threads, len(tasks)) - 1)]
    work()
    for other in others:
        if not other.cancel():
            other.result()
    return results


def shares(cost: np.ndarray, first: int, last: int, parts: int) -> list[tuple[int, int]]:
    """Cut `range(first, last)` into runs of about equal cost, given the running cost."""
    marks = np.linspace(cost[first], cost[last], parts + 1)[1:-1]
    cuts = [first, *np.searchsorted(cost, marks).clip(first, last).tolist(), last]
    return [(start, stop) for start, stop in pairwise(cuts) if start < stop]


def by_rows(loop: Callable[..., None], ptr: Tensor, work: int, *arrays: np.ndarray) -> None:
    """Run `loop(ptr, *arrays, first, last)` over the rows of a sparse matrix."""
    starts, threads = ptr.numpy(), threads_for(work)
    cuts = [(0, len(starts) - 1)]
    if threads > 1:
        cuts = shares(starts + np.arange(len(starts)), *cuts[0], 4 * threads)
    run(loop, [(starts, *arrays, *cut) for cut in cuts], threads)


def zeros(*shape: int) -> Tensor:
    """Zeroed float32 on a cache line. numpy asks for huge pages, which speeds up gathers."""
    size = math.prod(shape)
    raw = np.zeros(size + _CACHE_LINE // 4, np.float32)
    start = -raw.ctypes.data % _CACHE_LINE // 4
    return torch.from_numpy(raw[start : start + size]).view(shape)


def round_up(size: int, step: int) -> int:
    return -(-size // step) * step
