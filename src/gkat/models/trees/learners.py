"""The `Learner` interface: one target's model of a table."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from gkat.models.trees.config import TreesConfig
from gkat.tasks.objective import Objective


class Lesson(NamedTuple):
    """Training and validation rows. A learner gets one target's, without missing labels."""

    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    """Undoes any favour among the sampled rows."""
    val_x: np.ndarray
    val_y: np.ndarray
    share: float
    """Of the work that is allowed for all targets."""
    predicted: int
    """How many rows the model will have to predict."""
    seed: int
    linear: int | None = 0
    """The column of the linear model's first output for this target, if there is such a model."""
    telling: int = 0
    """How many of the first columns say most, if that is known."""

    def of_target(self, target: int, linear: int | None) -> "Lesson":
        y, val_y = self.y[:, target], self.val_y[:, target]
        used, checked = _known(y), _known(val_y)
        rows = self.x[used], y[used], self.weight[used], self.val_x[checked], val_y[checked]
        return Lesson(*rows, self.share, self.predicted, self.seed, linear, self.telling)

    def narrowed(self, width: int) -> "Lesson":
        return self._replace(x=self.x[:, :width], val_x=self.val_x[:, :width])


class Learner(ABC):
    """All that it has learnt is in `arrays`."""

    def __init__(self, objective: Objective, arrays: Mapping[str, np.ndarray]) -> None:
        self.objective, self.arrays = objective, arrays

    @classmethod
    @abstractmethod
    def fit(cls, objective: Objective, lesson: Lesson, config: TreesConfig) -> Self | None:
        """None if it is switched off, or would take too long to be any good."""

    @abstractmethod
    def outputs(self, x: np.ndarray) -> Tensor:
        """[rows, objective.width]. It ignores any columns beyond those that it has learnt from."""


def _known(y: np.ndarray) -> np.ndarray | slice:
    """A slice if all are, which saves a copy of the table."""
    return ~np.isnan(y) if np.isnan(y).any() else slice(None)
