"""Several node tables as one. Other nodes go below; more about the same nodes goes beside."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from gkat.data.ids import coverage
from gkat.data.names import GRAPHS, find, find_any, fold, stack
from gkat.data.node_words import thing
from gkat.data.origin import first, stacked_origin
from gkat.data.schema import NODE_TABLE, NodeSpec
from gkat.data.split_masks import find_masks
from gkat.errors import InputError
from gkat.io.relational.bipartite import with_sides
from gkat.io.relational.edge_table import RawEdges
from gkat.io.relational.infer import Roles
from gkat.io.relational.node_table import Nodes, join, owner, with_plain_numbers
from gkat.notes import note
from gkat.words import shown


class Combined(NamedTuple):
    nodes: Nodes
    types: dict[str, NodeSpec]
    edges: list[RawEdges]
    """With what they need to tell equal ids apart."""
    bipartite: bool = False


def combine(tables: Sequence[Nodes], edges: list[RawEdges], roles: Roles) -> Combined | None:
    """None if there is no table, and the edges name one set of nodes."""
    owners = {owner(name, tables) for raw in edges for name in (raw.source, raw.target)} - {None}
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

    own, (parts, edges) = len(parts), with_sides(parts, edges, roles)
    if not parts:
        return None
    clash, bipartite = _first_clash(parts), any(raw.scopes for raw in edges)
    specs = {part.name: part.spec(roles) for part in parts}
    typed = bipartite or clash is not None or _two_sided(parts, edges, roles)
    types, several = roles.node_types(specs, apart=typed)
    type_of = dict(zip(specs, types, strict=True))
    edges = [replace(raw, sides=[type_of[name] for name in raw.scopes or ()]) for raw in edges]
    while bipartite and own == 1 and labels:  # Before the other set brings the same ids.
        parts[0] = join(parts[0], labels.pop(0), roles.options)
    nodes = _stacked(parts, types, several, roles) if several or len(parts) > 1 else parts[0]
    if clash is None:
        edges = [replace(raw, scopes=None) for raw in edges]
    else:
        edges = [_scoped(raw, parts, types, clash) for raw in edges]
        nodes = replace(nodes, scope=NODE_TABLE)
        if not bipartite:
            note("The node tables share ids, so the edges' column names say which is meant.")
    for table in labels:
        if clash is not None:
            raise InputError(f"{clash}, so {table.origin.name} is unclear. Join it to its table.")
        nodes = join(nodes, table, roles.options)
    specs = {name: specs[parts[types.index(name)].name] for name in types}
    return Combined(nodes, specs, edges, bipartite)


def _only_labels(table: Nodes, tables: Sequence[Nodes], roles: Roles) -> bool:
    columns = [name for name in table.frame.columns if name != table.id]
    labels = [*roles.labels, "split", *find_masks(table.frame).values()]
    return (
        bool(columns)
        and all(find_any(labels, [name]) for name in columns)
        and any(coverage(other.ids, table.ids) for other in tables if other is not table)
    )


def _same_nodes(one: Nodes, other: Nodes) -> bool:
    shared = [c for c in other.frame.columns if c != other.id and find(c, one.frame.columns)]
    return not shared and len(one.ids) == len(other.ids) and coverage(one.ids, other.ids) == 1


def _two_sided(parts: Sequence[Nodes], edges: Sequence[RawEdges], roles: Roles) -> bool:
    """Whether one of two tables has the target, and their names or the edges show two types."""
    labelled = [bool(find_any(roles.labels, part.frame.columns)) for part in parts]
    if sorted(labelled) != [False, True]:
        return False
    if len({thing(part.name) for part in parts} - {None}) == 2:
        return True
    ends = [(raw.frame[raw.source], raw.frame[raw.target]) for raw in edges if raw.frame.height]
    return (
        sum(len(source) for source, _ in ends) >= 10  # Fewer could do so by chance.
        and all(
            any(
                coverage(a.ids, source) == 1 == coverage(b.ids, target)
                for a, b in (parts, parts[::-1])
            )
            for source, target in ends
        )
    )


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
    if not roles.predicting:
        shared += [name for part in parts for name in find_masks(part.frame).values()]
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
    scopes, names = [], [part.name for part in parts]
    for i, column in enumerate((raw.source, raw.target)):
        place = names.index(raw.scopes[i]) if raw.scopes else owner(column, parts)
        if place is None or len(set(types)) < len(types):
            raise InputError(
                f"{clash}, and column {shown(column)} of {raw.origin.name} does not say "
                "which is meant. Name the column after its table (such as "
                f"{shown(parts[-1].name + '_id')}), pass --bipartite if sources and targets have a "
                "table each, make the ids distinct, or join tables about the same nodes into one."
            )
        scopes.append(types[place])
    return replace(raw, scopes=(scopes[0], scopes[1]))
