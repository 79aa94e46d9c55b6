"""Matching the ids that edges name to the rows of a node table."""

from dataclasses import replace

import polars as pl

from gkat.data.names import ID_LIKE, IDS, find_any, found
from gkat.data.origin import first, shown
from gkat.data.parse.text import spell
from gkat.errors import InputError
from gkat.io.tables.table import Table
from gkat.notes import note


def coverage(column: pl.Series, named: pl.Series) -> float:
    """The share of the named ids that a column holds."""
    column, named = spell(column), spell(named)
    held = column.filter(column.is_in(named.implode())) if len(column) > len(named) else column
    return float(named.is_in(held.implode()).sum() / len(named) if len(named) else 1.0)


def choose_id(
    table: Table,
    named: pl.Series,
    taken: list[str],
    likely: list[str],
    noun: str = "node",
) -> str:
    """The id column: by a usual or a `likely` name, or else the one that the `named` ids fit."""
    free = [name for name in table.frame.columns if name not in taken]
    if usual := find_any(IDS, free):
        return usual
    if not free:
        raise InputError(f"{table.origin.name} has no column left for the {noun} ids. Add one.")
    if likely:  # One of several tables: a column of other values may hold more of the ids.
        free = [name for name in free if table.frame[name].is_unique().all()] or free
        free = found(likely, free) or [name for name in free if ID_LIKE.search(name)] or free
    name = max(free, key=lambda n: (coverage(table.frame[n], named), table.frame[n].n_unique()))
    note(f"Column {shown(name)} is taken as the {noun} id. Pass --id to name another.")
    return name


def better_id(table: Table, name: str, named: pl.Series) -> str | None:
    """Advice, if the edges fit another column of distinct values better than the id column."""
    own = coverage(table.frame[name], named)
    if own == 1:
        return None
    fits = {
        column.name: coverage(column, named)
        for column in table.frame
        if column.name != name and column.n_unique() >= 0.95 * len(column)
    }
    best = max(fits, key=lambda n: fits[n], default=None)
    if best is None or fits[best] <= max(own, 0.5):
        return None
    return (
        f"The edges fit column {shown(best)} of {table.origin.name} ({fits[best]:.0%} of their "
        f"ids) better than {shown(name)} ({own:.0%}): pass --id {best}."
    )


def check_ids(
    table: Table, name: str, keys: pl.Series | None = None, advice: str = "", noun: str = "node"
) -> None:
    """No id is empty, and no id, or else none of the `keys`, stands twice."""
    ids, origin = table.frame[name], table.origin
    keys = ids if keys is None else keys
    if (row := first(ids.is_null())) is not None:
        raise origin.error(
            row, f"the id in column {shown(name)} is empty. Fill it in, or remove the row."
        )
    if (row := first(~keys.is_first_distinct())) is not None:
        lines = origin.lines
        earlier = "" if lines is None else f" on {origin.unit} {lines[keys.index_of(keys[row])]}"
        raise origin.error(
            row,
            f"the id {shown(ids[row])} in column {shown(name)} is already{earlier or ' taken'}. "
            + (advice or f"Keep one row a {noun}, or pass --id to name another column."),
        )


def with_text(table: Table, *names: str | None) -> Table:
    """With these columns as text, which ids are whatever their type: 7.0 is the id `7`."""
    columns = (spell(table.frame[name]) for name in filter(None, names))
    return replace(table, frame=table.frame.with_columns(columns))


def near_miss(value: str, ids: pl.Series) -> str:
    """A hint at an id that a spreadsheet or a typist has spelt another way."""

    def loose(text: pl.Series) -> pl.Series:
        return text.str.to_lowercase().str.replace(r"\.0+$", "").str.strip_chars_start("0")

    row = first(loose(ids) == loose(pl.Series([value]))[0])
    return "" if row is None else f" It has {shown(ids[row])}, but ids must match exactly."
