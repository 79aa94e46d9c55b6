"""A trained model with all that it needs to predict, and the records of its training."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import polars as pl

from gkat.data import UNUSED, Dataset, Encoder
from gkat.data.edges import Edges
from gkat.errors import InputError
from gkat.loaders.memory import Memory
from gkat.models.ensemble import Ensemble
from gkat.models.known_labels import KnownLabels
from gkat.notes import note
from gkat.runs.decisions import Decisions, predicted_of
from gkat.runs.drift import Profile
from gkat.runs.landmarks import Landmarks
from gkat.runs.link_calibration import Calibration
from gkat.runs.past_labels import PastLabels
from gkat.runs.seen import Seen
from gkat.tasks import ONE_GRAPH, Task, task_type
from gkat.training.callbacks import Callbacks
from gkat.training.config import Config
from gkat.words import counted

LABELS = "known_labels.json"
KnownLabelsMode = Literal["auto", "stored", "all", "none"]
NO_LABELS = "The model takes no labels as inputs, so new ones count only in a new training."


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
    split: bytes | None = None
    """split.csv. Like the next four, it is None before format 6."""
    folds: bytes | None = None
    """folds.csv, if the run was cross-validated."""
    profile: Profile | None = None
    decided: Decisions | None = None
    seen: Seen | None = None
    past: PastLabels | None = None

    @property
    def takes_labels(self) -> bool:
        return self.config.takes_labels or self.past is not None

    @property
    def decisions(self) -> Decisions:
        return self.decided or Decisions(self.model.members[0].objectives)

    def asked(self, interval: Any, threshold: Any) -> "Run":
        return replace(self, decided=self.decisions.asked(interval, threshold))

    def parts_in_training(self, task: Task) -> np.ndarray:
        """The part that each of these rows was in, if the model trained or validated on it."""
        if self.seen is not None:
            return self.seen.parts_of(task, self.encoder.targets, self.labels)
        note(
            "An earlier release trained this run, so the rows that it learnt from cannot be told "
            "from new ones. Any that are among these flatter the scores."
        )
        return np.full(len(task.y), UNUSED)

    def predict(self, inputs: Inputs) -> pl.DataFrame:
        """For the user's own rows."""
        task, decisions = inputs.task, self.decisions
        forecast = self.model.predict(task, inputs.known, self.memory, bool(decisions.level))
        rows = np.arange(len(task.y) if decisions.level else 0)
        predicted = predicted_of(forecast, task.sizes[rows], task.own_inputs(rows))
        if self.profile is not None and task.layout == ONE_GRAPH:
            own = np.flatnonzero(inputs.given.targeted())
            sizes = task.sizes[own if inputs.rows is None else inputs.rows[own]]
            self.profile.note_lonely(inputs.given.row_names(own), sizes, among_others=True)
        return inputs.own(task.prediction_table(*forecast[:2], more=decisions.columns(predicted)))

    @property
    def settings(self) -> dict[str, Any]:
        return self.config.settings(task_type(self.encoder.schema).layout)

    def inputs(self, data: Dataset, known_labels: str, callbacks: Callbacks) -> Inputs:
        """The task on new data, and the labels that the model is shown. Only with "all" do any
        come from `data`."""
        if known_labels not in get_args(KnownLabelsMode):
            raise InputError(f"known_labels is auto, stored, all or none, not {known_labels!r}.")
        if (adding := known_labels == "all") and not self.takes_labels:
            raise InputError(f"{NO_LABELS} Leave out --known-labels all.")
        landmarks = None if known_labels == "none" else self.landmarks
        if landmarks is not None:  # The edges among these rows alone are not the ones to judge.
            data = replace(data, edges=Edges.distinct(np.zeros((2, 0), np.int64)))
        if self.past is not None:
            data = self.past.given_to(data, known_labels, callbacks)
        task = task_type(self.encoder.schema).of(data, self.encoder)
        if not self.finished:
            note("This model's training was stopped early, and it has not been scored.")
        if known_labels == "stored" and not self.takes_labels:
            note("The model takes no labels as inputs, so none are stored or used.")
        given, rows = task, None
        if landmarks is not None:
            (task, rows), known_labels = landmarks.around(task), "stored"
            stored = len(landmarks.ids)
            added, whole = counted(len(task.y) - stored, "new row"), counted(stored, "row")
            callbacks.on_stage("Linked", f"{added}, among the {whole} of the training table")
        mode = "auto" if known_labels == "all" else known_labels
        known = self._known(task, mode, callbacks) if self.config.takes_labels else None
        if adding and known is not None:
            row, target = np.nonzero(~np.isnan(given.y))
            known[row if rows is None else rows[row], target] = given.y[row, target]
            used = counted(len(np.unique(row)), "labelled row")
            callbacks.on_stage("Labels", f"The data's own are inputs too: {used}.")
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
