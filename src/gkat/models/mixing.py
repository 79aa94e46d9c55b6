"""The weights of a mean of several models, chosen on validation rows."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from gkat.tasks.objective import Objective

PRIOR_ROWS = 40
"""Equal weights count as this many validation rows."""


def mixed(objective: Objective, outputs: Sequence[Tensor], weights: np.ndarray) -> Tensor:
    """The output for the weighted mean of their probabilities, or of their numbers."""
    terms = [float(w) * objective.expected(own) for w, own in zip(weights, outputs, strict=True)]
    return objective.output_for(sum(terms[1:], terms[0]))


def choose_weights(objective: Objective, outputs: Sequence[Tensor], y: np.ndarray) -> np.ndarray:
    """Those of least squared error that sum to 1, shrunk towards equal. `y` has no NaN."""
    equal = np.full(len(outputs), 1 / len(outputs))
    if not len(y) or len(outputs) == 1:
        return equal
    each = torch.stack([objective.expected(own.double()) for own in outputs], 2)
    truth = torch.tensor(y)
    scale = float(objective.misses(each.mean(2), truth).square().sum())
    if not 0 < scale < np.inf:
        return equal

    def error(weights: np.ndarray) -> tuple[float, np.ndarray]:
        misses = objective.misses(each @ torch.tensor(weights), truth)
        slope = 2 * torch.einsum("rc,rcm->m", misses, each)
        return float(misses.square().sum()) / scale, slope.numpy() / scale

    whole = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    best = minimize(error, equal, jac=True, bounds=[(0, 1)] * len(equal), constraints=whole).x
    best = len(y) * best.clip(0) + PRIOR_ROWS * equal
    return best / best.sum()
