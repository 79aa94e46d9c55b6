"""What every reader returns: a graph with its columns as the user gave them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from gkat.data.edges import Edges
from gkat.data.memmap import chunks
from gkat.data.origin import Origin
from gkat.data.schema import Schema
from gkat.data.split_by import Timeline
from gkat.data.tables import GraphTable, NodeTable
from gkat.notes import Note

UNUSED, TRAIN, VAL, TEST = -1, 0, 1, 2


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One graph with a row for each node, or many graphs with a row for each graph.

    Nothing here is encoded: an `Encoder` is fitted at training and reused at prediction.
    """

    schema: Schema
    nodes: NodeTable
    edges: Edges
    graphs: GraphTable | None = None
    targets: pl.DataFrame = field(default_factory=pl.DataFrame)
    """One column a target, null where unknown. No columns if none was named or stored."""
    split: np.ndarray | None = None
    """One of UNUSED, TRAIN, VAL or TEST a row, if the data brings its own split."""
    groups: pl.Series | None = None
    """A value a row, named for what it is. A drawn split keeps rows with equal values together."""
    timeline: Timeline | None = None
    """A drawn split goes from early rows to late ones, and training sees no later edge."""
    reader_notes: tuple[Note, ...] = ()

    @classmethod
    def of(
        cls,
        schema: Schema,
        nodes: NodeTable,
        edges: Edges,
        graphs: GraphTable | None = None,
        **fields: Any,
    ) -> "Dataset":
        """With the schema's target and id name taken from the tables."""
        data = cls(schema, nodes, edges, graphs, **fields)
        table: Any = "node" if graphs is None else "graph"
        target = replace(schema.target, level=table, table=table, columns=data.targets.columns)
        return replace(data, schema=replace(schema, target=target, id_name=data.ids.name))

    def as_of(self, rows: np.ndarray) -> "Dataset":
        """Without the edges that came after the last of `rows`; itself if edges have no times."""
        if self.timeline is None or all(table.time is None for table in self.edges.tables):
            return self
        return replace(self, edges=self.edges.until(self.timeline.end(rows)))

    @property
    def note_records(self) -> tuple[Note, ...]:
        if not self.schema.edges or self.edges.merged.count is None:
            return self.reader_notes
        repeats = (
            f"{self.edge_origin.name} repeats pairs of nodes. Each pair became one edge, with "
            "the number of its rows as a feature."
        )
        return *self.reader_notes, Note(repeats)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided on the user's behalf, one sentence each."""
        return tuple(note.text for note in self.note_records)

    @property
    def rows(self) -> NodeTable | GraphTable:
        """The table that the targets belong to, with a prediction for each of its rows."""
        return self.graphs or self.nodes

    @property
    def ids(self) -> pl.Series:
        return self.rows.ids

    @property
    def num_rows(self) -> int:
        return len(self.ids)

    @property
    def row_origin(self) -> Origin:
        return self.rows.origin

    @property
    def row_tables(self) -> pl.Series | None:
        """The name of each row's node table, if there are several."""
        return None if self.graphs else self.nodes.types

    @cached_property
    def keys(self) -> pl.Series:
        """What tells the rows apart: the ids, or `table:id` if node tables share an id."""
        if self.row_tables is None or self.ids.is_unique().all():
            return self.ids
        return (self.row_tables + ":" + self.ids).alias(self.ids.name)

    @property
    def row_columns(self) -> pl.DataFrame:
        """The columns that could be named as a target."""
        return pl.DataFrame([*self.rows.columns, *self.spare_columns])

    @property
    def num_nodes(self) -> int:
        return len(self.nodes.ids)

    @property
    def node_ids(self) -> pl.Series | None:
        """The nodes' ids, where rows are graphs that came from tables."""
        return self.nodes.ids if self.schema.graph_column else None

    @property
    def node_origin(self) -> Origin:
        return self.nodes.origin

    @property
    def directed(self) -> bool:
        return self.schema.directed

    @property
    def edge_index(self) -> np.ndarray:
        """[2, E] int64, source then target, no pair twice. Undirected edges stand both ways."""
        return self.edges.merged.index

    @property
    def edge_weight(self) -> np.ndarray | None:
        return self.edges.merged.weight

    @property
    def edge_origin(self) -> Origin:
        return self.edges.merged.origin

    @cached_property
    def num_edges(self) -> int:
        """Distinct pairs of nodes, ordered if the graph is directed, without self-loops."""
        counted = np.not_equal if self.directed else np.less
        parts = (self.edge_index[:, part] for part in chunks(self.edge_index.T))
        return sum(int(counted(*pairs).sum()) for pairs in parts)

    @property
    def batch(self) -> np.ndarray | None:
        return self.graphs.batch if self.graphs else None

    @property
    def unreadable(self) -> np.ndarray | None:
        return self.graphs.unreadable if self.graphs else None

    @property
    def smiles(self) -> pl.Series | None:
        return self.graphs.smiles if self.graphs else None

    @property
    def graph_columns(self) -> pl.DataFrame:
        return self.graphs.columns if self.graphs else pl.DataFrame()

    @property
    def spare_columns(self) -> pl.DataFrame:
        return self.graphs.spare if self.graphs else pl.DataFrame()

    def __repr__(self) -> str:
        graphs = f"graphs={self.num_rows}, " if self.graphs else ""
        return (
            f"Dataset({graphs}nodes={self.num_nodes}, edges={self.num_edges}, "
            f"targets={self.targets.columns})"
        )
