"""What every reader returns: a graph with its columns as the user gave them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from gkat.data.edges import Edges, EdgeTable
from gkat.data.memmap import chunks
from gkat.data.nearest import nearest_edges
from gkat.data.origin import Origin
from gkat.data.pairs import PairTable
from gkat.data.schema import Schema
from gkat.data.temporal.tables import Examples
from gkat.notes import Note
from gkat.words import listed

UNUSED, TRAIN, VAL, TEST = -1, 0, 1, 2
PARTS = {"train": TRAIN, "val": VAL, "test": TEST}


@dataclass(frozen=True, eq=False)
class NodeTable:
    """The nodes of all types. Where there are several, a type's columns are named `type.column`."""

    ids: pl.Series
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    origin: Origin = field(default_factory=Origin)
    matrix: np.ndarray | csr_array | None = None
    """[N, F] features that are numbers already."""
    feature_ids: tuple[str, ...] | None = None
    """What each column of `matrix` stands for, if it was read from lists of ids."""
    types: pl.Series | None = None
    places: np.ndarray | None = None
    """[N, D] if the edges were made from these. NaN where unknown."""


@dataclass(frozen=True, eq=False)
class GraphTable:
    ids: pl.Series
    batch: np.ndarray
    """[N] sorted int64: the row of each node's graph."""
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Inputs. The encoder hands each graph's to all its nodes."""
    origin: Origin = field(default_factory=Origin)
    spare: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Other columns: never learnt from, but a model may find its inputs among them."""
    unreadable: np.ndarray | None = None
    """[rows] bool: rows that gave no graph. They have no nodes, null targets and no prediction."""
    smiles: pl.Series | None = None


def row_numbers(count: int) -> pl.Series:
    """The ids of rows that have none."""
    return pl.Series("id", np.arange(count))


@dataclass(frozen=True, eq=False)
class Timeline:
    name: str
    times: np.ndarray
    """One a row, NaN where unknown."""
    dated: bool
    """Whether times are days since 1970, or else numbers in a unit of the user's."""

    def end(self, rows: np.ndarray) -> float:
        """The time of the last of these rows."""
        return float(np.nanmax(self.times[rows]))

    def shown(self, time: float) -> str:
        if not self.dated:
            return f"{time:.15g}"
        moment = datetime(1970, 1, 1) + timedelta(seconds=round(time * 86_400))
        return moment.isoformat(" ").removesuffix(" 00:00:00")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One graph with a row for each node or each edge, or many graphs with a row for each graph.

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
    """A drawn split goes from early rows to late ones, and no part sees anything later."""
    later: np.ndarray | None = None
    """[nodes] bool, in what `as_of` gives: the nodes that have yet to come, if any."""
    reader_notes: tuple[Note, ...] = ()
    paths: tuple[Path, ...] = ()
    """The files that were given, as the notes name them."""
    read_again: Callable[..., "Dataset | None"] | None = None
    """The same tables under a model's schema and with other options, or None if a file has
    changed since."""
    pairs: PairTable | None = None
    later_pairs: np.ndarray | None = None
    """As `later`, for the rows of `pairs`."""
    plain: "Dataset | None" = None
    """As it was read, before its rows became `pairs`, or those became events."""
    examples: Examples | None = None
    """For rows that are asked as of a time. They stand in `nodes`, and `edges` is empty."""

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
        """As it stood at the last of `rows`: without the later edges, and with the later nodes
        marked. It is itself if nothing is later."""
        if self.timeline is None:
            return self
        end, edges = self.timeline.end(rows), self.edges
        if self.pairs:  # Their task makes its own views of the graph.
            return replace(self, later_pairs=self.timeline.times > end)
        if any(table.time is not None and (table.time > end).any() for table in edges.tables):
            edges = edges.until(end)
        later = self.timeline.times > end
        later = later if self.batch is None else later[self.batch]
        if later.any() and self.schema.knn and self.nodes.places is not None:
            places = np.where(later[:, None], np.nan, self.nodes.places)
            edges = nearest_edges(places, self.nodes.ids, self.schema.knn, self.batch)
        if later.any():
            return replace(self, edges=edges, later=later)
        return self if edges is self.edges else replace(self, edges=edges)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided on the user's behalf, one sentence each."""
        notes = [note.text for note in self.reader_notes]
        if self.schema.edges and self.edges.merged.count is not None:
            notes.append(
                f"{self.edge_origin.name} repeats pairs of nodes. Each pair became one edge, with "
                "the number of its rows as a feature."
            )
        if self.schema.edges and (firsts := self.edges.merged.firsts):
            notes.append(
                f"Where the rows of a pair differ in {listed(firsts)}, its edge has the first "
                "value. To keep all values of a column of text, call it 'relation'."
            )
        return tuple(notes)

    @property
    def rows(self) -> NodeTable | GraphTable | PairTable:
        """The table that the targets belong to, with a prediction for each of its rows."""
        return self.pairs or self.graphs or self.nodes

    @property
    def ids(self) -> pl.Series:
        return self.rows.ids

    @property
    def num_rows(self) -> int:
        return len(self.pairs.edges if self.pairs else self.ids)

    @property
    def row_origin(self) -> Origin:
        return self.rows.origin

    @property
    def row_tables(self) -> pl.Series | None:
        """The name of each row's node table, if there are several."""
        return self.nodes.types if self.rows is self.nodes else None

    @cached_property
    def keys(self) -> pl.Series:
        """What tells the rows apart: the ids, or `table:id` if node tables share an id."""
        if self.row_tables is None or self.ids.is_unique().all():
            return self.ids
        return (self.row_tables + ":" + self.ids).alias(self.ids.name)

    @property
    def node_keys(self) -> pl.Series:
        """Of one graph."""
        return self.pairs.nodes if self.pairs else self.keys

    @property
    def edge_rows(self) -> EdgeTable:
        """The edges whose columns are inputs."""
        return self.pairs.edges if self.pairs else self.edges.merged

    @property
    def row_columns(self) -> pl.DataFrame:
        """The inputs and the spare columns: any of them could be named as a target."""
        return pl.DataFrame([*self.rows.columns, *(self.graphs.spare if self.graphs else ())])

    @property
    def num_nodes(self) -> int:
        return len(self.nodes.ids)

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

    def __repr__(self) -> str:
        if self.examples:
            return f"Dataset({self.examples.describe()}, targets={self.targets.columns})"
        graphs = f"graphs={self.num_rows}, " if self.graphs else ""
        return (
            f"Dataset({graphs}nodes={self.num_nodes}, edges={self.num_edges}, "
            f"targets={self.targets.columns})"
        )
