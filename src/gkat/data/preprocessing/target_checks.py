"""Doubts about a target or a split, which would otherwise pass for a result."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import UNUSED, Dataset
from gkat.data.origin import Origin
from gkat.data.parse.numbers import is_code
from gkat.data.preprocessing.bounds import split_bounds
from gkat.errors import InputError
from gkat.notes import note
from gkat.words import counted, listed, shown

FEW_CLASSES = 20
_FEW_VALUES = 5
_QUANTITY = re.compile(r"[~≈]? ?([+-]?\d+(?:[.,]\d+)?) ?([^\d]{0,12}|\D{1,8}[23²³])")
_MOST_UNITS = 3
_PLACEHOLDERS = (-1, -9, -99, -100, -999, -9999, -99999, 999, 9999, 99999, 999999)


def are_measurements(values: np.ndarray) -> bool:
    """Whether numbers vary too finely to be classes, as 1, 2 and 3 beside `>3` do not."""
    distinct = len(np.unique(values))
    fine = bool((values % 1).any()) or distinct > min(FEW_CLASSES, len(values) / 2)
    return fine and distinct >= _FEW_VALUES


def check_numeric_classes(counts: Mapping[Any, int], column: pl.Series, origin: Origin) -> None:
    """Text that is about to become classes may be numbers with units, or with words among them."""
    cells = pl.Series([str(value) for value in counts])
    bare, sides = split_bounds(cells)
    found = [_QUANTITY.fullmatch(cell) for cell in bare]
    numbers = [float(match[1].replace(",", ".")) for match in found if match]
    units = {match[2] for match in found if match}
    if is_code(cells) or len(units) > _MOST_UNITS or 4 * len(numbers) < 3 * len(cells):
        return
    name, distinct = shown(column.name), len(set(numbers))
    rows = sum(size for size, match in zip(counts.values(), found, strict=True) if match)
    odd = [cell for cell, match in zip(cells, found, strict=True) if not match or match[2]]
    if odd and (distinct > FEW_CLASSES or distinct > max(2 * _FEW_VALUES, rows / 3)):
        raise InputError(
            f"{origin.name}: the target {name} has {distinct:,} distinct numbers, but also "
            f"text, as in {listed(odd, 3)}. For a regression, write plain numbers in one unit, "
            "bounds such as <0.1, or empty cells. For classes, pass --task classification."
        )
    if sides.any() and not odd:
        note(
            f"Target {name} has so few distinct values that {shown(cells.filter(sides != 0)[0])} "
            "is taken as a class. Pass --task regression if it is a bound."
        )
    elif odd and distinct >= _FEW_VALUES:
        note(
            f"Target {name} is taken as classes, since {shown(odd[0])} is no plain number. "
            "For a regression, write plain numbers, and pass --task regression."
        )


def note_placeholders(numbers: pl.Series, name: str) -> None:
    """A round number that stands apart from the rest, as -999 does, often means `unknown`."""
    values = numbers.unique().sort().to_numpy()
    for value, rest in ((values[0], values[1:]), (values[-1], values[:-1])):
        if value not in _PLACEHOLDERS or len(rest) < 2:
            continue
        gap, rows = np.abs(rest - value).min(), int((numbers == value).sum())
        # -1, 0 and 1 are a scale, and -1 before 0, 1, 2 is how unlabelled nodes are often marked.
        if gap > np.ptp(rest) or (value < 0 <= rest[0] and rest[-1] > 1 and rows > 1):
            note(
                f"Target {name} is {value:g} in {counted(rows, 'row')}, and is otherwise from "
                f"{rest[0]:g} to {rest[-1]:g}. It is taken as a real value. If it stands for a "
                "missing one, empty those cells."
            )


def note_unused(data: Dataset, split: np.ndarray, labelled: np.ndarray) -> None:
    """Where a user's split and the labels do not meet."""
    if data.split is None or data.timeline is not None:
        return
    if unlabelled := int(((data.split != UNUSED) & ~labelled).sum()):
        note(f"The split names {counted(unlabelled, 'row')} with no label to learn or to score.")
    if outside := int(((split == UNUSED) & labelled).sum()):
        note(
            f"The split leaves out {counted(outside, 'labelled row')} from training and the scores."
        )
