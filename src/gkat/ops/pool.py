"""Running tasks on as many threads as torch may use.

They are torch's own OpenMP threads where those can be reached. After each torch operation they
spin for some milliseconds, so any other pool would have to fight them for the cores.

numba's `parallel=True` is avoided: its pool resets torch's thread count, dies in forked workers
and aborts when two Python threads call at once.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch

T = TypeVar("T")

_Callback = ctypes.CFUNCTYPE(None, ctypes.py_object)
_call = _Callback(lambda work: work())


def _find_openmp() -> Any:
    """The runtime that torch is linked to, if it has GNU's interface.

    Wheels rename it, and other packages bring their own. So it is reached through torch's extension
    module, where the loader looks for a symbol among that module's dependencies.
    """
    if sys.platform != "linux":
        return None
    try:
        library = ctypes.CDLL(torch._C.__file__, mode=os.RTLD_NOLOAD)
        library.GOMP_parallel_start.argtypes = _Callback, ctypes.py_object, ctypes.c_uint
    except (OSError, AttributeError):
        return None
    return library


def _start(openmp: Any = None) -> None:
    global _openmp, _pool
    _openmp, _pool = openmp, ThreadPoolExecutor(1024, "gkat")  # threads start on demand


_openmp: Any
_pool: ThreadPoolExecutor
_start(_find_openmp())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start)  # the OpenMP threads do not survive a fork


def run(function: Callable[..., T], tasks: Sequence[tuple], threads: int) -> list[T]:
    """`[function(*task) for task in tasks]`, on this thread and up to `threads - 1` others."""
    threads = min(threads, len(tasks))
    if threads <= 1:
        return [function(*task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    errors: list[BaseException] = []
    waiting, seats, lock = iter(range(len(tasks))), iter(range(threads)), threading.Lock()

    def take(numbers: Iterator[int]) -> int | None:
        with lock:  # Without the GIL, an iterator may give two threads the same number.
            return next(numbers, None)

    def work() -> None:
        try:
            seated = take(seats) is not None
            while seated and not errors and (number := take(waiting)) is not None:
                results[number] = function(*tasks[number])
        except BaseException as error:  # none may cross the C frames of a thread
            errors.append(error)

    (_on_own_pool if _openmp is None else _on_openmp)(work, threads)
    if errors:
        raise errors[0]
    return results


def _on_openmp(work: Callable[[], None], threads: int) -> None:
    # Always torch's whole team: a smaller one would end threads that torch then starts again.
    team = max(threads, torch.get_num_threads())
    try:
        _openmp.GOMP_parallel_start(_call, work, team)
        work()
    finally:
        _openmp.GOMP_parallel_end()


def _on_own_pool(work: Callable[[], None], threads: int) -> None:
    others = [_pool.submit(work) for _ in range(threads - 1)]
    work()
    for other in others:
        if not other.cancel():
            other.result()
