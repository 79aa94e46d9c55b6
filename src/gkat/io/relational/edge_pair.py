"""Which two columns hold an edge's source and target. A guess is checked against their values."""

from collections.abc import Sequence
from itertools import combinations

import polars as pl

from gkat.data.endpoints import numbered_endpoints, side, worded_endpoints
from gkat.data.ids import coverage
from gkat.data.names import ID_LIKE, WEIGHTS, find, find_any
from gkat.data.parse.dates import looks_like_dates
from gkat.data.parse.text import spell
from gkat.errors import InputError
from gkat.io.relational.edge_forms import AS_LISTED
from gkat.io.relational.infer import Pair, Roles
from gkat.io.tables.comments import outline
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import listed, shown

_ROWS, _COLUMNS = 200_000, 12
"""How much of a table a guess is checked against."""
_ENOUGH = 20
"""With fewer rows or values, numbers may look like ids by chance."""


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
    if (numbered := numbered_endpoints(fitting)) and (one is None or one in numbered):
        return numbered
    if table.frame.is_empty() and len(names) > 1:  # Without edges, any two will do.
        source, target = sorted(names, key=lambda name: name != one)[:2]
        return source, target
    raise InputError(
        f"{table.origin.name}: it is not clear which two of the columns "
        f"{listed(table.frame.columns)} hold an edge's source and target. Name them source and "
        "target, or pass --edge-source and --edge-target."
    )


def _by_place(table: Table, nodes: Sequence[Table], names: list[str]) -> list[str]:
    """The first two columns, unless the values show that others hold the ids."""
    usual, frame, where = names[:2], table.frame.head(_ROWS), table.origin.name
    if len(names) < 3:
        return usual
    values = {name: frame[name].drop_nulls().unique() for name in names[:_COLUMNS]}
    whole = [name for name in values if not frame[name].has_nulls()]
    if nodes:
        fitting = fitting_columns(frame, whole, nodes)
        if len(fitting) == 2 and not set(usual) <= set(fitting):
            return fitting

    def overlap(pair: Sequence[str]) -> float:
        a, b = (values[name] for name in pair)
        return int(a.is_in(b.implode()).sum()) / max(len(a), len(b), 1)

    one, two, three = names[:3]
    worded = {name: values[name].str.contains(r"^\D*\pL").all() for name in values}
    best = max(map(list, combinations(whole, 2)), key=overlap, default=usual)
    lone = [name for name in usual if name not in best]
    few = min(len(values[name]) for name in best)
    if not overlap(usual) and overlap(best) and len(lone) == 1:
        # A relation between the two nodes, or a date or an id before them.
        # Ratings may be among the ids by chance, and words cannot.
        relation = worded[lone[0]] and len(values[lone[0]]) <= few
        relation &= overlap(best) >= 0.25 or all(map(worded.get, best))
        leading = lone == [one] and (looks_like_dates(frame[one]) or all(map(worded.get, best)))
        if relation or leading:
            return best
    if nodes and not set(best) <= set(fitting):
        best = usual
    doubt = None
    if few >= _ENOUGH and overlap(best) >= max(0.5, 2 * overlap(usual)):
        doubt = best
    elif not (nodes or overlap(usual)) and worded[two] and three in whole:
        count, looks = len(values[two]), [set(map(outline, values[n].head(50))) for n in names[:3]]
        fewest = 2 * count <= min(len(values[one]), len(values[three])) and worded[three]
        between = count < len(values[three]) and looks[0] & looks[2] and not looks[0] & looks[1]
        doubt = [one, three] if (fewest or between) and not looks_like_dates(frame[three]) else None
    if doubt:
        raise InputError(
            f"{where} has no header, and {doubt[0]} and {doubt[1]} look more like the nodes of an "
            f"edge than the first two columns do. Pass --edge-source {doubt[0]} --edge-target "
            f"{doubt[1]}, or --edge-source {one} --edge-target {two}."
        )
    alike = (len(v) >= frame.height / 2 and overlap([one, n]) >= 0.5 for n, v in values.items())
    inside = (coverage(values[one], v) == 1 for v in values.values())
    if len(values[one]) == frame.height >= _ENOUGH and all(alike) and all(inside):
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
