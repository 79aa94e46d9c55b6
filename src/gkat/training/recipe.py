"""Which network to train, and how: chosen from the data by general rules, and stored with a run."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import nn

from gkat.data import TRAIN, Encoded
from gkat.errors import InputError
from gkat.nn import GKAT, Graphormer, PaperGKAT
from gkat.training.catalogue import KERNELS, all_options, build_kernel, default_options, known_name

_FEW_LABELS = 1000
_AGREEING = 0.5
_SMALL_GRAPH = 256  # nodes in the average node's graph, up to which exact walks stay cheap


@dataclass(frozen=True)
class Recipe:
    """A stored recipe lacks the fields added after it, so a new field's default changes nothing."""

    model: str = "gkat"
    kernel: str = "random-walk"
    kernel_options: dict[str, Any] = field(default_factory=dict)
    channels: int = 64
    layers: int = 2
    heads: int = 4
    dropout: float = 0.3
    smoothing: int = 0
    degree_moments: Sequence[float] = (0.0, 1.0)
    lr: float = 0.005
    weight_decay: float = 0.01
    averaging: float = 0.0
    """Validate and keep a running mean of the weights, over about this many epochs."""
    epochs: int = 300
    patience: int = 50
    batch_size: int = 64

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @staticmethod
    def from_json(stored: Any) -> "Recipe":
        try:
            return Recipe(**stored)
        except TypeError as error:
            raise InputError(f"the recipe cannot be read: {error}") from None

    def describe(self) -> str:
        usual = default_options(self.kernel)
        options = [f"{k}={v}" for k, v in self.kernel_options.items() if v != usual[k]]
        parts = [
            f"{self.model} with the {self.kernel} kernel"
            + f" ({', '.join(options)})" * bool(options),
            f"{self.layers} layer{'s' * (self.layers > 1)} of {self.channels} channels",
            f"dropout {self.dropout:g}" * bool(self.dropout),
            "outputs smoothed over the graph" * bool(self.smoothing),
        ]
        return ", ".join(filter(None, parts))


def choose_recipe(
    data: Encoded,
    split: np.ndarray,
    model: str | None = None,
    kernel: str | None = None,
    kernel_options: Mapping[str, Any] | None = None,
    **overrides: Any,
) -> Recipe:
    """The recipe for this data, with what the user chose. Reads only training rows' labels."""
    model = known_name("model", model or "gkat", _RULES)
    recipe = _RULES[model](data, split)
    if kernel is not None and (kernel := known_name("kernel", kernel, KERNELS)) != recipe.kernel:
        if model == "graphormer":
            raise InputError(f"The graphormer model takes the shortest-path kernel, not {kernel}.")
        recipe = dataclasses.replace(recipe, kernel=kernel, kernel_options={})
    options = all_options(recipe.kernel, {**recipe.kernel_options, **(kernel_options or {})})
    given = {name: value for name, value in overrides.items() if value is not None}
    recipe = dataclasses.replace(recipe, kernel_options=options, **given)
    build_kernel(recipe.kernel, options, recipe.heads)  # a bad option should not wait
    return recipe


def build_network(
    recipe: Recipe, node_width: int, edge_width: int, out_width: int, graph_level: bool
) -> nn.Module:
    shared: dict[str, Any] = {
        "channels": recipe.channels,
        "layers": recipe.layers,
        "heads": recipe.heads,
        "kernel": build_kernel(recipe.kernel, recipe.kernel_options, recipe.heads),
        "dropout": recipe.dropout,
        "graph_level": graph_level,
    }
    model, edge_dim = known_name("model", recipe.model, _RULES), edge_width or None
    if model == "paper":
        return PaperGKAT(node_width, out_width, degree_moments=recipe.degree_moments, **shared)
    if model == "graphormer":
        return Graphormer(node_width, out_width, edge_dim=edge_dim, **shared)
    return GKAT(node_width, out_width, edge_dim=edge_dim, smoothing=recipe.smoothing, **shared)


def _gkat(data: Encoded, split: np.ndarray) -> Recipe:
    if data.batch is not None:
        return Recipe(layers=3, dropout=0.1, lr=0.003, epochs=200, patience=30)
    if (split == TRAIN).sum() < _FEW_LABELS and _agreement(data, split) > _AGREEING:
        return Recipe(layers=1, dropout=0.8, smoothing=10, lr=0.01, weight_decay=2.0)
    return Recipe()


def _paper(data: Encoded, split: np.ndarray) -> Recipe:
    degree = np.bincount(data.edge_index[1], minlength=data.num_nodes)
    small = data.batch is not None and np.bincount(data.batch)[data.batch].mean() <= _SMALL_GRAPH
    return Recipe(
        model="paper",
        kernel_options={"steps": 5, "walks": None} if small else {},
        channels=32,
        dropout=0.5 if data.batch is None else 0.0,
        degree_moments=[float(degree.mean()), float(degree.std()) or 1.0],
        weight_decay=0.0,
    )


def _graphormer(data: Encoded, split: np.ndarray) -> Recipe:
    recipe = Recipe(model="graphormer", kernel="shortest-path", heads=8, lr=0.001, patience=30)
    if data.batch is None:
        return dataclasses.replace(recipe, lr=0.003, dropout=0.5)
    return dataclasses.replace(recipe, layers=4, dropout=0.1, epochs=200, batch_size=32)


_RULES = {"gkat": _gkat, "paper": _paper, "graphormer": _graphormer}


def _agreement(data: Encoded, split: np.ndarray) -> float:
    """How often linked training nodes share a label, from 0 for chance to 1 for always."""
    y = np.where(split == TRAIN, data.y[:, 0], math.nan)
    ends = y[data.edge_index[:, data.edge_index[0] != data.edge_index[1]]]
    ends = ends[:, ~np.isnan(ends).any(0)]
    if ends.size == 0:
        return 0.0
    chance = ((np.unique(ends, return_counts=True)[1] / ends.size) ** 2).sum()
    return float(((ends[0] == ends[1]).mean() - chance) / max(1 - chance, 1e-9))
