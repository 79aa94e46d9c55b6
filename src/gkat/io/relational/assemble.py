"""A `Dataset` from its nodes, its edges, and any features and table of graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gkat.data.coalesce.in_memory import EdgeRows
from gkat.data.dataset import NODE_TABLE, Dataset, TableKind, Tables
from gkat.data.limits import check_graph_size
from gkat.data.names import find, found, only, require
from gkat.errors import InputError
from gkat.io.arrays import feature_matrix
from gkat.io.feature_ids import FeatureIds
from gkat.io.graph_files import GraphFile
from gkat.io.options import Options
from gkat.io.relational import edge_times, graph_table, linking
from gkat.io.relational.columns import part_columns
from gkat.io.relational.edge_rows import edge_rows
from gkat.io.relational.edge_table import EdgeTable
from gkat.io.relational.from_file import unpack
from gkat.io.relational.from_tables import read_nodes_and_edges
from gkat.io.relational.node_table import Nodes, read_node_table
from gkat.io.source import Source
from gkat.io.tables.table import Table
from gkat.notes import note


def read_tables(
    edges: Mapping[str, Source],
    nodes: Mapping[str, Source],
    graphs: Source | None,
    features: Any,
    options: Options,
) -> Dataset:
    """`features` is `FeatureIds`, a matrix with a row for each node, or None."""
    stored = options.trained.tables if options.trained else None
    rows = None if graphs is None else graph_table.read_graph_table(graphs, options)
    many = graphs is not None or bool(stored and stored.graph_column)
    names = graph_table.graph_names(rows, options) if many else []
    all_nodes, kinds, links = read_nodes_and_edges(edges, nodes, names, options)
    column = graph_table.require_graph_column(all_nodes.table, names) if many else None
    if not nodes:
        options = replace(options, unknown_nodes="add")
    # Under the same name, so that the ids of the edges, which take most of the memory, can go.
    all_nodes, links = linking.link(all_nodes, links, options.unknown_nodes)
    whole = _Assembly(all_nodes, kinds, links, features, options)
    return whole.many_graphs(rows, column) if column else whole.one_graph()


def read_with_file(
    file: GraphFile,
    numbered: bool,
    nodes: Mapping[str, Source],
    features: Any,
    options: Options,
) -> Dataset:
    tables = [read_node_table(source, options) for source in nodes.values()]
    all_nodes, link = unpack(file, numbered, tables, options)
    all_nodes, links = linking.link(all_nodes, [link], options.unknown_nodes)
    return _Assembly(all_nodes, [], links, features, options, tables).one_graph()


class _Assembly:
    """The nodes, with their linked edges and their features."""

    def __init__(
        self,
        nodes: Nodes,
        kinds: list[TableKind],
        links: Sequence[EdgeTable],
        features: Any,
        options: Options,
        joined: Sequence[Table] = (),
    ) -> None:
        self.kinds, self.links, self.options = kinds, links, options
        self.id_columns = [kind.id or "" for kind in kinds]
        self.id_columns += [name for table in joined for name in table.frame.columns]
        self.matrix: Any = None
        self.feature_ids = None
        if isinstance(features, FeatureIds):
            nodes, self.matrix, self.feature_ids = linking.link_features(
                nodes, features, options.unknown_nodes
            )
        elif features is not None:
            self.matrix = feature_matrix(features, len(nodes.ids), "features")
        if nodes.frame.is_empty():
            raise InputError(f"{nodes.origin.name} has a header and no rows.")
        check_graph_size(
            len(nodes.ids), sum(t.table.frame.height for t in links), nodes.origin.name
        )
        self.nodes = nodes

    def one_graph(self) -> Dataset:
        options, nodes, by = self.options, self.nodes, self.options.split_by
        self._check_names([nodes.table])
        columns = part_columns(nodes.table, nodes.id, options)
        fields = dict(columns.fields)
        if by and by.kind == "group":
            require(by.column, nodes.frame.columns, "--split-by", nodes.origin.name)
        timed = by is not None and "groups" not in fields
        if not timed:
            options.refuse(["--edge-time"], "this data, only to a split by time")
        times = [edge_times.time_column(t, by.column, options) for t in self.links if by and timed]
        data, edges = self._dataset(columns.left_out, list(filter(None, times)))
        if timed:
            fields["timeline"] = edge_times.with_edges(
                fields.get("timeline"), data.num_nodes, edges, self.links, times
            )
        return self._noted(replace(data.with_edges(edges), node_columns=columns.inputs, **fields))

    def many_graphs(self, given: Table | None, column: str) -> Dataset:
        options, nodes = self.options, self.nodes
        options.refuse(["--edge-time"], "--graphs, where each graph has one time")
        graphs, id = graph_table.graph_rows(given, nodes.frame[column], options)
        self._check_names([nodes.table, graphs])
        if options.split_by:
            require(options.split_by.column, graphs.frame.columns, "--split-by", graphs.origin.name)
        columns = part_columns(graphs, id, options)
        # A node table that was exported with a join holds its graph's target in every row.
        left_out = dict.fromkeys(found(options.label_columns, nodes.frame.columns), "graph's")
        left_out |= dict.fromkeys(found(options.ignore, nodes.frame.columns), "ignored")
        left_out[column] = "graph"
        left_out.pop(nodes.id, None)
        owner = graph_table.owners(nodes, column, graphs, id)
        data, edges = self._dataset(left_out, [], column)
        graph_table.check_within_graphs(edges, owner, graphs.frame[id])
        inputs = [name for name in nodes.frame.columns if name not in (nodes.id, *left_out)]
        own = tuple(("graph", *entry) for entry in columns.left_out.items())
        data = replace(data, node_columns=only(nodes.frame, inputs), left_out=data.left_out + own)
        return self._noted(graph_table.as_graphs(data, edges, owner, graphs, id, columns))

    def _dataset(
        self, left_out: Mapping[str, str], times: Sequence[str], graph_column: str | None = None
    ) -> tuple[Dataset, EdgeRows]:
        """The nodes alone, and the edges that are still to be merged."""
        options, nodes = self.options, self.nodes
        edges, kinds = edge_rows(self.links, times, options)
        others = [name for link in self.links for name in link.others]
        of_edges = dict.fromkeys(found(options.ignore, others), "ignored")
        of_edges |= dict.fromkeys(times, "time")
        data = Dataset(
            len(nodes.ids),
            np.empty((2, 0), np.int64),
            nodes.ids,
            node_matrix=self.matrix,
            feature_ids=self.feature_ids,
            task=options.task,
            directed=options.directed,
            node_origin=nodes.origin,
            edge_roles=kinds[0].roles if len(kinds) == 1 else None,
            named_roles=options.edge_roles,
            row_tables=nodes.frame.get_column(NODE_TABLE, default=None),
            tables=Tables(self.kinds, kinds, graph_column),
            left_out=(
                *(("node", *entry) for entry in left_out.items()),
                *(("edge", *entry) for entry in of_edges.items()),
            ),
        )
        return data, edges

    def _check_names(self, tables: Sequence[Table]) -> None:
        """A column that an option names must be in one table at least."""
        options, by = self.options, self.options.split_by
        own = [name for table in tables for name in table.frame.columns]
        of_edges = [name for link in self.links for name in link.table.frame.columns]
        names = [t.origin.name for t in (*tables, *(link.table for link in self.links))]
        where, *others = dict.fromkeys(names)
        where += f" (with {', '.join(others)})" if others else ""
        if by and by.scaffold and not find(by.column, own):
            options.refuse(["--split-by"], f"{where}: scaffolds belong only to a table of SMILES")
        roles = options.edge_roles
        for flag, given, columns in (
            ("--id", options.id, [*self.id_columns, *own]),
            # New tables need not have the columns that training left out.
            ("--ignore", () if options.trained else options.ignore, [*own, *of_edges]),
            ("--split-by", [by.column if by else None], [*own, *of_edges]),
            ("--edge-source", [roles.source], of_edges),
            ("--edge-target", [roles.target], of_edges),
            ("--edge-weight", [roles.weight], of_edges),
            ("--edge-time", [options.edge_time], of_edges),
        ):
            for name in filter(None, given):
                if not any(find(name, [column]) for column in columns):
                    require(name, list(dict.fromkeys(columns)), flag, where)

    def _noted(self, data: Dataset) -> Dataset:
        if data.edge_count is not None:
            note(
                f"{data.edge_origin.name} repeats pairs of nodes. Each pair became one edge, with "
                "the number of its rows as a feature."
            )
        return data
