"""The format of graph files and adjacency matrices, with any node tables joined to them."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.ids import locate
from gkat.data.names import IDS, find_any, require
from gkat.data.parse.text import spell
from gkat.data.schema import Schema
from gkat.io.feature_ids import read_features
from gkat.io.graph_files import (
    GraphFile,
    format_of,
    is_graph_file,
    is_matrix,
    read_graph_file,
    read_matrix,
)
from gkat.io.options import OF_ROWS, Options
from gkat.io.relational.assemble import Assembly
from gkat.io.relational.edge_table import RawEdges
from gkat.io.relational.first_row import settle_header
from gkat.io.relational.from_tables import named_sources
from gkat.io.relational.infer import Roles, with_text
from gkat.io.relational.node_table import Nodes, check_ids, join, read_node_table, settle_id
from gkat.io.source import existing, preview
from gkat.io.tables.rows import Table
from gkat.notes import note

_FLAGS = ("--nodes", "--features", "--directed", "--unknown-nodes", "--edge-weight", "--edge-time")


def accepts(options: Options, schema: Schema | None) -> bool:
    given = options.graph
    if options.edge_source and preview(given).suffix == ".sif":  # Named columns make it a table.
        return False
    return is_matrix(given) or is_graph_file(given, as_edges=options.path is None)


def read(options: Options, schema: Schema | None) -> Dataset:
    given, roles = options.graph, Roles(options, schema)
    name = "a matrix" if is_matrix(given) else str(given)
    options.refuse(["--graphs"], f"{name}, only to tables")
    options.allow([*OF_ROWS, *_FLAGS, "--bipartite"], name)
    bipartite, found = options.bipartite, format_of(given)
    if bipartite is None and roles.schema.bipartite and (found is None or found.is_matrix):
        bipartite = True  # A square matrix does not show what training was told.
    if is_matrix(given):
        file = read_matrix(given, bipartite)
    else:
        file = read_graph_file(existing(given), bipartite)
    sources, features = named_sources(options.nodes, "nodes"), read_features(options.features)
    tables = [read_node_table(source, roles) for source in sources.values()]
    roles.expand_targets([file.nodes, *tables, file.edges])
    nodes, edges = _unpack(file, tables, roles)
    unknown, two_sets = options.unknown_nodes, bool(bipartite)
    return Assembly(nodes, {}, [edges], features, tables, roles, unknown, two_sets).one_graph()


def _unpack(file: GraphFile, tables: Sequence[Table], roles: Roles) -> tuple[Nodes, RawEdges]:
    options, nodes = roles.options, Nodes.of(file.nodes, "id")
    table = with_text(_directed(file, options), "source", "target")
    weight = roles.weight(others := table.frame.columns[2:])
    if options.edge_weight is not None:
        weight = require(options.edge_weight, others, "--edge-weight", table.origin.name)
    edges = RawEdges(**vars(table), weight=weight)
    if (id := find_any(roles.id_names, nodes.frame.columns)) and id != "id":
        nodes, edges = _named_by(nodes, edges, nodes, id)
        nodes = replace(nodes, frame=nodes.frame.drop("id"))
    for table in tables:
        if file.numbered and not table.has_header and table.frame.height == len(nodes.ids):
            note(f"{table.origin.name} has no header: its columns are column_1, ...")
        else:
            table = settle_header(table, [nodes.ids])
        id = find_any([*roles.id_names, *IDS], table.frame.columns)
        if file.numbered and nodes.frame.width == 1 and _in_order(table, id, len(nodes.ids)):
            note(f"The rows of {table.origin.name} are taken for the matrix's, in order.")
            frame = table.frame if id else table.frame.clone().insert_column(0, nodes.ids)
            nodes, edges = _named_by(nodes, edges, replace(table, frame=frame), id or "id")
        else:
            more = settle_id(table, edges.endpoints, None, False, roles)
            check_ids(more, more.id)
            nodes = join(nodes, more, options)
    return nodes, edges


def _directed(file: GraphFile, options: Options) -> Table:
    edges, frame = file.edges, file.edges.frame
    if file.directed and not options.directed:
        note(f"{edges.origin.name} is directed. Pass --directed to keep the directions.")
    if file.both_ways is False or not options.directed:
        return edges
    back = ((frame["source"] != frame["target"]) & file.both_ways).arg_true()
    turned = frame[back].with_columns(source=pl.col("target"), target=pl.col("source"))
    rows = pl.concat([pl.int_range(frame.height, eager=True), back.cast(pl.Int64)]).to_numpy()
    return replace(edges, frame=pl.concat([frame, turned]), origin=edges.origin.take(rows))


def _in_order(table: Table, id: str | None, count: int) -> bool:
    """A row for each node, and no column that numbers them in another order."""
    if table.frame.height != count:
        return False
    for column in map(spell, table.frame if id is None else [table.frame[id]]):
        numbers = column.cast(pl.Int64, strict=False).drop_nulls().unique(maintain_order=True)
        if len(numbers) == count and numbers.is_between(0, count).all() and not numbers.is_sorted():
            return False
    return True


def _named_by(nodes: Nodes, edges: RawEdges, table: Table, id: str) -> tuple[Nodes, RawEdges]:
    """The same nodes under the ids of `table`, and the edges between those."""
    named = Nodes.of(table, id)
    check_ids(named, id)
    pair = [named.ids.gather(locate(ids, nodes.ids)).alias(ids.name) for ids in edges.endpoints]
    return named, replace(edges, frame=edges.frame.with_columns(pair))
