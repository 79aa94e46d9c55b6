"""Several node tables as one. Other nodes go below; more about the same nodes goes beside."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from gkat.data.names import GRAPHS, find, find_any, fold, stack, words
from gkat.data.origin import first, stacked_origin
from gkat.data.schema import NODE_TABLE, NodeSpec
from gkat.errors import InputError
from gkat.io.relational.edge_table import RawEdges
from gkat.io.relational.infer import Roles, coverage
from gkat.io.relational.node_table import Nodes, join, with_plain_numbers
from gkat.notes import note
from gkat.words import shown


def combine(
    tables: Sequence[Nodes], edges: list[RawEdges], roles: Roles
) -> tuple[Nodes, dict[str, NodeSpec], list[RawEdges]]:
    """All nodes, their types, and the edge tables with what they need to tell equal ids apart."""
    owners = {_owner(name, tables) for raw in edges for name in (raw.source, raw.target)} - {None}
    # Edges from one table to another show that equal ids are other nodes.
    apart = [tables[i] for i in owners if i is not None] if len(owners) > 1 else []
    labels = [t for t in tables if t not in apart and _only_labels(t, tables, roles)]
    labels = labels[1:] if len(labels) == len(tables) else labels
    parts: list[Nodes] = []
    for table in (table for table in tables if table not in labels):
        twin = next((p for p in parts if table not in apart and _same_nodes(p, table)), None)
        if twin is None:
            parts.append(table)
        else:
            parts[parts.index(twin)] = join(twin, table, roles.options)

    clash = _first_clash(parts)
    specs = {}
    for part in parts:
        inputs = [c for c in part.frame.columns if not find_any(roles.labels, [c])]
        specs[part.name] = NodeSpec(inputs, part.id)
    types, several = roles.node_types(specs, apart=clash is not None)
    nodes = _stacked(parts, types, several, roles) if several or len(parts) > 1 else parts[0]
    if clash is not None:
        edges = [_scoped(raw, parts, types, clash) for raw in edges]
        nodes = replace(nodes, scope=NODE_TABLE)
        note("The node tables share ids, so the edges' column names say which is meant.")
    for table in labels:
        if clash is not None:
            raise InputError(f"{clash}, so {table.origin.name} is unclear. Join it to its table.")
        nodes = join(nodes, table, roles.options)
    return nodes, {name: specs[parts[types.index(name)].name] for name in types}, edges


def _owner(column: str, tables: Sequence[Nodes]) -> int | None:
    """The one table that an edge column is named after, as `from_account` is after accounts.csv."""

    def stems(text: str) -> set[str]:
        plain = (word for word in words(text) if word not in ("id", "node", "nodes", "key", "no"))
        return {word.removesuffix("s").removesuffix("e").rstrip("iy") for word in plain}

    for fits in (
        lambda table: fold(table.id) == fold(column),
        lambda table: stems(column) & stems(f"{table.name} {table.id}"),
    ):
        if len(found := [i for i, table in enumerate(tables) if fits(table)]) == 1:
            return found[0]
    return None


def _only_labels(table: Nodes, tables: Sequence[Nodes], roles: Roles) -> bool:
    columns = [name for name in table.frame.columns if name != table.id]
    labels = [*roles.labels, "split"]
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


def _stacked(parts: Sequence[Nodes], types: list[str], several: bool, roles: Roles) -> Nodes:
    options = roles.options
    id = parts[0].id if len({fold(part.id) for part in parts}) == 1 else "id"
    shared = [*roles.labels, *options.ignore, options.graph_column or "", *GRAPHS, "split"]
    frames = []
    for part, node_type in zip(parts, types, strict=True):
        frame = with_plain_numbers(part, [part.id, *options.ignore])
        # An account's `level` and a merchant's need not mean the same, or have one type.
        own = [c for c in frame.columns if several and not find_any(shared, [c])]
        frame = frame.rename({name: f"{node_type}.{name}" for name in own} | {part.id: id})
        frames.append(frame.with_columns(pl.lit(node_type).alias(NODE_TABLE)) if several else frame)
    origin = stacked_origin([p.origin for p in parts], [len(p.ids) for p in parts])
    return Nodes(stack(frames), origin, id=id)


def _scoped(raw: RawEdges, parts: Sequence[Nodes], types: list[str], clash: str) -> RawEdges:
    scopes = []
    for column in (raw.source, raw.target):
        owner = _owner(column, parts)
        if owner is None or len(set(types)) < len(types):
            raise InputError(
                f"{clash}, and column {shown(column)} of {raw.origin.name} does not say "
                "which is meant. Make the ids distinct, name the column after its table (such as "
                f"{shown(parts[-1].name + '_id')}), or join tables about the same nodes into one."
            )
        scopes.append(types[owner])
    return replace(raw, scopes=(scopes[0], scopes[1]))
