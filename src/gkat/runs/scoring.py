"""Predicting and scoring each held-out part on the data as it stood at the part's last row."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gkat.data import TEST, UNUSED
from gkat.loaders.batch import Part
from gkat.loaders.graph_store import StoredAdjacency, store_of
from gkat.models.ensemble import Ensemble
from gkat.runs.job import Job
from gkat.runs.link_calibration import Calibration
from gkat.tasks import ONE_GRAPH, Task
from gkat.tasks.baselines import predict_baselines
from gkat.tasks.metrics import evaluate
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
    """`val`, `test`, `baselines` and, of a blend, `blend`."""
    table: pl.DataFrame
    """predictions.csv."""
    sheet: Sheet
    calibration: Calibration | None = None


def score_rows(job: Job, model: Ensemble, config: Config) -> Scored:
    problem, task, parts = job.problem, job.problem.task, held_out(job.problem)
    if large := model.members[0].is_out_of_core(task, problem.memory):
        job.callbacks.on_stage("Predict", "every node, layer by layer")
    predictions, spreads = predict_parts(model, config, problem, parts)
    if large:
        job.callbacks.on_stage("Score", "the model and the baselines")
    metrics: dict[str, Any] = evaluate(predictions, task.y, problem.split, task.objectives)
    metrics["baselines"] = score_baselines(problem, parts, large)
    if model.members[0].alone():
        metrics["blend"] = score_members(model, config, problem, parts)
    sheet = Sheet(task, problem.split, predictions)
    return Scored(metrics, task.prediction_table(predictions, spreads), sheet)


def held_out(problem: Problem) -> dict[str, Part]:
    """Unless the split is by time, both have the problem's own task."""
    latest = problem.task.graph_for(problem.split != UNUSED)
    return {"val": problem.val, "test": Part(latest, np.flatnonzero(problem.split == TEST))}


def predict_parts(
    model: Ensemble, config: Config, problem: Problem, parts: Mapping[str, Part]
) -> tuple[list[np.ndarray], list[np.ndarray] | None]:
    """As `Ensemble.predict`. A row that is not scored gets all the data, as in prediction."""
    known = problem.known_to(config)
    means, spreads = model.predict(problem.task, known, problem.memory)
    for task, rows in parts.values():
        if task is not problem.task and len(rows):
            own, spread = model.predict(task, known, problem.memory)
            for whole, part in zip(means + (spreads or []), own + (spread or []), strict=True):
                whole[rows] = part[rows]
    return means, spreads


def score_baselines(problem: Problem, parts: Mapping[str, Part], large: bool) -> dict[str, Any]:
    """A `large` graph is read from its store, as is one whose matrix does not fit."""
    scores: dict[str, Any] = {}
    for task in dict.fromkeys(part.task for part in parts.values()):
        names, adjacency = [name for name in parts if parts[name].task is task], None
        work = _BYTES_AN_EDGE * task.encoded.edge_index.shape[1]
        if large or (task.layout == ONE_GRAPH and problem.memory.shortage(task.encoded, work)):
            adjacency = StoredAdjacency(store_of(task.encoded, task.data.directed, problem.memory))
        given = task.y, problem.split
        each = predict_baselines(task.baselines(adjacency), task.objectives, *given, problem.seed)
        for baseline, predictions in each:
            found = evaluate(predictions, *given, task.objectives)
            scores.setdefault(baseline, {}).update({name: found[name] for name in names})
    return scores


def score_members(
    model: Ensemble, config: Config, problem: Problem, parts: Mapping[str, Part]
) -> dict[str, Any]:
    """Each member of a blend alone, and its weight for each target: the mean over the ensemble."""
    task, scores, each = problem.task, {}, [own.alone() for own in model.members]
    for name in each[0]:
        members, weights = zip(*(own[name] for own in each), strict=True)
        predictions, _ = predict_parts(Ensemble(members), config, problem, parts)
        shares = zip(task.objectives, np.mean(weights, axis=0).tolist(), strict=True)
        scores[name] = {
            "weights": {objective.name: share for objective, share in shares},
            **evaluate(predictions, task.y, problem.split, task.objectives),
        }
    return scores
