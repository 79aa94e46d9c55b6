"""Encoders for features that form a matrix. Their fields are stored: never rename one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import PositiveFloat, PositiveInt
from scipy.sparse import csc_array, csr_array, hstack, issparse

from gkat.data.dataset import Dataset, NodeTable
from gkat.data.memmap import chunks, zeros_beside
from gkat.data.names import find, without
from gkat.data.parse.numbers import require_booleans
from gkat.data.preprocessing.columns import CLIP
from gkat.errors import InputError
from gkat.notes import note
from gkat.words import counted, listed

# Word counts stay below this; a sparse column beyond it is a measurement, and is scaled down.
_LARGEST_COUNT = 1000.0
_MANY, _MOST_ONES = 64, 0.1


@dataclass(frozen=True)
class Matrix:
    """(x - mean) / scale by column, where they are given. A sparse matrix has no mean."""

    width: PositiveInt
    sparse: bool
    mean: list[float] | None = None
    scale: list[PositiveFloat] | None = None
    kind: Literal["matrix"] = "matrix"

    def __post_init__(self) -> None:
        if any(v is not None and len(v) != self.width for v in (self.mean, self.scale)):
            raise ValueError("width must be the length of mean and scale")
        if self.sparse and self.mean:
            raise ValueError("a sparse matrix has no mean")

    @classmethod
    def fit(cls, matrix: np.ndarray | csr_array) -> "Matrix":
        width = matrix.shape[1]
        if not isinstance(matrix, np.ndarray):
            largest = abs(matrix).max(axis=0).toarray().ravel()
            scale = np.where(largest > _LARGEST_COUNT, largest, 1.0)
            return cls(width, True, scale=scale.tolist() if (scale != 1).any() else None)
        if all(((rows == 0) | (rows == 1)).all() for rows in _rows(matrix)):
            return cls(width, False)
        known, mean, squares = np.zeros((3, width))
        for rows in _rows(matrix):
            known += (~np.isnan(rows)).sum(axis=0)
            mean += np.nansum(rows, axis=0, dtype=np.float64)
        mean /= known.clip(1)
        for rows in _rows(matrix):
            squares += np.nansum((rows - mean) ** 2, axis=0)
        deviation = np.sqrt(squares / known.clip(1))
        # What is left of a constant column is rounding error, which must not be blown up.
        scale = np.where(deviation > 1e-10 * np.abs(mean), deviation, 1.0)
        return cls(width, False, mean.tolist(), scale.tolist())

    def encode(self, nodes: NodeTable) -> np.ndarray | csr_array:
        matrix = nodes.matrix
        if matrix is None or matrix.shape[1] != self.width or nodes.feature_ids is not None:
            has = "none" if matrix is None or nodes.feature_ids is not None else matrix.shape[1]
            raise InputError(
                f"The model takes a matrix of {counted(self.width, 'feature')} a node, but "
                f"{nodes.origin.name} has {has}. Give it the features that training had."
            )
        if self.sparse:
            matrix = csr_array(matrix.astype(np.float32, copy=False))
            values = np.nan_to_num(matrix.data)
            if self.scale is not None:
                values /= np.array(self.scale, np.float32)[matrix.indices]
            return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
        out = zeros_beside(matrix, matrix.shape, np.float32)
        for part in chunks(out, matrix):
            rows = matrix[part].astype(np.float32, copy=False)
            rows = csr_array(rows).toarray() if issparse(rows) else rows
            if self.mean is not None and self.scale is not None:
                rows = ((rows - np.array(self.mean)) / np.array(self.scale)).clip(-CLIP, CLIP)
            out[part] = np.nan_to_num(rows)
        return out


def _rows(matrix: np.ndarray) -> Iterator[np.ndarray]:
    return (matrix[part].astype(np.float32, copy=False) for part in chunks(matrix))


@dataclass(frozen=True)
class FeatureIds:
    """A sparse 0/1 column for each feature id that training saw."""

    ids: list[str]
    kind: Literal["feature_ids"] = "feature_ids"

    @property
    def width(self) -> int:
        return len(self.ids)

    def encode(self, nodes: NodeTable) -> csr_array:
        if nodes.feature_ids is None:
            raise InputError(
                "The model was trained with a JSON file of feature ids, and none was given. "
                "Pass it with --features."
            )
        known = {name: i for i, name in enumerate(self.ids)}
        slots = np.array([known.get(name, -1) for name in nodes.feature_ids], dtype=np.int64)
        if unseen := int((slots < 0).sum()):
            note(f"Left out {counted(unseen, 'feature id')} that training did not see.")
        entries = csr_array(nodes.matrix).tocoo()
        seen = slots[entries.col] >= 0
        where = entries.row[seen], slots[entries.col[seen]]
        shape = len(nodes.ids), self.width
        return csr_array((entries.data[seen], where), shape=shape, dtype=np.float32)


@dataclass(frozen=True)
class Flags:
    """Many columns of 0 and 1, such as a bag of words, as one sparse matrix.

    Standardised one by one, a rare word would outweigh all the others.
    """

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
        others = without(data.nodes.columns, set(self.names))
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
                ones = require_booleans(column, origin).fill_null(0).to_numpy()
            rows.append(np.flatnonzero(ones))
        starts = np.cumsum([0, *map(len, rows)])
        entries = np.ones(starts[-1], np.float32), np.concatenate(rows), starts
        return csr_array(csc_array(entries, shape=(frame.height, len(rows))))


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


def side_by_side(*matrices: np.ndarray | csr_array | None) -> Any:
    """Those that are given, as a sparse matrix if any of them is one."""
    given: Any = [own for own in matrices if own is not None]
    if len(given) == 1:
        return given[0]
    if any(map(issparse, given)):
        return csr_array(hstack([csr_array(own) for own in given], format="csr"))
    return np.hstack(given)
