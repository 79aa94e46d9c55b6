"""Many graphs: a table with a row for each, and the column that says where a node belongs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gkat.data.coalesce.in_memory import EdgeRows
from gkat.data.dataset import Dataset
from gkat.data.ids import locate
from gkat.data.names import GRAPHS, ID_LIKE, IDS, find, find_any, listed, require
from gkat.data.origin import Origin, counted, first, shown
from gkat.errors import InputError
from gkat.io import node_ids
from gkat.io.options import Options
from gkat.io.relational.columns import Columns
from gkat.io.relational.node_table import Nodes, settle_header
from gkat.io.source import Source
from gkat.io.tables.table import Table, read_table
from gkat.notes import note


def read_graph_table(source: Source, options: Options) -> Table:
    known = [*graph_names(None, options), *IDS, *options.label_columns, *options.id]
    table = read_table(source, lambda cells: find_any(known, cells) is not None)
    return settle_header(table, [])


def graph_names(graphs: Table | None, options: Options) -> list[str]:
    """What the column that names a graph may be called, the likeliest first."""
    if options.graph_column:
        return [options.graph_column]
    trained = options.trained.tables if options.trained else None
    columns = graphs.frame.columns if graphs else []
    ids = [name for name in columns if ID_LIKE.search(name) and not find_any(IDS, [name])]
    return [*filter(None, [trained.graph_column if trained else None]), *GRAPHS, *ids]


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


def graph_rows(graphs: Table | None, members: pl.Series, options: Options) -> tuple[Table, str]:
    """The table of graphs and its id column. A model needs none: the nodes name the graphs."""
    if graphs is None:
        id = options.trained.id if options.trained else members.name
        return Table(members.unique(maintain_order=True).to_frame(id), Origin(), True), id
    columns, named = graphs.frame.columns, members.unique()
    known = [members.name, *GRAPHS, *options.id, *([options.trained.id] if options.trained else [])]
    taken = [find(name, columns) or name for name in options.label_columns]
    id = find_any(known, columns) or node_ids.choose_id(graphs, named, taken, [], "graph")
    node_ids.check_ids(graphs, id, noun="graph")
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
            f"{node_ids.near_miss(members[row], ids)} Add a row for it; its target may be empty.",
        )
    return rows.to_numpy()


def check_within_graphs(edges: EdgeRows, owner: np.ndarray, names: pl.Series) -> None:
    source, target = owner[edges.source], owner[edges.target]
    if len(across := np.flatnonzero(source != target)):
        one, other = (shown(names[int(side[across[0]])]) for side in (source, target))
        raise edges.origin.error(
            int(across[0]),
            f"the edge joins graph {one} to graph {other}. Remove it, or correct its ends.",
        )


def as_graphs(
    data: Dataset,
    edges: EdgeRows,
    owner: np.ndarray,
    graphs: Table,
    id: str,
    columns: Columns,
) -> Dataset:
    """`data`, whose rows are nodes, with each graph's nodes together and a row for each graph."""
    order = np.argsort(owner, kind="stable")
    place, ids = np.argsort(order), graphs.frame[id]
    edges = replace(edges, source=place[edges.source], target=place[edges.target])
    empty = np.bincount(owner, minlength=len(ids)) == 0
    fields = dict(columns.fields)
    if empty.any():
        note(
            f"{graphs.origin.name} has {counted(int(empty.sum()), 'graph')} with no nodes, whose "
            f"prediction is empty: {listed(ids.filter(empty).to_list())}."
        )
        rows = np.flatnonzero(empty)
        fields["targets"] = pl.DataFrame([c.clone().scatter(rows, None) for c in fields["targets"]])
    inputs = data.node_columns
    return replace(
        data.with_edges(edges),
        ids=ids,
        node_ids=data.ids.gather(order),
        row_tables=None,
        batch=owner[order],
        node_columns=inputs[order] if inputs.width else inputs,
        node_matrix=None if data.node_matrix is None else data.node_matrix[order],
        node_origin=_reordered(data.node_origin, order),
        graph_columns=columns.inputs,
        graph_origin=graphs.origin,
        unreadable=empty if empty.any() else None,
        **fields,
    )


def _reordered(origin: Origin, order: np.ndarray) -> Origin:
    try:
        return origin.take(order)
    except IndexError:  # Added nodes have no line.
        return Origin(origin.name)
