"""A numeric target with bounds among its values. A prediction within a bound has no error."""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from torch import Tensor

from gkat.data.preprocessing.bounds import nearest, unpack
from gkat.tasks.bootstrap import Resamples
from gkat.tasks.objective import Scores
from gkat.tasks.regression import Regression

_ROUNDS = 4


class CensoredRegression(Regression):
    """Its `y` is packed. As an input, or a vote, a bound counts as its value."""

    def describe(self) -> str:
        return "regression with bounds"

    def loss(self, output: Tensor, y: Tensor) -> Tensor:
        return super().loss(output, nearest(output[:, 0].detach(), *unpack(y)))

    squared_error = loss

    def observed(self, y: Tensor) -> Tensor:
        return super().observed(unpack(y)[0])

    def misses(self, expected: Tensor, y: Tensor) -> Tensor:
        return expected - nearest(expected, *unpack(y[:, None]))

    def as_input(self, y: Tensor) -> Tensor:
        return super().as_input(unpack(y)[0])

    def prior(self, y: np.ndarray) -> np.ndarray:
        return np.array([_best_constant(*unpack(y)) if len(y) else 0.0])

    def variance(self, y: np.ndarray) -> float:
        guess = self.prior(y)
        # Bounds alone may leave a constant no error, and errors are divided by this.
        return float(np.square(guess - nearest(guess, *unpack(y))).mean()) or 1.0

    def homophily(self, pairs: np.ndarray) -> float:
        values = unpack(pairs)[0]
        return super().homophily(values) if np.ptp(values) else 0.0

    def truth(self, predicted: np.ndarray, y: np.ndarray) -> np.ndarray:
        values, sides = unpack(y)
        return nearest(predicted, super().truth(predicted, values), sides)

    def scores(self, predicted: np.ndarray, y: np.ndarray, train_y: np.ndarray) -> Scores:
        """R² is against the best constant, whose errors count in the same way."""
        values, sides = unpack(y)
        found = super().scores(predicted, y, train_y) | {"bounds": int(np.count_nonzero(sides))}
        if len(y):
            guess = np.full(len(y), _best_constant(super().truth(predicted, values), sides))
            error = -self.merit(guess, y)
            found["r2"] = 1 + self.merit(predicted, y) / error if error else None
        return found

    def _constant_error(self, y: np.ndarray, resamples: Resamples) -> np.ndarray:
        guess = np.full(len(y), self.constant(y))
        return resamples.mean(np.square(guess - self.truth(guess, y)))

    def constant(self, y: np.ndarray) -> np.ndarray:
        values, sides = unpack(y if len(y) else np.zeros(1))
        return np.array(_best_constant(self.target.values(values), sides))

    def linear_model(self, strength: float, row_norm: float) -> Any:
        return _Imputing(super().linear_model(strength, row_norm))

    def forest(self, **options: Any) -> Any:
        return _Imputing(super().forest(**options))

    def votes(self, y: np.ndarray) -> np.ndarray:
        return super().votes(unpack(y)[0])


def _best_constant(values: np.ndarray, sides: np.ndarray) -> float:
    """The squared error is convex in it, so its slope has a root among the values."""
    lowest, width = values.min(), np.ptp(values)

    def slope(share: float) -> float:
        guess = values.max() if share == 1 else lowest + share * width
        return float((guess - nearest(guess, values, sides)).mean())

    return float(lowest + brentq(slope, 0, 1) * width)


class _Imputing:
    """Refits with each bound that is met replaced by its prediction, so that it pulls no more."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    def fit(self, x: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> "_Imputing":
        values, sides = unpack(y)
        self.model.fit(x, values, sample_weight)
        for _ in range(_ROUNDS):
            self.model.fit(x, nearest(self.predict(x), values, sides), sample_weight)
        return self
