"""A loaded graph under its ids, and how new nodes, edges and labels become part of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, vstack

from gkat.data import Dataset, Encoder
from gkat.data.dataset import NodeTable
from gkat.data.edges import Edges, EdgeTable, merge_edges
from gkat.data.ids import SortedIds
from gkat.data.memmap import chunks
from gkat.data.names import find, found, stack
from gkat.data.origin import Origin
from gkat.data.pairs import pair_keys
from gkat.data.parse.text import as_text, is_missing
from gkat.data.preprocessing.inputs import inputs_of, overwritten
from gkat.errors import InputError
from gkat.io.additions import NewEdges, blank_nodes
from gkat.io.relational.node_table import Nodes
from gkat.loaders.live import LiveGraph
from gkat.loaders.live_store import EdgeList
from gkat.notes import collect_notes, note
from gkat.words import counted, listed, shown

_NO_EDGES = Edges.distinct(np.zeros((2, 0), np.int64))


@dataclass(frozen=True, eq=False, repr=False)
class Loaded:
    """A change gives a new one, so one that fails leaves nothing behind."""

    graph: LiveGraph
    keys: SortedIds
    """Numbered by place."""
    rows: np.ndarray
    """Of each place."""
    types: Sequence[str]
    """The node types, if their ids have to be told apart as `type:id`."""
    arrived: Sequence[EdgeTable] = ()
    """The rows of edges that were added, between rows of the nodes."""

    @staticmethod
    def of(graph: LiveGraph) -> "Loaded":
        data, rows = graph.task.data, np.argsort(graph.places)
        scoped = data.row_tables is not None and not data.ids.is_unique().all()
        types = (
            data.row_tables.unique().sort().to_list()
            if scoped and data.row_tables is not None
            else []
        )
        return Loaded(graph, SortedIds.of(data.keys.gather(rows)), rows, types)

    @property
    def data(self) -> Dataset:
        """Of the nodes that were added, it has the ids and what gives their types."""
        return self.graph.task.data

    def find(self, ids: pl.Series, origin: Origin, node_type: str | None = None) -> np.ndarray:
        """The place of each id, or -1."""
        if not self.types:
            return self.keys.find(ids)
        prefixes = [f"{node_type}:"] if node_type else ["", *(f"{own}:" for own in self.types)]
        found = np.stack([self.keys.find(prefix + ids) for prefix in prefixes])
        if len(unclear := np.flatnonzero((found >= 0).sum(axis=0) > 1)):
            row = int(unclear[0])
            names = [
                prefix + ids[row]
                for prefix, at in zip(prefixes, found, strict=True)
                if at[row] >= 0
            ]
            raise origin.error(row, f"several nodes are {shown(ids[row])}. Write {listed(names)}.")
        return found.max(axis=0)

    def require(self, ids: pl.Series, origin: Origin) -> np.ndarray:
        if len(lost := np.flatnonzero((places := self.find(ids, origin)) < 0)):
            raise origin.error(int(lost[0]), f"the graph has no node {shown(ids[int(lost[0])])}.")
        return places

    def some_nodes(self, places: np.ndarray) -> Dataset:
        """As much of them as a table of predictions needs."""
        nodes, rows = self.data.nodes, self.rows[places]
        types = None if nodes.types is None else nodes.types.gather(rows)
        columns = nodes.columns[rows] if nodes.columns.width else nodes.columns
        return Dataset(
            self.data.schema, NodeTable(nodes.ids.gather(rows), columns, types=types), _NO_EDGES
        )

    def with_nodes(self, nodes: NodeTable) -> "Loaded":
        """A node that is there already gets these columns."""
        graph, old, encoder = self.graph, self.data.nodes, self.graph.task.encoder
        x, _, rare = encoder.node_inputs(Dataset(self.data.schema, nodes, _NO_EDGES))
        keys = (
            nodes.types + ":" + nodes.ids if self.types and nodes.types is not None else nodes.ids
        )
        places, encoded = self.keys.find(keys), graph.task.encoded
        again, new = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
        if old.types is not None and nodes.types is not None:
            other = old.types.gather(self.rows[places[again]]) != nodes.types.gather(again)
            repeated = (~keys.is_first_distinct()).arg_true()
            if clash := [*again[other.fill_null(False).to_numpy()], *repeated]:
                row = int(clash[0])
                raise nodes.origin.error(row, f"the id {shown(keys[row])} is another node's.")
        fields = {"x": x} if rare is None else {"x": x, "rare": rare}
        if len(again):
            own = {
                k: overwritten(getattr(encoded, k), places[again], range(v.shape[1]), v[again])
                for k, v in fields.items()
            }
            graph = graph.with_inputs(encoded := replace(encoded, **own), places[again])
        if not len(new):
            return replace(self, graph=graph)
        size, index = encoded.num_nodes + len(new), self.keys.extended(keys.gather(new))
        grown = {name: _below(getattr(encoded, name), own[new]) for name, own in fields.items()}
        y = np.broadcast_to(np.nan, (size, encoded.y.shape[1]))
        encoded = replace(encoded, **grown, y=y, num_nodes=size, num_rows=size)
        graph = graph.with_nodes(self._with_rows(nodes, new), encoded, index.order)
        rows = np.append(self.rows, range(len(self.rows), size))
        return replace(self, graph=graph, keys=index, rows=rows)

    def _with_rows(self, nodes: NodeTable, new: np.ndarray) -> Dataset:
        old, ids = self.data.nodes, nodes.ids.gather(new)
        numbers = ids.cast(old.ids.dtype, strict=False)
        same = numbers.cast(pl.String).equals(ids.cast(pl.String))
        ids = pl.concat(
            [old.ids, numbers] if same else [old.ids.cast(pl.String), ids], rechunk=True
        )
        types = (
            None
            if old.types is None or nodes.types is None
            else pl.concat([old.types, nodes.types.gather(new)], rechunk=True)
        )
        columns = stack([old.columns, nodes.columns[new]]) if old.columns.width else old.columns
        return replace(self.data, nodes=replace(old, ids=ids, columns=columns, types=types))

    def with_edges(self, given: Sequence[NewEdges]) -> "Loaded":
        """Rows merge with any earlier ones of the same pair, as they do in a file."""
        loaded, tables = self, []
        for own in given:
            loaded, table = loaded._linked(own)
            tables.append(table)
        if not (tables := [table for table in tables if len(table)]):
            return loaded
        graph, edges, encoder = loaded.graph, self.data.edges, self.graph.task.encoder
        blanks = [table.take(np.zeros(0, np.int64)) for table in edges.tables]
        for table in tables:
            _require_columns(table, blanks, encoder)
        mirrored = edges.merged.mirrored
        if mirrored:  # The earlier rows of a pair stand both ways, so these have to.
            once = [own for own in tables if not merge_edges(own, directed=False).mirrored]
            tables += [replace(own, index=own.index[::-1]) for own in once]
        pairs = np.hstack([table.index for table in tables])
        repeated = pairs[:, graph.store.has(graph.places[pairs])]
        rows = [
            *blanks,  # An edge has the columns of every relation, empty if they are another's.
            *loaded._earlier(repeated if encoder.weighted or encoder.edge_width else pairs[:, :0]),
            *tables,
        ]
        merged = Edges(
            rows, not self.data.directed, "counted", edges.by_relation, mirrored=mirrored
        )
        encoded = encoder.with_edges(graph.task.encoded, replace(loaded.data, edges=merged))
        added = EdgeList(graph.places[encoded.edge_index], encoded.edge_weight, encoded.edge_attr)
        graph = graph.with_edges(np.zeros((2, 0), np.int64), added)
        return replace(loaded, graph=graph, arrived=[*self.arrived, *tables])

    def with_labels(self, nodes: Nodes, targets: pl.DataFrame) -> "Loaded":
        encoder = self.graph.task.encoder
        table = Dataset(
            self.data.schema, NodeTable(nodes.ids, origin=nodes.origin), _NO_EDGES, targets=targets
        )
        places = self.require(nodes.ids, nodes.origin)
        with collect_notes():  # of unseen classes, which are refused here
            labels = encoder.labels(table)
        for target, values in zip(encoder.targets, labels.T, strict=True):
            if name := find(target.name, targets.columns):
                given = ~is_missing(as_text(targets[name])).to_numpy()
                if (unseen := given & np.isnan(values)).any():
                    label = shown(targets[name][row := int(unseen.argmax())])
                    raise nodes.origin.error(
                        row, f"{label} is not one of {listed(target.classes or ())}."
                    )
                for own in (own for own in encoder.untargeted if own.target == target.name):
                    if (wrong := given & own.rows(self.some_nodes(places))).any():
                        node = shown(nodes.ids[row := int(wrong.argmax())])
                        raise nodes.origin.error(
                            row, f"{node} is of a type that has no {shown(name)}."
                        )
        return replace(self, graph=self.graph.with_labels(places, labels))

    def _linked(self, given: NewEdges) -> tuple["Loaded", EdgeTable]:
        """With any nodes that the edges bring, and the table between the nodes' rows."""
        sides, loaded = list(zip(given.ends, given.types, strict=True)), self
        for ids, node_type in sides:
            lost, unknown = loaded.find(ids, given.origin, node_type) < 0, self._unknown(node_type)
            if lost.any() and unknown == "error":
                row = int(lost.argmax())
                cause = f"the graph has no node {shown(ids[row])}. Add it with the edge, or before."
                raise given.origin.error(row, cause)
            if lost.any() and unknown == "add":
                new = ids.filter(lost).unique(maintain_order=True)
                types = pl.repeat(node_type, len(new), dtype=pl.String, eager=True)
                loaded = loaded.with_nodes(blank_nodes(new, types, self.data))
        places = np.stack([loaded.find(ids, given.origin, node_type) for ids, node_type in sides])
        kept = np.flatnonzero((places >= 0).all(axis=0))
        if dropped := places.shape[1] - len(kept):
            note(f"Dropped {counted(dropped, 'edge')} to nodes that the graph lacks.")
        return loaded, replace(given.table, index=loaded.rows[places]).take(kept)

    def _unknown(self, node_type: str | None) -> str:
        """What to do about an id that no node has. Nodes without columns need no table."""
        encoder, choice = self.graph.task.encoder, self.graph.task.encoder.schema.unknown_nodes
        if choice == "drop" or (self.types and node_type is None):
            return "error" if choice == "add" else choice
        inputs = (own for own in inputs_of(encoder) if own.table == "node")
        bare = not any(node_type is None or own.node_type in (None, node_type) for own in inputs)
        return "add" if bare else choice

    def _earlier(self, pairs: np.ndarray) -> list[EdgeTable]:
        """The rows that these pairs have already."""
        size, ordered, found = len(self.rows), self.data.directed, []
        named, keys = np.zeros(size, bool), pair_keys(pairs, size, ordered)
        named[pairs] = True
        for table in (*self.data.edges.tables, *self.arrived) if pairs.size else ():
            for part in chunks(table.index.T):
                rows = part.start + np.flatnonzero(named[table.index[0, part]])
                rows = rows[np.isin(pair_keys(table.index[:, rows], size, ordered), keys)]
                if len(rows):
                    found.append(table.take(rows))
        return found


def _require_columns(table: EdgeTable, earlier: Sequence[EdgeTable], encoder: Encoder) -> None:
    inputs, own = [column.name for column in encoder.edge_columns], table.columns.columns
    for old in (old for old in earlier if old.relation == table.relation):
        missing = [name for name in found(inputs, old.columns.columns) if not find(name, own)]
        if encoder.weighted and old.weight is not None and table.weight is None:
            missing.append("weight")
        if missing:
            raise InputError(f"The model needs {listed(missing)}, which {table.origin.name} lacks.")


def _below(old: Any, new: Any) -> Any:
    if isinstance(old, np.ndarray):
        return np.vstack([old, new])
    return csr_array(vstack([old, csr_array(new)], format="csr"))
