"""Scores, as plain JSON values: None wherever one is undefined."""

from collections.abc import Sequence

import numpy as np

from gkat.data import TEST, TRAIN, VAL
from gkat.tasks.objective import Objectives, Scores, defined_mean


def evaluate(
    predictions: Sequence[np.ndarray], y: np.ndarray, split: np.ndarray, objectives: Objectives
) -> dict[str, Scores | None]:
    """The scores on `val` and on `test`. A part with no label is None."""
    train = y[split == TRAIN]
    return {
        name: _score([p[split == part] for p in predictions], y[split == part], train, objectives)
        for name, part in (("val", VAL), ("test", TEST))
    }


def _score(
    predictions: Sequence[np.ndarray], y: np.ndarray, train: np.ndarray, objectives: Objectives
) -> Scores | None:
    known, each = ~np.isnan(y), {}
    if not known.any():
        return None
    for i, (objective, train_y) in enumerate(objectives.labelled(train)):
        found = objective.scores(predictions[i][known[:, i]], y[known[:, i], i], train_y)
        defined = {name: defined_mean([found.pop(name, None)]) for name in objective.metrics}
        each[objective.name] = defined | found
    names = (name for own in sorted(objectives, key=lambda own: own.kind) for name in own.metrics)
    means = {name: defined_mean([scores.get(name) for scores in each.values()]) for name in names}
    return {**means, "rows": int(known.any(axis=1).sum()), "targets": each}
