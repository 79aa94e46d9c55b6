"""The trees' hyperparameters, and their defaults for given data."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from gkat.errors import InputError
from gkat.models import traits
from gkat.tasks import ONE_GRAPH
from gkat.training.config import Config, setting
from gkat.training.problem import Problem
from gkat.words import counted

MANY_CLASSES = 12
"""Beyond these, boosting gives way to a forest, whose trees serve all classes at once."""
_FEW_ROWS, _SMOOTHED = 1000, 5000
_SPREAD_WORK = 6e9  # edges × columns × steps × folds
_GATHER_WORK = 5e7  # edges × columns
_SMALL_WORLD = 8  # steps that reach every node of a graph whose nodes are not far apart


class TreesConfig(Config, frozen=True):
    planned, tolerated = ("tree_rows",), ("epochs", "label_inputs")

    model: str = "trees"
    rounds: int = setting(2000)
    """The most rounds of boosting. Validation stops it sooner."""
    tree_lr: float = setting(0.05, 1e-9, 10)
    leaves: int = setting(31, 2, 131_072)
    leaf_rows: int = setting(20, 1, 2**31)
    column_share: float = setting(0.3, 1e-9, 1)
    random_splits: bool = setting(False)
    """Whether boosting tries one random threshold a column, which smooths it."""
    forest: int = setting(0)
    """The trees of a forest, which is kept if it helps on validation."""
    forest_share: float = setting(0.0, below=1)
    """Of the columns, at which a split of the forest looks; 0 leaves it to the target's kind."""
    tree_rows: int = setting(200_000, 1)
    """The most training rows that are learnt from."""
    tree_labels: bool = setting(False, only=ONE_GRAPH)
    tree_steps: int = setting(4, 1, 1025, only=ONE_GRAPH)
    """Of the longest walk along which anything is gathered."""
    gathered: int = 0
    """How many columns are gathered from the neighbours."""
    folds: int = 5

    @property
    def takes_labels(self) -> bool:
        return self.tree_labels

    def describe(self) -> str:
        labels = ", training labels as inputs" if self.tree_labels else ""
        return f"trees of up to {self.leaves:,} leaves{labels}"

    def effort(self, device: object) -> str:
        boosting, forest = counted(self.rounds, "round"), counted(self.forest, "tree")
        parts = {f"{boosting} of boosting": self.rounds, f"a forest of {forest}": self.forest}
        return f"up to {' and '.join(text for text, used in parts.items() if used)}, on cpu"

    def with_settings(self, settings: Mapping[str, Any], layout: str) -> Self:
        config = super().with_settings(settings, layout)
        if not (config.rounds or config.forest):
            raise InputError("With rounds=0 and forest=0 there are no trees. Use --model gkat.")
        return config

    def search_space(self) -> dict[str, list[Any]]:
        if not self.rounds:
            return {"forest_share": [0.02, 0.15, 0.3, 0.6]}
        return {
            "tree_lr": [self.tree_lr / 2],
            "leaves": [4, 15, 63, 127],
            "leaf_rows": [3, 10, 50],
            "column_share": [0.1, 0.3, 0.7],
        }


def default_config(problem: Problem) -> TreesConfig:
    task, rows = problem.train
    fields: dict[str, Any] = {"leaf_rows": int(np.clip(len(rows) // 100, 2, 20))}
    fields["leaves"] = int(np.clip(len(rows) ** 0.5 / 2, 4, 63))
    if max(objective.width for objective in task.objectives) > MANY_CLASSES:
        fields["rounds"] = 0
    if task.layout == ONE_GRAPH:
        return TreesConfig(**fields, **_for_one_graph(problem))
    return TreesConfig(**fields, column_share=0.15, random_splits=len(rows) < _SMOOTHED, forest=150)


def _for_one_graph(problem: Problem) -> dict[str, Any]:
    task, rows = problem.train
    data, width = task.encoded, task.objectives.label_width
    entries = (data.edge_index.shape[1] + data.num_nodes) * (1 + task.encoder.schema.directed)
    passes = _SPREAD_WORK / (entries * max(width, 16))
    folds = 10 if passes > 10 * _SMALL_WORLD and data.matrix_width < traits.WIDE else 5
    far = passes > 16 * folds and traits.mean_hops(task) >= traits.FAR
    steps = np.clip(passes / folds, 2, 64 if far else _SMALL_WORLD)
    if not isinstance(wanted := problem.fixed.get("label_inputs", True), bool | np.bool_):
        raise InputError(f"label_inputs must be true or false, not {wanted!r}.")
    usable = width <= traits.MOST_LABEL_COLUMNS
    return {
        "tree_labels": usable and bool(wanted),
        "tree_steps": 2 ** int(np.log2(steps)),
        "gathered": int(np.clip(_GATHER_WORK / entries, 8, 32)),
        "folds": folds,
        "forest": 100 * (len(rows) < _FEW_ROWS or width > MANY_CLASSES),
    }
