"""Split conformal prediction: intervals and sets of classes, calibrated on validation rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from sklearn.linear_model import GammaRegressor

from gkat.tasks.bootstrap import Draws, Resamples
from gkat.tasks.classification import RARE, Classification
from gkat.tasks.regression import Regression

_FEWEST_TO_FIT, _FOLDS, _PRIOR_ROWS, _FLOOR = 50, 5, 100, 0.1
_CHUNK = 65_536  # rows
_FARTHEST = 3.0  # standard deviations, beyond which a signal says no more


class Predicted(NamedTuple):
    """One target's predictions, with what may tell how sure they are."""

    values: np.ndarray
    rivals: list[np.ndarray]
    """Those of a blend's members."""
    spread: np.ndarray | None
    """Of an ensemble."""
    sizes: np.ndarray
    inputs: np.ndarray
    """As `Task.sizes` and `Task.own_inputs`."""

    def take(self, rows: np.ndarray | slice) -> "Predicted":
        rivals, spread = [own[rows] for own in self.rivals], self.spread
        spread = None if spread is None else spread[rows]
        return Predicted(self.values[rows], rivals, spread, self.sizes[rows], self.inputs[rows])


class Conformal(ABC):
    """All that it has learnt is in `arrays`, of which `y` has the validation labels. Stored runs
    depend on the meaning of each."""

    def __init__(self, objective: Any, arrays: Mapping[str, np.ndarray]) -> None:
        self.objective, self.arrays = objective, arrays

    @classmethod
    @abstractmethod
    def fit(cls, objective: Any, predicted: Predicted, y: np.ndarray) -> Self: ...

    @abstractmethod
    def columns(self, predicted: Predicted, level: float) -> list[pl.Series]: ...

    @abstractmethod
    def check(
        self, predicted: Predicted, y: np.ndarray, level: float, resamples: Resamples
    ) -> Draws:
        """The `coverage` of these rows, and the mean `size`."""

    def allows(self, level: float) -> bool:
        return len(self.arrays["y"]) >= rows_needed(level)


class Intervals(Conformal):
    """`prediction ± quantile · scale` on the scale of learning, where a gamma regression predicts
    each row's absolute error. The quantile is of errors over scales that had not seen them."""

    @classmethod
    def fit(cls, objective: Any, predicted: Predicted, y: np.ndarray) -> Self:
        scaled, values = objective.target.standardised, predicted.values
        errors = np.abs(scaled(objective.truth(values, y)) - scaled(values)).clip(max=1e100)
        signals = _signals(objective, predicted)
        mean, spread = np.zeros(signals.shape[1]), np.ones(signals.shape[1])
        weight, scales = np.zeros(signals.shape[1] + 1), np.ones(len(y))
        if len(y) >= _FEWEST_TO_FIT and errors.any():
            mean, spread = signals.mean(axis=0), signals.std(axis=0).clip(1e-3)
            x, fold = _standardised(signals, mean, spread), np.arange(len(y)) % _FOLDS
            sizes = errors.clip(max=np.quantile(errors[errors > 0], 0.995))
            sizes = sizes / sizes.mean() + _FLOOR
            weight = _gamma(x, sizes)
            for own in (fold == number for number in range(_FOLDS)):
                scales[own] = np.exp(x[own] @ _gamma(x[~own], sizes[~own]))
        model = {"mean": mean, "spread": spread, "weight": weight}
        return cls(objective, {"y": y, "ratios": errors / scales, **model})

    def columns(self, predicted: Predicted, level: float) -> list[pl.Series]:
        names = (f"{self.objective.name}_{end}" for end in ("low", "high"))
        return list(map(pl.Series, names, self._ends(predicted, level)))

    def check(
        self, predicted: Predicted, y: np.ndarray, level: float, resamples: Resamples
    ) -> Draws:
        (low, high), truth = self._ends(predicted, level), self.objective.truth(predicted.values, y)
        covered = (low <= truth) & (truth <= high)
        return {"coverage": resamples.mean(covered), "size": resamples.mean(high - low)}

    def _ends(self, predicted: Predicted, level: float) -> list[np.ndarray]:
        own, target, values = self.arrays, self.objective.target, predicted.values
        half = np.full(len(values), _quantile(own["ratios"], level))
        for start in range(0, len(half), _CHUNK):
            signals = _signals(self.objective, predicted.take(part := slice(start, start + _CHUNK)))
            half[part] *= np.exp(_standardised(signals, own["mean"], own["spread"]) @ own["weight"])
        low, high = (target.values(target.standardised(values) + side * half) for side in (-1, 1))
        return [np.minimum(low, values), np.maximum(high, values)]


class Sets(Conformal):
    """The likeliest class, and any other whose probability is as high as the true class's mostly
    was (Sadinle et al. 2019). A rare class gets a lower bar of its own, or it would be the one
    that is left out."""

    @classmethod
    def fit(cls, objective: Any, predicted: Predicted, y: np.ndarray) -> Self:
        return cls(objective, {"y": y, "probabilities": predicted.values.astype(np.float32)})

    def columns(self, predicted: Predicted, level: float) -> list[pl.Series]:
        rows, classes = np.nonzero(self._members(predicted.values, level))
        order = np.lexsort((-predicted.values[rows, classes], rows))
        names = pl.Series(self.objective.classes).cast(pl.String)
        names = names.str.replace_many(["\\", "|"], ["\\\\", "\\|"]).gather(classes[order])
        sets = pl.DataFrame({"row": rows[order], "name": names}).group_by(
            "row", maintain_order=True
        )
        return [sets.agg(pl.col("name").str.join("|"))["name"].alias(f"{self.objective.name}_set")]

    def check(
        self, predicted: Predicted, y: np.ndarray, level: float, resamples: Resamples
    ) -> Draws:
        members = self._members(predicted.values, level)
        covered = members[np.arange(len(y)), y.astype(np.int64)]
        return {"coverage": resamples.mean(covered), "size": resamples.mean(members.sum(axis=1))}

    def _members(self, probabilities: np.ndarray, level: float) -> np.ndarray:
        y, width = self.arrays["y"].astype(np.int64), self.objective.width
        given = self.arrays["probabilities"][np.arange(len(y)), y]
        sizes = np.bincount(y, None, width)
        least = np.full(width, -_quantile(-given, level))
        for c in np.flatnonzero((sizes < RARE * sizes.mean()) & (sizes >= rows_needed(level))):
            least[c] = min(least[c], -_quantile(-given[y == c], level))
        return (probabilities >= least) | (
            probabilities.argmax(axis=1)[:, None] == np.arange(width)
        )


CONFORMAL: dict[str, type[Conformal]] = {Classification.kind: Sets, Regression.kind: Intervals}


def rows_needed(level: float) -> int:
    return math.ceil(level / (1 - level) - 1e-9)


def _quantile(values: np.ndarray, level: float) -> float:
    """A new value is no higher with a probability of `level` at least."""
    return float(np.sort(values)[max(math.ceil((len(values) + 1) * level - 1e-9), 1) - 1])


def _signals(objective: Any, predicted: Predicted) -> np.ndarray:
    target = objective.target
    own = target.standardised(predicted.values).clip(-_FARTHEST, _FARTHEST)
    columns = [own, own**2, np.abs(own), np.log1p(predicted.sizes)]
    if predicted.rivals:
        columns.append(np.ptp(target.standardised(np.stack(predicted.rivals)), axis=0) ** 0.5)
    if predicted.spread is not None:
        moved = target.standardised(predicted.values + predicted.spread)
        columns.append((moved - target.standardised(predicted.values)).clip(0) ** 0.5)
    inputs = predicted.inputs.clip(-_FARTHEST, _FARTHEST)
    return np.column_stack([*columns, inputs, np.abs(inputs)])


def _standardised(signals: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    values = ((signals - mean) / spread).clip(-2 * _FARTHEST, 2 * _FARTHEST)
    return np.column_stack([values, np.ones(len(values))])


def _gamma(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    model = GammaRegressor(
        alpha=_PRIOR_ROWS / len(y), fit_intercept=False, solver="newton-cholesky"
    )
    return model.fit(x, y).coef_
