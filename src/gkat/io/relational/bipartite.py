"""One set of ids or two: is source 1 the same node as target 1?"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gkat.data.endpoints import names_endpoints, numbered_endpoints, side
from gkat.data.ids import coverage
from gkat.data.names import unused, words
from gkat.data.node_words import thing
from gkat.data.origin import Origin
from gkat.errors import InputError
from gkat.io.relational.edge_table import RawEdges
from gkat.io.relational.infer import Roles
from gkat.io.relational.node_table import Nodes, owner
from gkat.notes import note
from gkat.words import shown

_ENOUGH = 10
_FLAGS = "Pass --bipartite if they differ, or --no-bipartite if they are one node."
_TAKEN_AS_ONE = "which is taken as one node. Pass --bipartite if they are two."
_NAME_IT = "To settle it, name each table's id column like the column of the edges that it serves."


def with_sides(
    parts: Sequence[Nodes], edges: Sequence[RawEdges], roles: Roles
) -> tuple[list[Nodes], list[RawEdges]]:
    """Edge tables of two sets get their `scopes`, and a set without a table gets one of its ids."""
    own = len(parts)
    parts, tables = list(parts), []
    for raw in edges:
        if _two_sets(raw, parts[:own], roles, alone=len(edges) == 1):
            places = _owners(raw, parts, own, roles)
            for i, ids in enumerate(raw.endpoints):
                if (place := places[i]) is None:
                    place = places[i] = len(parts)
                    name = unused(_type_name(raw, i), [part.name for part in parts])
                    parts.append(_bare(ids.clear(), name, raw))
                if place >= own:
                    parts[place] = _bare(pl.concat([parts[place].ids, ids]), parts[place].name, raw)
            source, target = (parts[place or 0].name for place in places)
            raw = replace(raw, scopes=(source, target))
        tables.append(raw)
    for raw in tables:  # A table of friends may name users who have rated nothing.
        for ids in () if raw.scopes else raw.endpoints:
            if (place := owner(ids.name, parts)) is not None and place >= own:
                parts[place] = _bare(pl.concat([parts[place].ids, ids]), parts[place].name, raw)
    return parts, tables


def _bare(ids: pl.Series, name: str, raw: RawEdges) -> Nodes:
    frame = ids.unique(maintain_order=True).to_frame("id")
    return Nodes(frame, Origin(raw.origin.name), True, id="id", name=name)


def _type_name(raw: RawEdges, place: int) -> str:
    column = (raw.source, raw.target)[place]
    name = "_".join(word for word in words(column) if word not in ("id", "start", "end"))
    return name if name and raw.has_header else ("source", "target")[place]


def _owners(raw: RawEdges, parts: Sequence[Nodes], own: int, roles: Roles) -> list[int | None]:
    """The table of the sources and that of the targets: as in training, by name, or by ids."""
    places = [owner(column, parts) for column in (raw.source, raw.target)]
    places = [None, None] if places[0] == places[1] else places
    if own and (sides := roles.sides(raw.frame.columns)):
        types = roles.node_types({part.name: part.spec(roles) for part in parts[:own]}, True)[0]
        added = [place if place is not None and place >= own else None for place in places]
        return [types.index(s) if s in types else p for s, p in zip(sides, added, strict=True)]
    for place in (place for place in range(own) if place not in places):
        if free := [i for i in (0, 1) if places[i] is None]:
            ids, ends, where = parts[place].ids, raw.endpoints, parts[place].origin.name
            fit = {i: (coverage(ids, ends[i].unique()), coverage(ends[i], ids)) for i in free}
            best = max(free, key=lambda i: fit[i])
            if not fit[best][0]:
                continue
            other = fit.get(1 - best, (0, 0))
            # Tables that were joined for having the same ids may be one for each side.
            alike = other[0] == 1 if parts[place].joined else min(np.divide(other, fit[best])) > 0.8
            if alike and own == 1 and not roles.predicting:
                raise InputError(
                    f"Columns {shown(raw.source)} and {shown(raw.target)} of {raw.origin.name} are "
                    f"two sets of nodes, and either may name those of {where}. {_NAME_IT}"
                )
            places[best] = place
            note(
                f"Column {shown(ends[best].name)} of {raw.origin.name} is taken to name the nodes "
                f"of {where}. {_NAME_IT}"
            )
    return places


def _two_sets(raw: RawEdges, parts: Sequence[Nodes], roles: Roles, alone: bool) -> bool:
    told = roles.options.bipartite
    if told is False or (told is None and (roles.predicting or len(parts) > 1)):
        return False
    names = raw.source, raw.target
    things = set(map(thing, names))
    alike = len(things) == 1 and None not in things
    if told:
        # One table may list the nodes of both sets, under distinct ids.
        both = len(parts) == 1 and all(coverage(parts[0].ids, ids) for ids in raw.endpoints)
        within = not alone and (alike or numbered_endpoints(names))
        return not (within or (both and _shared(*raw.endpoints).is_empty()))
    if alone and _adds_a_side(raw, parts, roles):
        return True
    konect = re.search(r"(?m)^% *(bip|a?sym)\b", "\n".join(raw.preamble))
    neo4j = set(re.findall(r"_ID\((\w+)\)", " ".join(names)))
    if declared := konect or neo4j:
        two = konect[1] == "bip" if konect else len(neo4j) > 1
    else:
        two = None not in things and not alike
        if None in things:
            _check_one_set(raw, bool(parts))
    if not two or (shared := _shared(*raw.endpoints)).is_empty():
        return False
    if not (declared or _named_apart(raw, shared, parts)):
        return False
    reason = "the file declares two sets of nodes" if declared else "their names show two types"
    note(
        f"{_example(raw, shared)}, but {reason}, so they stay apart. "
        "Pass --no-bipartite to merge them."
    )
    return True


def _shared(source: pl.Series, target: pl.Series) -> pl.Series:
    """This takes seconds for millions of edges, so it comes after every cheaper sign."""
    ids = source.unique()
    return ids.filter(ids.is_in(target.unique().implode()))


def _example(raw: RawEdges, shared: pl.Series) -> str:
    columns = f"{shown(raw.source)} and {shown(raw.target)} of {raw.origin.name}"
    return f"Columns {columns} both hold the id {shown(str(shared.min()))}"


def _adds_a_side(raw: RawEdges, parts: Sequence[Nodes], roles: Roles) -> bool:
    """Whether `--unknown-nodes add` would add all of one column, as devices beside accounts."""
    if not parts or roles.options.unknown_nodes != "add" or raw.frame.height < _ENOUGH:
        return False
    added = [ids for ids in raw.endpoints if not coverage(parts[0].ids, ids)]
    if len(added) != 1 or not _shared(*raw.endpoints).is_empty():
        return False
    note(
        f"{parts[0].origin.name} has no id of column {shown(added[0].name)}, so those are "
        "another type of node. Pass --no-bipartite if they are of the same."
    )
    return True


def _named_apart(raw: RawEdges, shared: pl.Series, parts: Sequence[Nodes]) -> bool:
    """Names such as `buyer` and `shop` may also be two roles of one set of nodes."""
    example = _example(raw, shared)
    if not shared.str.contains(r"^\d+$").all():  # Only numbers are equal by chance.
        note(f"{example}, {_TAKEN_AS_ONE}")
        return False
    named = any(owner(ids.name, parts, literal=True) is not None for ids in raw.endpoints)
    if parts and not named and coverage(parts[0].ids, pl.concat(raw.endpoints).unique()) == 1:
        raise InputError(
            f"{example}. Their names show two types of node, but {parts[0].origin.name} has the "
            f"ids of both. {_FLAGS}"
        )
    return True


def _check_one_set(raw: RawEdges, listed: bool) -> None:
    """Stop if the values speak of two sets and nothing else of one. Note a lesser doubt."""
    names = [raw.source, raw.target]
    columns = [ids.cast(pl.Int64, strict=False) for ids in raw.endpoints]
    if any(column.has_nulls() for column in columns):
        return
    source, target = (column.unique() for column in columns)
    if (shared := _shared(source, target)).is_empty():
        return
    example, numbers = _example(raw, shared), [source.to_numpy(), target.to_numpy()]
    usual = raw.has_header and bool(
        names_endpoints(names) or numbered_endpoints(names) or all(map(side, names))
    )
    few, many = sorted(numbers, key=np.max)
    start = min(few.min(), many.min())
    span, longer = few.max() - start + 1, many.max() - start + 1
    # The smaller set is numbered through. Of the larger, some may have no edge.
    numbered = start in (0, 1) and 0.95 * span <= len(few) > 1 and 2 * len(many) >= longer
    # In a list of parents, each child stands once.
    repeats = raw.frame.height > max(len(few), len(many))
    # User 1 has item 1 as often as any other, while in one set few nodes have a loop, or most.
    loops = (columns[0] == columns[1]).sum()
    numbered &= loops <= max(3 * raw.frame.height / len(many), len(few) / 2)
    apart = numbered and repeats and span <= (0.8 if loops else 0.5) * longer
    if apart and loops and not (usual or listed) and raw.frame.height >= _ENOUGH:
        raise InputError(f"{example}, and each is numbered from {start} on its own. {_FLAGS}")
    if apart or (raw.has_header and not usual):
        note(f"{example}, {_TAKEN_AS_ONE}")
