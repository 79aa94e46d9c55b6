"""One set of ids or two: is source 1 the same node as target 1?"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gkat.data.endpoints import names_endpoints, numbered_endpoints, side
from gkat.data.ids import coverage
from gkat.data.names import ID_LIKE, unused, words
from gkat.data.origin import Origin
from gkat.errors import InputError
from gkat.io.relational.edge_table import RawEdges
from gkat.io.relational.infer import Roles
from gkat.io.relational.node_table import Nodes, owner
from gkat.notes import note
from gkat.words import shown

_THINGS = (
    "user person people customer client member buyer seller author actor student teacher patient "
    "doctor player voter reviewer reader listener viewer visitor employee friend account inventor",
    "item product movie film book isbn song track album anime game video recipe sku asin app ad",
    "article paper publication document doc post news page question patent",
    "shop store merchant business restaurant venue hotel place location poi",
    "group club team course class event project repo repository community",
    "tag keyword word term topic genre skill ingredient",
    "drug compound chemical",
    "gene protein",
    "disease symptom phenotype",
    "artist",
    "device",
)
"""Columns whose words stand in different lines name different types of node."""
_LINE = {word: i for i, line in enumerate(_THINGS) for word in line.split()}
_ENOUGH = 10
_FLAGS = "Pass --bipartite if they differ, or --no-bipartite if they are one node."


def with_sides(
    parts: Sequence[Nodes], edges: Sequence[RawEdges], roles: Roles
) -> tuple[list[Nodes], list[RawEdges]]:
    """Edge tables of two sets get their `scopes`, and a set without a table gets one of its ids."""
    own = len(parts)
    parts, tables = list(parts), []
    for raw in edges:
        if _two_sets(raw, parts[:own], roles, alone=len(edges) == 1):
            places = _owners(raw, parts, own)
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


def _owners(raw: RawEdges, parts: Sequence[Nodes], own: int) -> list[int | None]:
    """The table of the sources and that of the targets: by name, or else by ids, or in order."""
    places = [owner(column, parts) for column in (raw.source, raw.target)]
    places = [None, None] if places[0] == places[1] else places
    for place in (place for place in range(own) if place not in places):
        if free := [i for i in (0, 1) if places[i] is None]:
            ids, ends = parts[place].ids, raw.endpoints
            fit = {i: (coverage(ids, ends[i].unique()), coverage(ends[i], ids)) for i in free}
            best = max(free, key=lambda i: fit[i])
            if fit[best][0]:
                places[best] = place
                note(
                    f"Column {shown(raw.endpoints[best].name)} of {raw.origin.name} is taken to "
                    f"name the nodes of {parts[place].origin.name}. To say otherwise, name the "
                    "table's id column like the column of the edges."
                )
    return places


def _two_sets(raw: RawEdges, parts: Sequence[Nodes], roles: Roles, alone: bool) -> bool:
    told = roles.options.bipartite
    if told is False or (told is None and (roles.predicting or len(parts) > 1)):
        return False
    names, (source, target) = (raw.source, raw.target), (ids.unique() for ids in raw.endpoints)
    shared, things = source.filter(source.is_in(target.implode())), list(map(_things, names))
    if told:
        # One table may list the nodes of both sets, under distinct ids.
        both = len(parts) == 1 and all(coverage(parts[0].ids, ids) for ids in (source, target))
        within = things[0] & things[1] or numbered_endpoints(names)
        return not (both and shared.is_empty()) and (alone or not within)
    if shared.is_empty():
        return False
    columns = f"{shown(raw.source)} and {shown(raw.target)} of {raw.origin.name}"
    example = f"Columns {columns} both hold the id {shown(shared.min())}"
    konect = re.search(r"(?m)^% *(bip|a?sym)\b", "\n".join(raw.preamble))
    neo4j = set(re.findall(r"_ID\((\w+)\)", " ".join(names)))
    if konect or neo4j:
        two = konect[1] == "bip" if konect else len(neo4j) > 1
        reason = "the file declares two sets of nodes"
    elif all(things):
        two, reason = not things[0] & things[1], "their names show two types of node"
    else:
        _check_one_set(raw, source, target, example, bool(parts))
        return False
    if two:
        note(f"{example}, but {reason}, so they stay apart. Pass --no-bipartite to merge them.")
    return two


def _things(column: str) -> set[int]:
    return {
        _LINE[w]
        for word in words(column)
        for w in (word, word[:-1] * word.endswith("s"))
        if w in _LINE
    }


def _check_one_set(
    raw: RawEdges, source: pl.Series, target: pl.Series, example: str, listed: bool
) -> None:
    """Stop if the values speak of two sets and nothing else of one. Note a lesser doubt."""
    names = [raw.source, raw.target]
    numbers = [ids.cast(pl.Int64, strict=False).to_numpy() for ids in (source, target)]
    if any(np.isnan(ids).any() for ids in numbers):
        return
    usual = raw.has_header and bool(
        names_endpoints(names) or numbered_endpoints(names) or all(map(side, names))
    )
    start, (few, many) = min(ids.min() for ids in numbers), sorted(map(len, numbers))
    each_numbered = start in (0, 1) and all(ids.max() - start + 1 == len(ids) for ids in numbers)
    # User 1 has item 1 as often as any other, while few nodes are linked to themselves.
    loops = (raw.frame[raw.source] == raw.frame[raw.target]).any()
    apart = each_numbered and few > 1 and few <= 0.8 * many and loops
    if apart and not (usual or listed) and raw.frame.height >= _ENOUGH:
        raise InputError(f"{example}, and each is numbered from {start} on its own. {_FLAGS}")
    named = raw.has_header and not usual
    if apart or (named and (each_numbered or all(map(ID_LIKE.search, names)))):
        note(f"{example}, which is taken as one node. Pass --bipartite if they are two.")
