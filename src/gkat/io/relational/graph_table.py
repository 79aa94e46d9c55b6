"""A table with a row for each graph, and the column that says which graph a row is in."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gkat.data.ids import locate
from gkat.data.names import GRAPHS, IDS, find, find_any, require
from gkat.data.origin import Origin, first
from gkat.errors import InputError
from gkat.io.relational.edge_table import RawEdges
from gkat.io.relational.first_row import settle_header
from gkat.io.relational.infer import Roles, read_cells, with_text
from gkat.io.relational.node_table import (
    Nodes,
    check_ids,
    choose_id,
    near_miss,
)
from gkat.io.source import Source
from gkat.io.tables.rows import Table
from gkat.words import listed, shown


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
