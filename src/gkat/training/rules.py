"""The rules that fit a recipe to the data. They read no label outside the training rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gkat.data import TRAIN, Encoded, Target

_FEW_LABELS = 1000
_AGREEING = 0.5
_SMALL_GRAPH = 256  # nodes in the average node's graph, up to which exact walks stay cheap


def _gkat(data: Encoded, split: np.ndarray, targets: Sequence[Target]) -> dict[str, Any]:
    if data.batch is not None:
        return dict(layers=3, dropout=0.1, lr=0.003, epochs=200, patience=30)
    if (split == TRAIN).sum() < _FEW_LABELS and _agreement(data, split) > _AGREEING:
        return dict(layers=1, dropout=0.8, smoothing=10, lr=0.01, weight_decay=2.0)
    return dict(label_inputs=True, reasons=["Labels are many, so they serve as inputs."])


def _paper(data: Encoded, split: np.ndarray, targets: Sequence[Target]) -> dict[str, Any]:
    degree = np.bincount(data.edge_index[1], minlength=data.num_nodes)
    small = data.batch is not None and np.bincount(data.batch)[data.batch].mean() <= _SMALL_GRAPH
    return {
        "kernel_options": {"steps": 5, "walks": None} if small else {},
        "channels": 32,
        "dropout": 0.5 if data.batch is None else 0.0,
        "degree_moments": [float(degree.mean()), float(degree.std()) or 1.0],
        "weight_decay": 0.0,
    }


def _graphormer(data: Encoded, split: np.ndarray, targets: Sequence[Target]) -> dict[str, Any]:
    recipe = {"kernel": "shortest-path", "heads": 8, "lr": 0.001, "patience": 30}
    if data.batch is None:
        return recipe | {"lr": 0.003, "dropout": 0.5}
    return recipe | {"layers": 4, "dropout": 0.1, "epochs": 200, "batch_size": 32}


RULES = {"gkat": _gkat, "paper": _paper, "graphormer": _graphormer}


def _agreement(data: Encoded, split: np.ndarray) -> float:
    """How often linked training nodes share a label, from 0 for chance to 1 for always."""
    y = np.where(split == TRAIN, data.y[:, 0], math.nan)
    ends = y[data.edge_index[:, data.edge_index[0] != data.edge_index[1]]]
    ends = ends[:, ~np.isnan(ends).any(0)]
    if ends.size == 0:
        return 0.0
    chance = ((np.unique(ends, return_counts=True)[1] / ends.size) ** 2).sum()
    return float(((ends[0] == ends[1]).mean() - chance) / max(1 - chance, 1e-9))
