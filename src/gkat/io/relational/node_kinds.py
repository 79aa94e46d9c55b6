"""Several node tables as one. Other nodes go below; more about the same nodes goes beside."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from gkat.data.dataset import EDGE_TABLE, NODE_TABLE, Dataset, TableKind, Tables
from gkat.data.names import GRAPHS, find, find_any, fold, words
from gkat.data.origin import first, shown
from gkat.errors import InputError
from gkat.io.node_ids import coverage
from gkat.io.options import Options
from gkat.io.relational import stacking
from gkat.io.relational.edge_table import EdgeTable
from gkat.io.relational.node_table import Nodes, join
from gkat.io.tables.table import Table
from gkat.notes import note


def combine(
    tables: Sequence[Nodes], links: Sequence[EdgeTable], options: Options
) -> tuple[Nodes, list[TableKind], list[EdgeTable]]:
    """All nodes, their kinds, and the edge tables with what they need to tell equal ids apart."""
    ends = [name for link in links for name in (link.source, link.target)]
    owners = {_owner(name, tables) for name in ends} - {None}
    # Edges from one table to another show that equal ids are other nodes.
    apart = [tables[i] for i in owners if i is not None] if len(owners) > 1 else []
    labels = [t for t in tables if t not in apart and _only_labels(t, tables, options)]
    labels = labels[1:] if len(labels) == len(tables) else labels
    parts: list[Nodes] = []
    for table in (table for table in tables if table not in labels):
        twin = next((p for p in parts if table not in apart and _same_nodes(p, table)), None)
        if twin is None:
            parts.append(table)
        else:
            parts[parts.index(twin)] = join(twin, table, options)

    clash = _first_clash(parts)
    kinds = _kinds(parts, options, apart=clash is not None)
    nodes = _stacked(parts, kinds, options)
    if clash is not None:
        links = [_scoped(link, parts, kinds, clash) for link in links]
        nodes = replace(nodes, scope=NODE_TABLE)
        note("The node tables share ids, so the edges' column names say which is meant.")
    for table in labels:
        if clash is not None:
            raise InputError(f"{clash}, so {table.origin.name} is unclear. Join it to its table.")
        nodes = join(nodes, table, options)
    return nodes, stacking.distinct(kinds), list(links)


def named_as(data: Dataset, stored: Tables | None) -> Dataset:
    """Data that was read without a model, with its tables named as they were in training."""
    if stored is None or data.tables is None:
        return data

    def renamed(
        frame: pl.DataFrame, new: list[TableKind], old: list[TableKind], column: str
    ) -> pl.DataFrame:
        if column not in frame.columns or len(old) < 2:
            return frame
        names = {kind.name: stacking.closest(kind, i, old).name for i, kind in enumerate(new)}
        columns = {f"{k.name}.{c}": f"{names[k.name]}.{c}" for k in new for c in k.columns}
        return frame.with_columns(frame[column].replace(names)).rename(columns, strict=False)

    nodes = renamed(data.node_columns, data.tables.nodes, stored.nodes, NODE_TABLE)
    edges = renamed(data.edge_columns, data.tables.edges, stored.edges, EDGE_TABLE)
    tables = None if data.row_tables is None else nodes[NODE_TABLE]
    return replace(data, node_columns=nodes, edge_columns=edges, row_tables=tables)


def _owner(end: str, tables: Sequence[Nodes]) -> int | None:
    """The one table that an edge column is named after, as `from_account` is after accounts.csv."""

    def stems(text: str) -> set[str]:
        plain = (word for word in words(text) if word not in ("id", "node", "nodes", "key", "no"))
        return {word.removesuffix("s").removesuffix("e").rstrip("iy") for word in plain}

    for fits in (
        lambda table: fold(table.id) == fold(end),
        lambda table: stems(end) & stems(f"{table.name} {table.id}"),
    ):
        if len(found := [i for i, table in enumerate(tables) if fits(table)]) == 1:
            return found[0]
    return None


def _only_labels(table: Nodes, tables: Sequence[Nodes], options: Options) -> bool:
    columns = [name for name in table.frame.columns if name != table.id]
    labels = [*options.label_columns, "split"]
    return (
        bool(columns)
        and all(find_any(labels, [name]) for name in columns)
        and any(coverage(other.ids, table.ids) for other in tables if other is not table)
    )


def _same_nodes(one: Nodes, other: Nodes) -> bool:
    shared = [c for c in other.frame.columns if c != other.id and find(c, one.frame.columns)]
    return not shared and len(one.ids) == len(other.ids) and coverage(one.ids, other.ids) == 1


def _first_clash(parts: Sequence[Nodes]) -> str | None:
    for i, later in enumerate(parts):
        for earlier in parts[:i]:
            if (row := first(later.ids.is_in(earlier.ids.implode()))) is not None:
                cause = f"the id {shown(later.ids[row])} is also in {earlier.origin.name}"
                return str(later.origin.error(row, cause))
    return None


def _kinds(parts: Sequence[Nodes], options: Options, apart: bool) -> list[TableKind]:
    def inputs(part: Nodes) -> list[str]:
        return [c for c in part.frame.columns if not find_any(options.label_columns, [c])]

    tables = [TableKind(part.name, inputs(part), part.id) for part in parts]
    if options.trained is None:
        return stacking.sort_into_kinds(tables, apart)
    stored = options.trained.tables.nodes if options.trained.tables else []
    return [stacking.closest(table, i, stored or tables[:1]) for i, table in enumerate(tables)]


def _stacked(parts: Sequence[Nodes], kinds: Sequence[TableKind], options: Options) -> Nodes:
    stored = options.trained.tables.nodes if options.trained and options.trained.tables else []
    several = len(stored or stacking.distinct(kinds)) > 1
    if len(parts) == 1 and not several:
        return parts[0]
    id = parts[0].id if len({fold(part.id) for part in parts}) == 1 else "id"
    shared = [*options.label_columns, *options.ignore, options.graph_column or "", *GRAPHS, "split"]
    frames = []
    for part, kind in zip(parts, kinds, strict=True):
        frame = stacking.with_plain_numbers(part.table, [part.id, *options.ignore])
        # An account's `level` and a merchant's need not mean the same, or have one type.
        own = [c for c in frame.columns if several and not find_any(shared, [c])]
        frame = frame.rename({name: f"{kind.name}.{name}" for name in own} | {part.id: id})
        frames.append(frame.with_columns(pl.lit(kind.name).alias(NODE_TABLE)) if several else frame)
    origin = stacking.stacked_origin([p.origin for p in parts], [len(p.ids) for p in parts])
    return Nodes(Table(stacking.stack(frames), origin, True), id)


def _scoped(
    link: EdgeTable, parts: Sequence[Nodes], kinds: Sequence[TableKind], clash: str
) -> EdgeTable:
    scopes = []
    for end in (link.source, link.target):
        owner = _owner(end, parts)
        if owner is None or len(stacking.distinct(kinds)) < len(kinds):
            raise InputError(
                f"{clash}, and column {shown(end)} of {link.table.origin.name} does not say which "
                "is meant. Make the ids distinct, name the column after its table (such as "
                f"{shown(parts[-1].name + '_id')}), or join tables about the same nodes into one."
            )
        scopes.append(kinds[owner].name)
    return replace(link, scopes=(scopes[0], scopes[1]))
