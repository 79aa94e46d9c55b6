"""Which encoded values each of the user's columns has become, and how to put others there."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gkat.data.dataset import Dataset
from gkat.data.names import fold
from gkat.data.preprocessing.columns import Category, Date
from gkat.data.preprocessing.encoder import Encoded, Encoder, texts_and_others
from gkat.data.preprocessing.matrices import FeatureIds, Flags
from gkat.data.schema import EDGE_TABLE, NODE_TABLE

_FEW = 32  # columns


class Input(NamedTuple):
    name: str
    table: str
    """Node and graph inputs are in `Encoded.x`, and those of edges in `Encoded.edge_attr`."""
    slots: range
    rare: range = range(0)
    """In `Encoded.rare`."""
    node_type: str | None = None
    dated: bool = False
    one_hot: bool = False
    is_column: bool = True
    of_matrix: bool = False
    place: int | None = None
    """Among `Encoded.tables`, if it is there."""

    def values(self, data: Encoded, rows: np.ndarray) -> Any:
        """Of these nodes or edges."""
        return self._matrix(data)[:, self.slots.start : self.slots.stop][rows]

    def holders(self, data: Dataset, encoded: Encoded) -> np.ndarray:
        """The nodes or the edges that have this column."""
        if self.node_type is None or data.nodes.types is None:
            return np.arange(self._matrix(encoded).shape[0])
        return np.flatnonzero((data.nodes.types == self.node_type).to_numpy())

    def copied(self, data: Encoded, rows: np.ndarray, donors: np.ndarray) -> Encoded:
        """In which these nodes or edges have the values of the `donors`."""
        matrix = overwritten(self._matrix(data), rows, self.slots, self.values(data, donors))
        if self.place is not None:
            tables = list(data.tables)
            tables[self.place] = tables[self.place]._replace(x=matrix)
            return replace(data, tables=tables)
        fields = {"edge_attr" if self.table == "edge" else "x": matrix}
        if self.rare and data.rare is not None:
            if data.batch is not None:  # There the rare ones are counted for each graph.
                firsts = np.unique(data.batch[rows], return_index=True)[1]
                rows, donors = data.batch[rows[firsts]], data.batch[donors[firsts]]
            fields["rare"] = overwritten(
                data.rare, rows, self.rare, data.rare[donors][:, self.rare]
            )
        return replace(data, **fields)

    def _matrix(self, data: Encoded) -> Any:
        if self.place is not None:
            return data.tables[self.place].x
        return data.edge_attr if self.table == "edge" else data.x


def inputs_of(encoder: Encoder, widest: int = _FEW) -> list[Input]:
    """A matrix of more than `widest` columns is one input. What tells the tables apart is none,
    and nor are the features of atoms and bonds."""
    found, rare, first = list(_of_matrix(encoder, widest)), {}, 0
    for own in encoder.rare:
        rare[own.table, own.name] = range(first, first := first + len(own.values))
    nodes, graphs = map(texts_and_others, (encoder.node_columns, encoder.graph_columns))
    tables = [("node", nodes[0]), ("graph", graphs[0]), ("node", nodes[1]), ("graph", graphs[1])]
    types = sorted(encoder.schema.nodes, key=len, reverse=True)
    first = encoder.matrix.width if encoder.matrix else 0
    for table, columns in (*tables, ("edge", encoder.edge_columns)):
        first = 0 if table == "edge" else first
        for column in columns:
            name, slots = column.name, range(first, first := first + column.width)
            node_type = next(
                (t for t in types if table == "node" and name.startswith(t + ".")), None
            )
            if name not in (NODE_TABLE, EDGE_TABLE):
                kinds = isinstance(column, Date), isinstance(column, Category)
                found.append(
                    Input(name, table, slots, rare.get((table, name), range(0)), node_type, *kinds)
                )
    if encoder.edge_matrix_width and not encoder.schema.molecules:
        found.append(Input("edge_attr", "edge", range(first, first + encoder.edge_matrix_width)))
    if encoder.edge_count is not None:
        found.append(Input("count", "edge", range(encoder.edge_width - 1, encoder.edge_width)))
    return [*found, *_of_tables(encoder)]


def _of_tables(encoder: Encoder) -> Iterator[Input]:
    for place, table in enumerate(encoder.tables):
        first = 0
        for own in table.columns:
            slots, one_hot = range(first, first := first + own.width), isinstance(own, Category)
            yield Input(own.name, "table", slots, one_hot=one_hot, place=place)


def _of_matrix(encoder: Encoder, widest: int) -> Iterator[Input]:
    if (matrix := encoder.matrix) is None or encoder.schema.molecules:
        return
    if matrix.width > widest:
        yield Input("the feature matrix", "node", range(matrix.width), is_column=False)
        return
    names = [
        f"feature {i}"
        for i in (matrix.ids if isinstance(matrix, FeatureIds) else range(matrix.width))
    ]
    for i, name in enumerate(matrix.names if isinstance(matrix, Flags) else names):
        yield Input(name, "node", range(i, i + 1), of_matrix=True)


def relation_of(
    encoder: Encoder, attr: np.ndarray | None, count: int
) -> tuple[np.ndarray, list[str]]:
    """The number of each of so many edges' relation, and the names of those."""
    first = 0
    for column in encoder.edge_columns:
        own, slots = getattr(column, "each", column), slice(first, first := first + column.width)
        named = own is not column or fold(column.name) in (fold(EDGE_TABLE), "relation")
        if named and isinstance(own, Category) and attr is not None:
            return attr[:, slots].argmax(axis=1), [*own.values, "other"]
    return np.zeros(count, np.int64), [""]


def overwritten(matrix: Any, rows: np.ndarray, slots: Any, values: Any) -> Any:
    """A copy of a dense or sparse matrix, with [rows, slots] other values."""
    if isinstance(matrix, np.ndarray):
        out = np.array(matrix)
        out[np.ix_(rows, slots)] = values
        return out

    def in_place(block: Any) -> csr_array:
        entries = csr_array(block, dtype=np.float32).tocoo()
        places = rows[entries.row], np.asarray(slots)[entries.col]
        return csr_array((entries.data, places), matrix.shape)

    return matrix - in_place(matrix[rows][:, slots]) + in_place(values)


def first_columns(x: Any, matrix_width: int) -> np.ndarray:
    """A few, dense. A wide matrix is passed over, as no one of its columns says much."""
    first = matrix_width if matrix_width > _FEW else 0
    own = x[:, first : first + _FEW]
    return own if isinstance(own, np.ndarray) else own.toarray()
