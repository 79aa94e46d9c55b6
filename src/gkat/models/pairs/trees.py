"""`--model trees` for pairs: a committee for each target, on the pairs' table."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from torch import Tensor

from gkat.models.pairs.base import PairEstimator, affordable_rows, wants_labels
from gkat.models.pairs.table import Table
from gkat.models.trees.committee import Committees
from gkat.models.trees.config import MANY_CLASSES, TreesConfig
from gkat.models.trees.learners import Lesson
from gkat.training.callbacks import OnEpoch
from gkat.training.config import Config
from gkat.training.problem import Problem
from gkat.training.state import Epoch, History

_PREDICTED = 60  # pairs for each node, which bounds the trees of a large graph


class PairTrees(PairEstimator):
    config_type = TreesConfig
    config: TreesConfig

    @classmethod
    def candidates(cls, problem: Problem) -> list[TreesConfig]:
        rows = len(problem.train.rows)
        many = max(objective.width for objective in problem.task.objectives) > MANY_CLASSES
        fields: dict[str, Any] = {"rounds": 0, "forest": 100} if many else {}
        fields["leaf_rows"] = int(np.clip(rows // 300, 2, 50))
        fields["leaves"] = int(np.clip(rows**0.5 / 8, 4, 63))
        return [TreesConfig(**fields, tree_labels=wants_labels(problem))]

    def plan(self, problem: Problem, fixed: Collection[str]) -> Config:
        if "tree_rows" in fixed:
            return self.config
        return self.config.changed(tree_rows=affordable_rows(problem))

    def fit(self, problem: Problem, on_epoch: OnEpoch) -> History:
        (train, weight, val), y = self.lessons(problem, self.config.tree_rows), problem.task.y
        predicted = max(len(y), _PREDICTED * problem.task.encoded.num_nodes)
        given = train.values, y[train.rows], weight, val.values, y[val.rows]
        whole = Lesson(*given, 1 / len(self.objectives), predicted, problem.seed, linear=None)
        self.committees = Committees.fit(self.objectives, whole, self.config)
        return [self.evaluate(problem)]

    def kept(self, last: Epoch) -> str:
        return self.committees.describe()

    def answer(self, task: Any, table: Table) -> Tensor:
        return self.committees.outputs(table.values)

    def state(self) -> Mapping[str, Tensor]:
        return self.committees.state()

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self.committees = Committees.from_state(self.objectives, state)
