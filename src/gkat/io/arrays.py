"""Checks and conversions that the readers of numeric arrays share."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, issparse, vstack

from gkat.data.memmap import chunks, is_mapped
from gkat.data.schema import Schema, TargetKind
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.source import existing
from gkat.notes import note
from gkat.words import counted

# Below this share of non-zero entries, a sparse product beats a dense one.
_SPARSE_DENSITY = 0.1
# Leaves room for sums of weights in float32, which ends at 3e38.
MAX_WEIGHT = 1e30
WEIGHT_RANGE = "a number from 0 to 1e30"
_IGNORE_INDEX = -100
_CODE_ROWS = 2000


def archive_path(options: Options, schema: Schema | None) -> Path:
    """The `.npz` file or TU set to read, once no option that is for tables has been given."""
    file = existing(options.path)
    options.refuse(["--nodes", "--graphs", "--features"], f"{file}, only to tables and graph files")
    repeated = ["--ignore"] if schema else []  # from the command of training
    options.allow(["--directed", "--split", *repeated], f"{file}, only to tables")
    return file


def numeric(array: np.ndarray, what: str) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must hold numbers, not {array.dtype}.")
    return array


def endpoints(
    pairs: np.ndarray, num_nodes: int, what: str, keep_mapped: bool = False
) -> np.ndarray:
    """Check a [2, E] array of node numbers."""
    if pairs.size == 0:
        return np.empty((2, 0), np.int64)
    if pairs.ndim != 2 or len(pairs) != 2:
        raise InputError(f"{what} must hold pairs of nodes, but its shape is {pairs.shape}.")
    for part in chunks(numeric(pairs, what).T):
        nodes = pairs[:, part]
        if (bad := (nodes < 0) | (nodes >= num_nodes) | (nodes != np.floor(nodes))).any():
            edge, side = np.argwhere(bad.T)[0]
            raise InputError(
                f"{what}: edge {part.start + edge} names node {nodes[side, edge]}, "
                f"but nodes are numbered 0 to {num_nodes - 1}."
            )
    return pairs if keep_mapped and is_mapped(pairs) else pairs.astype(np.int32)


def weights(values: np.ndarray, num_edges: int, what: str) -> np.ndarray:
    if values.size != num_edges:
        raise InputError(f"{what} has {values.size} values for {num_edges} edges.")
    values = numeric(values, what).ravel()
    for part in chunks(values):
        own = values[part].astype(np.float64)
        if len(bad := np.flatnonzero(~((own >= 0) & (own <= MAX_WEIGHT)))):
            raise InputError(
                f"{what}: edge {part.start + bad[0]} has the weight {own[bad[0]]}. "
                f"A weight must be {WEIGHT_RANGE}. Correct it, or leave the weights out."
            )
    return values if is_mapped(values) else values.astype(np.float64)


def feature_matrix(
    matrix: np.ndarray | csr_array, num_nodes: int, what: str
) -> np.ndarray | csr_array | None:
    """[N, F] in float32, sparse if it is mostly zeros. NaN is missing in a dense matrix.

    A dense matrix that is mapped from a file stays there, in its own dtype.
    """
    if matrix.ndim == 1:
        matrix = matrix.reshape(-1, 1)
    if matrix.ndim != 2 or matrix.shape[0] != num_nodes:
        raise InputError(f"{what} needs a row for each of {num_nodes} nodes, not {matrix.shape}.")
    if matrix.shape[1] == 0:
        return None
    if not is_mapped(numeric(matrix, what)):
        matrix = single(matrix)
    if issparse(matrix):
        matrix = csr_array(matrix)
        if not np.isfinite(matrix.data).all():
            raise InputError(f"{what} holds NaN or infinity. A sparse matrix must be finite.")
        return matrix
    filled, missing = 0, False
    for part in chunks(matrix):
        if np.isinf(rows := single(matrix[part])).any():
            row = part.start + np.isinf(rows).any(axis=1).argmax()
            raise InputError(
                f"{what}: row {row} is infinite, or too large. Write a missing value as NaN."
            )
        filled += int(np.count_nonzero(rows))
        missing |= bool(np.isnan(rows).any())
    if missing or filled >= _SPARSE_DENSITY * matrix.size:
        return matrix
    return csr_array(vstack([csr_array(single(matrix[part])) for part in chunks(matrix)], "csr"))


def note_codes(matrix: Any, what: str) -> None:
    """Name the columns that may be category codes, which an array cannot tell from counts."""
    if issparse(matrix) or matrix.ndim > 2 or matrix.dtype.kind not in "iuf" or not matrix.size:
        return
    top = np.asarray(matrix[:_CODE_ROWS]).reshape(min(len(matrix), _CODE_ROWS), -1)
    whole = (top == np.floor(top)).all(axis=0) & (top.max(axis=0) > 1)
    if matrix.dtype.kind == "f":  # Codes that were joined to measurements are few, and repeat.
        whole &= top.max(axis=0) < len(top) / 2
    if len(columns := np.flatnonzero(whole).tolist()):
        places = ", ".join(map(str, columns[:12])) + (", ..." if columns[12:] else "")
        note(
            f"{what} has only whole numbers in {counted(len(columns), 'column')} ({places}), which "
            "are read as quantities. If they are category codes, one-hot encode them."
        )


def single(values: Any) -> Any:
    """In float32, where what is too large becomes infinite."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)


def named_columns(matrix: np.ndarray, stem: str) -> pl.DataFrame:
    """A column `stem`, or `stem_0`, `stem_1`, ... if there are several."""
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.dtype.kind == "f":
        matrix = np.where(np.isfinite(matrix), matrix, np.nan).astype(np.float64)
    names = [stem] if matrix.shape[1] == 1 else [f"{stem}_{i}" for i in range(matrix.shape[1])]
    return pl.DataFrame(
        [pl.Series(name, matrix[:, i], nan_to_null=True) for i, name in enumerate(names)]
    )


def without_ignore_index(frame: pl.DataFrame, task: TargetKind | None) -> pl.DataFrame:
    """Blank torch's mark for an unlabelled row, where it stands among class numbers."""
    for column in frame:
        if task == "regression" or not column.dtype.is_numeric():
            continue
        marked = column == _IGNORE_INDEX
        others = column.filter(~marked).to_numpy()
        if marked.any() and ((others >= -1) & (others == np.floor(others))).all():
            note(f"Rows whose {column.name} is {_IGNORE_INDEX} are unlabelled ({marked.sum():,}).")
            frame = frame.with_columns(column.replace(_IGNORE_INDEX, None))
    return frame


def label_columns(
    labels: np.ndarray, rows: int, task: TargetKind | None, what: str
) -> pl.DataFrame:
    """Targets from an array in which NaN, and -1 or -100 beside classes, stand for no label."""
    if labels.ndim not in (1, 2) or len(labels) != rows:
        raise InputError(f"{what} needs a label for each of {rows} rows, not {labels.shape}.")
    if labels.dtype.kind in "SU":
        text = np.char.decode(labels, errors="replace") if labels.dtype.kind == "S" else labels
        return named_columns(text, "label").select(pl.all().replace("", None))
    labels = numeric(labels, what)
    frame = named_columns(labels.astype(np.int64) if labels.dtype.kind != "f" else labels, "label")
    frame = without_ignore_index(frame, task)
    for column in frame:
        known = column.drop_nulls().unique().to_numpy()
        # The pair -1 and 1 is the other usual way to write two classes.
        numbered = len(known) and known.min() == -1 and (known % 1 == 0).all()
        if numbered and task != "regression" and set(known) != {-1, 1}:
            note(f"Rows whose {column.name} is -1 are unlabelled ({(column == -1).sum():,}).")
            frame = frame.with_columns(column.replace(-1, None))
    return frame
