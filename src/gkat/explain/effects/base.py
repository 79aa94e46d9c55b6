"""What the effects of every layout share: their scale, their table, and ordinary values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from gkat.data.preprocessing.inputs import Input
from gkat.models.trees.table import as_array
from gkat.runs.search import measure_singly
from gkat.tasks.objective import Objective
from gkat.words import counted, shown

NO_NODE = -1
_SAMPLE, _FEW_COLUMNS = 512, 12


class Effect(NamedTuple):
    id: str
    kind: str
    """A neighbour, node, atom, group of edges, column or edge column."""
    effect: float
    type: str | None = None
    """A neighbour's node type, or an atom's element."""
    label: str | None = None
    """A neighbour's known label."""
    replacement: str | None = None
    """The node or the molecule that was put in its place."""
    place: int = NO_NODE
    """In the picture."""


@dataclass(frozen=True)
class Scale:
    """One target's prediction as a number."""

    objective: Objective
    target: int
    focus: int | None
    """The class whose log-odds it is."""

    def __call__(self, means: Sequence[np.ndarray]) -> np.ndarray:
        return self.objective.explained(means[self.target], self.focus)

    @property
    def unit(self) -> str:
        if (classes := self.objective.target.classes) is None or self.focus is None:
            return f"units of {shown(self.objective.name)}"
        name, value = shown(self.objective.name), str(classes[self.focus])
        if value.casefold() in ("1", "true", "yes"):
            return f"log-odds of {name}"
        return (
            f"log-odds of {shown(value)}"
            if value[:1].isalpha()
            else f"log-odds that {name} is {value}"
        )

    def labels(self, known: np.ndarray | None, rows: np.ndarray) -> list[str | None]:
        values = np.full(len(rows), np.nan) if known is None else known[rows, self.target]
        return [None if np.isnan(y) else self.objective.target.spelt(y) for y in values]

    def table(self, effects: Sequence[Effect], value: float) -> pl.DataFrame:
        """The largest first. `without` is the number or the probability after the replacement."""
        types = dict.fromkeys(Effect._fields, pl.String()) | {
            "effect": pl.Float64,
            "place": pl.Int64,
        }
        table = pl.DataFrame(sorted(effects, key=lambda own: -abs(own.effect)), types, orient="row")
        without = value - table["effect"].to_numpy()
        return table.insert_column(
            3, pl.Series("without", without if self.focus is None else expit(without))
        )


class Measured(NamedTuple):
    value: float
    """On the scale, with nothing replaced."""
    effects: list[Effect]
    remarks: list[str]


def ordinary(sample: Any, inputs: Sequence[Input], fewest: int = 10) -> np.ndarray:
    """[draws, width]: each input at evenly spaced quantiles of its values in the sample, in which
    all rows have these inputs. Of too few rows, zeros: the mean of training, or a missing value."""
    draws, size = 4 if len(inputs) <= _FEW_COLUMNS else 2, sample.shape[0]
    out = np.zeros((draws, sample.shape[1]), np.float32)
    slots = slots_of(inputs)
    values, first = as_array(sample[:, slots]), 0
    for own in inputs if size >= fewest else ():
        block = values[:, first : (first := first + len(own.slots))]
        order = np.argsort(block @ 0.5 ** (np.arange(block.shape[1]) % 40), kind="stable")
        out[:, own.slots] = block[order[(2 * np.arange(draws) + 1) * size // (2 * draws)]]
    return out


def slots_of(inputs: Sequence[Input], name: str = "slots") -> np.ndarray:
    return np.array([slot for own in inputs for slot in getattr(own, name)], np.int64)


def sampled(rows: np.ndarray) -> np.ndarray:
    return (
        rows
        if len(rows) <= _SAMPLE
        else np.sort(np.random.default_rng(0).choice(rows, _SAMPLE, False))
    )


def present(inputs: Sequence[Input], own: Any) -> list[Input]:
    """Of a sparse matrix's columns, only those that these rows have count."""
    if isinstance(own, np.ndarray):
        return list(inputs)
    filled = set(own.indices.tolist())
    return [each for each in inputs if not each.of_matrix or each.slots.start in filled]


def column_effects(
    inputs: Sequence[Input],
    usual: np.ndarray,
    value: float,
    measure: Callable[[list[Input], np.ndarray, np.ndarray], float],
    budget: int,
) -> tuple[list[Effect], list[str]]:
    """`measure(inputs, slots, draw)` is the model's number when those slots have their values in
    that draw of the `usual`. Returns the effects, and a remark if some columns were left out."""

    def of_set(some: list[Input]) -> float:
        slots = slots_of(some)
        _, draws, counts = np.unique(
            usual[..., slots], return_index=True, return_counts=True, axis=0
        )
        return value - float(
            np.average([measure(some, slots, own) for own in draws], weights=counts)
        )

    found = measure_singly([inputs], lambda sets: list(map(of_set, sets)), budget // len(usual))
    kinds = {"edge": "edge column"}
    effects = [Effect(own.name, kinds.get(own.table, "column"), e) for own, e in found.items()]
    return effects, untried(len(inputs) - len(found), "column")


def untried(count: int, noun: str) -> list[str]:
    more = counted(count, f"more {noun}")
    return [f"{more} had less effect, and were tried only in sets."] if count else []
