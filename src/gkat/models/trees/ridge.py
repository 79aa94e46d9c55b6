"""A linear model of all of a row's own inputs, whose prediction is a column for the trees.

Trees cannot add up the small effects of thousands of words, fragments or rare categories.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gkat.tasks.baselines import Features as Matrix

_PENALTIES = (0.3, 3.0, 0.03, 0.002)  # for rows of unit length; the first serves unvalidated
_STEPS, _SETTLED = 80, 1e-6
_MOST_WEIGHTS = 200_000
_WORK = 200_000_000  # stored values × outputs × models, in one step


class Examples(NamedTuple):
    x: Matrix
    y: np.ndarray
    """[rows, outputs] to be predicted, NaN where unknown."""


class Ridge(NamedTuple):
    """Model 0 has learnt from every row, and model k + 1 from all but fold k."""

    columns: np.ndarray
    weight: np.ndarray
    """[models, columns, outputs]."""
    bias: np.ndarray

    @classmethod
    def fit(cls, train: Examples, fold: np.ndarray, folds: int, val: Examples) -> "Ridge":
        outputs, filled = train.y.shape[1], (train.x != 0).sum(axis=0)
        columns = np.argsort(-filled, kind="stable")[: _MOST_WEIGHTS // outputs]
        columns = np.sort(columns[filled[columns] > 0])
        every = 1 + int(filled[columns].sum()) * outputs * folds // _WORK
        x, y, fold = train.x[::every][:, columns], train.y[::every], fold[::every]
        length = float(_variances(x).sum()) or 1.0
        everyone, others = np.ones(len(y), bool), [fold != own for own in range(folds)]
        weight, bias = _solve(x, y, [everyone] * len(_PENALTIES), length * np.array(_PENALTIES))
        inputs = val.x[:, columns]
        errors = [
            np.nansum((inputs @ w + b - val.y) ** 2) for w, b in zip(weight, bias, strict=True)
        ]
        best = [int(np.argmin(errors))]
        rest = _solve(x, y, others, np.full(folds, length * _PENALTIES[best[0]]))
        return cls(
            columns, np.concatenate([weight[best], rest[0]]), np.vstack([bias[best], rest[1]])
        )

    def predict(self, x: Matrix, model: int) -> np.ndarray:
        weight = np.zeros((x.shape[1], self.bias.shape[1]), np.float32)
        weight[self.columns] = self.weight[model]
        return x @ weight + self.bias[model]

    def importance(self, x: Matrix) -> np.ndarray:
        """Of each column of `x`: how far it moves the prediction."""
        found = np.zeros(x.shape[1])
        found[self.columns] = np.linalg.norm(self.weight[0], axis=1)
        return found * np.sqrt(_variances(x))


def _variances(x: Matrix) -> np.ndarray:
    return ((x * x).mean(axis=0) - x.mean(axis=0) ** 2).clip(0).astype(np.float32)


def _solve(
    x: Any, y: np.ndarray, subsets: Sequence[np.ndarray], penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A model for each subset of the rows, all at once by preconditioned conjugate gradients."""
    if sparse.issparse(x) and x.nnz > 0.1 * np.prod(x.shape):
        x = x.toarray()
    used = np.hstack([~np.isnan(y) & rows[:, None] for rows in subsets]).astype(np.float32)
    wanted, count = np.tile(np.nan_to_num(y), len(subsets)) * used, used.sum(axis=0).clip(1)
    penalty = penalties.repeat(y.shape[1]).astype(np.float32)

    def centred(values: np.ndarray) -> np.ndarray:
        """It leaves the bias out of the problem."""
        values = values * used
        return values - used * (values.sum(axis=0) / count)

    diagonal = len(y) * _variances(x)[:, None] + penalty
    residual = x.T @ centred(wanted.astype(np.float32))
    weight, direction = np.zeros_like(residual), residual / diagonal
    size = first = (residual * direction).sum(axis=0)
    going = np.ones(len(size), bool)
    for _ in range(_STEPS):
        image = x.T @ centred(x @ direction) + penalty * direction
        curvature = (direction * image).sum(axis=0)
        # A model that has settled must stop: its next steps would be rounding errors, divided.
        going &= (size > _SETTLED * first) & (curvature > 0)
        if not going.any():
            break
        step = np.divide(size, curvature, out=np.zeros_like(size), where=going)
        weight, residual = weight + step * direction, residual - step * image
        scaled = residual / diagonal
        size, before = (residual * scaled).sum(axis=0), size
        direction = (scaled + size / np.where(going, before, 1) * direction) * going
    bias = ((wanted - (x @ weight) * used).sum(axis=0) / count).astype(np.float32)
    shape = len(subsets), y.shape[1]
    return weight.reshape(len(weight), *shape).transpose(1, 0, 2), bias.reshape(shape)
