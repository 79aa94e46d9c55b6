"""The rules that fit a recipe to the data. They read no label outside the training rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gkat.data import TRAIN, Encoded, Target
from gkat.data.memmap import thinned
from gkat.training.label_inputs import label_width, training_labels

Fields = dict[str, Any]

_FEW_LABELS = 2000
_MOST_LABEL_COLUMNS = 256
_AGREEING = 0.3
_MANY_FEATURES = 64
_MOST_NODES_FOR_RETURNS = 50_000
_SAMPLE = 10_000  # rows
_DENSE = 20  # mean degree
_SMALL_GRAPH = 256  # nodes in the average node's graph, up to which exact walks stay cheap
# With few labels, blocks and attention only overfit where neighbours agree.
_SMOOTHED: Fields = {
    "layers": 0,
    "attention": 0,
    "dropout": 0.8,
    "smoothing": 10,
    "consistency": 1.0,
    "weight_decay": 1e-3,
    "patience": 30,
}


def _gkat(data: Encoded, split: np.ndarray, targets: Sequence[Target]) -> list[Fields]:
    walk: Fields = {"sides": "query"} | ({"steps": 4, "walks": None} if _is_small(data) else {})
    shared: Fields = {"kernel": "learned-walk", "kernel_options": walk}
    if data.batch is not None:
        return [shared | _for_graphs(data)]
    shared |= {"lr": 0.01, "passes": 5, "averaging": 2.0, "epochs": 100, "patience": 20}
    return [shared | fields for fields in _for_nodes(data, split, targets)]


def _for_graphs(data: Encoded) -> Fields:
    fields = {"structure": 16, "averaging": 3.0, "epochs": 60, "patience": 15}
    if data.x.shape[1] >= _MANY_FEATURES:
        reason = "Nodes have many features, so the model is wide."
        return fields | {
            "channels": 128,
            "layers": 4,
            "lr": 0.002,
            "batch_size": 32,
            "reasons": [reason],
        }
    reason = "Nodes have few features or none, so the model is narrow."
    return fields | {"channels": 64, "layers": 4, "lr": 0.003, "reasons": [reason]}


def _for_nodes(data: Encoded, split: np.ndarray, targets: Sequence[Target]) -> list[Fields]:
    labels = int((~np.isnan(data.y[split == TRAIN])).any(axis=1).sum())
    agreement, wide = _agreement(data, split, targets), data.matrix_width >= _MANY_FEATURES
    usual_dropout, strong_dropout = _input_dropouts(data, targets)
    spared = {"spared": data.x.shape[1] - data.matrix_width if wide else 0}
    shallow: Fields = spared | {
        "label_inputs": label_width(targets) <= _MOST_LABEL_COLUMNS,
        "dropout": 0.5,
        "input_dropout": usual_dropout,
        "weight_decay": 5e-5,
    }
    # In a dense graph, three hops already reach most nodes.
    dense = data.edge_index.shape[1] > _DENSE * data.num_nodes
    deep = shallow | {"layers": 3 if dense else 6, "channels": 64 if wide else 32, "dropout": 0.3}
    if labels >= _FEW_LABELS:
        alike = agreement > _AGREEING
        reason = (
            f"Linked training labels agree by {agreement:.2f}, where 0 is chance and 1 always, "
            f"so the model is {'shallow' if alike else 'deep'}."
        )
        return [(shallow if alike else deep) | {"averaging": 5.0, "reasons": [reason]}]

    # So few labels say too little about the graph, and training on them is quick.
    counting = {"structure": 6 if data.num_nodes <= _MOST_NODES_FOR_RETURNS else 1}
    recipes = [shallow | counting | {"weight_decay": 1e-3}]
    if not wide:
        recipes.append(deep | counting)
    if data.x.shape[1]:
        plain = _SMOOTHED | spared | {"input_dropout": strong_dropout}
        smoothed = [plain | {"structure": degrees} for degrees in (0, 1)]
        recipes = smoothed + recipes if agreement > _AGREEING else recipes + smoothed
    reason = f"Training labels are few ({labels:,}), so the model is small and held back."
    return [fields | {"reasons": [reason]} for fields in recipes]


def _input_dropouts(data: Encoded, targets: Sequence[Target]) -> tuple[float, float]:
    """The usual and the strong chance. A missing word is made up for, and a column is not."""
    if data.matrix_width < _MANY_FEATURES:
        # Dropping one of a few inputs would blur a number that is computed from them.
        return 0.1 * any(target.classes is not None for target in targets), 0.0
    filled = (data.x[:_SAMPLE, : data.matrix_width] != 0).mean()
    return (0.5, 0.8) if filled < 0.5 else (0.2, 0.5)


def _paper(data: Encoded, split: np.ndarray, targets: Sequence[Target]) -> list[Fields]:
    degree = np.bincount(data.edge_index[1], minlength=data.num_nodes)
    fields = {
        "kernel_options": {"steps": 5, "walks": None} if _is_small(data) else {},
        "channels": 32,
        "dropout": 0.5 if data.batch is None else 0.0,
        "degree_moments": [float(degree.mean()), float(degree.std()) or 1.0],
    }
    return [fields]


def _graphormer(data: Encoded, split: np.ndarray, targets: Sequence[Target]) -> list[Fields]:
    fields = {"kernel": "shortest-path", "heads": 8, "lr": 0.001, "patience": 30}
    if data.batch is None:
        return [fields | {"lr": 0.003, "dropout": 0.5}]
    return [fields | {"layers": 4, "dropout": 0.1, "epochs": 200, "batch_size": 32}]


RULES = {"gkat": _gkat, "paper": _paper, "graphormer": _graphormer}


def _is_small(data: Encoded) -> bool:
    return data.batch is not None and np.bincount(data.batch)[data.batch].mean() <= _SMALL_GRAPH


def _agreement(data: Encoded, split: np.ndarray, targets: Sequence[Target]) -> float:
    """How alike the labels of linked training nodes are: 0 is chance, and 1 always the same.

    For classes it is the adjusted homophily of Platonov et al. (2023), and for numbers a
    correlation. Several targets give their mean.
    """
    pairs, scores = thinned(data.edge_index), []
    pairs = pairs[:, pairs[0] != pairs[1]]
    for target, y in zip(targets, training_labels(data.y, split).T, strict=True):
        ends = y[pairs]
        ends = ends[:, ~np.isnan(ends).any(axis=0)]
        if ends.size == 0 or ends.min() == ends.max():
            continue
        if target.classes is None:
            scores.append(1 - np.square(ends[0] - ends[1]).mean() / (2 * ends.var()))
        else:
            chance = np.square(np.bincount(ends.astype(np.int64).ravel()) / ends.size).sum()
            scores.append(1 - (ends[0] != ends[1]).mean() / (1 - chance))
    return float(np.mean(scores)) if scores else 0.0
