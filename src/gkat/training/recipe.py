"""Which network to train, and how: chosen from the data by general rules, and stored with a run."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import nn

from gkat.errors import InputError
from gkat.nn import GKAT

if TYPE_CHECKING:
    from gkat.data import Encoded


@dataclass(frozen=True)
class Recipe:
    model: str = "gkat"
    channels: int = 64
    layers: int = 2
    heads: int = 4
    dropout: float = 0.3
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
        return f"{self.layers} layers of {self.channels} channels"


def choose_recipe(data: "Encoded", split: np.ndarray, **overrides: Any) -> Recipe:
    return Recipe(**{name: value for name, value in overrides.items() if value is not None})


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
    )
