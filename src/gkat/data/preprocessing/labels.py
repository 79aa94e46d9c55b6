"""Matching the values of a column to known classes or categories."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from gkat.data.names import natural
from gkat.data.origin import shown
from gkat.data.parse.text import as_text
from gkat.notes import note

_NUMBER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?")


def meaning(text: str) -> str | float:
    """One key for the spellings of a value: `1` and `1.0`, `True` and `TRUE`. `01` is apart."""
    if _NUMBER.fullmatch(text):
        return float(text)
    return text.lower() if text.lower() in ("true", "false") else text


def in_natural_order(values: Sequence[str]) -> list[str]:
    if all(_NUMBER.fullmatch(value) for value in values):
        return sorted(values, key=float)
    return sorted(values, key=natural)


def by_frequency(text: pl.Series) -> list[tuple[str, int]]:
    """Each value and its count, the most frequent first, whatever the order of the rows."""
    counts = text.drop_nulls().rename("value").value_counts()
    return counts.sort("count", "value", descending=[True, False]).rows()


def positions(column: pl.Series, known: Sequence[object]) -> np.ndarray:
    """The position of each cell in `known`: NaN if it is missing, and -1 if it is not there."""
    text = as_text(column)
    exact = {str(value): i for i, value in enumerate(known)}
    loose = {meaning(value): i for value, i in reversed(exact.items())}
    values = text.drop_nulls().unique()
    if values.is_empty():
        return np.full(len(column), np.nan)
    found = [float(exact.get(value, loose.get(meaning(value), -1))) for value in values]
    return text.replace_strict(values, found, return_dtype=pl.Float64).to_numpy()


def note_lookalikes(values: list[str], subject: str) -> None:
    seen: dict[str, str] = {}
    for value in values:
        other = seen.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip("."), value)
        if other != value:
            note(
                f"{subject} has both {shown(other)} and {shown(value)}, which are kept apart. "
                "Spell them alike if they are the same."
            )
            return
