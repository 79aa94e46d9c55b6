"""Lines for the terminal, in which a user's text stays text."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TextIO

_WIDEST = 80  # A longer cell pushes only its own line aside.


def say(text: str = "", file: TextIO | None = None) -> None:
    """Print a line of progress. If it cannot be written, the work goes on without it."""
    with suppress(OSError):
        answer(text, file)


def answer(text: str = "", file: TextIO | None = None) -> None:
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


def cut(text: object, most: int) -> str:
    """The end stays, as it often tells long names apart."""
    text, tail = str(text), (most - 1) // 2
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - tail :]}"


def aligned(rows: Sequence[Sequence[str]], sides: str, between: str = "  ") -> list[str]:
    """A table's lines. `sides` has < or > for each column. A row of one cell is a line of text."""
    from rich.cells import cell_len

    sizes = [[cell_len(cell) for cell in row] for row in rows]
    columns = zip(*(row for row in sizes if len(row) == len(sides)), strict=True)
    widths = [max(size for size in (0, *column) if size <= _WIDEST) for column in columns]
    lines = []
    for row, own in zip(rows, sizes, strict=True):
        pads = (" " * (width - size) for width, size in zip(widths, own, strict=False))
        cells = (c + p if s == "<" else p + c for c, p, s in zip(row, pads, sides, strict=False))
        lines.append(between.join(cells).rstrip() if len(row) > 1 else row[0])
    return lines
