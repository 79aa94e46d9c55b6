"""Standard output and standard error may be closed, full or unread. No work is lost to that."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO


class OutputLost(OSError):
    """Standard output cannot be written. `say` goes on without it, and a result cannot."""


@contextmanager
def guarded_streams() -> Iterator[None]:
    out: Any = Guarded(sys.stdout, reports=True)
    err: Any = Guarded(sys.stderr, reports=False)
    with redirect_stdout(out), redirect_stderr(err):
        yield


class Guarded:
    """A reader who has left, as `head` does or a closed terminal has, is never an error."""

    def __init__(self, stream: TextIO | None, reports: bool) -> None:
        self._failure = errno.EBADF if stream is None else None
        # This also takes the closed descriptor, which the next file to be opened would get.
        self._stream = stream or open(os.devnull, "w")  # noqa: SIM115, PTH123
        self._reports = reports and not self._stream.isatty()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            self._failure = error.errno
            # Otherwise Python fails again on what is buffered, as it exits.
            with suppress(OSError), open(os.devnull, "w") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())
        if text and self._reports and self._failure not in (None, errno.EPIPE):
            raise OutputLost(f"Cannot write standard output: {os.strerror(self._failure or 0)}.")
        return len(text)
