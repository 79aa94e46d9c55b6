"""What is fixed before any network is trained: the user's choices, the encoded data, the split."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import torch

from gkat.data import TRAIN, VAL, Dataset, Encoded, Encoder
from gkat.errors import InputError
from gkat.notes import Note, collect_notes
from gkat.training.catalogue import known_name
from gkat.training.device import PRECISIONS, seeded
from gkat.training.display import Display
from gkat.training.large.planning import fitted_to_memory
from gkat.training.memory import Memory, amount
from gkat.training.progress import Progress
from gkat.training.recipe import SETTINGS, Recipe, choose_recipes, with_settings
from gkat.training.table import column_names
from gkat.training.team import ALONE, Team


class Choices:
    """The options that training and tuning share, checked as far as they can be without data."""

    def __init__(
        self,
        seed: int,
        epochs: int | None,
        model: str | None,
        kernel: str | None,
        kernel_options: Mapping[str, Any] | None,
        settings: Mapping[str, Any] | None,
        ensemble: int,
        memory: Memory,
        precision: str = "fp32",
    ) -> None:
        self.memory, self.precision = memory, known_name("precision", precision, PRECISIONS)
        self.seed = whole_number("seed", seed, 0)
        self.ensemble = whole_number("ensemble", ensemble, 1)
        self.model, self.kernel, self.kernel_options = model, kernel, kernel_options
        if not isinstance(settings, Mapping | None):
            raise InputError(f"settings must be a dict, such as {{'layers': 3}}, not {settings!r}.")
        self.settings = {known_name("setting", k, SETTINGS): v for k, v in (settings or {}).items()}
        if epochs is not None:
            epochs = whole_number("epochs", epochs, 1)
            if (other := self.settings.setdefault("epochs", epochs)) != epochs:
                raise InputError(f"epochs is given twice, as {epochs} and {other!r}. Keep one.")


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    data: Dataset
    encoder: Encoder
    encoded: Encoded
    split: np.ndarray
    choices: Choices
    notes: list[str]
    for_training: Encoded
    for_validation: Encoded
    """These two are `encoded`, but under a split by time without the later edges."""
    memory: Memory
    team: Team
    progress: Progress | None
    records: list[Note] = field(default_factory=list)

    @property
    def validated(self) -> bool:
        return not np.isnan(self.encoded.y[self.split == VAL]).all()

    def recipes(self) -> list[Recipe]:
        """What the rules and the user choose."""
        choices = self.choices
        with seeded(choices.seed, torch.device("cpu")):  # Checking a kernel draws its seed.
            recipes = choose_recipes(
                self.for_training,
                self.split,
                self.encoder.targets,
                choices.model,
                choices.kernel,
                choices.kernel_options,
                choices.settings,
            )
            return [self._fitted(replace(r, precision=choices.precision)) for r in recipes]

    def changed(self, recipe: Recipe, settings: Mapping[str, Any]) -> Recipe:
        with seeded(self.choices.seed, torch.device("cpu")):
            changed = with_settings(recipe, settings, (self.encoder.schema.target.level == "graph"))
            return self._fitted(changed, explained=recipe.batch_nodes > 0)

    def _fitted(self, recipe: Recipe, explained: bool = False) -> Recipe:
        task = self.for_training, np.flatnonzero(self.split == TRAIN), self.encoder
        fitted = fitted_to_memory(recipe, self.choices.settings, *task, self.memory, self.team.size)
        return replace(fitted, reasons=recipe.reasons) if explained else fitted


def prepare(
    data: Dataset,
    choices: Choices,
    display: Display,
    team: Team = ALONE,
    progress: Progress | None = None,
) -> tuple[Problem, list[Recipe]]:
    """Encode and split the data, and list the recipes that suit it."""
    display.data(data)
    with collect_notes() as records:
        encoder, split = Encoder.fit(data, choices.seed)
        encoded = encoder.transform(data)
    # A clash should not wait for the end of training.
    column_names(data.ids.name, encoder.targets, spread=choices.ensemble > 1)
    notes = list(dict.fromkeys(each.text for each in records))
    display.notes(notes)
    views = (data.as_of(np.isin(split, parts)) for parts in ([TRAIN], [TRAIN, VAL]))
    first, second = (
        encoded if view is data else replace(encoder.transform(view), x=encoded.x, y=encoded.y)
        for view in views
    )
    # Every process has to come to the same plan.
    own = choices.memory
    memory = Memory(team.least(own.total), own.given, team.least(own.accelerator))
    problem = Problem(
        data, encoder, encoded, split, choices, notes, first, second, memory, team, progress
    )
    if (floor := memory.floor(encoded)) > memory.total:
        notes.append(
            f"The libraries and this data alone take about {amount(floor)}, so the run cannot stay "
            f"within {amount(memory.total)}. It takes as little more as it can."
        )
        display.notes(notes[-1:])
    problem.records.extend(records)
    recipes = problem.recipes()
    if recipes[0].model == "paper" and encoder.edge_width:
        notes.append("The paper's model reads no edge features, so they are left out.")
        display.notes(notes[-1:])
    display.plan(encoder, encoded, split)
    return problem, recipes


def whole_number(name: str, value: Any, least: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) < 2**32
    ):
        raise InputError(
            f"{name} must be a whole number from {least} to {2**32 - 1}, not {value!r}."
        )
    return int(value)
