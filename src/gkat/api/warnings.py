"""Notes on their way to the caller."""

import contextlib
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from gkat.data.dataset import Dataset
from gkat.notes import collect_notes
from gkat.training.callbacks import Callbacks


class Warnings(Callbacks):
    """What a command would print as a note comes to Python's caller as a warning."""

    def on_read(self, data: Dataset) -> None:
        if data.unreadable is not None:  # The caller cannot see why predictions are empty.
            self.on_notes(["\n".join(data.notes)])

    def on_warnings(self, warnings: Iterable[str]) -> None:
        self.on_notes(warnings)

    def on_notes(self, notes: Iterable[str]) -> None:
        frame, level = sys._getframe(), 1
        while frame.f_back and _is_ours(frame.f_code.co_filename):
            frame, level = frame.f_back, level + 1
        for note in notes:
            warnings.warn(note, stacklevel=level)


@contextlib.contextmanager
def telling(callbacks: Callbacks) -> Iterator[None]:
    """Passes on each note that is made inside, once."""
    with collect_notes() as notes:
        yield
    callbacks.on_notes(dict.fromkeys(note.text for note in notes))


def _is_ours(file: str) -> bool:
    return file == contextlib.__file__ or Path(file).parent == Path(__file__).parent
