"""A numeric target: one standardised number."""

from typing import Any

import numpy as np
import polars as pl
import torch
from sklearn import metrics
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from torch import Tensor

from gkat.data import Target
from gkat.tasks.bootstrap import Draws, Resamples, ratio
from gkat.tasks.objective import Objective, Scores

_CLIP = 5.0


class Regression(Objective):
    kind = "regression"
    metrics = ("rmse", "mae", "r2")
    forest_share = 0.1
    sign_meaning = "A positive one raises the predicted number, and a negative one lowers it."

    def __init__(self, target: Target) -> None:
        super().__init__(target, width=1, label_width=2)

    def loss(self, output: Tensor, y: Tensor) -> Tensor:
        return (output[:, 0] - y).square()

    def expected(self, output: Tensor) -> Tensor:
        return output

    def output_for(self, expected: Tensor) -> Tensor:
        return expected

    def derivatives(self, output: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return self.misses(output, y), torch.ones_like(output)

    def observed(self, y: Tensor) -> Tensor:
        return y[:, None]

    def as_input(self, y: Tensor) -> Tensor:
        return torch.stack([torch.ones_like(y), y.clamp(-_CLIP, _CLIP)], 1)

    def prior(self, y: np.ndarray) -> np.ndarray:
        return np.array([y.sum() / max(len(y), 1)])

    def variance(self, y: np.ndarray) -> float:
        return float(y.var())

    def homophily(self, pairs: np.ndarray) -> float:
        """A correlation."""
        return 1 - np.square(pairs[0] - pairs[1]).mean() / (2 * pairs.var())

    def decode(self, output: Tensor) -> np.ndarray:
        return self.target.predictions(output[:, 0].numpy())

    def columns(self, predicted: np.ndarray) -> list[pl.Series]:
        return [pl.Series(f"{self.name}_pred", predicted)]

    def spread(self, predicted: np.ndarray) -> np.ndarray:
        return predicted.std(axis=0)

    def direction(self, predicted: np.ndarray) -> Tensor:
        return torch.ones(1)

    def truth(self, predicted: np.ndarray, y: np.ndarray) -> np.ndarray:
        """What each prediction is compared with, in the target's own units."""
        return np.nan_to_num(self.target.values(y))

    def scores(self, predicted: np.ndarray, y: np.ndarray, train_y: np.ndarray) -> Scores:
        if not len(y):
            return {"rows": 0}
        with np.errstate(over="ignore", invalid="ignore"):
            truth = self.truth(predicted, y)
            return {
                "rmse": metrics.root_mean_squared_error(truth, predicted),
                "mae": metrics.mean_absolute_error(truth, predicted),
                "r2": metrics.r2_score(truth, predicted) if truth.min() < truth.max() else None,
                "rows": len(y),
            }

    def resampled(
        self, predicted: np.ndarray, y: np.ndarray, train_y: np.ndarray, resamples: Resamples
    ) -> Draws:
        with np.errstate(over="ignore", invalid="ignore"):
            errors = self.truth(predicted, y) - predicted
            squares = resamples.mean(errors**2)
            r2 = 1 - ratio(squares, self._constant_error(y, resamples))
            return {"rmse": np.sqrt(squares), "mae": resamples.mean(np.abs(errors)), "r2": r2}

    def _constant_error(self, y: np.ndarray, resamples: Resamples) -> np.ndarray:
        values = self.target.values(y) - self.constant(y)
        variance = resamples.mean(values**2) - resamples.mean(values) ** 2
        return variance * (variance > 1e-12 * variance[0])  # Equal values leave a rounding error.

    def explained(self, predicted: np.ndarray, focus: int | None) -> np.ndarray:
        return predicted

    def constant(self, y: np.ndarray) -> np.ndarray:
        return self.target.values(y if len(y) else np.zeros(1)).mean()

    def merit(self, predicted: np.ndarray, y: np.ndarray) -> float:
        with np.errstate(over="ignore"):
            return -float(np.square(predicted - self.truth(predicted, y)).mean())

    def linear_model(self, strength: float, row_norm: float) -> Any:
        return Ridge(alpha=row_norm / strength, solver="lsqr", max_iter=100)

    def forest(self, **options: Any) -> Any:
        return ExtraTreesRegressor(**{"max_features": 0.33} | options)

    def predict_with(self, estimator: Any, x: Any) -> np.ndarray:
        return self.target.predictions(estimator.predict(x))

    def votes(self, y: np.ndarray) -> np.ndarray:
        return np.stack([y, np.ones(len(y))], axis=1)

    def tally(self, votes: np.ndarray, guess: np.ndarray) -> np.ndarray:
        total, mass = votes.T
        mean = total / np.where(mass > 0, mass, 1)
        return np.where(mass > 0, self.target.predictions(mean), guess)
