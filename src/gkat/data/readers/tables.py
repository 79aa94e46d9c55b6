"""One graph from an edge table, with an optional node table and JSON of feature ids."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from gkat.data.dataset import Dataset, EdgeRoles, Task
from gkat.data.edges import merge_edges
from gkat.data.names import IDS, find, find_any, require
from gkat.data.origin import Origin, counted, first, shown
from gkat.data.readers import node_ids
from gkat.data.readers.edge_table import EdgeTable, read_edge_table
from gkat.data.readers.feature_ids import FeatureIds, read_feature_ids
from gkat.data.splits import find_split_column, split_from_column
from gkat.data.text.table import Table, read_table
from gkat.errors import InputError

_UNKNOWN = (
    "Pass --unknown-nodes drop to leave such {} out, or --unknown-nodes add to add the nodes."
)


def read_tables(
    edges: Path,
    nodes: Path | None,
    features: Path | None,
    *,
    target: Sequence[str],
    id: str | None,
    ignore: Sequence[str],
    directed: bool,
    task: Task | None,
    split_column: str | None,
    unknown_nodes: str,
    named: EdgeRoles,
    trained: EdgeRoles,
) -> Dataset:
    notes: list[str] = []
    table = None
    if nodes is not None:
        known = [*IDS, *target, *filter(None, (id, split_column))]
        table = read_table(nodes, lambda cells: find_any(known, cells) is not None, notes)
    links = read_edge_table(edges, table, named, trained, notes)
    lists = None if features is None else read_feature_ids(features, notes)

    if table is None:
        ids = node_ids.in_order_of_appearance(*links.ends)
        frame, origin, where = ids.to_frame(), Origin(str(edges)), str(edges)
        id, unknown_nodes = "id", "add"
    else:
        table, id = _settle_nodes(table, links, id, [*target, *filter(None, [split_column])], notes)
        frame, origin, where = table.frame, table.origin, table.origin.name
    frame, links, ends = _link(frame, id, links, lists, unknown_nodes, where, notes)
    if frame.is_empty():
        raise InputError(f"{where} has a header and no rows.")
    if links.table.frame.is_empty():
        notes.append(f"{edges} has no edges, so each node is seen alone.")

    targets = list(dict.fromkeys(require(n, frame.columns, "--target", where) for n in target))
    if split_column is not None:
        split_column = require(split_column, frame.columns, "--split-column", where)
    both = where if table is None else f"{where} (with {edges})"
    for name in ignore:
        if not find(name, frame.columns) and not find(name, links.others):
            require(name, [*frame.columns, *links.others], "--ignore", both)
    ignored = [c for name in ignore if (c := find(name, frame.columns)) and c != id]
    roles = [id, *targets, *filter(None, [split_column]), *dict.fromkeys(ignored)]
    if twice := [name for name in roles if roles.count(name) > 1]:
        raise InputError(
            f"{where}: column {shown(twice[0])} can be only one of the id, a target, "
            "the split column and an ignored column."
        )
    inputs = pl.DataFrame([column for column in frame if column.name not in roles])
    split_column = split_column or find_split_column(inputs, notes)

    unread = [c for name in ignore if (c := find(name, links.others))]
    if named.weight is not None and links.weight in unread:
        raise InputError(f"{edges}: column {shown(links.weight)} cannot be the weight and ignored.")
    weight_name, weight, columns = links.values(unread, notes)
    source, destination = (side.to_numpy() for side in ends)
    merged = merge_edges(
        source, destination, frame.height, directed=directed, weight=weight, columns=columns
    )
    if merged.count is not None:
        notes.append(
            f"{edges} repeats pairs of nodes. Each pair became one edge, with the number of its "
            "rows as a feature."
        )
    data = Dataset(
        frame.height,
        merged.index,
        frame[id],
        targets=pl.DataFrame([frame[name] for name in targets]),
        node_columns=pl.DataFrame([column for column in inputs if column.name != split_column]),
        edge_columns=merged.columns,
        edge_weight=merged.weight,
        edge_count=merged.count,
        split=None if split_column is None else split_from_column(frame[split_column], origin),
        task=task,
        directed=directed,
        node_origin=origin,
        edge_origin=links.table.origin.take(merged.rows) if columns.width else Origin(str(edges)),
        edge_roles=EdgeRoles(links.source, links.target, weight_name),
        named_roles=named,
    )
    if lists is not None:
        data = _with_features(data, lists, unknown_nodes, notes)
    return replace(data, notes=tuple(notes))


def _settle_nodes(
    table: Table, links: EdgeTable, id: str | None, roles: list[str], notes: list[str]
) -> tuple[Table, str]:
    """Decide on the node table's header and id column, with the edges as evidence."""
    name = table.origin.name
    named = pl.concat([side.gather_every(len(side) // 10_000 + 1) for side in links.ends]).unique()
    if not table.has_header:
        top = pl.Series(table.frame.row(0), dtype=pl.String)
        numbers = top.cast(pl.Float64, strict=False).is_not_null()
        if top[0] and (numbers[0] or any((side == top[0]).any() for side in links.ends)):
            notes.append(f"{name} has no header, so its columns are column_1, column_2, ...")
        else:
            table = table.with_header()
    if table.frame.is_empty():
        raise InputError(f"{name} has a header and no rows.")

    columns = table.frame.columns
    if id is None:
        column = node_ids.choose_id(table, named, [find(r, columns) or r for r in roles], notes)
    else:
        column = require(id, columns, "--id", name)
    if advice := node_ids.better_id(table, column, named):
        if id is None:
            raise InputError(advice)
        notes.append(advice)

    last = table.frame[column][-1] or ""
    is_total = last.casefold().rstrip(":") in ("total", "totals", "grand total", "sum")
    if is_total and not any((side == last).any() for side in links.ends):
        raise table.origin.error(
            table.frame.height - 1, f"{shown(last)} is a row of totals, not a node. Remove it."
        )
    node_ids.check_ids(table, column)
    return table, column


def _link(
    frame: pl.DataFrame,
    id: str,
    links: EdgeTable,
    lists: FeatureIds | None,
    unknown_nodes: str,
    where: str,
    notes: list[str],
) -> tuple[pl.DataFrame, EdgeTable, list[pl.Series]]:
    """The node row at each end of each edge, after dealing with ids that have no row."""
    ends = [node_ids.locate(side, frame[id]) for side in links.ends]
    lost = ends[0].is_null() | ends[1].is_null()
    row = first(lost)
    if unknown_nodes == "add":
        unseen = (
            side.set(rows.is_not_null(), None) for side, rows in zip(links.ends, ends, strict=True)
        )
        new = frame[id].clear() if row is None else node_ids.in_order_of_appearance(*unseen)
        if lists is not None:
            absent = node_ids.locate(lists.nodes, pl.concat([frame[id], new])).is_null()
            new = pl.concat([new, lists.nodes.filter(absent)])
        if len(new):
            notes.append(f"Added {counted(len(new), 'node')} that {where} lacks, with empty cells.")
            frame = pl.concat([frame, new.to_frame(id)], how="diagonal")
            ends = [node_ids.locate(side, frame[id]) for side in links.ends]
    elif row is not None and unknown_nodes == "drop":
        notes.append(f"Dropped {counted(int(lost.sum()), 'edge')} to nodes that {where} lacks.")
        links = replace(links, table=links.table.filter(~lost))
        ends = [rows.filter(~lost) for rows in ends]
    elif row is not None:
        value = links.ends[0 if ends[0][row] is None else 1][row]
        raise links.table.origin.error(
            row,
            f"node {shown(value)} is not in column {shown(id)} of {where} "
            f"({lost.sum():,} of {counted(len(lost), 'edge')} name such a node)."
            f"{node_ids.near_miss(value, frame[id])} {_UNKNOWN.format('edges')}",
        )
    return frame, links, ends


def _with_features(data: Dataset, lists: FeatureIds, unknown: str, notes: list[str]) -> Dataset:
    rows = node_ids.locate(lists.nodes, data.ids)
    if (row := first(rows.is_null())) is not None:
        where, value = data.node_origin.name, lists.nodes[row]
        if unknown == "error":
            raise lists.error(
                row,
                f"node {shown(value)} is not in column {shown(data.ids.name)} of {where}."
                f"{node_ids.near_miss(value, data.ids)} {_UNKNOWN.format('entries')}",
            )
        notes.append(
            f"Dropped the features of {counted(rows.null_count(), 'node')} that {where} lacks."
        )
    if missing := data.num_nodes - rows.drop_nulls().n_unique():
        notes.append(f"{lists.name} lists no features for {counted(missing, 'node')}.")
    matrix, names = lists.matrix(rows, data.num_nodes)
    return replace(data, node_matrix=matrix, feature_ids=names)
