"""Scores, as plain JSON values: None wherever one is undefined."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import metrics

from gkat.data import TEST, TRAIN, VAL, Target

Scores = dict[str, Any]
CLASS_SCORES = ("accuracy", "auc", "pr_auc", "balanced_accuracy", "f1")
NUMBER_SCORES = ("rmse", "mae", "r2")
RARE = 0.5
"""A class is rare with less than this much of an even share of the training rows."""


def evaluate(
    predictions: Sequence[np.ndarray], y: np.ndarray, split: np.ndarray, targets: Sequence[Target]
) -> dict[str, Scores | None]:
    """The scores on `val` and on `test`. A part with no label is None."""
    train = y[split == TRAIN]
    return {
        name: _score([p[split == part] for p in predictions], y[split == part], train, targets)
        for name, part in (("val", VAL), ("test", TEST))
    }


def _score(
    predictions: Sequence[np.ndarray], y: np.ndarray, train: np.ndarray, targets: Sequence[Target]
) -> Scores | None:
    known = ~np.isnan(y)
    if not known.any():
        return None
    each = {
        target.name: _score_target(predicted[known[:, i]], y[known[:, i], i], train[:, i], target)
        for i, (target, predicted) in enumerate(zip(targets, predictions, strict=True))
    }
    means = {
        name: _mean([scores.get(name) for scores in each.values()])
        for name in CLASS_SCORES + NUMBER_SCORES
        if any(name in scores for scores in each.values())
    }
    return {**means, "rows": int(known.any(axis=1).sum()), "targets": each}


def _score_target(
    predicted: np.ndarray, truth: np.ndarray, train: np.ndarray, target: Target
) -> Scores:
    scores = dict.fromkeys(NUMBER_SCORES if target.classes is None else CLASS_SCORES)
    about: Scores = {"rows": len(truth)}
    if target.classes is not None:
        # Training rows say which class is rare, so that val and test speak of the same one.
        rarest, rare = _rarest(truth if np.isnan(train).all() else train, len(target.classes))
        about["classes"] = len(target.classes)
        about["rare_class"] = target.classes[rarest] if rare else None
        if len(truth):
            scores = _score_classes(predicted, truth.astype(np.int64), rarest)
    elif len(truth):
        with np.errstate(over="ignore", invalid="ignore"):
            scores = _score_numbers(predicted, np.nan_to_num(target.values(truth)))
    return {**{name: _mean([value]) for name, value in scores.items()}, **about}


def _rarest(labels: np.ndarray, classes: int) -> tuple[int, bool]:
    """The smallest class, the last of equals, and whether it counts as rare."""
    sizes = np.bincount(labels[~np.isnan(labels)].astype(np.int64), minlength=classes)
    return classes - 1 - int(sizes[::-1].argmin()), bool(sizes.min() < RARE * sizes.mean())


def _score_numbers(predicted: np.ndarray, truth: np.ndarray) -> Scores:
    return {
        "rmse": metrics.root_mean_squared_error(truth, predicted),
        "mae": metrics.mean_absolute_error(truth, predicted),
        "r2": metrics.r2_score(truth, predicted) if truth.min() < truth.max() else None,
    }


def _score_classes(probabilities: np.ndarray, truth: np.ndarray, rarest: int) -> Scores:
    """Means over classes cover those that occur in `truth`: a rare one is often absent."""
    chosen, present = probabilities.argmax(axis=1), np.unique(truth)
    ranked = sought = present if len(present) > 1 else present[:0]
    if probabilities.shape[1] == 2:
        # One curve serves both classes, and float32 resolves the second's small values best.
        ranked, sought = ranked[1:], sought[sought == rarest]
    macro = {"labels": present, "average": "macro", "zero_division": 0}
    return {
        "accuracy": metrics.accuracy_score(truth, chosen),
        "auc": _mean([metrics.roc_auc_score(truth == c, probabilities[:, c]) for c in ranked]),
        "pr_auc": _mean(
            [metrics.average_precision_score(truth == c, probabilities[:, c]) for c in sought]
        ),
        "balanced_accuracy": metrics.recall_score(truth, chosen, **macro),
        "f1": metrics.f1_score(truth, chosen, **macro),
    }


def _mean(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None and np.isfinite(value)]
    return float(np.mean(defined)) if defined else None
