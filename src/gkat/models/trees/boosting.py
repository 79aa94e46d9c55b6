"""Gradient-boosted trees by LightGBM, kept in its text format."""

import sys
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from gkat.models.trees.config import TreesConfig
from gkat.models.trees.learners import Learner, Lesson
from gkat.tasks.objective import Objective

_WORK = 1e10  # rows × columns × trees
_PREDICTED = 2e9  # rows × trees
_MOST_TREES, _FEWEST_ROUNDS = 20_000, 20
_PATIENCE, _UNVALIDATED = 1.5, 5.0  # in rounds × the learning rate
_FEWEST_TO_STOP = 20  # validation rows
_FOR_THREADS = 500_000  # cells


class Boosting(Learner):
    @classmethod
    def fit(cls, objective: Objective, lesson: Lesson, config: TreesConfig) -> Self | None:
        import lightgbm

        width, cells = objective.free_width, lesson.x.size * config.column_share
        trees = lesson.share * min(
            _WORK / max(cells, 1), _PREDICTED / lesson.predicted, _MOST_TREES
        )
        affordable = int(trees / width)
        if config.forest and affordable < _FEWEST_ROUNDS:
            return None
        if not config.rounds or not np.ptp(lesson.x, axis=0).any():
            return None
        rounds = min(config.rounds, max(affordable, _FEWEST_ROUNDS))
        # Fewer rounds have to take longer steps, as do those that grow a tree for each class.
        rate = max(config.tree_lr * min(width, 4) ** 0.5, min(0.3, 10 / max(affordable, 1)))
        if len(lesson.val_y) < _FEWEST_TO_STOP:
            rounds, lesson = (
                min(rounds, int(_UNVALIDATED / rate) + 1),
                lesson._replace(val_y=lesson.val_y[:0]),
            )
        options = {
            "objective": "none",
            "num_class": width,
            "learning_rate": rate,
            "num_leaves": config.leaves,
            "min_data_in_leaf": config.leaf_rows,
            "feature_fraction": config.column_share,
            "bagging_fraction": 0.8 if len(lesson.y) >= 10 else 1.0,
            "bagging_freq": 1,
            "extra_trees": config.random_splits,
            "lambda_l2": 1.0,
            "max_bin": 63 if len(lesson.y) < 5000 else 127,
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "deterministic": True,
            "force_col_wise": True,
            "seed": lesson.seed % 2**31,
            "num_threads": _threads(lesson.x),
            "verbosity": -1,
        }
        booster = lightgbm.Booster(options, lightgbm.Dataset(lesson.x, params=options))
        model = cls(objective, cls._start(objective, lesson))
        best = model._boost(booster, lesson, rounds, int(_PATIENCE / rate) + 1)
        text = booster.model_to_string(best).partition("feature_importances:")[0]
        return cls(objective, {**model.arrays, "text": np.frombuffer(text.encode(), np.uint8)})

    def outputs(self, x: np.ndarray) -> Tensor:
        x = x[:, : self._booster.num_feature()]
        return self._output(self._booster.predict(x, raw_score=True, num_threads=_threads(x)), x)

    @staticmethod
    def _start(objective: Objective, lesson: Lesson) -> dict[str, np.ndarray]:
        return {"prior": objective.prior(lesson.y)}

    def _base(self, x: np.ndarray) -> np.ndarray:
        """The output before any tree."""
        return np.tile(self.arrays["prior"], (len(x), 1))

    def _output(self, scores: np.ndarray, x: np.ndarray) -> Tensor:
        output = self._base(x)
        output[:, -self.objective.free_width :] += scores.reshape(len(x), -1)
        return torch.from_numpy(output).float()

    def _boost(self, booster: Any, lesson: Lesson, most: int, patience: int) -> int:
        """Returns the number of rounds with the lowest validation error."""
        objective, y, val_y = self.objective, torch.tensor(lesson.y), torch.tensor(lesson.val_y)
        if len(val_y):
            booster.add_valid(
                booster.train_set.create_valid(lesson.val_x, params=booster.train_set.params), "val"
            )

        def derivatives(scores: np.ndarray, _: Any) -> list[np.ndarray]:
            both = objective.derivatives(self._output(scores, lesson.x), y)
            free = (own[:, -objective.free_width :].numpy() for own in both)
            return [(own * lesson.weight[:, None]).reshape(scores.shape) for own in free]

        def error(scores: np.ndarray, _: Any) -> tuple[str, float, bool]:
            errors = objective.squared_error(self._output(scores, lesson.val_x), val_y)
            return "error", float(errors.sum()), False

        best = np.inf, 1
        for number in range(1, most + 1):
            booster.update(fobj=derivatives)
            best = min(best, (booster.eval_valid(error)[-1][2] if len(val_y) else -number, number))
            if number - best[1] >= patience:
                break
        return best[1]

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.arrays["text"].tobytes().decode())


class LinearBoosting(Boosting):
    """Its trees correct the linear model, so a trend goes on between and beyond their steps."""

    @classmethod
    def fit(cls, objective: Objective, lesson: Lesson, config: TreesConfig) -> Self | None:
        suits = objective.width == 1 and lesson.linear is not None
        return super().fit(objective, lesson, config) if suits else None

    @staticmethod
    def _start(objective: Objective, lesson: Lesson) -> dict[str, np.ndarray]:
        return {"column": np.array([lesson.linear])}

    def _base(self, x: np.ndarray) -> np.ndarray:
        return x[:, self.arrays["column"]]


class NarrowBoosting(Boosting):
    """Where a few columns tell all, trees on many take chance for a pattern."""

    @classmethod
    def fit(cls, objective: Objective, lesson: Lesson, config: TreesConfig) -> Self | None:
        if not lesson.telling:
            return None
        share = max(config.column_share, 0.6)
        return super().fit(
            objective, lesson.narrowed(lesson.telling), config.changed(column_share=share)
        )


def _threads(x: np.ndarray) -> int:
    """On macOS, LightGBM's OpenMP and torch's are two libraries, which crash if both run."""
    return 1 if sys.platform == "darwin" or x.size < _FOR_THREADS else torch.get_num_threads()
