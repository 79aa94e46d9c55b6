"""A table with a row for each edge: which columns are its ends, its weight and its features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gkat.data.names import WEIGHTS, find_any, find_endpoints, listed
from gkat.data.origin import first, shown
from gkat.data.readers.node_ids import coverage
from gkat.data.text.numbers import infer_numbers, require_numbers
from gkat.data.text.table import Table, read_table
from gkat.errors import InputError

_NAME_THEM = "Give the file a header that names the columns source and target."


@dataclass(frozen=True, eq=False)
class EdgeTable:
    table: Table
    source: str
    target: str

    @property
    def ends(self) -> tuple[pl.Series, pl.Series]:
        return self.table.frame[self.source], self.table.frame[self.target]

    @property
    def others(self) -> list[str]:
        return [c for c in self.table.frame.columns if c not in (self.source, self.target)]

    def values(
        self, ignore: Sequence[str], notes: list[str]
    ) -> tuple[np.ndarray | None, pl.DataFrame]:
        """The weights, and the other columns with their numbers parsed so that they can merge."""
        frame, origin = self.table.frame, self.table.origin
        names = [name for name in self.others if name not in ignore]
        name = find_any(WEIGHTS, names)
        if not self.table.has_header and names and names == self.others[:1]:
            values = infer_numbers(frame[names[0]], origin)
            if values is not None and (values >= 0).fill_null(False).all():
                name = names[0]
                notes.append(f"{origin.name} has no header; its third column is the weight.")
        columns = []
        for column in (frame[other] for other in names if other != name):
            values = infer_numbers(column, origin)
            columns.append(column if values is None else values)
        return None if name is None else self._weights(name, notes), pl.DataFrame(columns)

    def _weights(self, name: str, notes: list[str]) -> np.ndarray | None:
        column, origin = self.table.frame[name], self.table.origin
        if len(column) and column.null_count() == len(column):
            notes.append(f"Edge column {shown(name)} is empty, so the edges have no weights.")
            return None
        values = require_numbers(column, origin, "Correct the cell.")
        if (row := first(~values.is_between(0, 1e30).fill_null(False))) is not None:
            value = "empty" if column[row] is None else shown(column[row])
            raise origin.error(
                row,
                f"the weight is {value}, but it must be a finite number, 0 or more. Correct it, "
                f"rename column {shown(name)} to make it an edge feature, or pass --ignore {name}.",
            )
        return values.to_numpy()


def read_edge_table(path: Path, nodes: Table | None, notes: list[str]) -> EdgeTable:
    table = read_table(path, lambda cells: find_endpoints(cells) is not None, notes)
    if table.frame.width < 2:
        raise table.origin.error(
            0, "an edge needs two cells, separated by a comma, a semicolon, a tab or spaces."
        )
    if not table.has_header and _starts_with_header(table, nodes):
        table = table.with_header()
    if not table.has_header and table.frame.width > 2 and (table.frame[0, 2] or "").startswith("{"):
        raise table.origin.error(
            0, "the edge data is a Python dict. Write one column a value, below a header."
        )
    ends = find_endpoints(table.frame.columns) if table.has_header else None
    if ends is None:
        ends = _guess_ends(table, nodes)
        if table.has_header:
            notes.append(f"Edges run from column {shown(ends[0])} to column {shown(ends[1])}.")
    for name in ends:
        if (row := first(table.frame[name].is_null())) is not None:
            raise table.origin.error(
                row, f"the edge has no node in column {shown(name)}. Fill it in, or remove the row."
            )
    return EdgeTable(table, *ends)


def _starts_with_header(table: Table, nodes: Table | None) -> bool:
    """Whether a first row without any of the usual names is a header or an edge."""
    frame = table.frame
    top = pl.Series(frame.row(0), dtype=pl.String)
    ends = top.head(2).drop_nulls()
    if len(ends) < 2:
        return True
    if nodes is not None and any(coverage(column, ends) == 1 for column in nodes.frame):
        return False
    if ends.cast(pl.Float64, strict=False).is_not_null().any():
        return False
    if any(coverage(frame.to_series(i).slice(1), ends) > 0 for i in (0, 1)):
        return False
    words = top.str.contains(r"^\D*\pL")
    for word, column in zip(words, frame.slice(1, 1000), strict=True):
        if word and column.null_count() < len(column) and not column.str.contains(r"\pL").any():
            return True
    if top.cast(pl.Float64, strict=False).is_not_null().any():
        return False
    if nodes is not None:
        # With one known end it is an edge, whose other end is reported later.
        return not any(coverage(column.slice(not nodes.has_header), ends) for column in nodes.frame)
    raise table.origin.error(0, f"{listed(list(ends))} may be a header or an edge. {_NAME_THEM}")


def _guess_ends(table: Table, nodes: Table | None) -> tuple[str, str]:
    names = table.frame.columns
    if not table.has_header:
        return names[0], names[1]
    names = [name for name in names if not find_any(WEIGHTS, [name])]
    if table.frame.width > 2 and nodes is not None:
        sample = table.frame.head(2000)
        keys = [column for column in nodes.frame if column.n_unique() >= 0.95 * len(column)]
        names = [n for n in names if any(coverage(key, sample[n]) >= 0.5 for key in keys)]
    if len(names) == 2:
        return names[0], names[1]
    raise InputError(
        f"{table.origin.name}: it is not clear which two of the columns "
        f"{listed(table.frame.columns)} hold the ends of an edge. Name them source and target."
    )
