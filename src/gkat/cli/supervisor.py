"""Under `ulimit -v` or `-d`, a command runs in a child process.

When polars, LLVM, OpenMP or OpenBLAS get no memory or no thread, they end the process or wait for
ever. Only another process can then give the message and the status.
"""

import ctypes
import mmap
import os
import signal
import sys
from collections.abc import Callable
from contextlib import redirect_stderr
from typing import Any

from gkat.cli.exhaustion import is_shortage, near_limit, reported, shortage
from gkat.cli.streams import Guarded, OutputLost
from gkat.errors import InputError

_PR_SET_PDEATHSIG, _M_ARENA_MAX = 1, -8
_STOPS = {signal.SIGINT, signal.SIGTERM}
_SIGNS_OF_LIFE = ("status", "VmSize"), ("status", "VmRSS"), ("io", "wchar")
_PATIENCE = 15  # seconds


def supervise(command: Callable[[], None]) -> None:
    """Ends as the command does, but for a lack of memory, which raises `InputError`."""
    orderly, complaints = mmap.mmap(-1, 1), os.memfd_create("stderr")
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*_STOPS, signal.SIGCHLD})
    if not (child := os.fork()):
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return _work(command, orderly, complaints)
    status = _wait(child)
    crashed = status > 0 or -status in (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS)
    if crashed and not orderly[0]:
        raise shortage()
    sys.stderr.write(os.pread(complaints, os.fstat(complaints).st_size, 0).decode(errors="replace"))
    sys.exit(status if status >= 0 else 128 - status)


def _work(command: Callable[[], None], orderly: mmap.mmap, complaints: int) -> None:
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    libc.mallopt(_M_ARENA_MAX, 1)  # or each thread reserves 64 MB
    os.environ["RUST_BACKTRACE"] = "0"  # Making one takes memory, and may hang.
    # Starved libraries write pages. That is held back, and only Python's own text goes through.
    stderr: Any = Guarded(os.fdopen(os.dup(2), "w"), reports=False)
    with redirect_stderr(stderr):
        os.dup2(complaints, 2)
        sys.unraisablehook = lambda error: os.write(2, f"{error.exc_value!r}\n".encode())
        try:
            command()
        except BaseException as error:
            try:
                meant = isinstance(error, SystemExit | InputError | OutputLost)
                # Code that gets no memory may raise anything at all.
                starved = is_shortage(error) or (not meant and near_limit(os.getpid(), "VmPeak"))
                orderly[0] = not starved
            finally:
                if not orderly[0]:
                    os._exit(1)
            raise


def _wait(child: int) -> int:
    """Its status, or minus the signal that ended it. A child that is stuck is ended."""
    before, idle = None, 0
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if (received := signal.sigtimedwait({*_STOPS, signal.SIGCHLD}, 1)) is not None:
            # Ctrl-C has no sender, and has reached the child already.
            if received.si_signo in _STOPS and received.si_pid:
                os.kill(child, received.si_signo)
            continue
        now = [reported(child, *sign) for sign in _SIGNS_OF_LIFE]
        before, idle = now, idle + 1 if now == before and near_limit(child, "VmSize") else 0
        if idle == _PATIENCE:
            os.kill(child, signal.SIGKILL)
            raise shortage()
    return os.waitstatus_to_exitcode(ended[1])
