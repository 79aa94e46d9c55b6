"""An adjacency matrix, in which entry (i, j) is an edge from i to j."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array, issparse

from gkat.data.limits import check_graph_size
from gkat.data.origin import Origin
from gkat.errors import InputError
from gkat.io.arrays import MAX_WEIGHT, WEIGHT_RANGE, numeric
from gkat.io.graph_files.records import GraphFile
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import counted

_NAME = "The matrix"


@dataclass(frozen=True, eq=False)
class Entries:
    """The entries that are not zero, with rows and columns counted from 0."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray | None
    origin: Origin

    def is_symmetric(self, size: int) -> bool:
        values = np.ones(len(self.rows)) if self.values is None else self.values.astype(np.float64)
        matrix = coo_array((values, (self.rows, self.columns)), shape=(size, size)).tocsr()
        # Rounding makes a matrix of similarities differ from its transpose in the last digits.
        return not (abs(matrix - matrix.T) > 1e-6 * abs(matrix)).nnz

    def two_sets(self, height: int, width: int, start: int) -> GraphFile:
        """Rows and columns are different nodes, numbered from `start`."""
        note(
            f"{self.origin.name} is {height:,} by {width:,}, and is read as a bipartite graph: "
            f"rows are the nodes r{start}, r{start + 1}, ... and columns are c{start}, "
            f"c{start + 1}, ..., with the node column 'side'."
        )
        nodes = pl.concat(
            (side[0] + numbered(start, count)).to_frame("id").with_columns(side=pl.lit(side))
            for side, count in (("row", height), ("column", width))
        )
        shifted = replace(self, columns=self.columns + height)
        return shifted.graph(nodes, directed=False, both_ways=False)

    def mirrored(self) -> "Entries":
        """With the other triangle too."""
        back = np.flatnonzero(self.rows != self.columns)
        order = np.concatenate([np.arange(len(self.rows)), back])
        return Entries(
            np.concatenate([self.rows, self.columns[back]]),
            np.concatenate([self.columns, self.rows[back]]),
            None if self.values is None else self.values[order],
            self.origin.take(order),
        )

    def graph(self, nodes: pl.DataFrame, *, directed: bool, both_ways: bool) -> GraphFile:
        ids, name, weight = nodes["id"], self.origin.name, None
        edges = {"source": ids.gather(self.rows), "target": ids.gather(self.columns)}
        if self.values is not None:
            if ((self.values >= 0) & (self.values <= np.float64(MAX_WEIGHT))).all():
                weight = "weight"
            else:
                note(
                    f"{name} has values that cannot be weights, each of which is {WEIGHT_RANGE}. "
                    "The values are the edge feature 'value'."
                )
            edges[weight or "value"] = pl.Series(self.values)
        return GraphFile(
            Table(nodes, Origin(name, decimal="."), has_header=True),
            Table(pl.DataFrame(edges), self.origin, has_header=True),
            directed=directed,
            both_ways=both_ways,
            weight=weight,
            numbered=True,
        )


def numbered(start: int, count: int) -> pl.Series:
    return pl.int_range(start, start + count, eager=True).cast(pl.String).alias("id")


def note_zeros(name: str, count: int) -> None:
    if count:
        note(f"{name} stores {counted(count, 'zero')}, and a zero is no edge.")


def is_matrix(obj: object) -> bool:
    return issparse(obj) or (isinstance(obj, np.ndarray) and obj.ndim == 2)


def read_matrix(obj: Any, bipartite: bool | None = None) -> GraphFile:
    if obj.ndim != 2 or (obj.shape[0] != obj.shape[1] and not bipartite):
        advice = (
            "Pass a list of edges as edges=, in a frame with the columns source and target."
            if 2 in obj.shape
            else "It needs a row and a column for each node."
        )
        raise InputError(
            f"An adjacency matrix is square, but its shape is {obj.shape}. {advice} If rows and "
            "columns are two sets of nodes, pass bipartite=True to gkat.read."
        )
    size = sum(obj.shape) if bipartite else obj.shape[0]
    if not all(obj.shape):
        raise InputError(f"{_NAME} has no nodes.")
    kind = numeric(obj, _NAME).dtype
    check_graph_size(size, obj.nnz if issparse(obj) else 0, _NAME)
    # float32 keeps its short digits; sums of small integers would overflow.
    wide = np.float32 if kind == np.float32 else np.float64
    if issparse(obj):
        summed = obj.tocoo().astype(wide).tocsr().tocoo()
        kept = summed.data != 0
        rows, columns, values = summed.row[kept], summed.col[kept], summed.data[kept]
        # A block or a diagonal is stored whole, zeros and all.
        note_zeros(_NAME, 0 if obj.format in ("bsr", "dia") else int((~kept).sum()))
    else:
        dense = np.asarray(np.ma.filled(obj, 0))
        rows, columns = dense.nonzero()
        values = dense[rows, columns].astype(wide)
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise InputError(
            f"{_NAME} has {values[bad[0]]} in row {rows[bad[0]]}, column {columns[bad[0]]}. "
            "Write 0 where there is no edge."
        )
    entries = Entries(
        rows, columns, None if kind == np.bool_ else values, Origin(_NAME, decimal=".")
    )
    if bipartite:
        return entries.two_sets(obj.shape[0], obj.shape[1], 0)
    nodes = numbered(0, size).to_frame()
    return entries.graph(nodes, directed=not entries.is_symmetric(size), both_ways=False)
