"""What training tells the user as it goes."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from rich import progress
from rich.console import Console

from gkat.data import TEST, TRAIN, VAL, Dataset, Encoded, Encoder
from gkat.training.console import count, say
from gkat.training.loop import Epoch
from gkat.training.recipe import Recipe

SECONDS_BETWEEN_LINES = 5.0
_HEADLINES = {"accuracy": "majority class", "auc": None, "rmse": "mean", "mae": "mean"}


class Display:
    """Prints each stage of a run to standard output, or nothing if not `shown`."""

    def __init__(self, shown: bool) -> None:
        self.shown = shown

    def data(self, data: Dataset) -> None:
        graphs = f"{count(data.num_rows, 'graph')}, " if data.graph_level else ""
        edges = count(data.num_edges, "directed edge" if data.directed else "edge")
        self._line("Read", f"{graphs}{count(data.num_nodes, 'node')}, {edges}")
        self.notes(data.notes)

    def notes(self, notes: Sequence[str]) -> None:
        for note in notes:
            self._line("Note", note)

    def plan(self, encoder: Encoder, data: Encoded, split: np.ndarray, recipe: Recipe) -> None:
        inputs = count(encoder.node_width, "value")
        self._line("Inputs", f"{inputs} a node, {encoder.edge_width:,} an edge")
        level = "graph" if encoder.graph_level else "node"
        for target in encoder.targets:
            task = "regression"
            if target.classes is not None:
                task = f"classification, {count(len(target.classes), 'class')}"
            self._line("Task", f"{target.name}: {level} {task}")
        labelled = split[~np.isnan(data.y).all(axis=1)]
        train, val, test = (np.count_nonzero(labelled == part) for part in (TRAIN, VAL, TEST))
        self._line("Split", f"{train:,} train, {val:,} val, {test:,} test")
        self._line("Model", recipe.describe())
        for reason in recipe.reasons:
            self._line("", reason)

    @contextmanager
    def epochs(self, total: int, device: torch.device) -> Iterator[Callable[[Epoch], None] | None]:
        self._line("Train", f"up to {count(total, 'epoch')} on {device}")
        console = Console()
        if not self.shown:
            yield None
        elif sys.stdout.isatty() and console.is_interactive:
            with _bar(console) as bar:
                task = bar.add_task("starting", total=total)
                yield lambda epoch: bar.update(task, advance=1, description=_status(epoch))
        else:
            yield self._occasional_lines(total)

    def scores(self, metrics: dict[str, Any]) -> None:
        self._line("Kept", f"epoch {metrics['best_epoch']:,} of {metrics['epochs']:,}")
        for part in ("val", "test"):
            scores, constant = metrics[part], metrics["baselines"]["constant"][part]
            if scores is None:
                self._line(part.title(), "no labelled rows")
                continue
            self._line(part.title(), _headline(scores, constant))
            if len(scores["targets"]) > 1:
                for name, own in scores["targets"].items():
                    self._line("", f"{name}: {_headline(own, constant['targets'][name])}")

    def _occasional_lines(self, total: int) -> Callable[[Epoch], None]:
        last = -math.inf

        def show(epoch: Epoch) -> None:
            nonlocal last
            if time.monotonic() - last >= SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                self._line("", f"epoch {epoch.number}/{total}  {_status(epoch)}")

        return show

    def _line(self, label: str, text: str) -> None:
        if self.shown:
            say(f"{label:<7} {text}")


def _bar(console: Console) -> progress.Progress:
    return progress.Progress(
        progress.TextColumn(" " * 7),
        progress.BarColumn(bar_width=16),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}"),
        console=console,
        refresh_per_second=4,
    )


def _status(epoch: Epoch) -> str:
    return f"loss {epoch.loss:.3f}  val error {epoch.error:.3f}  best at {epoch.best}"


def _headline(scores: dict[str, Any], constant: dict[str, Any]) -> str:
    parts = []
    for name, baseline in _HEADLINES.items():
        if scores.get(name) is not None:
            form = ".4f" if baseline != "mean" else ",.0f" if scores[name] >= 1000 else ".4g"
            beside = f" ({baseline} {constant[name]:{form}})" if baseline else ""
            parts.append(f"{name} {scores[name]:{form}}{beside}")
    return ", ".join([*parts, count(scores["rows"], "row")])
