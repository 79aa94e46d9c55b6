"""Digests of data, which do not depend on the last bits that a processor encodes it with."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse

from gkat.data.dataset import Dataset
from gkat.data.memmap import chunks
from gkat.data.origin import Origin
from gkat.data.parse.text import as_written
from gkat.data.temporal.tables import Examples

_BLOCK = 65_536  # rows


def digests_as_read(data: Dataset) -> dict[str, str]:
    """Checkpoints store these, so they must not change. A table counts as the text of its cells."""

    def cells(frame: pl.DataFrame, origin: Origin) -> Iterator[np.ndarray]:
        for column in frame:
            yield from _arrays(as_written(column, origin) if data.schema.tabular else column)

    nodes, edges = data.nodes, data.edge_rows
    x: Any = nodes.matrix
    features = [x.indptr, x.indices, x.data] if issparse(x) else [x]
    for table in filter(None, [nodes, data.graphs]):
        features += cells(table.columns, table.origin)
    features += _arrays(pl.Series("features", nodes.feature_ids or ()))
    of_edges = [data.edges.matrix, data.edges.merged.count]
    for column in edges.columns:
        parsed = column.dtype.is_numeric()
        of_edges += _arrays(column) if parsed else cells(column.to_frame(), edges.origin)
    return {
        "features": digest(*features),
        "edge features": digest(*of_edges),
        "labels": digest(*cells(data.targets, data.row_origin)),
        "ids": digest(*_arrays(data.keys)),
    }


def digest_of_tables(examples: Examples) -> str:
    arrays = [examples.ends]
    for table in examples.tables:
        cells = (as_written(column, table.origin) for column in table.columns)
        arrays += [table.time, *table.keys, *(own for cell in cells for own in _arrays(cell))]
    return digest(*arrays)


def digest(*arrays: np.ndarray | None) -> str:
    whole = hashlib.sha256()
    for array in arrays:
        if array is not None:
            whole.update(repr(array.shape).encode())
            for part in chunks(array):
                whole.update(np.ascontiguousarray(array[part]).ravel().data)
    return whole.hexdigest()


def id_digests(ids: pl.Series) -> np.ndarray:
    """A number for each, which is the same in every release."""
    each = (hashlib.blake2b(str(own).encode(), digest_size=8).digest() for own in ids)
    return np.fromiter(each, "S8", len(ids)).view("<i8")


def row_digests(matrix: Any) -> np.ndarray:
    """As `id_digests`, of three decimals."""
    factors, starts = arbitrary(matrix.shape[1]), range(0, max(matrix.shape[0], 1), _BLOCK)
    return np.concatenate(
        [(matrix[i : i + _BLOCK] * 1000).astype(np.int64) @ factors for i in starts]
    )


def arbitrary(count: int, name: str = "") -> np.ndarray:
    return id_digests(name + pl.int_range(count, eager=True).cast(pl.String))


def _arrays(column: pl.Series) -> Iterator[np.ndarray]:
    column = column.to_physical()
    yield np.frombuffer(column.name.encode(), np.uint8)
    yield column.is_null().to_numpy()
    if column.dtype.is_numeric():
        yield column.cast(pl.Float64).fill_null(0).to_numpy()
    else:
        yield np.frombuffer(column.cast(pl.String).str.join("\0").item().encode(), np.uint8)
