"""A typed value as the text that a CSV would hold, so that every format reads alike."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from gkat.data.parse.numbers import shows_comma
from gkat.data.parse.text import spell, unambiguous

_NATIVE = {
    str: pl.String(),
    bool: pl.Boolean(),
    float: pl.Float64(),
    dt.date: pl.Date(),
    dt.time: pl.Time(),
}


def typed_cells(column: pl.Series) -> pl.Series:
    """Of a column that is neither nested nor binary."""
    text = spell(column)
    return text if column.dtype.is_numeric() else text.str.strip_chars().replace("", None)


def object_cells(values: Sequence[Any]) -> tuple[pl.Series, np.ndarray]:
    """Of Python values of any mix of types, with a flag on those that were floats."""
    groups: dict[type, list[int]] = defaultdict(list)
    for row, value in enumerate(values):
        groups[type(value)].append(row)
    parts, floats = [pl.Series(dtype=pl.String)], np.zeros(len(values), bool)
    for kind, rows in groups.items():
        parts.append(typed_cells(_series([values[row] for row in rows], kind)))
        floats[rows] = issubclass(kind, float | np.floating | Decimal)
    order = np.concatenate([np.empty(0, np.int64), *groups.values()])
    return pl.concat(parts).gather(order.argsort(kind="stable")), floats


def guard_floats(cells: pl.Series, floats: np.ndarray, comma: bool = False) -> pl.Series:
    """Keep typed numbers from being read by the decimal comma of the text beside them."""
    if floats.any() and (comma or (not floats.all() and shows_comma(cells))):
        return unambiguous(cells).zip_with(pl.Series(floats), cells)
    return cells


def _series(values: list[Any], kind: type) -> pl.Series:
    if kind in _NATIVE:
        return pl.Series(values, dtype=_NATIVE[kind])
    if kind is type(None):
        return pl.Series(values)
    if issubclass(kind, np.floating | np.bool_):
        return pl.Series(np.array(values, float if kind is np.longdouble else kind))
    if issubclass(kind, dt.datetime):
        if all(value.tzinfo is None for value in values):
            return pl.Series(values, dtype=pl.Datetime("us"))
        utc = [v.astimezone(dt.UTC) if v.tzinfo else v.replace(tzinfo=dt.UTC) for v in values]
        return pl.Series(utc, dtype=pl.Datetime("us", "UTC"))
    if kind is np.datetime64:
        return pl.Series(np.array(values, "M8[us]"))
    if issubclass(kind, dt.timedelta):
        return pl.Series([value.total_seconds() for value in values])
    if kind is Decimal:
        text = pl.Series(
            [None if value.is_nan() else f"{value:f}" for value in values], dtype=pl.String
        )
        return text.str.replace(r"\.0*$|(\.\d*[1-9])0+$", "${1}")
    # Whole numbers too, which may be of any size.
    return pl.Series([str(value) for value in values])
