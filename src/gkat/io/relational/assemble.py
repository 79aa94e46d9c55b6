"""A `Dataset` from tables whose roles are settled, by inference or by a stored schema."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset, GraphTable, NodeTable
from gkat.data.edges import Edges
from gkat.data.limits import check_graph_size
from gkat.data.names import blanked, find, found, only, require, without
from gkat.data.origin import Origin
from gkat.data.schema import NODE_TABLE, NodeSpec, Schema
from gkat.errors import InputError
from gkat.io.arrays import feature_matrix
from gkat.io.feature_ids import FeatureIds
from gkat.io.pairs.roles import edge_roles
from gkat.io.relational.edge_table import RawEdges
from gkat.io.relational.edge_times import add_times, date_column, time_column
from gkat.io.relational.graph_table import check_within_graphs, graph_rows, owners
from gkat.io.relational.infer import Roles, RowColumns
from gkat.io.relational.linking import link, link_features
from gkat.io.relational.node_table import Nodes
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import counted, listed

_UNTIMED = "this data, only to --examples, links in time or a split by time"


class Assembly:
    """The nodes, with their linked edges and their features.

    `features` is `FeatureIds`, a matrix or None. `given` are the node tables as they were read.
    """

    def __init__(
        self,
        nodes: Nodes,
        types: dict[str, NodeSpec],
        edges: Sequence[RawEdges],
        features: Any,
        given: Sequence[Table],
        roles: Roles,
        unknown_nodes: str,
        bipartite: bool = False,
    ) -> None:
        self.bipartite = bipartite
        self.types, self.roles, self.options = types, roles, roles.options
        self.given_columns = [name for table in given for name in table.frame.columns]
        nodes, self.edges = link(nodes, edges, unknown_nodes, not roles.predicting)
        self.matrix: Any = None
        self.feature_ids = None
        if isinstance(features, FeatureIds):
            nodes, self.matrix, self.feature_ids = link_features(nodes, features, unknown_nodes)
        elif features is not None:
            self.matrix = feature_matrix(features, len(nodes.ids), "features")
        if nodes.frame.is_empty():
            raise InputError(f"{nodes.origin.name} has a header and no rows.")
        rows = sum(raw.frame.height for raw in self.edges)
        check_graph_size(len(nodes.ids), rows, nodes.origin.name)
        self.nodes = nodes

    def one_graph(self) -> Dataset:
        options, nodes, by = self.options, self.nodes, self.options.split_by
        self._check_names([nodes])
        frames = [only(raw.frame, raw.others) for raw in self.edges]
        if of_edges := edge_roles(frames, nodes.frame.columns, options, self.roles.trained):
            return self._of_pairs(of_edges.aside)
        columns = self.roles.row_columns(nodes, nodes.id)
        fields = columns.fields
        if by and by.kind == "group":
            require(by.column, nodes.frame.columns, "--split-by", nodes.origin.name)
        times = []
        if by and "groups" not in fields:
            times = [time_column(raw, by.column, options) for raw in self.edges]
        else:
            options.refuse(["--edge-time"], _UNTIMED)
        edges, schema = self._edges({"node": columns.left_out}, times)
        if times:
            fields["timeline"], tables = add_times(
                fields.get("timeline"), len(nodes.ids), edges.tables, times
            )
            edges = replace(edges, tables=tables)
        return Dataset.of(schema, self._node_table(columns.inputs), edges, **fields)

    def _of_pairs(self, aside: Sequence[str]) -> Dataset:
        """The edge tables hold the targets and the split, which `io.pairs` takes from them."""
        nodes = self.nodes
        ignored = found(self.options.ignore, nodes.frame.columns, [nodes.id])
        edges, schema = self._edges({"node": dict.fromkeys(ignored, "ignored")}, [], aside)
        return Dataset.of(
            schema, self._node_table(without(nodes.frame, [nodes.id, *ignored])), edges
        )

    def _node_table(self, inputs: pl.DataFrame) -> NodeTable:
        nodes, types = self.nodes, self.nodes.frame.get_column(NODE_TABLE, default=None)
        return NodeTable(nodes.ids, inputs, nodes.origin, self.matrix, self.feature_ids, types)

    def many_graphs(self, given: Table | None, column: str) -> Dataset:
        options, nodes = self.options, self.nodes
        graphs, id = graph_rows(given, nodes.frame[column], self.roles)
        ids, origin = graphs.frame[id], graphs.origin
        self._check_names([nodes, graphs])
        if options.split_by:
            require(options.split_by.column, graphs.frame.columns, "--split-by", origin.name)
        columns = self.roles.row_columns(graphs, id)
        # A node table that was exported with a join holds its graph's target in every row.
        left_out = dict.fromkeys(found(self.roles.labels, nodes.frame.columns), "graph's")
        left_out |= dict.fromkeys(found(options.ignore, nodes.frame.columns), "ignored")
        left_out[column] = "graph"
        left_out.pop(nodes.id, None)
        owner = owners(nodes, column, graphs, id)
        for raw in self.edges:
            check_within_graphs(raw, owner, ids)
        edges, schema = self._edges_of_graphs(columns, left_out, owner)
        fields, empty = columns.fields, np.bincount(owner, minlength=len(ids)) == 0
        if empty.any():
            note(
                f"{origin.name} has {counted(int(empty.sum()), 'graph')} with no nodes, whose "
                f"prediction is empty: {listed(ids.filter(empty).to_list())}."
            )
            fields["targets"] = pl.DataFrame([blanked(c, empty) for c in fields.get("targets", ())])
        order = np.argsort(owner, kind="stable")  # Each graph's nodes stand together.
        place = np.argsort(order).astype(np.int32)
        edges = replace(edges, tables=[replace(t, index=place[t.index]) for t in edges.tables])
        unreadable, schema = empty if empty.any() else None, replace(schema, graph_column=column)
        table = GraphTable(ids, owner[order], columns.inputs, origin, unreadable=unreadable)
        return Dataset.of(schema, self._nodes_in(order, left_out), edges, table, **fields)

    def _edges_of_graphs(
        self, columns: RowColumns, left_out: dict[str, str], owner: np.ndarray
    ) -> tuple[Edges, Schema]:
        times = []
        if (timeline := columns.fields.get("timeline")) is None:
            self.options.refuse(["--edge-time"], _UNTIMED)
        else:
            times = [date_column(raw, timeline, self.options) for raw in self.edges]
        edges, schema = self._edges({"node": left_out, "graph": columns.left_out}, times)
        if timeline and any(column is not None for column in times):
            nodes = replace(timeline, times=timeline.times[owner])
            edges = replace(edges, tables=add_times(nodes, len(owner), edges.tables, times)[1])
        return edges, schema

    def _nodes_in(self, order: np.ndarray, left_out: Container[str]) -> NodeTable:
        frame, id = without(self.nodes.frame, left_out)[order], self.nodes.id
        try:
            origin = self.nodes.origin.take(order)
        except IndexError:  # Added nodes have no line.
            origin = Origin(self.nodes.origin.name)
        matrix = None if self.matrix is None else self.matrix[order]
        return NodeTable(frame[id], without(frame, [id]), origin, matrix, self.feature_ids)

    def _edges(
        self,
        left_out: Mapping[str, dict[str, str]],
        times: Sequence[pl.Series | None],
        aside: Sequence[str] = (),
    ) -> tuple[Edges, Schema]:
        """The edges, and the schema, which their roles complete."""
        unread = [column.name for column in times if column is not None]
        tables, specs = [], {}
        for raw in self.edges:
            if raw.frame.is_empty():
                alone = ", so each node is seen alone" if len(self.edges) == 1 else ""
                note(f"{raw.origin.name} has no edges{alone}.")
            table, specs[raw.name] = raw.parsed(unread, self.roles, aside)
            tables.append(table)
        relations, several = self.roles.relations(specs)
        tables = [replace(t, relation=name) for t, name in zip(tables, relations, strict=True)]
        ignored = found(self.options.ignore, [name for raw in self.edges for name in raw.others])
        of_edges = dict.fromkeys(ignored, "ignored") | dict.fromkeys(unread, "time")
        schema = self.options.schema(
            nodes=self.types,
            edges={name: specs[self.edges[relations.index(name)].name] for name in relations},
            left_out={**left_out, "edge": of_edges},
            bipartite=self.bipartite,
        )
        return Edges(tables, both_ways=not self.options.directed, by_relation=several), schema

    def _check_names(self, tables: Sequence[Table]) -> None:
        """A column that an option names must be in one table at least."""
        options, by, required = self.options, self.options.split_by, self.roles.required
        own = [name for table in tables for name in table.frame.columns]
        of_edges = [name for raw in self.edges for name in raw.frame.columns]
        names = [t.origin.name for t in (*tables, *self.edges)]
        where, *others = dict.fromkeys(names)
        where += f" (with {', '.join(others)})" if others else ""
        if by and by.scaffold and not find(by.column, own):
            options.refuse(["--split-by"], f"{where}: scaffolds belong only to a table of SMILES")
        for flag, given, columns in (
            ("--id", required["--id"], [*self.given_columns, *own]),
            ("--ignore", required.get("--ignore", ()), [*own, *of_edges]),
            ("--split-by", [by.column if by else None], [*own, *of_edges]),
            ("--edge-source", [options.edge_source], of_edges),
            ("--edge-target", [options.edge_target], of_edges),
            ("--edge-weight", [options.edge_weight], of_edges),
            ("--edge-time", [options.edge_time], of_edges),
        ):
            for name in filter(None, given):
                if not any(find(name, [column]) for column in columns):
                    require(name, list(dict.fromkeys(columns)), flag, where)
