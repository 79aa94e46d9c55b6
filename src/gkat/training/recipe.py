"""Which network to train, and how: chosen from the data by general rules, and stored with a run."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from gkat.data import TRAIN, Encoded
from gkat.errors import InputError
from gkat.nn import GKAT

_FEW_LABELS = 1000
_AGREEING = 0.5


@dataclass(frozen=True)
class Recipe:
    """A stored recipe lacks the fields added after it, so a new field's default changes nothing."""

    model: str = "gkat"
    channels: int = 64
    layers: int = 2
    heads: int = 4
    dropout: float = 0.3
    smoothing: int = 0
    lr: float = 0.005
    weight_decay: float = 0.01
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
        text = f"{self.layers} layers of {self.channels} channels, dropout {self.dropout:g}"
        return text + ", outputs smoothed over the graph" * bool(self.smoothing)


def choose_recipe(data: Encoded, split: np.ndarray, **overrides: Any) -> Recipe:
    """Reads no label but those of training rows."""
    recipe = Recipe()
    if data.batch is not None:
        recipe = Recipe(layers=3, dropout=0.1, lr=0.003, epochs=200, patience=30)
    elif (split == TRAIN).sum() < _FEW_LABELS and _agreement(data, split) > _AGREEING:
        recipe = Recipe(layers=1, dropout=0.8, smoothing=10, lr=0.01, weight_decay=2.0)
    return dataclasses.replace(recipe, **{k: v for k, v in overrides.items() if v is not None})


def build_network(
    recipe: Recipe, node_width: int, edge_width: int, out_width: int, graph_level: bool
) -> nn.Module:
    return GKAT(
        node_width,
        out_width,
        channels=recipe.channels,
        layers=recipe.layers,
        heads=recipe.heads,
        dropout=recipe.dropout,
        edge_dim=edge_width or None,
        graph_level=graph_level,
        smoothing=recipe.smoothing,
    )


def _agreement(data: Encoded, split: np.ndarray) -> float:
    """How often linked training nodes share a label, from 0 for chance to 1 for always."""
    y = np.where(split == TRAIN, data.y[:, 0], math.nan)
    ends = y[data.edge_index[:, data.edge_index[0] != data.edge_index[1]]]
    ends = ends[:, ~np.isnan(ends).any(0)]
    if ends.size == 0:
        return 0.0
    chance = ((np.unique(ends, return_counts=True)[1] / ends.size) ** 2).sum()
    return float(((ends[0] == ends[1]).mean() - chance) / max(1 - chance, 1e-9))
