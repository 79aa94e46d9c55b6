"""Many columns of 0 and 1, such as a bag of words, as one sparse matrix.

Standardised one by one, a rare word would outweigh all the others.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from scipy.sparse import csc_array, csr_array

from gkat.data.dataset import Dataset
from gkat.data.names import find, listed
from gkat.data.origin import first, shown
from gkat.data.parse.numbers import parse_booleans
from gkat.data.tables import NodeTable
from gkat.errors import InputError

_MANY, _MOST_ONES = 64, 0.1


@dataclass(frozen=True)
class Flags:
    """Stored: never rename a field."""

    names: list[str]
    kind: Literal["flags"] = "flags"

    @property
    def width(self) -> int:
        return len(self.names)

    @classmethod
    def fit(cls, nodes: NodeTable, labels: Iterable[pl.Series] = ()) -> "Flags | None":
        """A constant column, and one that may be a target again, is left to be judged alone."""
        frame = nodes.columns
        if frame.width < _MANY or nodes.matrix is not None:
            return None
        ones = {column.name: _ones(column) for column in frame}
        twins = [_either_class(column) for column in labels]
        kept = {
            name: rows
            for name, rows in ones.items()
            if rows is not None
            and 0 < rows.sum() < len(rows)
            and not any(
                len(np.unique(rows[known] == side)) == 1 for known, side in filter(None, twins)
            )
        }
        sparse = sum(rows.sum() for rows in kept.values()) <= _MOST_ONES * len(kept) * frame.height
        return cls(sorted(kept, key=str.casefold)) if len(kept) >= _MANY and sparse else None

    def taken_from(self, data: Dataset) -> Dataset:
        """The data without these columns."""
        own = set(self.names)
        others = pl.DataFrame([column for column in data.nodes.columns if column.name not in own])
        return replace(data, nodes=replace(data.nodes, columns=others))

    def encode(self, nodes: NodeTable) -> csr_array:
        frame, origin = nodes.columns, nodes.origin
        columns = frame.to_dict()
        names = [name if name in columns else find(name, frame.columns) for name in self.names]
        if missing := [own for own, name in zip(self.names, names, strict=True) if name is None]:
            raise InputError(
                f"The model needs the node columns {listed(missing)}, which {origin.name} lacks. "
                "Give the node table the columns of training."
            )
        rows = []
        for column in (columns[name] for name in filter(None, names)):
            if (ones := _ones(column)) is None:
                values, bad = parse_booleans(column, digits=True)
                if (row := first(bad)) is not None:
                    cause = f"column {shown(column.name)} holds 0 or 1, not {shown(column[row])}."
                    raise origin.error(row, cause)
                ones = values.fill_null(0).to_numpy()
            rows.append(np.flatnonzero(ones))
        return _matrix(rows, frame.height)


def _ones(column: pl.Series) -> np.ndarray | None:
    """Where a column is 1, if it is 0 everywhere else."""
    if column.has_nulls() or not (column.dtype == pl.String or column.dtype.is_numeric()):
        return None
    values = column.cast(pl.Float32, strict=False).to_numpy()
    return values == 1 if ((values == 0) | (values == 1)).all() else None


def _either_class(labels: pl.Series) -> tuple[np.ndarray, np.ndarray] | None:
    """For a target of two classes: its known rows, and which of them have the first."""
    known = labels.drop_nulls()
    if known.n_unique() != 2:
        return None
    return labels.is_not_null().to_numpy(), (known == known[0]).to_numpy()


def _matrix(rows: Sequence[np.ndarray], height: int) -> csr_array:
    starts = np.cumsum([0, *map(len, rows)])
    entries = np.ones(starts[-1], np.float32), np.concatenate(rows), starts
    return csr_array(csc_array(entries, shape=(height, len(rows))))
