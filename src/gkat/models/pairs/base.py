"""What the network and the trees for pairs share: both answer from the same table."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gkat.data import Encoder
from gkat.errors import InputError
from gkat.loaders.memory import Memory
from gkat.models.attribution import Attention
from gkat.models.base import Estimator
from gkat.models.memo import Memo
from gkat.models.pairs.table import Table, joined, tables
from gkat.training.problem import Problem

MOST_ROWS, _MOST_VALIDATED = 600_000, 100_000
_ROW = 3_000  # bytes that a training row takes, with its copies


class PairEstimator(Estimator):
    in_parallel = False

    def __init__(self, config: Any, encoder: Encoder) -> None:
        super().__init__(config, encoder)
        self._outputs = Memo()

    @abstractmethod
    def answer(self, task: Any, table: Table) -> Tensor:
        """[rows, objectives.width], on the CPU."""

    def outputs(self, task: Any, known: np.ndarray | None, memory: Memory) -> Tensor:
        def compute() -> Tensor:
            output = torch.empty(len(task.y), self.objectives.width)
            for table in tables(task, known):
                output[table.rows] = self.answer(task, table)
            return output

        return self._outputs.get(task, compute, known)

    def attribute(
        self, task: Any, known: np.ndarray | None, row: int, directions: Tensor
    ) -> Attention:
        """The shared nodes' shares of the walk kernel."""
        table = joined(tables(task, known, np.array([row])))
        sides = torch.tensor(table.sides[0]) @ 0.5 ** torch.arange(table.sides.shape[3])
        shares = sides.prod(dim=1)[: (table.nodes[0, 2:] >= 0).sum()]
        return Attention({1: self.by_node(task, table, (shares / shares.sum())[:, None])}, "walks")

    @staticmethod
    def by_node(task: Any, table: Table, weights: Tensor) -> Tensor:
        """[N, ·] from the weights of one pair's shared nodes."""
        size, nodes = task.whole.graph.size, table.nodes[0, 2 : 2 + len(weights)]
        out = weights.new_zeros(size, weights.shape[1])
        return out.index_copy(0, torch.tensor(nodes % size).long(), weights)

    def lessons(
        self, problem: Problem, most: int, evenly: bool = False
    ) -> tuple[Table, np.ndarray, Table]:
        """At most so many training rows, weights that undo their sampling, and validation's."""
        task: Any = problem.task
        rng, known = np.random.default_rng(problem.seed), problem.known_to(self.config)
        rows, weight = problem.train.rows, np.ones(len(task.y))
        if len(self.objectives) == 1 and not evenly:  # Rare classes are spared.
            rows, own = self.objectives[0].sample(rows, task.y[rows, 0], most, rng)
            weight[rows] = own
        else:
            rows = np.sort(rng.permutation(rows)[:most])
        val = np.sort(rng.permutation(problem.val.rows)[:_MOST_VALIDATED])
        train = joined(tables(task, known, rows))
        return (
            train,
            weight[train.rows],
            joined(tables(task, known, val)) if len(val) else train.take(slice(0)),
        )


def affordable_rows(problem: Problem) -> int:
    return int(np.clip(0.5 * problem.memory.free(problem.task.encoded) / _ROW, 1000, MOST_ROWS))


def wants_labels(problem: Problem) -> bool:
    task: Any = problem.task
    if not isinstance(
        wanted := problem.fixed.get("label_inputs", task.labelled_edges), bool | np.bool_
    ):
        raise InputError(f"label_inputs must be true or false, not {wanted!r}.")
    if wanted and not task.labelled_edges:
        raise InputError("Links have no labels, so label_inputs cannot be true.")
    return bool(wanted)
