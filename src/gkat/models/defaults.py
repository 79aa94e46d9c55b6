"""The default model's hyperparameters for given data. No label outside training is read."""

from typing import Any

import numpy as np

from gkat.data import Encoded
from gkat.data.memmap import thinned
from gkat.tasks import MANY_GRAPHS, ONE_GRAPH, Task
from gkat.training.problem import Problem

Fields = dict[str, Any]

_FEW_LABELS = 2000
_MOST_LABEL_COLUMNS = 256
_HOMOPHILOUS = 0.3
_UNMEASURED = "cannot be measured, as no two training nodes are linked or all linked ones are alike"
_MANY_FEATURES = 64
_MOST_NODES_FOR_RWSE = 50_000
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
}


def gkat_defaults(problem: Problem) -> list[Fields]:
    task = problem.train.task
    exact = {"steps": 4, "walks": None} if affords_exact_walks(task.encoded) else {}
    kernel: Fields = {"kernel": "learned-walk", "kernel_options": {"sides": "query", **exact}}
    return [kernel | fields for fields in _BY_LAYOUT[task.layout](problem)]


def affords_exact_walks(data: Encoded) -> bool:
    return data.batch is not None and np.bincount(data.batch)[data.batch].mean() <= _SMALL_GRAPH


def _for_many_graphs(problem: Problem) -> list[Fields]:
    fields: Fields = {"layers": 4, "structure": 16, "averaging": 3.0, "epochs": 60, "patience": 15}
    if problem.task.encoded.x.shape[1] >= _MANY_FEATURES:
        reason = "Nodes have many features, so the model is wide."
        return [fields | {"channels": 128, "lr": 0.002, "batch_size": 32, "reasons": [reason]}]
    reason = "Nodes have few features or none, so the model is narrow."
    return [fields | {"channels": 64, "lr": 0.003, "reasons": [reason]}]


def _for_one_graph(problem: Problem) -> list[Fields]:
    task, data, labels = problem.train.task, problem.train.task.encoded, len(problem.train.rows)
    homophily, wide = _homophily(problem), data.matrix_width >= _MANY_FEATURES
    usual_dropout, strong_dropout = _input_dropouts(task)
    shared: Fields = {"lr": 0.01, "passes": 5, "averaging": 2.0, "epochs": 100, "patience": 20}
    shared["spared"] = data.x.shape[1] - data.matrix_width if wide else 0
    shallow = shared | {
        "label_inputs": task.objectives.label_width <= _MOST_LABEL_COLUMNS,
        "dropout": 0.5,
        "input_dropout": usual_dropout,
        "weight_decay": 5e-5,
    }
    # In a dense graph, three hops already reach most nodes.
    dense = data.edge_index.shape[1] > _DENSE * data.num_nodes
    deep = shallow | {"layers": 3 if dense else 6, "channels": 64 if wide else 32, "dropout": 0.3}
    alike = homophily is not None and homophily > _HOMOPHILOUS
    if labels >= _FEW_LABELS:
        found = _UNMEASURED if homophily is None else f"is {homophily:.2f}"
        depth = "shallow" if alike else "deep"
        reason = f"The adjusted homophily of the training labels {found}, so the model is {depth}."
        return [(shallow if alike else deep) | {"averaging": 5.0, "reasons": [reason]}]

    # So few labels say too little about the graph, and training on them is quick.
    rwse = {"structure": 6 if data.num_nodes <= _MOST_NODES_FOR_RWSE else 1}
    candidates = [shallow | rwse | {"weight_decay": 1e-3}]
    if not wide:
        candidates.append(deep | rwse)
    if data.x.shape[1]:
        plain = shared | _APPNP | {"input_dropout": strong_dropout}
        appnp = [plain | {"structure": degrees} for degrees in (0, 1)]
        candidates = appnp + candidates if alike else candidates + appnp
    reason = f"Training labels are few ({labels:,}), so the model is small and regularised."
    return [fields | {"reasons": [reason]} for fields in candidates]


_BY_LAYOUT = {ONE_GRAPH: _for_one_graph, MANY_GRAPHS: _for_many_graphs}


def _input_dropouts(task: Task) -> tuple[float, float]:
    """The usual and the strong rate. A dropped word is made up for, and a column is not."""
    if (data := task.encoded).matrix_width < _MANY_FEATURES:
        return max(objective.column_dropout for objective in task.objectives), 0.0
    filled = (data.x[:_SAMPLE, : data.matrix_width] != 0).mean()
    return (0.5, 0.8) if filled < 0.5 else (0.2, 0.5)


def _homophily(problem: Problem) -> float | None:
    """Over the edges between training nodes. Several targets give their mean."""
    task, scores = problem.train.task, []
    edges = thinned(task.encoded.edge_index)
    edges = edges[:, edges[0] != edges[1]]
    for objective, y in zip(task.objectives, problem.training_labels().T, strict=True):
        pairs = y[edges]
        pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
        if pairs.size and pairs.min() < pairs.max():
            scores.append(objective.homophily(pairs))
    return float(np.mean(scores)) if scores else None
