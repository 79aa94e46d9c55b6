"""Where rows came from, so that a message can point at one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gkat.errors import InputError


@dataclass(frozen=True, eq=False)
class Origin:
    name: str = "the data"
    lines: np.ndarray | None = None
    """The physical line of each row, from 1."""
    separator: str | None = None
    decimal: str | None = None
    """The decimal mark, if the file shows which one it uses."""
    unit: str = "line"
    """What `lines` counts: `row` in a sheet, a Parquet file or a frame."""

    def error(self, row: int, cause: str) -> InputError:
        if self.lines is None or row >= len(self.lines):
            return InputError(f"{self.name}: {cause}")
        return InputError(f"{self.name}, {self.unit} {self.lines[row]}: {cause}")

    def take(self, rows: np.ndarray) -> "Origin":
        return self if self.lines is None else replace(self, lines=self.lines[rows])


def first(flags: pl.Series) -> int | None:
    """The first row that is true, if any."""
    rows = flags.arg_true()
    return int(rows[0]) if len(rows) else None


@dataclass(frozen=True, eq=False)
class StackedOrigin(Origin):
    """Sends a message to the file that its row came from."""

    parts: Sequence[Origin] = ()
    rows: np.ndarray | None = None
    """[2, rows]: each row's part, and its row there."""

    def error(self, row: int, cause: str) -> InputError:
        if self.rows is None or row >= self.rows.shape[1]:
            return super().error(row, cause)
        return self.parts[self.rows[0, row]].error(int(self.rows[1, row]), cause)

    def take(self, rows: np.ndarray) -> Origin:
        return self if self.rows is None else replace(self, rows=self.rows[:, rows])


def stacked_origin(origins: Sequence[Origin], heights: Sequence[int]) -> Origin:
    if len(origins) == 1:
        return origins[0]
    part = np.repeat(np.arange(len(heights)), heights)
    rows = np.stack([part, np.concatenate([np.arange(height) for height in heights])])
    return StackedOrigin(names_of(origins), parts=origins, rows=rows)


def names_of(origins: Sequence[Origin]) -> str:
    return " + ".join(origin.name for origin in origins)
