"""Trained networks with all that they need to predict, and the training that makes them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
import torch

from gkat.data import Dataset, Encoded, Encoder
from gkat.errors import InputError
from gkat.notes import collect_notes
from gkat.training.baselines import score_baselines
from gkat.training.console import count
from gkat.training.display import Display
from gkat.training.ensemble import Member, predict_together, train_members
from gkat.training.findings import FAULTS, Findings
from gkat.training.known_labels import KnownLabels
from gkat.training.label_inputs import training_labels
from gkat.training.large.graph import large_graph
from gkat.training.large.propagation import Spreader
from gkat.training.memory import Memory
from gkat.training.metrics import evaluate
from gkat.training.prediction import goes_by_layers
from gkat.training.problem import Choices, Problem, prepare
from gkat.training.reading import Reading
from gkat.training.recipe import Recipe
from gkat.training.shortlist import pick
from gkat.training.table import csv_bytes, prediction_table

LABELS = "known_labels.json"


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    networks: Sequence[torch.nn.Module]
    encoder: Encoder
    recipe: Recipe
    seed: int
    reading: Reading
    metrics: dict[str, Any] | None
    predictions: bytes | None
    """predictions.csv. This and `metrics` are None if a stored run has lost them."""
    labels: KnownLabels | None
    """None if the recipe takes no labels, or a stored run has lost them."""
    trials: bytes | None = None
    """trials.csv, if the run was tuned."""
    findings: Findings | str | None = None
    """What the report of a new run is drawn from, or why that could not be worked out."""
    report: bytes | None = None
    """report.html, once it is drawn. A stored run may have none."""
    subject: dict[str, Any] | None = None
    """What it was trained on and how, by which `--resume` knows that its work is done."""
    finished: bool = True
    """False for the best model so far of a training that was stopped. It has no scores."""
    memory: Memory = field(default_factory=Memory.of)
    """What predicting may take. It is not stored."""

    def predict(
        self, data: Dataset, known_labels: str, display: Display
    ) -> tuple[pl.DataFrame, list[str]]:
        """The table of predictions, and what was decided on the user's behalf."""
        encoded, known, notes = self.inputs(data, known_labels, display)
        targets = self.encoder.targets
        predictions, spreads = predict_together(self.networks, encoded, targets, known, self.memory)
        return prediction_table(data, predictions, spreads, targets), notes

    def inputs(
        self, data: Dataset, known_labels: str, display: Display
    ) -> tuple[Encoded, np.ndarray | None, list[str]]:
        """The encoded data, the labels that the networks are shown, and notes for the user."""
        if known_labels not in ("auto", "stored", "none"):
            raise InputError(f"known_labels is auto, stored or none, not {known_labels!r}.")
        if (level := self.encoder.schema.target.level) != data.schema.target.level:
            raise InputError(
                "The model predicts for whole graphs, but this data has a row for each node. "
                "Pass tables with --graphs, a TU set, or PyG or networkx graphs."
                if level == "graph"
                else "The model predicts for nodes, but this data has a row for each graph. "
                "Pass one graph: tables, an .npz, or a PyG or networkx graph."
            )
        with collect_notes() as records:
            encoded = self.encoder.transform(data)
        notes, known = [each.text for each in records], None
        if not self.finished:
            notes.append("This model's training was stopped early, and it has not been scored.")
        if self.recipe.label_inputs:
            known = self._known(data.keys, encoded, known_labels, notes, display)
        elif known_labels == "stored":
            notes.append("The model takes no labels as inputs, so none are stored or used.")
        return encoded, known, notes

    def _known(
        self, ids: pl.Series, data: Encoded, mode: str, notes: list[str], display: Display
    ) -> np.ndarray:
        """The labels to show the model. None of them comes from `data`."""
        known = np.full(data.y.shape, np.nan)
        if mode == "none":
            display.line("Labels", "the training labels are left out, as asked")
        elif self.labels is None:
            raise InputError(
                f"This run's {LABELS} was missing or edited when it was loaded. Restore it, or "
                "predict without it: --known-labels none (known_labels='none' in Python)."
            )
        elif mode == "auto" and (difference := self.labels.difference(ids, data)):
            notes.append(
                f"This is taken for another graph than that of training: {difference}. So the "
                "training labels are not used as inputs. If it is the same graph, pass "
                "--known-labels stored (known_labels='stored' in Python)."
            )
        elif used := self.labels.place(ids, known):
            stored = count(len(self.labels.ids), "node")
            display.line("Labels", f"those of {used:,} of the {stored} of training are inputs")
        else:
            notes.append("No node has the id of a training node, so no label is used as an input.")
        return known


def train_run(
    data: Dataset, reading: Reading, choices: Choices, device: torch.device, display: Display
) -> Run:
    problem, recipes = prepare(data, choices, display)
    recipe, first = pick(problem, recipes, device, display)
    members = train_members(problem, recipe, device, display, first)
    return score_run(problem, recipe, members, reading, display)


def score_run(
    problem: Problem, recipe: Recipe, members: list[Member], reading: Reading, display: Display
) -> Run:
    """Predict every row and score the result: the only use of the test labels."""
    data, encoded, split = problem.data, problem.encoded, problem.split
    networks, targets = [member.network for member in members], problem.encoder.targets
    known = training_labels(encoded.y, split) if recipe.label_inputs else None
    seed, memory, spreader = problem.choices.seed, problem.memory, None
    if large := goes_by_layers(networks[0], encoded, memory):
        display.line("Predict", "every node, layer by layer")
    predictions, spreads = predict_together(networks, encoded, targets, known, memory)
    if large:
        display.line("Score", "the model and the baselines")
        spreader = Spreader(large_graph(encoded, data.directed, memory))
    metrics = {
        **evaluate(predictions, encoded.y, split, targets),
        "baselines": score_baselines(encoded, split, targets, seed, spreader),
        "notes": [*data.notes, *problem.notes],
        **members[0].record(),
    }
    if len(members) > 1:
        metrics["members"] = [member.record() for member in members]
    display.scores(metrics)
    table = csv_bytes(prediction_table(data, predictions, spreads, targets))
    labels = None if known is None else KnownLabels.of(data.keys, encoded, known)
    findings: Findings | str
    try:
        findings = Findings.of(problem, predictions)
    except FAULTS as error:  # The model matters more than its report.
        findings = repr(error)
    parts = networks, problem.encoder, recipe, seed, reading, metrics, table, labels
    return Run(*parts, findings=findings, memory=memory)
