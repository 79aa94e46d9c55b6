"""Compiling loops with numba: at their first call, once for all shapes, and kept on disk."""

import functools
import logging
import os
import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_log = logging.getLogger("gkat.compile")
_compiling = threading.Lock()


def _new_lock() -> None:
    global _compiling
    _compiling = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)


class _Announcer(event.Listener):
    """numba raises this event only where its cache has no machine code."""

    def on_start(self, raised: Any) -> None:
        _log.info("Compiling %s", raised.data["dispatcher"].py_func.__name__)

    def on_end(self, raised: Any) -> None:
        pass


@functools.cache
def _vocabulary() -> str:
    """A digest of what loops take from other files. numba's cache watches only their own."""
    names = "registers", "vector", "gathers", "factored/threads"
    files = (Path(__file__).parent / f"{name}.py" for name in names)
    return f"{zlib.crc32(b''.join(file.read_bytes() for file in files)):08x}"


def compiled(
    signature: str, allocates: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A loop that runs without the GIL. Unless it `allocates`, it counts no references either."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.cache
        def build() -> Callable[..., Any]:
            function.__qualname__ = f"{function.__name__}_{_vocabulary()}"  # names the cache's file
            options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
            jit = functools.partial(numba.njit, signature, _nrt=allocates, **options)
            with event.install_listener("numba:compile", _Announcer()):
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
    """A part of a compiled loop. It may not allocate."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(forceinline=True, error_model="numpy", **options)(function)
