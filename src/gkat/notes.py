"""Notes: what was decided on the user's behalf. Any code may make one; a caller collects them."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Note:
    text: str
    fields: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The same facts for a program, such as the column concerned, so that no text is parsed."""


# Not a logging handler: that would mix the notes of threads, and lose them to `logging.disable`.
_collected: ContextVar[list[Note] | None] = ContextVar("gkat.notes", default=None)


def note(text: str, **fields: Any) -> None:
    pass_on([Note(text, fields)])


def pass_on(notes: Iterable[Note]) -> None:
    """Hand notes to the innermost collector or, if there is none, to the logger `gkat.notes`."""
    if (collected := _collected.get()) is not None:
        collected.extend(notes)
        return
    for each in notes:
        logging.getLogger(__name__).info("%s", each.text, extra={"fields": each.fields})


@contextmanager
def collect_notes() -> Iterator[list[Note]]:
    """The notes that are made inside the block. They go no further unless they are passed on."""
    notes: list[Note] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)
