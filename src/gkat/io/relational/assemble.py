"""A `Dataset` from tables whose roles are settled, by inference or by a stored schema."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset, GraphTable, NodeTable, Timeline
from gkat.data.edges import Edges, EdgeTable
from gkat.data.ids import locate
from gkat.data.limits import check_graph_size
from gkat.data.names import GRAPHS, IDS, blanked, find, find_any, found, require, says_time, without
from gkat.data.origin import Origin, first
from gkat.data.parse.dates import looks_like_dates
from gkat.data.schema import NODE_TABLE, NodeSpec, Schema
from gkat.data.splits import read_times
from gkat.errors import InputError
from gkat.io.arrays import feature_matrix
from gkat.io.feature_ids import FeatureIds
from gkat.io.options import Options
from gkat.io.relational.edge_table import RawEdges
from gkat.io.relational.infer import Roles, read_cells, settle_header, with_text
from gkat.io.relational.node_table import (
    Nodes,
    check_ids,
    choose_id,
    link,
    link_features,
    near_miss,
)
from gkat.io.source import Source
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import counted, listed, shown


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
    ) -> None:
        self.types, self.roles, self.options = types, roles, roles.options
        self.given_columns = [name for table in given for name in table.frame.columns]
        nodes, self.edges = link(nodes, edges, unknown_nodes)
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
        columns = self.roles.row_columns(nodes, nodes.id)
        fields = columns.fields
        if by and by.kind == "group":
            require(by.column, nodes.frame.columns, "--split-by", nodes.origin.name)
        times = []
        if by and "groups" not in fields:
            times = [time_column(raw, by.column, options) for raw in self.edges]
        else:
            options.refuse(["--edge-time"], "this data, only to a split by time")
        edges, schema = self._edges({"node": columns.left_out}, times)
        if times:
            fields["timeline"], tables = add_times(
                fields.get("timeline"), len(nodes.ids), edges.tables, times
            )
            edges = replace(edges, tables=tables)
        types = nodes.frame.get_column(NODE_TABLE, default=None)
        table = NodeTable(
            nodes.ids, columns.inputs, nodes.origin, self.matrix, self.feature_ids, types
        )
        return Dataset.of(schema, table, edges, **fields)

    def many_graphs(self, given: Table | None, column: str) -> Dataset:
        options, nodes = self.options, self.nodes
        options.refuse(["--edge-time"], "--graphs, where each graph has one time")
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
        edges, schema = self._edges({"node": left_out, "graph": columns.left_out}, [])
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

    def _nodes_in(self, order: np.ndarray, left_out: Container[str]) -> NodeTable:
        frame, id = without(self.nodes.frame, left_out)[order], self.nodes.id
        try:
            origin = self.nodes.origin.take(order)
        except IndexError:  # Added nodes have no line.
            origin = Origin(self.nodes.origin.name)
        matrix = None if self.matrix is None else self.matrix[order]
        return NodeTable(frame[id], without(frame, [id]), origin, matrix, self.feature_ids)

    def _edges(
        self, left_out: Mapping[str, dict[str, str]], times: Sequence[pl.Series | None]
    ) -> tuple[Edges, Schema]:
        """The edges, and the schema, which their roles complete."""
        unread = [column.name for column in times if column is not None]
        tables, specs = [], {}
        for raw in self.edges:
            if raw.frame.is_empty():
                alone = ", so each node is seen alone" if len(self.edges) == 1 else ""
                note(f"{raw.origin.name} has no edges{alone}.")
            table, specs[raw.name] = raw.parsed(unread, self.roles)
            tables.append(table)
        relations, several = self.roles.relations(specs)
        tables = [replace(t, relation=name) for t, name in zip(tables, relations, strict=True)]
        ignored = found(self.options.ignore, [name for raw in self.edges for name in raw.others])
        of_edges = dict.fromkeys(ignored, "ignored") | dict.fromkeys(unread, "time")
        schema = self.options.schema(
            nodes=self.types,
            edges={name: specs[self.edges[relations.index(name)].name] for name in relations},
            left_out={**left_out, "edge": of_edges},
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


def read_graph_table(source: Source, roles: Roles) -> Table:
    known = [*roles.graph_names(), *IDS, *roles.labels, *roles.options.id]
    return settle_header(read_cells(source, known), [])


def require_graph_column(table: Table, names: Sequence[str]) -> str:
    if len(names) == 1:
        require(names[0], table.frame.columns, "--graph-column", table.origin.name)
    if (column := find_any(names, table.frame.columns)) is None:
        raise InputError(
            f"{table.origin.name} needs a column 'graph' that says which graph each row belongs "
            f"to. Add it, or name it with --graph-column: it has {listed(table.frame.columns)}."
        )
    if (row := first(table.frame[column].is_null())) is not None:
        raise table.origin.error(row, f"column {shown(column)} names no graph. Fill it in.")
    return column


def graph_rows(graphs: Table | None, members: pl.Series, roles: Roles) -> tuple[Table, str]:
    """The table of graphs and its id column. A model needs none: the nodes name the graphs."""
    if graphs is None:
        id = roles.graph_id or members.name
        return Table(members.unique(maintain_order=True).to_frame(id), Origin(), True), id
    columns, named = graphs.frame.columns, members.unique()
    known = [members.name, *GRAPHS, *roles.options.id, *filter(None, [roles.graph_id])]
    taken = [find(name, columns) or name for name in roles.labels]
    id = find_any(known, columns) or choose_id(graphs, named, taken, [], "graph")
    graphs = with_text(graphs, id)
    check_ids(graphs, id, noun="graph")
    return graphs, id


def owners(nodes: Nodes, column: str, graphs: Table, id: str) -> np.ndarray:
    """The row of each node's graph."""
    members, ids = nodes.frame[column], graphs.frame[id]
    if (row := first(members.is_null())) is not None:
        raise nodes.origin.error(
            row,
            f"node {shown(nodes.ids[row])} belongs to no graph. Give it a row with its "
            f"{shown(column)}, or give the edge table that column.",
        )
    rows = locate(members, ids)
    if (row := first(rows.is_null())) is not None:
        raise nodes.origin.error(
            row,
            f"graph {shown(members[row])} is not in column {shown(id)} of {graphs.origin.name}."
            f"{near_miss(members[row], ids)} Add a row for it; its target may be empty.",
        )
    return rows.to_numpy()


def check_within_graphs(edges: RawEdges, owner: np.ndarray, names: pl.Series) -> None:
    source, target = (owner[rows.to_numpy()] for rows in edges.endpoints)
    if len(across := np.flatnonzero(source != target)):
        one, other = (shown(names[int(side[across[0]])]) for side in (source, target))
        raise edges.origin.error(
            int(across[0]),
            f"the edge joins graph {one} to graph {other}. Remove it, or correct its nodes.",
        )


def time_column(raw: RawEdges, name: str, options: Options) -> pl.Series | None:
    """The column of `--edge-time`, the one called `name`, or else the only one with times."""
    if column := find(options.edge_time or name, raw.others):
        return raw.frame[column]
    free = [c for c in raw.others if c not in found(options.ignore, raw.others)]
    times = [c for c in free if looks_like_dates(raw.frame[c])]
    times = times or [c for c in free if says_time(c) and c != raw.weight]
    if len(times) > 1:
        raise InputError(
            f"{raw.origin.name}: any of the columns {listed(times)} may say when an edge "
            "came, and a split by time hides later edges. Name one with --edge-time."
        )
    return raw.frame[times[0]] if times else None


def add_times(
    nodes: Timeline | None,
    num_nodes: int,
    tables: Sequence[EdgeTable],
    columns: Sequence[pl.Series | None],
) -> tuple[Timeline, list[EdgeTable]]:
    """An edge is as late as its own time and its nodes'. Without `nodes`, edges date the nodes."""
    own, scale = [], nodes
    for table, column in zip(tables, columns, strict=True):
        if column is None or not len(table):
            own.append(np.full(len(table), np.nan))
            note(f"{table.origin.name} has no times, so an edge is as late as its later node.")
            continue
        times = read_times(column, table.origin)
        scale = scale or times
        own.append(_on_scale(times, scale, table.origin.name))
    if nodes is None:
        if scale is None:
            raise InputError("There are no edges to take the times of --split-by from.")
        firsts = np.full(num_nodes, np.nan)
        for table, time in zip(tables, own, strict=True):
            for side in table.index:
                np.fmin.at(firsts, side, time)
        nodes = replace(scale, times=firsts)
        note(f"A node's time is the {shown(scale.name)} of its first edge.")
    return nodes, [
        replace(table, time=np.fmax(time, np.fmax(*nodes.times[table.index])))
        for table, time in zip(tables, own, strict=True)
    ]


def _on_scale(times: Timeline, scale: Timeline, where: str) -> np.ndarray:
    values, others = (t.times[~np.isnan(t.times)] for t in (times, scale))
    if not len(values):
        return times.times
    if times.dated and not scale.dated and others.min() >= 1000 and others.max() <= 3000:
        years = values.astype("datetime64[D]").astype("datetime64[Y]").astype(np.int64) + 1970
        in_years = times.times.copy()
        in_years[~np.isnan(in_years)] = years
        return in_years
    overlap = values.min() <= others.max() and others.min() <= values.max()
    alike = times.dated or overlap or find(times.name, [scale.name])
    if times.dated != scale.dated or not alike:
        raise InputError(
            f"The times in column {shown(times.name)} of {where}, such as "
            f"{times.shown(values[0])}, cannot be compared with those of {shown(scale.name)}, "
            f"such as {scale.shown(others[0])}. Write both as dates, name another column with "
            f"--edge-time, or pass --ignore {times.name}."
        )
    return times.times
