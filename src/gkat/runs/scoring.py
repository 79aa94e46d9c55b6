"""Predicting and scoring each held-out part on the data as it stood at the part's last row."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gkat.data import TEST, UNUSED, Dataset
from gkat.data.splits import group_numbers
from gkat.loaders.batch import Part
from gkat.loaders.graph_store import StoredAdjacency, store_of
from gkat.models.ensemble import Ensemble, Forecast
from gkat.runs.decisions import Decisions, level_for, predicted_of
from gkat.runs.job import Job
from gkat.runs.link_calibration import Calibration
from gkat.tasks import ONE_GRAPH, Task
from gkat.tasks.baselines import predict_baselines
from gkat.tasks.bootstrap import Resamples
from gkat.tasks.conformal import Predicted
from gkat.tasks.metrics import PARTS, evaluate
from gkat.training.config import Config
from gkat.training.problem import Problem

_BYTES_AN_EDGE = 80


class Sheet(NamedTuple):
    """A prediction for each row of a task, from which the report finds the errors."""

    task: Task
    split: np.ndarray
    predictions: list[np.ndarray]


class Scored(NamedTuple):
    metrics: dict[str, Any]
    """`val`, `test`, `baselines` and, of a blend, `blend`. Their scores have draws."""
    table: pl.DataFrame
    """predictions.csv."""
    split: pl.DataFrame
    """split.csv."""
    sheet: Sheet
    decisions: Decisions
    calibration: Calibration | None = None


class Answered(NamedTuple):
    """A held-out part's rows."""

    predicted: list[Predicted]
    y: np.ndarray
    resamples: Resamples


def score_rows(job: Job, model: Ensemble, config: Config) -> Scored:
    problem, task, parts = job.problem, job.problem.task, held_out(job.problem)
    if large := model.members[0].is_out_of_core(task, problem.memory):
        job.callbacks.on_stage("Predict", "every node, layer by layer")
    forecast = predict_parts(model, config, problem, parts)
    if large:
        job.callbacks.on_stage("Score", "the model and the baselines")
    answered = {}
    for name, (seen, _) in parts.items():
        rows = np.flatnonzero(problem.split == PARTS[name])
        predicted = predicted_of(forecast.take(rows), seen.sizes[rows], seen.own_inputs(rows))
        answered[name] = Answered(predicted, task.y[rows], resampled(task.data, rows, problem.seed))
    resamples = {name: own.resamples for name, own in answered.items()}
    given = task.y, problem.split, task.objectives, resamples
    metrics: dict[str, Any] = evaluate(forecast.means, *given)
    metrics["baselines"] = score_baselines(problem, parts, resamples, large)
    for name, (_, weights) in model.alone().items():
        shares = dict(zip((own.name for own in task.objectives), weights.tolist(), strict=True))
        scores = {"weights": shares, **evaluate(forecast.members[name], *given)}
        metrics.setdefault("blend", {})[name] = scores
    decisions = decide(job, metrics, answered, level_for(task.encoder.schema))
    table = task.prediction_table(*forecast[:2], more=decisions.columns(plainly(forecast)))
    sheet = Sheet(task, problem.split, forecast.means)
    return Scored(metrics, table, task.split_table(problem.split), sheet, decisions)


def plainly(forecast: Forecast) -> list[Predicted]:
    """With no sign of how sure they are, which only an interval needs."""
    nothing = np.zeros((len(forecast.means[0]), 0))
    return predicted_of(forecast, nothing, nothing)


def decide(
    job: Job, metrics: dict[str, Any], parts: Mapping[str, Answered], level: float | None
) -> Decisions:
    """Calibrate and set thresholds on validation, and add what they give to the `metrics`."""
    decisions = Decisions.fit(job.problem.task.objectives, *parts["val"][:2])
    if job.options.threshold:
        decisions = decisions.under(job.options.threshold, required=False)
    decisions.assess(metrics["val"], *parts["val"])  # They are covered by construction.
    replace(decisions, level=level).assess(metrics["test"], *parts["test"])
    return decisions


def resampled(data: Dataset, rows: np.ndarray, seed: int) -> Resamples:
    groups = None if data.groups is None else group_numbers(data.groups.gather(rows))
    return Resamples.of(len(rows), seed, groups)


def held_out(problem: Problem) -> dict[str, Part]:
    """Unless the split is by time, both have the problem's own task."""
    latest = problem.task.graph_for(problem.split != UNUSED)
    return {"val": problem.val, "test": Part(latest, np.flatnonzero(problem.split == TEST))}


def predict_parts(
    model: Ensemble, config: Config, problem: Problem, parts: Mapping[str, Part]
) -> Forecast:
    """A row that is not scored gets all the data, as in prediction."""
    known = problem.known_to(config)
    forecast = model.predict(problem.task, known, problem.memory, members=True)
    for task, rows in parts.values():
        if task is not problem.task and len(rows):
            own = model.predict(task, known, problem.memory, members=True)
            for whole, part in zip(forecast.arrays, own.arrays, strict=True):
                whole[rows] = part[rows]
    return forecast


def score_baselines(
    problem: Problem, parts: Mapping[str, Part], resamples: Mapping[str, Resamples], large: bool
) -> dict[str, Any]:
    """A `large` graph is read from its store, as is one whose matrix does not fit."""
    scores: dict[str, Any] = {}
    for task in dict.fromkeys(part.task for part in parts.values()):
        own, adjacency = {name: resamples[name] for name in parts if parts[name].task is task}, None
        work = _BYTES_AN_EDGE * task.encoded.edge_index.shape[1]
        if large or (task.layout == ONE_GRAPH and problem.memory.shortage(task.encoded, work)):
            adjacency = StoredAdjacency(store_of(task.encoded, task.data.directed, problem.memory))
        given = task.y, problem.split
        each = predict_baselines(task.baselines(adjacency), task.objectives, *given, problem.seed)
        for baseline, predictions in each:
            scores.setdefault(baseline, {}).update(
                evaluate(predictions, *given, task.objectives, own)
            )
    return scores
