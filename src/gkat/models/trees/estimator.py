"""The trees as a model family: from a task to a table, and a committee for each target."""

from collections.abc import Collection, Mapping

import numpy as np
import torch
from torch import Tensor

from gkat.data import Encoder
from gkat.data.memmap import PIECE
from gkat.errors import InputError
from gkat.loaders.id_order import Order
from gkat.loaders.masked_labels import folds, labelled_rows
from gkat.loaders.memory import Memory
from gkat.models.base import Estimator
from gkat.models.memo import Memo
from gkat.models.trees.committee import Committee
from gkat.models.trees.config import TreesConfig, default_config
from gkat.models.trees.learners import Lesson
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
_MOST_VALIDATED = 20_000  # rows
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
        if not (config.rounds or config.forest):
            raise InputError("With rounds=0 and forest=0 there are no trees. Use --model gkat.")
        if "tree_rows" not in fixed:
            fitting = int(0.3 * problem.memory.free(task.encoded)) // _ROW[task.layout]
            config = config.changed(tree_rows=min(config.tree_rows, fitting))
        if len(rows) <= config.tree_rows:
            return config
        return config.changed(f"The trees learn from a sample of about {config.tree_rows:,} rows.")

    def fit(self, problem: Problem, on_epoch: OnEpoch) -> History:
        ordered, config = problem.in_id_order(), self.config
        train, val, y = ordered.train, ordered.val, ordered.task.y
        rng, known = np.random.default_rng(problem.seed), ordered.known_to(config)
        parts = list(folds(np.sort(train.rows), config.folds))
        features = {task: self._features(task, problem.memory) for task in (train.task, val.task)}
        rows, weight = self._sample(train.rows, y, rng)
        val_rows = _some(val.rows, min(config.tree_rows, _MOST_VALIDATED), rng)

        fold, values = np.zeros(len(y), np.int8), self.objectives.free_values
        for number, part in enumerate(parts):
            fold[part] = number
        own = Examples(features[train.task].own[rows], values(y[rows]))
        held_out = Examples(features[val.task].own[val_rows], values(y[val_rows]))
        self.ridge = Ridge.fit(own, fold[rows], config.folds, held_out)
        self.columns = features[train.task].choose(own.x, self.ridge.importance(own.x))

        table = self._table(train.task, known, problem.memory, features[train.task], parts)
        later = table if val.task is train.task else self._table(val.task, known, problem.memory)
        x, val_x = table.rows(rows), later.rows(val_rows)
        self.committees = {"blind": [], "labelled": []} if table.labelled else {"blind": []}
        places = np.cumsum([0, *(own.free_width for own in self.objectives)])
        for objective, labels, place in zip(self.objectives, y.T, places[:-1], strict=True):
            used, checked = (_known(labels[part]) for part in (rows, val_rows))
            given = (
                x[used],
                labels[rows][used],
                weight[used],
                val_x[checked],
                labels[val_rows][checked],
            )
            lesson = Lesson(
                *given, 1 / len(self.objectives), len(y), int(rng.integers(2**31)), int(place)
            )
            if table.labelled:
                self.committees["labelled"].append(Committee.fit(objective, lesson, config))
                lesson = lesson.narrowed(table.blind_width)
            spare = config.changed(tree_lr=3 * config.tree_lr) if table.labelled else config
            self.committees["blind"].append(
                Committee.fit(objective, lesson, spare, spare is not config)
            )
        return [self.evaluate(problem)]

    def kept(self, last: Epoch) -> str:
        names = dict.fromkeys(
            name for own in [*self.committees.values()][-1] for name in own.learners
        )
        return " and ".join(names) or "a constant"

    def outputs(self, task: Task, known: np.ndarray | None, memory: Memory) -> Tensor:
        return self._outputs.get(task, lambda: self._predict(task, known, memory), known)

    def _predict(self, task: Task, known: np.ndarray | None, memory: Memory) -> Tensor:
        order = Order.of_ids(task)
        known = None if known is None or np.isnan(known).all() else order.taken(known)
        table = self._table(order.task(task, memory), known, memory)
        output, step = torch.empty(len(task.y), self.objectives.width), PIECE // table.width + 1
        for start in range(0, len(output), step):
            x, own = table.rows(slice(start, start + step)), output[start : start + step]
            reached = x[:, -1] > 0 if table.labelled else np.zeros(len(x), bool)
            for name, committees in self.committees.items():
                rows = reached == (name == "labelled")
                own[rows] = torch.cat([committee.outputs(x[rows]) for committee in committees], 1)
        return output if order.packed else order.restored(output)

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
        """Without known labels, only training has folds to hold out: its `parts`."""
        config, columns = self.config, self.columns

        def make() -> Table:
            own = features or self._features(task, memory)
            key = columns, config.gathered, config.tree_steps
            plain = _plain.get(task.encoded, lambda: list(map(own.kept, own.plain(columns))), *key)
            held = parts or [] if known is None else folds(labelled_rows(known), config.folds)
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


def _known(y: np.ndarray) -> np.ndarray | slice:
    """A slice if all are, which saves a copy of the table."""
    return ~np.isnan(y) if np.isnan(y).any() else slice(None)


def _some(rows: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))
