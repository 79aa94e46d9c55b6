"""Early stopping: which epoch's weights to keep."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

import numpy as np
import torch

from gkat.tasks import Objectives
from gkat.training.config import TrainConfig
from gkat.training.state import History, best_error

_LEARNING = 0.9
"""Above this error a model may still be on the plateau that comes before it learns anything."""
_MOST_GROWTH = 2.5
_HOPE = 1.25
"""What is still to be gained, over the gain in the latter half of the epochs. Under 1/t it is 1."""
PRIOR_ROWS = 5
"""How many validation rows the training error counts as."""


class Criterion:
    """Squared error (for classes, the Brier score) over a constant guess's on training rows.

    Accuracy moves in steps on few rows and stays flat under a rare class; cross-entropy rises
    on a few confident mistakes while the rest still improve. The Brier score is smooth and
    bounded. The training error joins in with the weight of a few rows: nothing beside a real
    validation set, but one or two rows cannot elect an untrained network, and none are needed.
    """

    def __init__(self, train_y: np.ndarray, val_y: np.ndarray, objectives: Objectives) -> None:
        self.train_rows = (~np.isnan(train_y)).sum(axis=0)
        self.val_rows = (~np.isnan(val_y)).sum(axis=0)
        labelled = objectives.labelled(train_y)
        self.constant = [own.variance(y) if len(y) and np.ptp(y) else 1.0 for own, y in labelled]

    def __call__(self, train_error: np.ndarray, val_error: np.ndarray) -> float:
        """From each target's summed squared error. 0 is perfect; a constant scores about 1."""
        prior = PRIOR_ROWS * train_error / np.maximum(self.train_rows, 1)
        return float(np.mean((val_error + prior) / (self.val_rows + PRIOR_ROWS) / self.constant))


def has_ended(history: History, config: TrainConfig) -> bool:
    """At the last epoch, or by early stopping."""
    lowest = list(accumulate((epoch.error for epoch in history), min))
    if len(history) >= config.epochs or len(history) - history[-1].best >= config.patience:
        return True
    before = lowest[: -max(config.patience // 2, 1)]
    if not (config.tolerance and before and before[-1] < _LEARNING):
        return False
    return lowest[-1] > (1 - config.tolerance) * before[-1]


def is_hopeless(history: History, config: TrainConfig, to_beat: float) -> bool:
    """From the gains of the last two doublings of the epochs. A curve that is not yet flattening
    out is given more hope."""
    if not 0 < config.grace <= len(history):
        return False
    first, halfway, now = (best_error(history[: len(history) // part or 1]) for part in (4, 2, 1))
    growth = min(max((halfway - now) / max(first - halfway, 1e-12), 1), _MOST_GROWTH)
    return now - _HOPE * growth**2 * (halfway - now) > to_beat


class EMA:
    """An exponential moving average of the weights over about `span` training rows."""

    def __init__(self, network: torch.nn.Module, span: float) -> None:
        self.live = [parameter.data for parameter in network.parameters()] if span else []
        self.means = [weight.clone() for weight in self.live]
        self.span, self.seen = span, 0

    def update(self, rows: int) -> None:
        self.seen += rows
        for mean, weight in zip(self.means, self.live, strict=True):
            # At first the span is short, so that the initial weights are soon forgotten.
            mean.lerp_(weight, rows / (rows + min(self.span, self.seen / 4)))

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """The network holds the average for the while."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for mean, weight in zip(self.means, self.live, strict=True):
            held = weight.clone()
            weight.copy_(mean)
            mean.copy_(held)
