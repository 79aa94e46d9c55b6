"""The trees as a model family: from a task to a table, and a committee for each target."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import torch
from torch import Tensor

from gkat.data import Encoder
from gkat.data.memmap import PIECE
from gkat.loaders.id_order import Order
from gkat.loaders.live import LiveGraph
from gkat.loaders.masked_labels import folds, labelled_rows
from gkat.loaders.memory import Memory
from gkat.models.base import Estimator
from gkat.models.memo import Memo
from gkat.models.trees.committee import Committee
from gkat.models.trees.config import TreesConfig, default_config
from gkat.models.trees.learners import Lesson
from gkat.models.trees.nearby import tables_nearby
from gkat.models.trees.of_graphs import GraphFeatures
from gkat.models.trees.of_molecules import MoleculeFeatures
from gkat.models.trees.of_nodes import NodeFeatures
from gkat.models.trees.ridge import Examples, Ridge
from gkat.models.trees.table import Features, Table
from gkat.tasks import MANY_GRAPHS, ONE_GRAPH, Task
from gkat.training.callbacks import OnEpoch
from gkat.training.config import Config
from gkat.training.problem import Problem
from gkat.training.state import Epoch, History, prefixed

_FEATURES: dict[str, type[Features]] = {ONE_GRAPH: NodeFeatures, MANY_GRAPHS: GraphFeatures}
_MOST_VALIDATED, _NEARLY_ALL = 20_000, 0.8
_ROW = {ONE_GRAPH: 4_000, MANY_GRAPHS: 16_000}  # bytes that a training row takes, with its copies
_plain = Memo()
"""Shared by the trials of a search, and by the models of an ensemble."""


class TreesEstimator(Estimator):
    """With labels as inputs, a second committee answers for the nodes that no label reaches."""

    config_type, in_parallel = TreesConfig, False
    config: TreesConfig

    def __init__(self, config: TreesConfig, encoder: Encoder) -> None:
        super().__init__(config, encoder)
        self.committees: dict[str, list[Committee]] = {}
        self._tables, self._outputs = Memo(), Memo()

    @classmethod
    def candidates(cls, problem: Problem) -> list[TreesConfig]:
        return [default_config(problem)]

    def plan(self, problem: Problem, fixed: Collection[str]) -> Config:
        config, (task, rows) = self.config, problem.train
        if "tree_rows" not in fixed:
            row = _ROW[task.layout] + 16 * task.encoded.x.size // task.encoded.num_nodes
            fitting = int(0.3 * problem.memory.free(task.encoded)) // row
            config = config.changed(tree_rows=min(config.tree_rows, fitting))
        if len(rows) <= config.tree_rows:
            return config
        return config.changed(f"The trees learn from a sample of about {config.tree_rows:,} rows.")

    def fit(self, problem: Problem, on_epoch: OnEpoch) -> History:
        ordered, config, memory = problem.in_id_order(), self.config, problem.memory
        train, val, y = ordered.train, ordered.val, ordered.task.y
        rng, known = np.random.default_rng(problem.seed), ordered.known_to(config)
        parts = list(folds(np.sort(train.rows), config.folds))
        rows, weight = self._sample(train.rows, y, rng)
        val_rows = _some(val.rows, min(config.tree_rows, _MOST_VALIDATED), rng)
        features = self._features(train.task, memory)
        later = features if val.task is train.task else self._features(val.task, memory)

        fold, values = np.zeros(len(y), np.int8), self.objectives.free_values
        for number, part in enumerate(parts):
            fold[part] = number
        own = Examples(features.own(rows), values(y[rows]))
        held_out = Examples(later.own(val_rows), values(y[val_rows]))
        self.ridge = Ridge.fit(own, fold[rows], config.folds, held_out)
        self.columns = features.choose(own.x, self.ridge.importance(own.x))

        table = self._table(train.task, known, memory, features, parts)
        val_table = table if later is features else self._table(val.task, known, memory, later)
        given = table.rows(rows), y[rows], weight, val_table.rows(val_rows), y[val_rows]
        self._teach(Lesson(*given, 1 / len(self.objectives), len(y), problem.seed), table)
        epoch, self._tables = self.evaluate(problem), Memo()  # Its outputs are all that is needed.
        return [epoch]

    def _teach(self, whole: Lesson, table: Table) -> None:
        """`whole` has the labels of every target."""
        config, place, committees = self.config, 0, defaultdict[str, list[Committee]](list)
        # Where labels reach nearly every node, the others get a quicker committee.
        reached = table.reached(whole.val_x if len(whole.val_x) else whole.x).mean() > _NEARLY_ALL
        quick = config.changed(tree_lr=3 * config.tree_lr) if reached else config
        for target, objective in enumerate(self.objectives):
            lesson, place = whole.of_target(target, place), place + objective.free_width
            blind = Committee.fit(objective, lesson.narrowed(table.blind_width), quick, reached)
            committees["blind"].append(blind)
            if table.labelled:
                committees["labelled"].append(Committee.fit(objective, lesson, config))
        self.committees = dict(committees)

    def kept(self, last: Epoch) -> str:
        names = dict.fromkeys(
            name for own in [*self.committees.values()][-1] for name in own.learners
        )
        return ", ".join(names) or "a constant"

    def outputs(self, task: Task, known: np.ndarray | None, memory: Memory) -> Tensor:
        return self._outputs.get(task, lambda: self._predict(task, known, memory), known)

    def _predict(self, task: Task, known: np.ndarray | None, memory: Memory) -> Tensor:
        order = Order.of_ids(task)
        known = None if known is None or np.isnan(known).all() else order.taken(known)
        table = self._table(order.task(task, memory), known, memory)
        output, step = torch.empty(len(task.y), self.objectives.width), PIECE // table.width + 1
        for start in range(0, len(output), step):
            output[start : start + step] = self._answer(table, slice(start, start + step))
        return output if order.packed else order.restored(output)

    def outputs_at(self, graph: LiveGraph, nodes: np.ndarray) -> Tensor:
        if not self.is_local(graph):
            return super().outputs_at(graph, nodes)
        output = torch.empty(len(nodes), self.objectives.width)
        for own, table in tables_nearby(graph, nodes, self.config, self.columns, self.ridge):
            output[own] = self._answer(table, slice(None))
        return output

    def is_local(self, graph: LiveGraph) -> bool:
        return graph.is_local

    def _answer(self, table: Table, rows: slice) -> Tensor:
        x = table.rows(rows)
        reached, output = table.reached(x), torch.empty(len(x), self.objectives.width)
        for name, committees in self.committees.items():
            own = reached == (name == "labelled")
            output[own] = torch.cat([committee.outputs(x[own]) for committee in committees], 1)
        return output

    def _features(self, task: Task, memory: Memory) -> Features:
        kind = MoleculeFeatures if task.encoder.schema.molecules else _FEATURES[task.layout]
        return kind(task, self.config, memory)

    def _table(
        self,
        task: Task,
        known: np.ndarray | None,
        memory: Memory,
        features: Features | None = None,
        parts: list[np.ndarray] | None = None,
    ) -> Table:
        """Training gives its folds as `parts`. Known labels are cut into the same ones."""
        config, columns = self.config, self.columns

        def make() -> Table:
            own = features or self._features(task, memory)
            key = columns, config.gathered, config.tree_steps
            plain = _plain.get(task.encoded, lambda: list(map(own.kept, own.plain(columns))), *key)
            held = parts or ([] if known is None else folds(labelled_rows(known), config.folds))
            return Table.of(own, plain, self.ridge, list(held), known)

        return make() if known is None else self._tables.get(task.encoded, make, known)

    def _sample(
        self, rows: np.ndarray, y: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rare classes of a lone target are spared."""
        if len(self.objectives) == 1:
            return self.objectives[0].sample(rows, y[rows, 0], self.config.tree_rows, rng)
        rows = _some(rows, self.config.tree_rows, rng)
        return rows, np.ones(len(rows))

    def state(self) -> Mapping[str, Tensor]:
        arrays = {"columns": self.columns} | {
            f"ridge.{k}": v for k, v in self.ridge._asdict().items()
        }
        for name, committees in self.committees.items():
            for i, committee in enumerate(committees):
                arrays |= {f"{name}.{i}.{k}": v for k, v in committee.state().items()}
        return {name: torch.tensor(array) for name, array in arrays.items()}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        arrays = {name: tensor.numpy() for name, tensor in state.items()}
        self.columns, self.ridge = arrays["columns"], Ridge(**prefixed(arrays, "ridge."))
        self.committees = {
            name: [
                Committee.from_state(objective, prefixed(arrays, f"{name}.{i}."))
                for i, objective in enumerate(self.objectives)
            ]
            for name in ("blind", "labelled")[: 1 + self.config.tree_labels]
        }


def _some(rows: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))
