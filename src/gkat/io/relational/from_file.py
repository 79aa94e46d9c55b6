"""A graph file or a matrix as the tables that it holds, with any node tables joined to it."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from gkat.data.ids import locate
from gkat.data.names import IDS, find, find_any, require
from gkat.io import node_ids
from gkat.io.graph_files import GraphFile
from gkat.io.options import Options
from gkat.io.relational.edge_table import EdgeTable
from gkat.io.relational.node_table import (
    Nodes,
    join,
    preferred_ids,
    settle_header,
    settle_id,
)
from gkat.io.tables.table import Table
from gkat.notes import note


def unpack(
    file: GraphFile, numbered: bool, tables: Sequence[Table], options: Options
) -> tuple[Nodes, EdgeTable]:
    """The nodes of a `numbered` file are the rows of a matrix, which a table may list in order."""
    nodes, edges = Nodes(file.nodes, "id"), _directed(file, options)
    weight = options.edge_roles.weight
    if weight is not None:
        weight = require(weight, edges.frame.columns[2:], "--edge-weight", edges.origin.name)
    elif options.trained and options.trained.edge_roles and options.trained.edge_roles.weight:
        weight = find(options.trained.edge_roles.weight, edges.frame.columns[2:])
    link = EdgeTable(edges, "source", "target", weight or file.weight)
    if (id := find_any(preferred_ids(options), nodes.frame.columns)) not in (None, "id"):
        assert id is not None
        nodes, link = _named_by(nodes, link, Nodes(nodes.table, id))
        nodes = nodes.holding(nodes.frame.drop("id"))
    for table in tables:
        if numbered and not table.has_header and table.frame.height == len(nodes.ids):
            note(f"{table.origin.name} has no header: its columns are column_1, ...")
        else:
            table = settle_header(table, [nodes.ids])
        if numbered and nodes.frame.width == 1 and _in_order(table, nodes.ids, options):
            note(f"The rows of {table.origin.name} are taken for the matrix's, in order.")
            id = find_any([*preferred_ids(options), *IDS], table.frame.columns)
            frame = table.frame if id else table.frame.clone().insert_column(0, nodes.ids)
            nodes, link = _named_by(nodes, link, Nodes(replace(table, frame=frame), id or "id"))
        else:
            id = settle_id(table, [link], None, False, options)
            node_ids.check_ids(table, id)
            nodes = join(nodes, Nodes(table, id), options)
    return nodes, link


def _directed(file: GraphFile, options: Options) -> Table:
    edges, frame = file.edges, file.edges.frame
    if file.directed and not options.directed:
        note(f"{edges.origin.name} is directed. Pass --directed to keep the directions.")
    if not (file.both_ways and options.directed):
        return edges
    back = (frame["source"] != frame["target"]).arg_true()
    turned = frame[back].with_columns(source=pl.col("target"), target=pl.col("source"))
    rows = pl.concat([pl.int_range(frame.height, eager=True), back.cast(pl.Int64)]).to_numpy()
    return replace(edges, frame=pl.concat([frame, turned]), origin=edges.origin.take(rows))


def _in_order(table: Table, ids: pl.Series, options: Options) -> bool:
    """A row for each node, and no column that numbers them in another order."""
    if table.frame.height != len(ids):
        return False
    id = find_any([*preferred_ids(options), *IDS], table.frame.columns)
    for column in table.frame if id is None else [table.frame[id]]:
        numbers = column.cast(pl.Int64, strict=False).drop_nulls().unique(maintain_order=True)
        counts = len(numbers) == len(ids) and numbers.is_between(0, len(ids)).all()
        if counts and not numbers.is_sorted():
            return False
    return True


def _named_by(nodes: Nodes, link: EdgeTable, named: Nodes) -> tuple[Nodes, EdgeTable]:
    """The same nodes under other ids, and the edges between those."""
    node_ids.check_ids(named.table, named.id)
    ends = [named.ids.gather(locate(e, nodes.ids)).alias(e.name) for e in link.ends]
    return named, replace(
        link, table=replace(link.table, frame=link.table.frame.with_columns(ends))
    )
