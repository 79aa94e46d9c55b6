"""Several tables as one: which are of one kind, and their rows end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gkat.data.dataset import TableKind
from gkat.data.names import find, fold, unused
from gkat.data.origin import Origin
from gkat.data.parse.numbers import infer_numbers
from gkat.errors import InputError
from gkat.io.tables.table import Table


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


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Columns that differ only in spelling are one, and a table without a column has gaps."""
    seen: list[str] = []
    alike = []
    for frame in frames:
        spelt = {name: find(name, seen) or name for name in frame.columns}
        frame = frame.rename(spelt) if len(set(spelt.values())) == frame.width else frame
        seen += [name for name in frame.columns if name not in seen]
        alike.append(frame)
    return pl.concat(alike, how="diagonal_relaxed")


def with_plain_numbers(table: Table, skip: Sequence[str]) -> pl.DataFrame:
    """The cells with a decimal point, since only their own file shows what its marks mean."""
    frame, origin = table.frame, table.origin
    if origin.decimal != "," and origin.separator != ";":
        return frame
    for column in frame:
        marked = column.str.contains("[.,]").fill_null(False)
        if not marked.any() or any(find(name, [column.name]) for name in skip):
            continue
        if (values := infer_numbers(column, origin)) is not None:
            frame = frame.with_columns(values.cast(pl.String).zip_with(marked, column))
    return frame


def sort_into_kinds(tables: Sequence[TableKind], apart: bool = False) -> list[TableKind]:
    """The kind of each table. Those with the same columns are parts of one, unless `apart`."""
    kinds: list[TableKind] = []
    for table in tables:
        same = (kind for kind in kinds if not apart and _likeness(kind, table) == 1)
        name = unused(table.name, [kind.name for kind in kinds])
        kinds.append(next(same, replace(table, name=name)))
    return kinds


def closest(table: TableKind, position: int, stored: Sequence[TableKind]) -> TableKind:
    """The kind of training that a new table is, whatever its file is called now."""

    def fit(i: int) -> tuple[float, bool, bool]:
        return _likeness(stored[i], table), fold(stored[i].name) in fold(table.name), i == position

    return stored[max(range(len(stored)), key=fit)]


def distinct(kinds: Sequence[TableKind]) -> list[TableKind]:
    return list({kind.name: kind for kind in kinds}.values())


def _likeness(one: TableKind, other: TableKind) -> float:
    a, b = (set(map(fold, kind.columns)) for kind in (one, other))
    return len(a & b) / len(a | b)
