"""Whether the first row of a table is a header."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from gkat.data.names import ID_LIKE, find_any, listed
from gkat.data.parse.text import as_written
from gkat.errors import InputError
from gkat.io.relational.node_ids import coverage
from gkat.io.source import Source
from gkat.io.tables.table import Table, read_table
from gkat.notes import note

_NAME_THEM = (
    "Give the file a header that names the columns source and target, "
    "or pass --edge-source and --edge-target."
)


def read_cells(
    source: Source,
    known: Sequence[str],
    is_header: Callable[[Sequence[str]], bool] = lambda cells: False,
    blanks: bool = False,
) -> Table:
    """With a header if the first row has a `known` name. Otherwise all is text, as names are."""
    table = read_table(source, lambda row: bool(find_any(known, row)) or is_header(row), blanks)
    return table if table.has_header else _as_text(table)


def settle_header(table: Table, ids: Sequence[pl.Series]) -> Table:
    """Decide whether the first row is a header, with the ids that edges name as evidence."""
    name = table.origin.name
    if not table.has_header:
        top = pl.Series(table.frame.row(0), dtype=pl.String)
        numbers = top.cast(pl.Float64, strict=False).is_not_null()
        if top[0] and (numbers[0] or any((column == top[0]).any() for column in ids)):
            note(f"{name} has no header, so its columns are column_1, column_2, ...")
        else:
            table = table.with_header()
    if table.frame.is_empty():
        raise InputError(f"{name} has a header and no rows.")
    return table


def edges_have_header(table: Table, nodes: Sequence[Table]) -> bool:
    """Whether a first row without any of the usual names is a header or an edge."""
    frame, nodes = table.frame, [_as_text(other) for other in nodes]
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


def _as_text(table: Table) -> Table:
    return replace(table, frame=pl.DataFrame([as_written(c, table.origin) for c in table.frame]))
