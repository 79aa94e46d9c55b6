"""Python values, as a sheet or a pandas column of objects holds them, as one polars column."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from gkat.data.parse.numbers import shows_comma
from gkat.data.parse.text import spell, unambiguous


def column_of(values: Sequence[Any], comma: bool = False) -> pl.Series:
    """Typed if the values are of one type, and otherwise the text that a CSV file would hold.

    `comma` says that the table's text has decimal commas, which must not apply to typed numbers.
    """
    rows: dict[type, list[int]] = defaultdict(list)
    for row, value in enumerate(values):
        rows[type(value)].append(row)
    types = rows.keys() - {type(None)}
    if types in ({float}, {bool}, {dt.date}, {dt.datetime}):
        return _series(values, *types)
    cells, floats = pl.Series([None] * len(values), dtype=pl.String), np.zeros(len(values), bool)
    for cls in types:
        cells.scatter(rows[cls], spell(_series([values[row] for row in rows[cls]], cls)))
        floats[rows[cls]] = issubclass(cls, float | np.floating | Decimal)
    cells = cells.str.strip_chars()
    if comma or shows_comma(cells):
        return unambiguous(cells).zip_with(pl.Series(floats), cells)
    return cells


def _series(values: Sequence[Any], cls: type) -> pl.Series:
    if cls in (str, bool, float, dt.date, dt.time):
        return pl.Series(values)
    if issubclass(cls, np.floating | np.bool_):
        return pl.Series(np.array(values, float if cls is np.longdouble else cls))
    if issubclass(cls, dt.datetime):
        if not any(value and value.tzinfo for value in values):
            return pl.Series(values, dtype=pl.Datetime("us"))
        utc = [v and v.replace(tzinfo=v.tzinfo or dt.UTC).astimezone(dt.UTC) for v in values]
        return pl.Series(utc, dtype=pl.Datetime("us", "UTC"))
    if cls is np.datetime64:
        return pl.Series(np.array(values, "M8[us]"))
    if issubclass(cls, dt.timedelta):
        return pl.Series([value.total_seconds() for value in values])
    if cls is Decimal:
        text = pl.Series([None if v.is_nan() else f"{v:f}" for v in values], dtype=pl.String)
        return text.str.replace(r"\.0*$|(\.\d*[1-9])0+$", "${1}")
    # This takes whole numbers too, which may be of any size.
    return pl.Series([str(value) for value in values])
