"""Ids that were stored as floats, and lost their last digits."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from gkat.data.endpoints import find_endpoints, worded_endpoints
from gkat.data.names import IDS, find_any
from gkat.data.origin import first
from gkat.data.parse.text import spell
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import shown

_SHEET_DIGITS = 1e15
# Whole numbers beyond this are measurements: no 64-bit id is as large.
_LARGEST_ID = 1e20
_IN_A_SHEET = "the 15 that a spreadsheet", "Format the column as text, and enter it again."
_IN_A_FRAME = "a float", "Load the column as text or as integers."


def check_rounding(
    table: Table, floats: Iterable[pl.Series], role: str, sheet: bool = False
) -> None:
    """Refuse rounded ids, and note other columns that may be. `floats` are named as in `table`."""
    for column in floats:
        if (row := _first_rounded(column, sheet)) is None:
            continue
        keeper, advice = _IN_A_SHEET if sheet else _IN_A_FRAME
        value = shown(spell(column)[row])
        cause = f"{value} in column {shown(column.name)} has more digits than {keeper} keeps"
        if column.name in _ids(table, role):
            raise table.origin.error(row, f"{cause}, so the id may be rounded. {advice}")
        note(str(table.origin.error(row, f"{cause}. Are these ids? {advice}")))


def _first_rounded(column: pl.Series, sheet: bool) -> int | None:
    exact = 2.0 ** (24 if column.dtype == pl.Float32 else 53)
    values = column.to_numpy()
    long = abs(values) >= np.float64(_SHEET_DIGITS if sheet else exact)
    if not long.any() or abs(values[long]).max() > _LARGEST_ID or (values % 1 > 0).any():
        return None
    # A program may write a sixteenth digit. Excel itself writes 0 there.
    if abs(values[long]).max() < exact and (values[long] % 10).any():
        return None
    return first(pl.Series(long))


def _ids(table: Table, role: str) -> list[str | None]:
    names = table.frame.columns
    if role != "edges":
        return [find_any(IDS, names) if table.has_header else names[0]]
    if not table.has_header or len(names) == 2:
        return [*names[:2]]
    return [*(find_endpoints(names) or next(iter(worded_endpoints(names)), ()))]
