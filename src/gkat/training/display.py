"""What training tells the user as it goes."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from rich import progress
from rich.console import Console

from gkat.data import TEST, TRAIN, VAL, Dataset, Encoded, Encoder
from gkat.training.console import assignments, count, duration, say
from gkat.training.progress import Epoch
from gkat.training.recipe import Recipe
from gkat.training.scoreboard import score_lines

SECONDS_BETWEEN_LINES = 5.0


class Display:
    """Prints each stage of a run to standard output, or nothing if not `shown`."""

    def __init__(self, shown: bool) -> None:
        self.shown = shown

    def data(self, data: Dataset) -> None:
        graphs = (
            f"{count(data.num_rows, 'graph')}, " if (data.schema.target.level == "graph") else ""
        )
        edges = count(data.num_edges, "directed edge" if data.directed else "edge")
        self.line("Read", f"{graphs}{count(data.num_nodes, 'node')}, {edges}")
        self.notes(data.notes)

    def notes(self, notes: Sequence[str]) -> None:
        for note in notes:
            self.line("Note", note)

    def plan(self, encoder: Encoder, data: Encoded, split: np.ndarray) -> None:
        inputs = count(encoder.node_width, "value")
        self.line("Inputs", f"{inputs} a node, {encoder.edge_width:,} an edge")
        level = "graph" if (encoder.schema.target.level == "graph") else "node"
        for target in encoder.targets:
            task = "regression"
            if target.classes is not None:
                task = f"classification, {count(len(target.classes), 'class')}"
            self.line("Task", f"{target.name}: {level} {task}")
        labelled = split[~np.isnan(data.y).all(axis=1)]
        train, val, test = (np.count_nonzero(labelled == part) for part in (TRAIN, VAL, TEST))
        self.line("Split", f"{train:,} train, {val:,} val, {test:,} test")

    def recipe(self, recipe: Recipe, fixed: Iterable[str]) -> None:
        self.line("Model", recipe.describe())
        for reason in recipe.reasons:
            self.line("", reason)
        if settings := {name: getattr(recipe, name) for name in fixed}:
            self.line("Set", f"{assignments(settings)}, whatever the rules say")

    def training(
        self, epochs: int, device: torch.device, processes: int, member: int, members: int
    ) -> None:
        which = f"model {member:,} of {members:,}, " * (members > 1)
        shared = f", in {processes:,} processes" * (processes > 1)
        self.line("Train", f"{which}up to {count(epochs, 'epoch')} on {device}{shared}")

    @contextmanager
    def epochs(
        self, total: int, validated: bool, brief: bool = False
    ) -> Iterator[Callable[[Epoch], None]]:
        """Show the progress. If `brief`, a short training leaves no line behind."""
        console = Console()
        if self.shown and sys.stdout.isatty() and console.is_interactive:
            with _bar(console, transient=brief) as bar:
                task = bar.add_task("starting", total=total)
                yield lambda e: bar.update(
                    task, completed=e.number, description=_status(e, validated)
                )
        else:
            yield self._occasional_lines(total, validated, time.monotonic() if brief else -math.inf)

    def kept(self, last: Epoch, seconds: float) -> None:
        self.line("Kept", f"epoch {last.best:,} of {last.number:,}, after {duration(seconds)}")

    def scores(self, metrics: dict[str, Any]) -> None:
        for text in ("", *score_lines(metrics), "") if self.shown else ():
            say(text)

    def _occasional_lines(
        self, total: int, validated: bool, last: float
    ) -> Callable[[Epoch], None]:
        def show(epoch: Epoch) -> None:
            nonlocal last
            if time.monotonic() - last >= SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                self.line("", f"epoch {epoch.number}/{total}  {_status(epoch, validated)}")

        return show

    def line(self, label: str, text: str) -> None:
        if self.shown:
            say(f"{label:<7} {text}")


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


def _status(epoch: Epoch, validated: bool) -> str:
    part = "val" if validated else "train"
    return f"loss {epoch.loss:.3f}  {part} error {epoch.error:.3f}  best at {epoch.best}"
