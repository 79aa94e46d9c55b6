"""Lines for the terminal, in which a user's text stays text."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO


def say(text: str = "", file: TextIO | None = None) -> None:
    """Print one line, with no markup. Control characters appear as escapes such as `\\x1b`."""
    file = file or sys.stdout
    text = printable(text)
    encoding = getattr(file, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)


@contextmanager
def compile_notice() -> Iterator[None]:
    """Explain the pause, once, if loops have to be compiled."""
    log = logging.getLogger("gkat.compile")

    def announce(_: logging.LogRecord) -> bool:
        log.removeFilter(announce)
        say("Compiling the kernels for this processor: some seconds.", sys.stderr)
        return False

    level = log.level
    log.setLevel(logging.INFO)
    log.addFilter(announce)
    try:
        yield
    finally:
        log.removeFilter(announce)
        log.setLevel(level)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
