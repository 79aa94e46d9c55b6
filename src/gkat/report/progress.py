"""What a run prints as it goes."""

import math
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rich import progress
from rich.console import Console

from gkat.data import Dataset
from gkat.report.scores import score_lines
from gkat.report.terminal import say
from gkat.training.callbacks import Callbacks, OnEpoch
from gkat.training.state import Epoch
from gkat.words import counted

SECONDS_BETWEEN_LINES = 5.0


class Terminal(Callbacks):
    def on_read(self, data: Dataset) -> None:
        graphs = "" if data.batch is None else f"{counted(data.num_rows, 'graph')}, "
        edges = counted(data.num_edges, "directed edge" if data.directed else "edge")
        size = f"{graphs}{counted(data.num_nodes, 'node')}, {edges}"
        self.on_stage("Read", data.examples.describe() if data.examples else size)
        self.on_notes(data.notes)

    def on_notes(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.on_stage("Note", note)

    def on_stage(self, label: str, text: str) -> None:
        say(f"{label:<7} {text}")

    @contextmanager
    def on_training(self, epochs: int, validated: bool, brief: bool = False) -> Iterator[OnEpoch]:
        """A live bar on a terminal, and a line now and then in a pipe."""
        console, last = Console(), time.monotonic() if brief else -math.inf

        def status(epoch: Epoch) -> str:
            part = "val" if validated else "train"
            return f"loss {epoch.loss:.3f}  {part} error {epoch.error:.3f}  best at {epoch.best}"

        def line(epoch: Epoch) -> None:
            nonlocal last
            if time.monotonic() - last >= SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                self.on_stage("", f"epoch {epoch.number}/{epochs}  {status(epoch)}")

        if not (sys.stdout and sys.stdout.isatty() and console.is_interactive):
            yield line
            return
        with _bar(console, transient=brief) as bar:
            task = bar.add_task("starting", total=epochs)
            yield lambda e: bar.update(task, completed=e.number, description=status(e))

    def on_scores(self, metrics: dict[str, Any]) -> None:
        for text in ("", *score_lines(metrics), ""):
            say(text)


class NoteKeeper(Callbacks):
    """For output in JSON, which has the notes among its keys."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def on_read(self, data: Dataset) -> None:
        self.notes += data.notes

    def on_notes(self, notes: Iterable[str]) -> None:
        self.notes += notes


def _bar(console: Console, transient: bool) -> progress.Progress:
    return progress.Progress(
        progress.TextColumn(" " * 7),
        progress.BarColumn(bar_width=16),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}"),
        console=console,
        transient=transient,
        refresh_per_second=4,
    )
