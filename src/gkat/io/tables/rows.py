"""What a table is once it is read, whatever its format: typed columns or trimmed text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from gkat.data.origin import Origin
from gkat.data.parse.text import as_written
from gkat.words import shown


@dataclass(frozen=True, eq=False)
class Table:
    """Columns are `column_1`, `column_2`, ... until the first row is taken as the header."""

    frame: pl.DataFrame
    origin: Origin
    has_header: bool = False
    preamble: Sequence[str] = ()
    """The comments above it, which may declare what it holds."""
    doubtful: Sequence[int] = ()
    """The lines of rows that start like a comment."""

    def filter(self, keep: pl.Series) -> Self:
        if keep.all(ignore_nulls=False):
            return self
        origin = self.origin.take(keep.to_numpy())
        return replace(self, frame=self.frame.filter(keep), origin=origin)

    def with_header(self) -> "Table":
        header = self.frame.row(0)
        names = [cell or name for cell, name in zip(header, self.frame.columns, strict=True)]
        if cause := bad_name(names):
            raise self.origin.error(0, cause)
        # Files that were joined end to end repeat their header.
        repeats = pl.repeat(self.frame.width > 1, self.frame.height - 1, eager=True)
        body = self.frame.slice(1)
        for column, cell in zip(body, header, strict=True):
            if repeats.any():
                repeats &= column.is_null() if cell is None else column.eq_missing(cell)
        body.columns = names
        lines = self.origin.lines
        origin = self.origin if lines is None else replace(self.origin, lines=lines[1:])
        return replace(self, frame=body, origin=origin, has_header=True).filter(~repeats)

    def with_blanks(self, blanks: np.ndarray) -> "Table":
        """With an empty row at each of these lines."""
        assert self.origin.lines is not None
        lines = np.concatenate([self.origin.lines, blanks])
        order = lines.argsort()
        frame = pl.concat([self.frame, self.frame.clear(len(blanks))])[order]
        return replace(self, frame=frame, origin=replace(self.origin, lines=lines[order]))

    def without_empty_rows(self) -> "Table":
        if any(not column.has_nulls() for column in self.frame):
            return self
        return self.filter(self.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())


def column_names(header: Sequence[str]) -> list[str]:
    """A column without a name is named for its place."""
    return [name.strip() or f"column_{i + 1}" for i, name in enumerate(header)]


def bad_name(names: Sequence[str]) -> str | None:
    """What is wrong with the names of a table's columns, if anything."""
    for name, count in Counter(names).items():
        if count > 1:
            return f"{count} columns are named {shown(name)}. Rename them."
        # polars would take such a name for a pattern that selects columns.
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            return f"a column cannot be named {shown(name)}. Rename it."
    return None


def all_text(table: Table) -> Table:
    return replace(table, frame=pl.DataFrame([as_written(c, table.origin) for c in table.frame]))


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """With no spaces around any text, and null for text that is empty."""
    return frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
