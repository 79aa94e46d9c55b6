"""Whether a first row without any usual name is a header, a line of sizes, or a row like others."""

import re
from collections.abc import Sequence

import polars as pl

from gkat.data.ids import coverage
from gkat.data.names import ID_LIKE
from gkat.data.node_words import names_nodes
from gkat.data.parse.dates import looks_like_dates
from gkat.errors import InputError
from gkat.io.relational.edge_forms import AS_LISTED
from gkat.io.tables.comments import shape
from gkat.io.tables.rows import Table, all_text
from gkat.notes import note
from gkat.words import counted, listed

_NAME_THEM = (
    "Give the file a header that names the columns source and target, "
    "or pass --edge-source and --edge-target."
)


def settle_header(table: Table, ids: Sequence[pl.Series]) -> Table:
    """Of a table of nodes or graphs, with the ids that edges name as evidence."""
    name = table.origin.name
    if not table.has_header:
        top = pl.Series(table.frame.row(0), dtype=pl.String)
        numbers = top.cast(pl.Float64, strict=False).is_not_null()
        named = bool(top[0]) and any((column == top[0]).any() for column in ids)
        if _counts_columns(top) and _above_words(table.frame):
            note(f"The first row of {name} numbers the columns, so it is taken as the header.")
            table = table.with_header()
        elif top[0] and (numbers[0] or named or _like_the_others(table.frame)):
            note(f"{name} has no header, so its columns are column_1, column_2, ...")
            if _counts_columns(top) and len(top) > 2:
                _note_pandas(table, "a node")
        else:
            if numbers.any():
                note(
                    f"The first row of {name} is taken as the header: {listed(top.to_list(), 4)}. "
                    "If it is a row like the others, add a header."
                )
            table = table.with_header()
    if table.frame.is_empty():
        raise InputError(f"{name} has a header and no rows.")
    return table


def _like_the_others(frame: pl.DataFrame) -> bool:
    """No word stands above numbers, and the row's id or one of its values is like those below."""
    top, below = frame.row(0), frame.slice(1, 1000)
    if _header_by_types(frame) or names_nodes(top[0]):
        return False
    shapes = {shape(id) for id in below.to_series().drop_nulls()}
    recurs = [cell is not None and cell in c for cell, c in zip(top, below, strict=True)]
    return ("9" in shape(top[0]) and shape(top[0]) in shapes) or (
        len(top) > 1 and 2 * sum(recurs[1:]) >= len(top) - 1
    )


def settle_edge_header(table: Table, nodes: Sequence[Table], named: bool) -> Table:
    """A user who has `named` the source and the target has said that each row is an edge."""
    if table.has_header:
        return table
    top, name = pl.Series(table.frame.row(0), dtype=pl.String), table.origin.name
    rest = table.filter(pl.int_range(table.frame.height, eager=True) > 0)
    if _counts_columns(top) and rest.frame.height:
        cells = [column for other in nodes for column in all_text(other).frame]
        known = any(top[:2].is_in(column.implode()).all() for column in cells)
        if not known and (nodes or _above_words(table.frame[:, :2])):
            note(f"The first row of {name} only numbers the columns, and is skipped.")
            return rest
        if not all(any(id in column for column in rest.frame[:, :2]) for id in top[:2]):
            _note_pandas(table, "an edge")
    elif _declares_sizes(top, rest, nodes, named):
        return rest
    return table.with_header() if _edges_have_header(table, nodes) else table


def _counts_columns(top: pl.Series) -> bool:
    return len(top) > 1 and top.to_list() == [str(i) for i in range(len(top))]


def _above_words(frame: pl.DataFrame) -> bool:
    below = frame.slice(1, 1000)
    words = (c.drop_nulls().str.contains(r"^\D*\pL") for c in below)
    return below.height > 1 and any(len(column) > 1 and column.all() for column in words)


def _note_pandas(table: Table, thing: str) -> None:
    note(
        f"The first row of {table.origin.name} is taken as {thing}, but it may be the header 0, 1, "
        "... that pandas writes for columns without names. If so, delete it."
    )


def _declares_sizes(top: pl.Series, rest: Table, tables: Sequence[Table], named: bool) -> bool:
    """`nodes edges`, or `rows columns entries` as in Matrix Market."""
    sizes, edges = top.cast(pl.Int64, strict=False).to_numpy(), rest.frame.height
    if len(top) > 3 or sizes[-1] != edges or not edges:
        return False
    ids = rest.frame[:, :2].cast(pl.Int64, strict=False).to_numpy()
    if not (ids <= sizes[:-1]).all() or (nodes := sizes[:-1].max()) > 2 * ids.max() + 2:
        return False
    where, counts = rest.origin.name, f"{nodes:,} nodes and {counted(edges, 'edge')}"
    cells = (column for table in tables for column in all_text(table).frame)
    own_node = nodes > ids.max() and any(top[0] in c and c.is_unique().all() for c in cells)
    # Among few edges, one may fit by chance, and the first of a descending list often does.
    unlikely = edges >= 20 and (ids[1:, 0] > ids[:-1, 0]).any() and not own_node
    sure = not named and (unlikely or (len(top) == 2 and edges > ids.max() + 1))
    if sure:
        note(f"The first row of {where} declares {counts}, and is skipped. {AS_LISTED}")
    elif nodes <= ids.max() + 1 and sizes[0] == sizes[-2]:
        note(f"The first row of {where} is taken as an edge. If it declares {counts}, delete it.")
    return bool(sure)


def check_declared_sizes(table: Table) -> None:
    """SNAP and KONECT give the number of edges in a comment, which shows a file that was cut."""
    rows = table.frame.height
    for line in table.preamble:
        if told := re.search(r"(?i)\bedges: *(\d+)|^% (\d+) \d+ \d+\s*$", line):
            edges = int(told[1] or told[2])
            if rows not in (edges, 2 * edges, edges / 2):
                note(
                    f"{table.origin.name} declares {counted(edges, 'edge')}, but has "
                    f"{counted(rows, 'row')}. Check that the file is whole."
                )


def _edges_have_header(table: Table, nodes: Sequence[Table]) -> bool:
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
    recurs = any(coverage(frame.to_series(i).slice(1), ids) > 0 for i in (0, 1))
    if recurs or looks_like_dates(ids[:1]):
        return False
    for other in table, *(t for tables in holders for t in tables if all(holders)):
        if (shown_by_types := _header_by_types(other.frame)) is not None:
            return shown_by_types
    numbered = pl.concat(frame[1:1000, :2]).str.contains(r"\d")
    if not nodes and len(numbered) > 5 and numbered.all() and not ids.str.contains(r"\d").any():
        return True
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
