"""`--model trees` for rows as of a time: a committee for each target, on the summaries."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gkat.data import Encoder
from gkat.loaders.memory import Memory
from gkat.models.base import Estimator
from gkat.models.memo import Memo
from gkat.models.temporal.table import canonical, plan_for, sampled, summaries
from gkat.models.trees.committee import Committees
from gkat.models.trees.config import MANY_CLASSES, TreesConfig
from gkat.models.trees.learners import Lesson
from gkat.nn.temporal import Scaled
from gkat.tasks.pairs.base import in_chunks
from gkat.training.callbacks import OnEpoch
from gkat.training.problem import Problem
from gkat.training.state import Epoch, History, prefixed

_FEW_ROWS, _MOST_VALIDATED, _ANSWERED = 20_000, 50_000, 65_536
_SCALE = "scale."


class TemporalTreesConfig(TreesConfig, frozen=True):
    windows: list[float]
    columns: list[list[int]]
    telling: list[int]

    def describe(self) -> str:
        return f"{super().describe()}, on {sum(map(len, self.columns)):,} summaries of the past"


class TemporalTrees(Estimator):
    config_type, in_parallel = TemporalTreesConfig, False
    config: TemporalTreesConfig

    def __init__(self, config: TemporalTreesConfig, encoder: Encoder) -> None:
        super().__init__(config, encoder)
        self.scale, self._outputs = Scaled(sum(map(len, config.columns))), Memo()

    @classmethod
    def candidates(cls, problem: Problem) -> list[TemporalTreesConfig]:
        rows = len(problem.train.rows)
        many = max(objective.width for objective in problem.task.objectives) > MANY_CLASSES
        fields: dict[str, Any] = {"rounds": 0} if many else {}
        fields["forest"] = 200 * (rows < _FEW_ROWS) or 100 * many
        fields["leaf_rows"] = int(np.clip(rows // 200, 2, 20))
        fields["leaves"] = int(np.clip(rows**0.5 / 6, 4, 63))
        return [TemporalTreesConfig(**fields, **plan_for(problem)._asdict())]

    def fit(self, problem: Problem, on_epoch: OnEpoch) -> History:
        task: Any = problem.task
        rng, config, y = np.random.default_rng(problem.seed), self.config, task.y
        rows, weight = sampled(task, canonical(task, problem.train.rows), config.tree_rows, rng)
        val = rng.permutation(canonical(task, problem.val.rows))[:_MOST_VALIDATED]
        self.scale.fit(
            torch.from_numpy(summaries(task, config, rows[:: len(rows) // _FEW_ROWS + 1]))
        )
        given = self._table(task, rows), y[rows], weight, self._table(task, val), y[val]
        whole = Lesson(*given, 1 / len(self.objectives), len(y), problem.seed, linear=None)
        whole = whole._replace(telling=len(config.telling))
        self.committees = Committees.fit(self.objectives, whole, config)
        return [self.evaluate(problem)]

    def kept(self, last: Epoch) -> str:
        return self.committees.describe()

    def outputs(self, task: Any, known: np.ndarray | None, memory: Memory) -> Tensor:
        def compute() -> Tensor:
            parts = in_chunks(np.arange(len(task.y)), _ANSWERED)
            return torch.cat([self.committees.outputs(self._table(task, own)) for own in parts])

        return self._outputs.get(task, compute)

    def state(self) -> Mapping[str, Tensor]:
        return self.committees.state() | self.scale.state_dict(prefix=_SCALE)

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self.scale.load_state_dict(prefixed(state, _SCALE))
        self.committees = Committees.from_state(self.objectives, state)

    def _table(self, task: Any, rows: np.ndarray) -> np.ndarray:
        """On an even scale, as random thresholds need. A missing value lies below all others."""
        scaled = self.scale(torch.from_numpy(summaries(task, self.config, rows)))
        below = (self.scale.lowest - self.scale.mean) / self.scale.spread - 1
        x = scaled.where(~scaled.isnan(), below).numpy()
        return np.hstack([x[:, self.config.telling], np.delete(x, self.config.telling, axis=1)])
