"""What is predicted: classes or a number."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from pydantic import PositiveFloat

from gkat.data.dataset import Dataset
from gkat.data.limits import check_classes
from gkat.data.origin import Origin, first
from gkat.data.parse.numbers import infer_numbers, parse_numbers, require_numbers
from gkat.data.parse.text import as_text, as_written, is_missing
from gkat.data.preprocessing import columns
from gkat.data.preprocessing.bounds import pack, split_bounds, unpack
from gkat.data.preprocessing.target_checks import (
    FEW_CLASSES,
    are_measurements,
    check_numeric_classes,
    note_placeholders,
)
from gkat.data.schema import TargetKind
from gkat.errors import InputError
from gkat.notes import note
from gkat.words import counted, listed, shown

# Fewer words than stand for no number: `none` and `unknown` may well be classes.
_NO_CLASS = r"^(?:NA|#?N/A|n/a|<NA>|NaN|nan|NULL|null|\\N|\?)$"
# A tail is heavy beyond both. A normal distribution has a kurtosis of 3, an exponential one 9.
_HEAVY_KURTOSIS = 15
_HEAVY_REACH = 20  # the farthest value, in typical distances from the median
# A narrower linear part lowers the error no further, and biases the predictions more.
_LINEAR_REACH = 3

Classes = list[str | bool | int | float]


@dataclass(frozen=True)
class Tail:
    """asinh((value - centre) / spread): linear near the median, and logarithmic far from it."""

    centre: float
    spread: PositiveFloat
    lowest: float
    highest: float

    def __post_init__(self) -> None:
        if self.lowest > self.highest:
            raise ValueError("lowest must be at most highest")

    @classmethod
    def fit(cls, values: np.ndarray) -> "Tail":
        centre = float(np.median(values))
        distance = np.abs(values - centre)
        typical = float(np.median(distance[distance > 0])) if distance.any() else 0.0
        spread = _LINEAR_REACH * (typical if typical >= 1e-150 else 1.0)
        return cls(centre, spread, float(values.min()), float(values.max()))

    def is_heavy(self, values: np.ndarray) -> bool:
        """Whether a few far values would rule a squared error."""
        farthest = np.abs(values - self.centre).max()
        if farthest <= _HEAVY_REACH * self.spread / _LINEAR_REACH:
            return False
        squares = np.square((values - values.mean()) / farthest)
        return bool(np.square(squares).mean() > _HEAVY_KURTOSIS * squares.mean() ** 2)

    def squeeze(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.arcsinh(((values - self.centre) / self.spread).clip(-1e300, 1e300))

    def stretch(self, squeezed: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.sinh(squeezed) * self.spread + self.centre


@dataclass(frozen=True)
class Target:
    """`classes` is None for a regression, where the model predicts (value - mean) / scale.

    With a `tail`, the value is squeezed by that first. The fields are stored: never rename one.
    """

    name: str
    classes: Classes | None
    mean: float = 0.0
    scale: PositiveFloat = 1.0
    tail: Tail | None = None
    censored: bool = False
    """Whether some values are bounds, such as `>30`. `bounds.unpack` finds them once encoded."""

    def __post_init__(self) -> None:
        if self.classes is not None and len(set(self.classes)) < max(len(self.classes), 2):
            raise ValueError("classes must be distinct, and at least two")

    @property
    def kind(self) -> TargetKind:
        return "regression" if self.classes is None else "classification"

    def encode(self, column: pl.Series, origin: Origin) -> np.ndarray:
        """Class numbers or standardised values, NaN where unknown."""
        values = self.read(column, origin)
        if self.classes is not None:
            return values
        values = self.standardised(values)
        return pack(values, split_bounds(column)[1]) if self.censored else values

    def standardised(self, values: np.ndarray) -> np.ndarray:
        return ((self.tail.squeeze(values) if self.tail else values) - self.mean) / self.scale

    def read(self, column: pl.Series, origin: Origin) -> np.ndarray:
        """Class numbers, or values as they were given, of which a bound counts as one."""
        if self.classes is None:
            return require_numbers(split_bounds(column)[0], origin).to_numpy()
        numbers = columns.positions(column, self.classes)
        unseen = pl.Series(numbers == -1) & ~is_missing(as_text(column))
        if (row := first(unseen)) is not None:
            note(
                f"Target {shown(self.name)} has classes that training did not see, such as "
                f"{shown(column[row])}, in {counted(int(unseen.sum()), 'row')}. "
                "They are not scored."
            )
        return np.where(numbers == -1, np.nan, numbers)

    def values(self, encoded: np.ndarray) -> np.ndarray:
        """Standardised numbers back in the target's own units."""
        values = encoded.astype(np.float64) * self.scale + self.mean
        return self.tail.stretch(values) if self.tail else values

    def spelt(self, encoded: float) -> str:
        """One label, for a person to read."""
        if self.classes is not None:
            return str(self.classes[int(encoded)])
        value, side = unpack(np.array(encoded)) if self.censored else (np.array(encoded), 0)
        return f"{('', '>', '<')[int(side)]}{self.values(value):.6g}"

    def predictions(self, output: np.ndarray) -> np.ndarray:
        """A model's output in the target's own units."""
        values = self.values(output)
        # Stretching is exponential: a small overshoot would be a wild number, or infinite.
        return values.clip(self.tail.lowest, self.tail.highest) if self.tail else values

    def scaled(self, values: np.ndarray) -> "Target":
        """This target with the tail, mean and scale of its training values, as they were read."""
        values = values[~np.isnan(values)]
        if not len(values):
            raise InputError(f"Target {shown(self.name)} has no value in any training row.")
        if self.classes is not None:
            absent = [self.classes[i] for i in np.setdiff1d(range(len(self.classes)), values)]
            if absent:
                note(f"No training row has {listed(absent)} as its {shown(self.name)}.")
            return self
        if np.abs(values).max() > 1e150:
            raise InputError(
                f"Target {shown(self.name)} is too large to scale. Take its logarithm."
            )
        if values.min() == values.max():
            note(f"Target {shown(self.name)} has the same value in every training row.")
        if heavy := (tail := Tail.fit(values)).is_heavy(values):
            note(
                f"Target {shown(self.name)} has a heavy tail (median {tail.centre:,.5g}, range "
                f"{tail.lowest:,.5g} to {tail.highest:,.5g}), so validation chooses between a "
                "logarithmic and a linear scale for it, unless the setting target_transform does."
            )
        return self.rescaled(values, log=heavy)

    def rescaled(self, values: np.ndarray, log: bool) -> "Target":
        """On a logarithmic or a linear scale, from its training values."""
        values = values[~np.isnan(values)]
        if tail := Tail.fit(values) if log else None:
            values = tail.squeeze(values)
        scale = 1.0 if values.min() == values.max() else float(values.std()) or 1.0
        return replace(self, mean=float(values.mean()), scale=scale, tail=tail)


def describe_target(column: pl.Series, data: Dataset) -> Target:
    """Decide on the task and list the classes: all that may be learnt from held-out labels."""
    name, task, origin = shown(column.name), data.schema.target.kind, data.row_origin
    numbers = None
    bounded = task != "classification" and split_bounds(column)[1].any()
    if bounded and (censored := _censored(column, origin, forced=bool(task))):
        return censored
    if data.schema.tabular and task == "classification":
        column = as_written(column, origin)
    if task == "regression":
        numbers = require_numbers(column, origin, "Correct it, or pass --task classification.")
    elif (task is None and not bounded) or column.dtype.is_numeric():
        numbers = infer_numbers(column, origin)
    known = (column if numbers is None else numbers).drop_nulls()
    if known.is_empty():
        raise InputError(f"{origin.name}: the target {name} is empty in every row.")
    if numbers is not None and task != "classification":
        note_placeholders(known, name)
    if task == "regression":
        return Target(column.name, None)
    if task is None and numbers is not None:
        values = known.unique().sort().to_numpy()
        if (values % 1 != 0).any():
            return Target(column.name, None)
        numbered = values[0] in (0, 1) and values[-1] - values[0] + 1 == len(values)
        if len(values) > FEW_CLASSES and not (numbered and len(known) >= 10 * len(values)):
            note(
                f"Target {name} has {len(values):,} distinct whole numbers, so it is a regression. "
                "Pass --task classification if they are classes."
            )
            return Target(column.name, None)

    # A table's classes are text, so that it predicts the same whatever its format.
    cells = as_written(column, origin) if data.schema.tabular else column
    counts = _count_classes(cells, known, numbers is not None)
    check_classes(len(counts), len(column), f"{origin.name}: the target {name}")
    if len(counts) < 2:
        raise InputError(
            f"{origin.name}: the target {name} needs two classes or more, "
            f"but has {'only ' + listed(list(counts)) if counts else 'none'}."
        )
    if task is None and numbers is None:
        check_numeric_classes(counts, column, origin)
    if task is None and len(counts) > max(FEW_CLASSES, len(known) / 2):
        raise InputError(
            f"{origin.name}: the target {name} has {len(counts):,} distinct values in "
            f"{len(known):,} rows, like an id or free text. Name another column with --target, "
            "or pass --task classification."
        )
    if lone := [value for value, count in counts.items() if count == 1]:
        note(
            f"Target {name} has only one row of {listed(lone)}. "
            "Such a class cannot be both learnt and scored."
        )
    return Target(column.name, list(counts))


def _censored(column: pl.Series, origin: Origin, forced: bool) -> Target | None:
    """A regression, if the column has bounds among measurements and not among a few classes."""
    bare, sides = split_bounds(column)
    values, bad = parse_numbers(bare, origin)
    measured = values.filter(sides == 0).drop_nulls().to_numpy()
    if not forced and (bad.sum() > len(measured) or not are_measurements(measured)):
        return None
    require_numbers(bare, origin, "Correct or empty the cell, or pass --task classification.")
    note(
        f"Target {shown(column.name)} has bounds, such as "
        f"{shown(column[int(np.flatnonzero(sides)[0])])}, in {np.count_nonzero(sides):,} of "
        f"{counted(values.count(), 'labelled row')}. It is a censored regression: a prediction on "
        "the right side of a bound has no error, in training or in the scores."
        + ("" if forced else " Pass --task classification if the values are classes.")
    )
    return Target(column.name, None, censored=True)


def _count_classes(column: pl.Series, known: pl.Series, numeric: bool) -> dict[Any, int]:
    """The size of each class, in natural order, under its most frequent spelling."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        known = known if column.dtype.is_float() else column.drop_nulls()
        rows = known.rename("value").value_counts().sort("value").rows()
        whole = column.dtype.is_float() and all(value.is_integer() for value, _ in rows)
        return {int(value) if whole else value: count for value, count in rows}
    text = as_text(column).drop_nulls()
    missing = is_missing(text) if numeric else text.str.contains(_NO_CLASS)
    if missing.any():
        words = text.filter(missing).unique().sort().to_list()
        note(
            f"Target {shown(column.name)} is {listed(words)} "
            f"in {counted(int(missing.sum()), 'row')}, taken as unlabelled. "
            "Rename it if it is a class."
        )
    spelling: dict[str | float, str] = {}
    counts: Counter[str] = Counter()
    for value, count in columns.by_frequency(text.filter(~missing)):
        counts[spelling.setdefault(columns.meaning(value), value)] += count
    columns.note_lookalikes(list(counts), f"Target {shown(column.name)}")
    return {value: counts[value] for value in columns.in_natural_order(list(counts))}
