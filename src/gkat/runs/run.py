"""A trained model with all that it needs to predict, and the records of its training."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gkat.data import Dataset, Encoder
from gkat.data.edges import Edges
from gkat.errors import InputError
from gkat.loaders.memory import Memory
from gkat.models.ensemble import Ensemble
from gkat.models.known_labels import KnownLabels
from gkat.notes import note
from gkat.runs.landmarks import Landmarks
from gkat.runs.link_calibration import Calibration
from gkat.tasks import Task, task_type
from gkat.training.callbacks import Callbacks
from gkat.training.config import Config
from gkat.words import counted

LABELS = "known_labels.json"


class Inputs(NamedTuple):
    task: Task
    known: np.ndarray | None
    """The labels that the model is shown."""
    given: Task
    """The user's own rows, where `task` has the stored ones too."""
    rows: np.ndarray | None = None
    """Where they stand in `task`, unless it is `given`."""

    def own(self, table: pl.DataFrame) -> pl.DataFrame:
        """The user's rows of a table that has one for each of `task`."""
        return table if self.rows is None else table[self.rows].with_columns(self.given.data.ids)


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    model: Ensemble
    config: Config
    encoder: Encoder
    seed: int
    labels: KnownLabels | None = None
    """None if the model takes no labels, or a stored run has lost them."""
    metrics: dict[str, Any] | None = None
    predictions: bytes | None = None
    """predictions.csv. This and `metrics` are None if a stored run has lost them."""
    trials: bytes | None = None
    """trials.csv, if the run was tuned."""
    report: bytes | None = None
    """report.html, once it is drawn. A stored run may have none."""
    fingerprint: dict[str, Any] | None = None
    """What it was trained on and how, by which `--resume` knows that its work is done."""
    finished: bool = True
    """False for the best model so far of a training that was stopped. It has no scores."""
    memory: Memory = field(default_factory=Memory.of)
    """What predicting may take. It is not stored."""
    landmarks: Landmarks | None = None
    calibration: Calibration | None = None
    """Of a model of links."""

    @property
    def settings(self) -> dict[str, Any]:
        return self.config.settings(task_type(self.encoder.schema).layout)

    def inputs(self, data: Dataset, known_labels: str, callbacks: Callbacks) -> Inputs:
        """The task on new data, and the labels that the model is shown. None comes from `data`."""
        if known_labels not in ("auto", "stored", "none"):
            raise InputError(f"known_labels is auto, stored or none, not {known_labels!r}.")
        landmarks = None if known_labels == "none" else self.landmarks
        if landmarks is not None:  # The edges among these rows alone are not the ones to judge.
            data = replace(data, edges=Edges.distinct(np.zeros((2, 0), np.int64)))
        task = task_type(self.encoder.schema).of(data, self.encoder)
        if not self.finished:
            note("This model's training was stopped early, and it has not been scored.")
        if known_labels == "stored" and not self.config.takes_labels:
            note("The model takes no labels as inputs, so none are stored or used.")
        given, rows = task, None
        if landmarks is not None:
            (task, rows), known_labels = landmarks.around(task), "stored"
            stored = len(landmarks.ids)
            added, whole = counted(len(task.y) - stored, "new row"), counted(stored, "row")
            callbacks.on_stage("Linked", f"{added}, among the {whole} of the training table")
        known = self._known(task, known_labels, callbacks) if self.config.takes_labels else None
        return Inputs(task, known, given, rows)

    def _known(self, task: Task, mode: str, callbacks: Callbacks) -> np.ndarray:
        known, ids = np.full(task.y.shape, np.nan), task.data.node_keys
        if mode == "none":
            callbacks.on_stage("Labels", "The training labels are left out, as asked.")
        elif self.labels is None:
            raise InputError(
                f"This run's {LABELS} was missing or edited when it was loaded. Restore it, or "
                "predict without it: --known-labels none (known_labels='none' in Python)."
            )
        elif mode == "auto" and (difference := self.labels.difference(ids, task.encoded)):
            note(
                f"This is taken for another graph than that of training: {difference}. So the "
                "training labels are not used as inputs. If it is the same graph, pass "
                "--known-labels stored (known_labels='stored' in Python)."
            )
        elif used := self.labels.place(task.label_keys(), known):
            share = f"{used:,} of the {len(self.labels.ids):,}"
            callbacks.on_stage("Labels", f"{share} training labels are used as inputs.")
        else:
            note(
                "No edge is one of training's, so no label is used as an input."
                if task.data.pairs
                else "No node has the id of a training node, so no label is used as an input."
            )
        return known
