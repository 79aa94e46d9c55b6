"""What every reader returns: a graph with its columns as the user gave them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from gkat.data.coalesce.in_memory import EdgeRows, merge_edges
from gkat.data.memmap import chunks
from gkat.data.origin import Origin
from gkat.data.timeline import Timeline
from gkat.notes import Note

TargetKind = Literal["classification", "regression"]
UNUSED, TRAIN, VAL, TEST = -1, 0, 1, 2
NODE_TABLE, EDGE_TABLE = "node table", "edge table"
"""The input columns that say which kind of table a row came from."""


@dataclass(frozen=True)
class EdgeRoles:
    """Which columns of an edge table are its ends and its weight. Stored: never rename a field."""

    source: str | None = None
    target: str | None = None
    weight: str | None = None


@dataclass(frozen=True)
class TableKind:
    """Tables with the same columns. Stored: never rename a field."""

    name: str
    columns: list[str]
    id: str | None = None
    roles: EdgeRoles | None = None


@dataclass(frozen=True)
class Tables:
    """How a graph's tables were read. Stored: never rename a field."""

    nodes: list[TableKind]
    edges: list[TableKind]
    graph_column: str | None = None


@dataclass(frozen=True)
class Molecules:
    """How a table of SMILES was read. Stored: never rename a field."""

    smiles: str
    id: str | None
    """None if the SMILES stood in for want of an id column."""
    version: int
    """Of the atom and bond features, whose scales are fixed and not fitted."""


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One graph with a row for each node, or many graphs with a row for each graph.

    Nothing here is encoded: an `Encoder` is fitted at training and reused at prediction.
    """

    num_nodes: int
    edge_index: np.ndarray
    """[2, E] int64, source then target, no pair twice. Undirected edges stand both ways."""
    ids: pl.Series
    """One id a row, as typed, named as in the input."""
    targets: pl.DataFrame = field(default_factory=pl.DataFrame)
    """One column a target, null where unknown. No columns if none was named or stored."""
    node_columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    node_matrix: np.ndarray | csr_array | None = None
    """[N, F] features that are numbers already."""
    edge_columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    edge_weight: np.ndarray | None = None
    batch: np.ndarray | None = None
    """[N] sorted int64 row of each node where rows are graphs; None where rows are nodes."""
    split: np.ndarray | None = None
    """One of UNUSED, TRAIN, VAL or TEST a row, if the data brings its own split."""
    task: TargetKind | None = None
    """The task that the user asked for; None leaves it to the targets."""
    directed: bool = False
    note_records: tuple[Note, ...] = ()
    edge_count: np.ndarray | None = None
    """[E] how many input rows each edge merges; None if no pair was repeated."""
    feature_ids: tuple[str, ...] | None = None
    """What each column of `node_matrix` stands for, where it was read from lists of ids."""
    node_origin: Origin = field(default_factory=Origin)
    """Where the rows of `node_columns` came from, and of `targets` where rows are nodes."""
    edge_origin: Origin = field(default_factory=Origin)
    edge_roles: EdgeRoles | None = None
    """The columns that the edges were read from; None if they did not come from a table."""
    named_roles: EdgeRoles = field(default_factory=EdgeRoles)
    """Those that the user named outright, which a model's own names do not overrule."""
    unreadable: np.ndarray | None = None
    """[rows] bool: rows that gave no graph. They have no nodes, null targets and no prediction."""
    edge_matrix: np.ndarray | None = None
    """[E, F] float32 edge features that need no encoding."""
    graph_columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Inputs with a row for each graph. The encoder hands each graph's to all its nodes."""
    spare_columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The graphs' other columns: never learnt from, but a model may find its inputs among them."""
    graph_origin: Origin | None = None
    """Where the rows came from, if they are graphs and stood in a table."""
    groups: pl.Series | None = None
    """A value a row, named for what it is. A drawn split keeps rows with equal values together."""
    molecules: Molecules | None = None
    smiles: pl.Series | None = None
    """Each row's SMILES, as typed."""
    row_tables: pl.Series | None = None
    """The name of each row's node table, if there are several."""
    node_ids: pl.Series | None = None
    """[N] the nodes' ids, where rows are graphs that came from tables."""
    tables: Tables | None = None
    timeline: Timeline | None = None
    """A drawn split goes from early rows to late ones, and training sees no later edge."""
    left_out: tuple[tuple[str, str, str], ...] = ()
    """The table (node, edge or graph), name and role of each column that the reader set aside."""

    def with_edges(self, rows: EdgeRows) -> "Dataset":
        merged = merge_edges(
            rows.source,
            rows.target,
            self.num_nodes,
            directed=self.directed,
            weight=rows.weight,
            columns=rows.columns,
        )
        origin = rows.origin.take(merged.rows) if rows.columns.width else Origin(rows.origin.name)
        return replace(
            self,
            edge_index=merged.index,
            edge_columns=merged.columns,
            edge_weight=merged.weight,
            edge_count=merged.count,
            edge_origin=origin,
        )

    def as_of(self, rows: np.ndarray) -> "Dataset":
        """Under a split by time, without the edges that came after the last of `rows`."""
        timeline = self.timeline
        if timeline is None or timeline.edges is None or timeline.edge_times is None:
            return self
        earlier = np.flatnonzero(~(timeline.edge_times > timeline.end(rows)))
        return self.with_edges(timeline.edges.take(earlier))

    @cached_property
    def keys(self) -> pl.Series:
        """What tells the nodes apart: the ids, or `table:id` if node tables share an id."""
        if self.row_tables is None or self.ids.is_unique().all():
            return self.ids
        return (self.row_tables + ":" + self.ids).alias(self.ids.name)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader decided on the user's behalf, one sentence each."""
        return tuple(note.text for note in self.note_records)

    @property
    def num_rows(self) -> int:
        """The number of predictions: one a node, or one a graph."""
        return len(self.ids)

    @property
    def graph_level(self) -> bool:
        return self.batch is not None

    @cached_property
    def num_edges(self) -> int:
        """Distinct pairs of nodes, ordered if the graph is directed, without self-loops."""
        counted = np.not_equal if self.directed else np.less
        parts = (self.edge_index[:, part] for part in chunks(self.edge_index.T))
        return sum(int(counted(*ends).sum()) for ends in parts)

    @property
    def columns(self) -> list[str]:
        """The columns that could be named as a target."""
        if self.graph_level:
            return [*self.graph_columns.columns, *self.spare_columns.columns]
        return self.node_columns.columns

    @property
    def row_origin(self) -> Origin:
        return self.graph_origin or self.node_origin

    def __repr__(self) -> str:
        graphs = f"graphs={self.num_rows}, " if self.graph_level else ""
        return (
            f"Dataset({graphs}nodes={self.num_nodes}, edges={self.num_edges}, "
            f"targets={self.targets.columns})"
        )
