"""Which two columns hold an edge's source and target. A guess is checked against their values."""

from collections.abc import Sequence
from itertools import combinations

import polars as pl

from gkat.data.endpoints import numbered_endpoints, side, worded_endpoints
from gkat.data.ids import coverage
from gkat.data.names import ID_LIKE, WEIGHTS, find, find_any
from gkat.data.parse.text import spell
from gkat.errors import InputError
from gkat.io.relational.edge_forms import AS_LISTED
from gkat.io.relational.infer import Pair, Roles
from gkat.io.relational.places import Places
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import listed, shown

_ROWS, _COLUMNS = 200_000, 12
"""How much of a table a guess is checked against."""


def find_pair(
    table: Table,
    nodes: Sequence[Table],
    columns: list[str],
    source: str | None,
    target: str | None,
    roles: Roles,
) -> Pair:
    """The user has named one of the source and the target at most."""
    one = source or target
    known = [pair for pair in roles.known_pairs(columns) if one is None or one in pair]
    pair = known[0] if known else _guess_pair(table, nodes, columns, one)
    if pair[0] == target or pair[1] == source:
        pair = pair[::-1]
    elif not known and one is None:
        pair = roles.oriented(pair, columns)
    by_place = not table.has_header and set(pair) == set(columns[:2])
    if not known and not by_place and table.frame.height:
        note(
            f"Edges run from column {shown(pair[0])} to column {shown(pair[1])}. "
            "Pass --edge-source and --edge-target to name others."
        )
    return pair


def _guess_pair(table: Table, nodes: Sequence[Table], columns: list[str], one: str | None) -> Pair:
    names = [name for name in columns if name == one or not find_any(WEIGHTS, [name])]
    fitting = names if table.has_header else names[:2] if one else _by_place(table, nodes, names)
    if table.has_header and len(columns) > 2 and nodes:
        fitting = fitting_columns(table.frame, names, nodes)
        fitting = [name for name in names if name == one or name in fitting]
    if len(fitting) == 3 and fitting[0] != one and _counts_rows(table.frame[fitting[0]]):
        fitting = fitting[1:]
    if len(fitting) == 2 and (one is None or one in fitting):
        source, target = sorted(fitting, key=side)
        return source, target
    worded = worded_endpoints(fitting if len(fitting) > 2 else names)
    if len(pairs := [pair for pair in worded if one is None or one in pair]) == 1:
        return pairs[0]
    # `account_id` and `merchant_id`, beside numbers that happen to be ids as well.
    headers = [
        t.frame.columns if t.has_header else list(filter(None, t.frame.row(0))) for t in nodes
    ]
    links = [n for n in fitting if ID_LIKE.search(n) and any(find(n, row) for row in headers)]
    for pair in links, sorted(filter(side, fitting if nodes else ()), key=side):
        if len(pair) == 2 and side(pair[0]) == -side(pair[1]) and (one is None or one in pair):
            source, target = sorted(pair, key=side)
            return source, target
    numbered = numbered_endpoints(fitting)
    if numbered and (one is None or one in numbered) and _leads(numbered, fitting, table.frame):
        return numbered
    if table.frame.is_empty() and len(names) > 1:  # Without edges, any two will do.
        source, target = sorted(names, key=lambda name: name != one)[:2]
        return source, target
    raise InputError(
        f"{table.origin.name}: it is not clear which two of the columns "
        f"{listed(table.frame.columns)} hold an edge's source and target. Name them source and "
        "target, or pass --edge-source and --edge-target."
    )


def _leads(pair: Pair, names: list[str], frame: pl.DataFrame) -> bool:
    """Whether it is like `protein1,protein2,score`, and not like `home,away,goals1,goals2`."""
    before = [n for n in names[: max(map(names.index, pair))] if n not in pair]
    keys = (n for n in before if ID_LIKE.search(n) or _counts_rows(frame[n]))
    others = len(before) - sum(frame[name].is_unique().all() for name in keys)
    numbers = pl.concat(spell(frame[n].head(_ROWS)) for n in pair).cast(pl.Float64, strict=False)
    if numbers.is_null().all():
        return others < 2
    return not others and (numbers % 1 == 0).all()


def _by_place(table: Table, nodes: Sequence[Table], names: list[str]) -> list[str]:
    """The first two columns, unless the values show that others hold the ids."""
    usual, frame, where = names[:2], table.frame.head(_ROWS), table.origin.name
    if len(names) < 3:
        return usual
    columns = Places(frame, names[:_COLUMNS])
    best = max(map(list, combinations(columns.whole, 2)), key=columns.overlap, default=usual)
    fitting = fitting_columns(frame, columns.whole, nodes) if nodes else names
    if nodes and len(fitting) == 2 and not set(usual) <= set(fitting):
        return fitting
    if columns.surely(best):
        return best
    one, two, three = names[:3]
    rival = best if set(best) <= set(fitting) and columns.rivals(best) else None
    if not (rival or nodes) and columns.may_be_relation():
        if columns.ends_are_alike():
            rival = [one, three]
        else:
            note(
                f"Edges run from {one} to {two} of {where}, which has few values, such as "
                f"{shown(frame[0, two])}. If those are relations, pass --edge-source {one} "
                f"--edge-target {three}."
            )
    if rival:
        raise InputError(
            f"{where} has no header, and {rival[0]} and {rival[1]} may be the nodes of an edge as "
            f"well as the first two columns. Pass --edge-source {rival[0]} --edge-target "
            f"{rival[1]}, or --edge-source {one} --edge-target {two}."
        )
    if columns.list_neighbours():
        raise InputError(
            f"{where} looks like an adjacency list, since every column holds the ids of the first. "
            f"Write one edge a row, below the header source,target. {AS_LISTED}"
        )
    return usual


def fitting_columns(frame: pl.DataFrame, names: Sequence[str], nodes: Sequence[Table]) -> list[str]:
    """Those of which half the values or more are in a column of distinct values of `nodes`."""
    keys = [c for t in nodes for c in t.frame if c.n_unique() >= 0.95 * len(c)]
    return [n for n in names if any(coverage(key, frame[n].head(2000)) >= 0.5 for key in keys)]


def _counts_rows(column: pl.Series) -> bool:
    """As the index that pandas writes under no name, and R's row names."""
    numbers = spell(column).cast(pl.Int64, strict=False)
    return column.name == "column_1" and not numbers.has_nulls() and numbers.is_unique().all()
