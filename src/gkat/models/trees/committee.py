"""One target's learners, and their weighted mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gkat.models.mixing import choose_weights, mixed
from gkat.models.trees.boosting import Boosting, LinearBoosting
from gkat.models.trees.config import TreesConfig
from gkat.models.trees.forest import Forest
from gkat.models.trees.learners import Learner, Lesson
from gkat.tasks.objective import Objective, Objectives
from gkat.training.state import prefixed

LEARNERS: dict[str, type[Learner]] = {
    "boosting": Boosting,
    "boosting on a linear model": LinearBoosting,
    "forest": Forest,
}
_LEAST_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Committee:
    objective: Objective
    learners: dict[str, Learner]
    weights: np.ndarray
    prior: np.ndarray
    """The output if there was nothing to learn from."""
    factors: np.ndarray
    """Of temperature scaling: a forest's probabilities are too even."""

    @classmethod
    def fit(
        cls, objective: Objective, lesson: Lesson, config: TreesConfig, first_only: bool = False
    ) -> "Committee":
        learners: dict[str, Learner] = {}
        varied = len(np.unique(lesson.y)) > 1
        for name, kind in LEARNERS.items():
            if not varied or (first_only and learners):
                break
            if learner := kind.fit(objective, lesson, config):
                learners[name] = learner
        weights = np.ones(len(learners)) / max(len(learners), 1)
        if len(learners) > 1 and len(lesson.val_y):
            outputs = [learner.outputs(lesson.val_x) for learner in learners.values()]
            weights = choose_weights(objective, outputs, lesson.val_y)
            kept = weights >= _LEAST_WEIGHT
            learners = {
                name: own for (name, own), keep in zip(learners.items(), kept, strict=True) if keep
            }
            weights = weights[kept] / weights[kept].sum()
        raw = cls(objective, learners, weights, objective.prior(lesson.y), np.ones(1, np.float32))
        if len(objective.temperatures) == 1:
            return raw
        val_y = torch.tensor(lesson.val_y)[:, None]
        factors = Objectives([objective]).calibrate(raw.outputs(lesson.val_x), val_y)
        return replace(raw, factors=factors.numpy())

    def outputs(self, x: np.ndarray) -> Tensor:
        if not self.learners or not len(x):
            return torch.tensor(self.prior).float().expand(len(x), -1)
        outputs = [learner.outputs(x) for learner in self.learners.values()]
        return mixed(self.objective, outputs, self.weights) * torch.tensor(self.factors)

    def state(self) -> dict[str, np.ndarray]:
        each = self.learners.items()
        own = {f"{name}.{k}": v for name, learner in each for k, v in learner.arrays.items()}
        return own | {"weights": self.weights, "prior": self.prior, "factors": self.factors}

    @classmethod
    def from_state(cls, objective: Objective, state: Mapping[str, np.ndarray]) -> "Committee":
        each = ((name, kind, prefixed(state, f"{name}.")) for name, kind in LEARNERS.items())
        learners = {name: kind(objective, arrays) for name, kind, arrays in each if arrays}
        return cls(objective, learners, state["weights"], state["prior"], state["factors"])


@dataclass(frozen=True, eq=False)
class Committees:
    """One for each target, on a table that has no linear model."""

    each: Sequence[Committee]

    @staticmethod
    def fit(objectives: Objectives, whole: Lesson, config: TreesConfig) -> "Committees":
        lessons = (whole.of_target(target, None) for target in range(len(objectives)))
        return Committees(
            [Committee.fit(*own, config) for own in zip(objectives, lessons, strict=True)]
        )

    def describe(self) -> str:
        names = dict.fromkeys(name for own in self.each for name in own.learners)
        return ", ".join(names) or "a constant"

    def outputs(self, x: np.ndarray) -> Tensor:
        return torch.cat([committee.outputs(x) for committee in self.each], 1)

    def state(self) -> dict[str, Tensor]:
        states = enumerate(committee.state() for committee in self.each)
        return {f"{i}.{k}": torch.tensor(own) for i, state in states for k, own in state.items()}

    @staticmethod
    def from_state(objectives: Objectives, state: Mapping[str, Tensor]) -> "Committees":
        arrays = {name: tensor.numpy() for name, tensor in state.items()}
        states = (prefixed(arrays, f"{i}.") for i in range(len(objectives)))
        return Committees(list(map(Committee.from_state, objectives, states)))
