"""A table with a row for each edge: which columns are its ends, its weight and its features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gkat.data.dataset import EdgeRoles
from gkat.data.names import (
    ID_LIKE,
    WEIGHTS,
    find,
    find_any,
    find_endpoints,
    listed,
    require,
    side,
    worded_endpoints,
)
from gkat.data.origin import first, shown
from gkat.data.parse.numbers import infer_numbers, require_numbers
from gkat.errors import InputError
from gkat.io.arrays import MAX_WEIGHT, WEIGHT_RANGE
from gkat.io.node_ids import coverage
from gkat.io.source import Source
from gkat.io.tables.table import Table, read_table
from gkat.notes import note

_NAME_THEM = (
    "Give the file a header that names the columns source and target, "
    "or pass --edge-source and --edge-target."
)


@dataclass(frozen=True, eq=False)
class EdgeTable:
    table: Table
    source: str
    target: str
    weight: str | None
    """The column of weights, if the user or the model names one."""
    graph: str | None = None
    """The column that names each edge's graph."""
    scopes: tuple[str, str] | None = None
    """The node tables of the two ends, where ids alone do not tell."""
    name: str = "edges"

    @property
    def ends(self) -> tuple[pl.Series, pl.Series]:
        return self.table.frame[self.source], self.table.frame[self.target]

    @property
    def others(self) -> list[str]:
        return [
            c for c in self.table.frame.columns if c not in (self.source, self.target, self.graph)
        ]

    def values(
        self, ignore: Sequence[str], needed: Sequence[str] | None
    ) -> tuple[str | None, np.ndarray | None, pl.DataFrame]:
        """The weights' column and values, and the other columns, parsed so that they can merge.

        If a model says which are `needed`, no fault in another stops a prediction.
        """
        frame, origin = self.table.frame, self.table.origin
        names = [name for name in self.others if name not in ignore]
        name = self.weight if self.weight in names else find_any(WEIGHTS, names)
        if name is None and not self.table.has_header and names[:1] == ["column_3"]:
            values = infer_numbers(frame[names[0]], origin)
            if values is not None and (values >= 0).fill_null(False).all():
                name = names[0]
                note(f"{origin.name} has no header; its third column is the weight.")
        columns = []
        for column in (frame[other] for other in names if other != name):
            wanted = needed is None or find_any(needed, [column.name])
            values = infer_numbers(column, origin) if wanted else None
            columns.append(column if values is None else values)
        weights = None if name is None else self._weights(name)
        return None if weights is None else name, weights, pl.DataFrame(columns)

    def _weights(self, name: str) -> np.ndarray | None:
        column, origin = self.table.frame[name], self.table.origin
        if len(column) and column.null_count() == len(column):
            note(f"Edge column {shown(name)} is empty, so the edges have no weights.")
            return None
        values = require_numbers(column, origin, "Correct the cell.")
        if (row := first(~values.is_between(0, MAX_WEIGHT).fill_null(False))) is not None:
            value = "empty" if column[row] is None else shown(column[row])
            advice = (
                "Correct it, or take the weights from another column with --edge-weight."
                if name == self.weight
                else f"Correct it, rename column {shown(name)} to make it an edge feature, "
                f"or pass --ignore {name}."
            )
            raise origin.error(
                row, f"the weight is {value}, but it must be {WEIGHT_RANGE}. {advice}"
            )
        return values.to_numpy()


def read_edge_table(
    file: Source,
    nodes: Sequence[Table],
    named: EdgeRoles,
    stored: Sequence[EdgeRoles],
    graph_names: Sequence[str],
    alone: bool,
) -> EdgeTable:
    """A table that is `alone` must have the `named` columns. A model's are used if it has them."""

    def is_header(cells: Sequence[str]) -> bool:
        given = filter(None, (named.source, named.target, named.weight))
        known = find_endpoints(cells) or worded_endpoints(cells)
        return bool(known or find_any(given, cells) or any(_trained_ends(r, cells) for r in stored))

    table = read_table(file, is_header)
    if table.frame.width < 2:
        raise table.origin.error(
            0, "an edge needs two cells, separated by a comma, a semicolon, a tab or spaces."
        )
    if not table.has_header and _starts_with_header(table, nodes):
        table = table.with_header()
    if not table.has_header and table.frame.width > 2 and (table.frame[0, 2] or "").startswith("{"):
        raise table.origin.error(
            0, "the edge data is a Python dict. Write one column a value, below a header."
        )
    graph = find_any(graph_names, table.frame.columns)
    columns = [name for name in table.frame.columns if name != graph]
    trained = next((r for r in stored if _trained_ends(r, columns)), [*stored, EdgeRoles()][0])
    options = {
        "--edge-source": named.source,
        "--edge-target": named.target,
        "--edge-weight": named.weight,
    }
    source, target, weight = given = [
        name and (require(name, columns, option, file.name) if alone else find(name, columns))
        for option, name in options.items()
    ]
    if twice := [name for name in given if name and given.count(name) > 1]:
        raise InputError(
            f"{table.origin.name}: column {shown(twice[0])} can be only one of the source, "
            "the target and the weight."
        )
    if weight is None and trained.weight and find(trained.weight, columns) not in given:
        weight = find(trained.weight, columns)
    if source is None or target is None:
        free = [name for name in columns if name != weight]
        ends = _find_ends(table, nodes, free, EdgeRoles(source, target), trained)
    else:
        ends = source, target
    for name in ends:
        if (row := first(table.frame[name].is_null())) is not None:
            raise table.origin.error(
                row, f"the edge has no node in column {shown(name)}. Fill it in, or remove the row."
            )
    return EdgeTable(table, *ends, weight, graph)


def _starts_with_header(table: Table, nodes: Sequence[Table]) -> bool:
    """Whether a first row without any of the usual names is a header or an edge."""
    frame = table.frame
    top = pl.Series(frame.row(0), dtype=pl.String)
    ends = top.head(2).drop_nulls()
    if len(ends) < 2:
        return True
    holders = [
        [t for t in nodes if any((column == end).any() for column in t.frame)] for end in ends
    ]
    # A node table's first row may be a header too, with the same names: `account_id,shop_id`.
    below = any(
        (column.slice(not t.has_header) == end).any()
        for end, tables in zip(ends, holders, strict=True)
        for t in tables
        for column in t.frame
    )
    if all(holders) and below:
        return False
    if ends.cast(pl.Float64, strict=False).is_not_null().any():
        return False
    if any(coverage(frame.to_series(i).slice(1), ends) > 0 for i in (0, 1)):
        return False
    for other in table, *(t for tables in holders for t in tables if all(holders)):
        if (shown_by_types := _header_by_types(other.frame)) is not None:
            return shown_by_types
    if all(holders):
        if any(map(ID_LIKE.search, ends)) != ends.str.contains(r"\d").any():
            return any(map(ID_LIKE.search, ends))
    elif nodes:
        # With one known end it is an edge, whose other end is reported later.
        return not any(coverage(c.slice(not t.has_header), ends) for t in nodes for c in t.frame)
    raise table.origin.error(0, f"{listed(list(ends))} may be a header or an edge. {_NAME_THEM}")


def _header_by_types(frame: pl.DataFrame) -> bool | None:
    """A word above numbers shows a header, and else a number shows that there is none."""
    top = pl.Series(frame.row(0), dtype=pl.String)
    for word, column in zip(top.str.contains(r"^\D*\pL"), frame.slice(1, 1000), strict=True):
        if word and column.null_count() < len(column) and not column.str.contains(r"\pL").any():
            return True
    return False if top.cast(pl.Float64, strict=False).is_not_null().any() else None


def _trained_ends(trained: EdgeRoles, columns: Sequence[str]) -> tuple[str, str] | None:
    source, target = (name and find(name, columns) for name in (trained.source, trained.target))
    return (source, target) if source and target and source != target else None


def _find_ends(
    table: Table,
    nodes: Sequence[Table],
    columns: list[str],
    named: EdgeRoles,
    trained: EdgeRoles,
) -> tuple[str, str]:
    """The source and the target, of which the user has named one at most."""
    one = named.source or named.target
    known = (_trained_ends(trained, columns), find_endpoints(columns))
    ends = next((pair for pair in known if pair and (one is None or one in pair)), None)
    guessed = ends is None
    source, target = ends or _guess_ends(table, nodes, columns, one)
    if one is not None:
        backwards = source == named.target or target == named.source
    else:
        # One name from training is enough to tell the direction.
        crossed = (trained.target, source), (trained.source, target)
        backwards = guessed and any(old and find(old, [new]) for old, new in crossed)
    if backwards:
        source, target = target, source
    if guessed and table.has_header and table.frame.height:
        note(
            f"Edges run from column {shown(source)} to column {shown(target)}. "
            "Pass --edge-source and --edge-target to name others."
        )
    return source, target


def _guess_ends(
    table: Table, nodes: Sequence[Table], columns: list[str], one: str | None
) -> tuple[str, str]:
    names = [name for name in columns if name == one or not find_any(WEIGHTS, [name])]
    fitting = names if table.has_header else names[:2]
    if table.has_header and len(columns) > 2 and nodes:
        sample = table.frame.head(2000)
        keys = [c for t in nodes for c in t.frame if c.n_unique() >= 0.95 * len(c)]
        fitting = [
            n for n in names if n == one or any(coverage(key, sample[n]) >= 0.5 for key in keys)
        ]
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
    if table.frame.is_empty() and len(names) > 1:  # Without edges, any two will do.
        source, target = sorted(names, key=lambda name: name != one)[:2]
        return source, target
    raise InputError(
        f"{table.origin.name}: it is not clear which two of the columns "
        f"{listed(table.frame.columns)} hold the ends of an edge. Name them source and target, "
        "or pass --edge-source and --edge-target."
    )
