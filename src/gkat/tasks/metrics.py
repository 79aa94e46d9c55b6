"""Scores, as plain JSON values: None wherever one is undefined."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gkat.data import TEST, TRAIN, VAL
from gkat.tasks.bootstrap import DRAWS, Resamples, add_intervals, mean_of_defined
from gkat.tasks.objective import Objectives, Scores, defined_mean

PARTS = {"val": VAL, "test": TEST}
FOLDS = "folds"
"""The part that is the mean over cross-validation's test rows."""
_COUNTS = "rows", "bounds", "non_links"


def evaluate(
    predictions: Sequence[np.ndarray],
    y: np.ndarray,
    split: np.ndarray,
    objectives: Objectives,
    resamples: Mapping[str, Resamples] | None = None,
) -> dict[str, Scores | None]:
    """The scores on `val` and on `test`. A part with no label is None.

    Given `resamples`, only their parts are scored, and those have draws.
    """
    train, found = y[split == TRAIN], {}
    for name, own in (dict.fromkeys(PARTS) if resamples is None else resamples).items():
        rows = split == PARTS[name]
        found[name] = score([p[rows] for p in predictions], y[rows], train, objectives, own)
    return found


def score(
    predictions: Sequence[np.ndarray],
    y: np.ndarray,
    train: np.ndarray,
    objectives: Objectives,
    resamples: Resamples | None,
) -> Scores | None:
    known, each = ~np.isnan(y), {}
    if not known.any():
        return None
    for i, (objective, train_y) in enumerate(objectives.labelled(train)):
        given = predictions[i][known[:, i]], y[known[:, i], i], train_y
        found = objective.scores(*given)
        defined = {name: defined_mean([found.pop(name, None)]) for name in objective.metrics}
        if resamples is not None and known[:, i].any():
            found[DRAWS] = objective.resampled(*given, resamples.take(known[:, i]))
        each[objective.name] = defined | found
    names = [name for own in sorted(objectives, key=lambda own: own.kind) for name in own.metrics]
    rows = int(known.any(axis=1).sum())
    return {**_means(list(each.values()), names), "rows": rows, "targets": each}


def mean_scores(each: Sequence[Scores]) -> Scores:
    """Over the scores of several sets of rows, with their draws."""
    names = list(dict.fromkeys(name for own in each for name in own.get(DRAWS, ())))
    plain = {name: own for name, own in each[0].items() if not isinstance(own, dict | list)}
    counts = {name: sum(own[name] for own in each) for name in _COUNTS if name in plain}
    targets = each[0].get("targets", ())
    inner = {name: mean_scores([own["targets"][name] for own in each]) for name in targets}
    return plain | _means(each, names) | counts | ({"targets": inner} if inner else {})


def scored_models(metrics: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The parts of the model, then those of each member of a blend, and of each baseline."""
    return {"model": metrics, **metrics.get("blend", {}), **metrics["baselines"]}


def with_intervals(metrics: dict[str, Any]) -> dict[str, Any]:
    """In place of the draws."""
    for part in (*PARTS, FOLDS):
        add_intervals(*(own.get(part) for own in scored_models(metrics).values()))
    return metrics


def _means(each: Sequence[Scores], names: Sequence[str]) -> Scores:
    means: Any = {name: defined_mean([own.get(name) for own in each]) for name in names}
    for name in names:
        defined = (own.get(DRAWS, {}) for own in each if own.get(name) is not None)
        if draws := [own[name] for own in defined if name in own]:
            means.setdefault(DRAWS, {})[name] = mean_of_defined(np.stack(draws))
    return means
