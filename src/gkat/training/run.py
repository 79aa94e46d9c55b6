"""A trained network with all that it needs to predict, and the training that makes one."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
import torch

from gkat.data import TRAIN, Dataset, Encoder
from gkat.errors import InputError
from gkat.training import loop
from gkat.training.device import seeded
from gkat.training.display import Display
from gkat.training.metrics import constant_guess, evaluate
from gkat.training.reading import Reading
from gkat.training.recipe import Recipe, build_network, choose_recipe
from gkat.training.table import column_names, prediction_table


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    network: torch.nn.Module
    encoder: Encoder
    recipe: Recipe
    seed: int
    reading: Reading
    metrics: dict[str, Any] | None
    predictions: bytes | None
    """predictions.csv. This and `metrics` are None if a stored run has lost them."""

    def predict(self, data: Dataset) -> tuple[pl.DataFrame, tuple[str, ...]]:
        """The table of predictions, and what the encoder decided on the user's behalf."""
        encoded, targets = self.encoder.transform(data), self.encoder.targets
        known = np.full_like(encoded.y, np.nan) if self.recipe.label_inputs else None
        predictions = loop.predict(self.network, encoded, targets, known)
        return prediction_table(data.ids, predictions, targets), tuple(encoded.notes)


def train_run(
    data: Dataset,
    reading: Reading,
    *,
    seed: int,
    epochs: int | None,
    device: torch.device,
    display: Display,
    settings: dict[str, Any] | None = None,
    **choices: Any,
) -> Run:
    """`choices` are the model, kernel and kernel options of `choose_recipe`."""
    seed = _whole_number("seed", seed, 0)
    epochs = None if epochs is None else _whole_number("epochs", epochs, 1)
    settings = {**(settings or {}), **({} if epochs is None else {"epochs": epochs})}
    display.data(data)
    encoder, split, fit_notes = Encoder.fit(data, seed)
    encoded, targets = encoder.transform(data), encoder.targets
    column_names(data.ids.name, targets)  # A clash should not wait for the end of training.
    notes = list(dict.fromkeys([*fit_notes, *encoded.notes]))
    display.notes(notes)
    with seeded(seed, device):
        recipe = choose_recipe(encoded, split, targets, data.directed, settings=settings, **choices)
        if recipe.model == "paper" and encoder.edge_width:
            notes.append("The paper's model reads no edge features, so they are left out.")
            display.notes(notes[-1:])
        display.plan(encoder, encoded, split, recipe)
        network = build_network(recipe, encoder).to(device)
        with display.epochs(recipe.epochs, device) as on_epoch:
            history = loop.train(network, encoded, split, targets, recipe, on_epoch)
        known = np.where(split[:, None] == TRAIN, encoded.y, np.nan)
        known = known if recipe.label_inputs else None
        predictions = loop.predict(network, encoded, targets, known)

    guess = constant_guess(encoded.y, split, targets)
    metrics = {
        **evaluate(predictions, encoded.y, split, targets),
        "baselines": {"constant": evaluate(guess, encoded.y, split, targets)},
        "notes": [*data.notes, *notes],
        "epochs": len(history),
        "best_epoch": history[-1].best,
        "history": {"loss": [e.loss for e in history], "error": [e.error for e in history]},
    }
    display.scores(metrics)
    table = prediction_table(data.ids, predictions, targets)
    return Run(network, encoder, recipe, seed, reading, metrics, table.write_csv().encode())


def _whole_number(name: str, value: Any, least: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) < 2**32
    ):
        raise InputError(
            f"{name} must be a whole number from {least} to {2**32 - 1}, not {value!r}."
        )
    return int(value)
