"""Lines that start with `#` or `%`. Most are comments, but a name may start that way too."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from gkat.data.origin import first
from gkat.data.parse.text import spell
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import counted, shown

SIGN = r"^[#%]+ +"
T = TypeVar("T", bound=Table)
_NUMBER = re.compile(r"[-+(.$€£¥]*\d[\d\W]*(?:[eE][+-]?\d+)?")


@dataclass(frozen=True)
class Sample:
    """Some rows below a table's first, by which a line is told from a comment."""

    rows: Sequence[Sequence[str]]

    @cached_property
    def columns(self) -> list[list[str]]:
        width = max(map(len, self.rows), default=0)
        plain = [row for row in self.rows if not row[0].startswith(("#", "%"))]
        rows = plain if 2 * len(plain) > len(self.rows) else self.rows
        return [[row[i] for row in rows if i < len(row) and row[i]] for i in range(width)]

    @cached_property
    def numeric(self) -> list[bool]:
        return [bool(cells) and all(map(_NUMBER.fullmatch, cells)) for cells in self.columns]

    @cached_property
    def _values(self) -> set[str]:
        return {cell for cells in self.columns for cell in cells}

    @cached_property
    def _shapes(self) -> set[str]:
        return {shape(cell) for cells in self.columns[:1] for cell in cells}

    def fits(self, cells: Sequence[str]) -> bool:
        """Whether a line with a cell for each column is a row, and not one that was put aside."""
        name = re.sub(SIGN, "", cells[0])
        if name == cells[0] or not any(cells[1:]) or self.numeric[:1] == [True]:
            return False
        if cells[0] in self._values:
            return True
        pairs = zip(cells[1:], self.numeric[1:], strict=False)
        if any(numeric and len(re.findall(r"[^\W\d]", cell)) > 4 for cell, numeric in pairs):
            return False
        return name not in self._values and self._shapes != {shape(name)}

    def starts(self, cells: Sequence[str]) -> bool:
        """As `fits`, above the first row, where a comment often names the columns."""
        known = any(cell in self._values or re.search(r"\d", cell) for cell in cells[1:])
        return self.fits(cells) and (known or cells[0] in self._values)


def outline(cell: str) -> str:
    """A `shape` in which a word may be of any length."""
    return re.sub(r"(.)\1+", r"\1", shape(cell))


def shape(cell: str) -> str:
    """`n7` and `k12` have one shape, and so do `Al` and `Bo`."""
    return re.sub(r"\d+", "9", re.sub(r"[A-Z]", "A", re.sub(r"[a-z]", "a", cell)))


def note_comments(name: str, comments: Mapping[int, str], unit: str) -> None:
    if comments:
        first = min(comments)
        note(
            f"{name}: skipped {counted(len(comments), 'comment')}, such as "
            f"{shown(comments[first])} on {unit} {first}."
        )


def settle_doubtful(table: T, is_name: Callable[[pl.Series], pl.Series] | None = None) -> T:
    """Skip the doubtful rows whose first cell the other tables show to be no name."""
    origin = table.origin
    if not table.doubtful or origin.lines is None:
        return table
    doubtful = pl.Series(np.isin(origin.lines, table.doubtful))
    names = spell(table.frame.to_series())
    skip = doubtful & (False if is_name is None else ~is_name(names))
    lines = origin.lines[skip.to_numpy()].tolist()
    note_comments(origin.name, dict(zip(lines, names.filter(skip), strict=True)), origin.unit)
    if (row := first(kept := doubtful & ~skip)) is not None:
        note(
            f"{origin.name}: kept {counted(int(kept.sum()), 'row')} whose first cell starts like a "
            f"comment, such as {shown(names[row])} on {origin.unit} {origin.lines[row]}. "
            "Delete any that is one."
        )
    return replace(table.filter(~skip), doubtful=())
