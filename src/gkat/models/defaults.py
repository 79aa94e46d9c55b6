"""The gkat network's hyperparameters for given data. No label outside training is read."""

from typing import Any

import numpy as np

from gkat.data import Encoded
from gkat.models import traits
from gkat.models.typed import typing_fields
from gkat.nn.typed import STEPS
from gkat.tasks import MANY_GRAPHS, ONE_GRAPH, Task
from gkat.training.problem import Problem

Fields = dict[str, Any]

_FEW_LABELS = 2000
_HOMOPHILOUS = 0.3
_UNMEASURED = "cannot be measured, as no two training nodes are linked or all linked ones are alike"
_MOST_NODES_FOR_RWSE = 50_000
_MOST_NODES_TRIED, _MOST_EDGES_TRIED = 100_000, 3_000_000
_MOST_NODES_WIDE, _NODE_EPOCHS = 300_000, 2e7  # of many graphs
_SAMPLE = 10_000  # rows
_DENSE = 20  # mean degree
_SMALL_GRAPH = 256  # nodes in the average node's graph, up to which exact walks stay cheap
# With few labels and high homophily, blocks and attention only overfit.
_APPNP: Fields = {
    "layers": 0,
    "attention": 0,
    "dropout": 0.8,
    "smoothing": 10,
    "consistency": 1.0,
    "weight_decay": 1e-3,
    "patience": 30,
    "grace": 12,
    "tolerance": 0.002,
}
# It learns from every label in every step, so it is at its best early.
_LABELS: Fields = {
    "label_attention": True,
    "layers": 1,
    "heads": 2,
    "averaging": 3.0,
    "patience": 10,
    "grace": 5,
}
_TYPED: Fields = {"typed": True, "attention": 1, "channels": 32, "heads": 2, "dropout": 0.3}
_TYPED_WALKS: Fields = {
    "typed": True,
    "smoothing": STEPS,
    "structure": 0,
    "channels": 32,
    "patience": 16,
    "tolerance": 0.015,
}


def gkat_defaults(problem: Problem) -> list[Fields]:
    task = problem.train.task
    exact = {"steps": 4, "walks": None} if affords_exact_walks(task.encoded) else {}
    kernel: Fields = {"kernel": "learned-walk", "kernel_options": {"sides": "query", **exact}}
    # Whoever says how long to train is not cut short.
    whole = {"tolerance": 0.0, "grace": 0} if "patience" in problem.fixed else {}
    return [kernel | fields | whole for fields in _BY_LAYOUT[task.layout](problem)]


def affords_exact_walks(data: Encoded) -> bool:
    return data.batch is not None and np.bincount(data.batch)[data.batch].mean() <= _SMALL_GRAPH


def _for_many_graphs(problem: Problem) -> list[Fields]:
    (task, rows), batch = problem.train, problem.task.encoded.batch
    assert batch is not None
    nodes = max(int(np.bincount(batch, minlength=len(task.y))[rows].sum()), 1)
    fields: Fields = {"layers": 4, "structure": 16, "averaging": 3.0, "epochs": 60, "patience": 15}
    fields |= {"channels": 64, "lr": 0.003, "tolerance": 0.005}
    if nodes > _MOST_NODES_WIDE:
        reason = "The graphs have many nodes in all, so the model is narrow and its epochs few."
        epochs = int(np.clip(_NODE_EPOCHS / nodes, 10, 60))
        return [fields | {"epochs": epochs, "averaging": epochs / 20, "reasons": [reason]}]
    if task.encoded.x.shape[1] < traits.WIDE:
        return [fields | {"reasons": ["Nodes have few features or none, so the model is narrow."]}]
    wide = {"channels": 128, "lr": 0.002, "tolerance": 0.01}
    if len(rows) < _FEW_LABELS:
        wide = {"channels": 96, "lr": 0.0025, "batch_size": 32, "tolerance": 0.025}
    return [fields | wide | {"reasons": ["Nodes have many features, so the model is wide."]}]


def _for_one_graph(problem: Problem) -> list[Fields]:
    defaults, labels = _NodeDefaults(problem), len(problem.train.rows)
    if labels < _FEW_LABELS:
        reasons = [f"Training labels are few ({labels:,}), so the model is small and regularised."]
        candidates = defaults.with_few_labels()
    else:
        found = _UNMEASURED if defaults.homophily is None else f"is {defaults.homophily:.2f}"
        reasons = [f"The adjusted homophily of the training labels {found}."]
        candidates = defaults.with_many_labels()
    if defaults.apart and not defaults.labels:
        reasons.append(
            "Few validation nodes are connected to a training label, so none is an input."
        )
    if defaults.far and problem.validated:  # The likeliest goes first, so that others are pruned.
        candidates.sort(key=lambda fields: not fields.get("label_attention"))
    asked = problem.fixed.get("typed")
    if typing := typing_fields(problem.train.task) if defaults.tried or asked else {}:
        first, last = defaults.with_types(labels < _FEW_LABELS)
        others = [] if asked else candidates
        candidates = [*first, *others, *last] if problem.validated else [*others, *last, *first]
    return [fields | typing | {"reasons": reasons} for fields in candidates]


_BY_LAYOUT = {ONE_GRAPH: _for_one_graph, MANY_GRAPHS: _for_many_graphs}


class _NodeDefaults:
    """Candidates with attention follow those without, which are safer where nothing validates."""

    def __init__(self, problem: Problem) -> None:
        task, data = problem.train.task, problem.train.task.encoded
        self.data, self.wide = data, data.matrix_width >= traits.WIDE
        self.homophily = traits.homophily(problem)
        self.alike = self.homophily is not None and self.homophily > _HOMOPHILOUS
        edges = data.edge_index.shape[1]
        self.tried = data.num_nodes <= _MOST_NODES_TRIED and edges <= _MOST_EDGES_TRIED
        hops = traits.mean_hops(task) if self.tried and not self.wide else 0.0
        self.far = hops >= traits.FAR
        self.apart = self.tried and traits.share_near_labels(problem) < 0.5
        usable = task.objectives.label_width <= traits.MOST_LABEL_COLUMNS and not self.apart
        asked = problem.fixed.get("label_attention")
        self.labels = bool(problem.fixed.get("label_inputs", usable or asked))
        usual_dropout, self.strong_dropout = _input_dropouts(task)
        self.shared: Fields = {
            **{"lr": 0.01, "passes": 5, "averaging": 2.0, "epochs": 100, "patience": 20},
            **{"tolerance": 0.015, "grace": 8},
            "spared": data.x.shape[1] - data.matrix_width if self.wide else 0,
            "numeric": traits.numeric_columns(data)[: traits.WIDE] if not self.wide else [],
            # On a graph too large for trials, the one candidate keeps attention under walks.
            "attention": int(not self.tried),
        }
        self.shallow = self.shared | {
            "label_inputs": self.labels,
            "dropout": 0.5,
            "input_dropout": usual_dropout,
            "weight_decay": 5e-5,
        }
        # In a dense graph, three hops already reach most nodes.
        layers = 3 if edges > _DENSE * data.num_nodes else int(np.clip(hops / 2, 6, 15))
        channels = 64 if self.wide else 32
        self.deep = self.shallow | {"layers": layers, "channels": channels, "dropout": 0.3}
        if self.tried and not self.wide and problem.fixed.get("layers") not in (0, 1, 2):
            self.deep |= {"norm": True, "input_dropout": 0.0, "averaging": 3.0, "patience": 15}

    def with_many_labels(self) -> list[Fields]:
        if not self.tried:
            return [(self.shallow if self.alike else self.deep) | {"averaging": 5.0}]
        deep = self.deep | {"dropout": 0.2, "epochs": 60} if "norm" in self.deep else self.deep
        # Without labels as inputs, only depth carries anything far.
        shallow = self.alike and (self.labels or not self.far)
        plain = self.shallow | {"averaging": 5.0} if shallow else deep
        labels = {"dropout": 0.5 if self.wide else 0.1, "weight_decay": 5e-4}
        candidates = [plain, *self._attending(plain, [labels] if self.alike else [])]
        return [fields | {"quantiles": bool(fields["numeric"])} for fields in candidates]

    def with_few_labels(self) -> list[Fields]:
        rwse = {"structure": 6 if self.data.num_nodes <= _MOST_NODES_FOR_RWSE else 1}
        candidates = [self.shallow | rwse | {"weight_decay": 1e-3}]
        if not self.wide:
            candidates.append(self.deep | rwse | {"weight_decay": 1e-3})
        strong = {"channels": 32, "dropout": 0.5, "input_dropout": 0.5, "weight_decay": 2e-3}
        usual = [] if self.wide else [{"dropout": 0.3, "weight_decay": 1e-3}]
        attending = self._attending(candidates[-1], [*usual, strong])
        if self.data.x.shape[1]:
            plain = self.shared | _APPNP | {"input_dropout": self.strong_dropout}
            appnp = [plain | {"structure": degrees} for degrees in (0, 1)]
            candidates = appnp + candidates if self.alike else candidates + appnp
        return candidates + attending

    def with_types(self, few_labels: bool) -> tuple[list[Fields], list[Fields]]:
        """The candidates to try before the others, and those to try after them."""
        blocks = self.shallow | _TYPED | {"weight_decay": 1e-3 if few_labels else 5e-5}
        if not few_labels:
            return [], [blocks | {"quantiles": bool(blocks["numeric"])}]
        walks = self.shared | _APPNP | _TYPED_WALKS | {"input_dropout": self.strong_dropout}
        if not self.data.x.shape[1]:
            return [], [blocks]
        # Words say the same of a node as of its neighbours, which a table's columns seldom do.
        return ([walks], [blocks]) if self.wide else ([], [blocks, walks])

    def _attending(self, plain: Fields, regularised: list[Fields]) -> list[Fields]:
        """Attention over the labels if they are inputs, and else, on a far-flung graph, reach."""
        if not self.tried:
            return []
        if self.labels:
            return [self.shallow | _LABELS | fields for fields in regularised]
        return [plain | {"multi_scale": 1}] if self.far else []


def _input_dropouts(task: Task) -> tuple[float, float]:
    """The usual and the strong rate. A dropped word is made up for, and a column is not."""
    if (data := task.encoded).matrix_width < traits.WIDE:
        return max(objective.column_dropout for objective in task.objectives), 0.0
    filled = (data.x[:_SAMPLE, : data.matrix_width] != 0).mean()
    return (0.5, 0.8) if filled < 0.5 else (0.2, 0.5)
