"""A table with a row for each edge: its source, target, weight and feature columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gkat.data.edges import EdgeTable
from gkat.data.endpoints import names_endpoints, side, worded_endpoints
from gkat.data.names import ID_LIKE, WEIGHTS, check_roles, find, find_any, found, require
from gkat.data.origin import Origin, first
from gkat.data.parse.numbers import infer_numbers, require_numbers
from gkat.data.parse.text import spell
from gkat.data.schema import EdgeSpec
from gkat.errors import InputError
from gkat.io.arrays import MAX_WEIGHT, WEIGHT_RANGE
from gkat.io.relational.infer import Pair, Roles, all_text, coverage, read_cells, with_text
from gkat.io.source import Source
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import listed, shown

_NAME_THEM = (
    "Give the file a header that names the columns source and target, "
    "or pass --edge-source and --edge-target."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class RawEdges(Table):
    """An edge table as it was read. Linking turns the ids of its `endpoints` into node rows."""

    source: str = "source"
    target: str = "target"
    weight: str | None
    """The column of weights, if the user, the model or the file names one."""
    graph: str | None = None
    """The column that names each edge's graph."""
    name: str = "edges"
    scopes: tuple[str, str] | None = None
    """The node types of the source and the target, where ids alone do not tell."""

    @property
    def endpoints(self) -> tuple[pl.Series, pl.Series]:
        return self.frame[self.source], self.frame[self.target]

    @property
    def others(self) -> list[str]:
        return [c for c in self.frame.columns if c not in (self.source, self.target, self.graph)]

    def parsed(self, unread: Sequence[str], roles: Roles) -> tuple[EdgeTable, EdgeSpec]:
        """Of linked edges, with numbers parsed so that rows can merge."""
        frame, origin, options = self.frame, self.origin, roles.options
        given = filter(None, [options.edge_source, options.edge_target, options.edge_weight])
        named, ignored = found(given, frame.columns), found(options.ignore, self.others)
        if self.weight in ignored and self.weight in named:
            raise InputError(
                f"{origin.name}: column {shown(self.weight)} cannot be the weight and ignored."
            )
        names = [
            name for name in self.others if name not in (*ignored, *found(unread, self.others))
        ]
        name = self.weight if self.weight in names else find_any(WEIGHTS, names)
        if name is None and not self.has_header and names[:1] == ["column_3"]:
            values = infer_numbers(frame[names[0]], origin)
            if values is not None and (values >= 0).fill_null(False).all():
                name = names[0]
                note(f"{origin.name} has no header; its third column is the weight.")
        columns = []
        for column in (frame[other] for other in names if other != name):
            # No fault in a column that a model does not take stops a prediction.
            values = infer_numbers(column, origin) if roles.is_edge_input(column.name) else None
            columns.append(column if values is None else values)
        weight = None if name is None else edge_weights(frame[name], origin, name == self.weight)
        if not (columns or unread):  # No later message needs the lines, which take memory.
            origin = Origin(origin.name)
        index = np.stack([column.to_numpy() for column in self.endpoints])
        name = None if weight is None else name
        spec = EdgeSpec(frame.columns, self.source, self.target, name, named)
        return EdgeTable(index, weight, pl.DataFrame(columns), origin), spec


def edge_weights(column: pl.Series, origin: Origin, named: bool) -> np.ndarray | None:
    name = column.name
    if len(column) and column.null_count() == len(column):
        note(f"Edge column {shown(name)} is empty, so the edges have no weights.")
        return None
    column = spell(column) if column.dtype == pl.Boolean else column  # True is not a weight.
    values = require_numbers(column, origin, "Correct the cell.")
    if (row := first(~values.is_between(0, MAX_WEIGHT).fill_null(False))) is not None:
        value = "empty" if column[row] is None else shown(spell(column)[row])
        advice = (
            "Correct it, or take the weights from another column with --edge-weight."
            if named
            else f"Correct it, rename column {shown(name)} to make it an edge feature, "
            f"or pass --ignore {name}."
        )
        raise origin.error(row, f"the weight is {value}, but it must be {WEIGHT_RANGE}. {advice}")
    return values.to_numpy()


def read_edge_table(
    name: str,
    file: Source,
    nodes: Sequence[Table],
    graph_names: Sequence[str],
    roles: Roles,
    alone: bool,
) -> RawEdges:
    """A table that is `alone` must have the columns that the options name."""
    flags = {
        "--edge-source": roles.options.edge_source,
        "--edge-target": roles.options.edge_target,
        "--edge-weight": roles.options.edge_weight,
    }
    named = list(filter(None, flags.values()))
    table = read_cells(file, named, lambda r: bool(roles.known_pairs(r)) or names_endpoints(r))
    if table.frame.width < 2:
        raise table.origin.error(
            0, "an edge needs two cells, separated by a comma, a semicolon, a tab or spaces."
        )
    if not table.has_header and edges_have_header(table, nodes):
        table = table.with_header()
    if not table.has_header and table.frame.width > 2 and (table.frame[0, 2] or "").startswith("{"):
        raise table.origin.error(
            0, "the edge data is a Python dict. Write one column a value, below a header."
        )
    graph = find_any(graph_names, table.frame.columns)
    columns = [name for name in table.frame.columns if name != graph]
    source, target, weight = given = [
        column and (require(column, columns, flag, file.name) if alone else find(column, columns))
        for flag, column in flags.items()
    ]
    check_roles([*filter(None, given)], table.origin.name, "the source, the target and the weight")
    if weight is None and roles.weight(columns) not in given:
        weight = roles.weight(columns)
    if source is None or target is None:
        free = [column for column in columns if column != weight]
        source, target = _find_pair(table, nodes, free, source, target, roles)
    table = with_text(table, source, target, graph)
    for column in source, target:
        if (row := first(table.frame[column].is_null())) is not None:
            cause = f"the edge has no node in column {shown(column)}."
            raise table.origin.error(row, f"{cause} Fill it in, or remove the row.")
    return RawEdges(
        **vars(table), source=source, target=target, weight=weight, graph=graph, name=name
    )


def _find_pair(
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
    if not known and table.has_header and table.frame.height:
        note(
            f"Edges run from column {shown(pair[0])} to column {shown(pair[1])}. "
            "Pass --edge-source and --edge-target to name others."
        )
    return pair


def _guess_pair(table: Table, nodes: Sequence[Table], columns: list[str], one: str | None) -> Pair:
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
        f"{listed(table.frame.columns)} hold an edge's source and target. Name them source and "
        "target, or pass --edge-source and --edge-target."
    )


def edges_have_header(table: Table, nodes: Sequence[Table]) -> bool:
    """Whether a first row without any of the usual names is a header or an edge."""
    frame, nodes = table.frame, [all_text(other) for other in nodes]
    top = pl.Series(frame.row(0), dtype=pl.String)
    ids = top.head(2).drop_nulls()
    if len(ids) < 2:
        return True
    holders = [[t for t in nodes if any((column == id).any() for column in t.frame)] for id in ids]
    # A node table's first row may be a header too, with the same names: `account_id,shop_id`.
    below = any(
        (column.slice(not t.has_header) == id).any()
        for id, tables in zip(ids, holders, strict=True)
        for t in tables
        for column in t.frame
    )
    if all(holders) and below:
        return False
    if ids.cast(pl.Float64, strict=False).is_not_null().any():
        return False
    if any(coverage(frame.to_series(i).slice(1), ids) > 0 for i in (0, 1)):
        return False
    for other in table, *(t for tables in holders for t in tables if all(holders)):
        if (shown_by_types := _header_by_types(other.frame)) is not None:
            return shown_by_types
    if all(holders):
        if any(map(ID_LIKE.search, ids)) != ids.str.contains(r"\d").any():
            return any(map(ID_LIKE.search, ids))
    elif nodes:
        # With one known id it is an edge, and the other is reported later.
        return not any(coverage(c.slice(not t.has_header), ids) for t in nodes for c in t.frame)
    raise table.origin.error(0, f"{listed(list(ids))} may be a header or an edge. {_NAME_THEM}")


def _header_by_types(frame: pl.DataFrame) -> bool | None:
    """A word above numbers shows a header, and else a number shows that there is none."""
    top = pl.Series(frame.row(0), dtype=pl.String)
    for word, column in zip(top.str.contains(r"^\D*\pL"), frame.slice(1, 1000), strict=True):
        if word and column.null_count() < len(column) and not column.str.contains(r"\pL").any():
            return True
    return False if top.cast(pl.Float64, strict=False).is_not_null().any() else None
