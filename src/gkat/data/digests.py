"""Digests of the data as it was read: another processor may encode it with other last bits."""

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


def digest(*arrays: np.ndarray | None) -> str:
    whole = hashlib.sha256()
    for array in arrays:
        if array is not None:
            whole.update(repr(array.shape).encode())
            for part in chunks(array):
                whole.update(np.ascontiguousarray(array[part]).ravel().data)
    return whole.hexdigest()


def _arrays(column: pl.Series) -> Iterator[np.ndarray]:
    column = column.to_physical()
    yield np.frombuffer(column.name.encode(), np.uint8)
    yield column.is_null().to_numpy()
    if column.dtype.is_numeric():
        yield column.cast(pl.Float64).fill_null(0).to_numpy()
    else:
        yield np.frombuffer(column.cast(pl.String).str.join("\0").item().encode(), np.uint8)
