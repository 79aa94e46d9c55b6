"""Extremely randomised trees (Geurts et al. 2006): grown by scikit-learn, and kept as arrays."""

import warnings
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from gkat.data.memmap import PIECE
from gkat.models.trees.config import TreesConfig
from gkat.models.trees.learners import Learner, Lesson
from gkat.tasks.objective import Objective

_WORK = 3e9  # rows × the columns that a split looks at × trees
_PREDICTED = 5e7  # rows × trees
_STORED = 2e7  # numbers
_FEWEST_TREES, _MOST_LEAVES = 10, 4000


class Forest(Learner):
    """The nodes stand in one list. A leaf's `column` is -1, and `left` its row of `values`."""

    @classmethod
    def fit(cls, objective: Objective, lesson: Lesson, config: TreesConfig) -> Self | None:
        if not config.forest:
            return None
        rows, width = lesson.x.shape
        usual = max(width * objective.forest_share, width**0.5)
        columns = max(int(width * config.forest_share or usual), 1)
        affordable = lesson.share * min(_WORK / (rows * columns), _PREDICTED / lesson.predicted)
        trees = min(config.forest, max(int(affordable), _FEWEST_TREES))
        leaves = lesson.share * _STORED / (trees * (objective.width + 8))
        forest = objective.forest(
            n_estimators=trees,
            max_leaf_nodes=int(np.clip(leaves, 8, _MOST_LEAVES)),
            max_features=columns,
            random_state=lesson.seed,
            n_jobs=torch.get_num_threads() if lesson.x.size > 100_000 else 1,
        )
        with warnings.catch_warnings():  # The encoder has already judged the classes.
            warnings.filterwarnings("ignore", "The number of unique classes")
            forest.fit(lesson.x, lesson.y, sample_weight=lesson.weight)
        return cls(objective, flattened(forest, objective.width))

    def outputs(self, x: np.ndarray) -> Tensor:
        step = max(PIECE // (8 * len(self.arrays["roots"]) * self.objective.width), 1)
        means = [self._mean(x[start : start + step]) for start in range(0, len(x), step)]
        return self.objective.output_for(torch.from_numpy(np.vstack(means)))

    def _mean(self, x: np.ndarray) -> np.ndarray:
        roots, column, threshold, left, right, values = map(self.arrays.__getitem__, _ARRAYS)
        at, going = np.tile(roots, len(x)), np.arange(len(x) * len(roots))
        while len(going := going[column[at[going]] >= 0]):
            node = at[going]
            lower = x[going // len(roots), column[node]] <= threshold[node]
            at[going] = np.where(lower, left[node], right[node])
        return values[left[at]].reshape(len(x), len(roots), -1).mean(axis=1)


_ARRAYS = "roots", "column", "threshold", "left", "right", "values"


def flattened(forest: Any, width: int) -> dict[str, np.ndarray]:
    trees = [own.tree_ for own in forest.estimators_]
    sizes = np.array([tree.node_count for tree in trees])
    roots = sizes.cumsum() - sizes
    column, threshold, left, right = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "children_left", "children_right")
    )
    leaf, shift = left < 0, roots.repeat(sizes)
    values = np.zeros((leaf.sum(), width), np.float32)
    learnt = np.asarray(getattr(forest, "classes_", [0]), np.int64)
    values[:, learnt] = np.vstack([tree.value[tree.children_left < 0, 0] for tree in trees])
    left = np.where(leaf, leaf.cumsum() - 1, left + shift)
    arrays = roots, column.clip(-1), threshold, left, right + shift, values
    return {
        name: own.astype(np.float32 if own.dtype.kind == "f" else np.int32)
        for name, own in zip(_ARRAYS, arrays, strict=True)
    }
