"""A third column without a name would be the weight, unless its numbers are times."""

from dataclasses import replace

import polars as pl

from gkat.data.origin import Origin
from gkat.data.parse.text import spell
from gkat.data.splits import read_times
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import shown

_CALENDAR = {4: "0101", 6: "01", 8: "", 14: ""}
"""By its number of digits, what a year, a month, a day or a second lacks of a whole date."""


def with_times(table: Table, predicting: bool) -> Table:
    column = table.frame["column_3"]
    values = column.cast(pl.Float64, strict=False)
    if values.has_nulls() or not values.is_finite().all():
        return table
    known = values.set(values <= 0, None)  # Exports write 0 or -1 for an unknown time.
    if 2 * known.null_count() >= len(known) or (times := _as_times(known, predicting)) is None:
        return table
    note(
        f"{table.origin.name} has no header; its third column holds times, such as "
        f"{shown(column.filter(values > 0)[0])}. Pass --edge-weight column_3 if they are weights."
    )
    return replace(table, frame=table.frame.with_columns(times))


def _as_times(values: pl.Series, predicting: bool) -> pl.Series | None:
    """Dates, if all these numbers are Unix times, or times such as 2024, 202401 or 20240131."""
    known = values.drop_nulls()
    digits = spell(known.head(1)).str.len_chars()[0]
    # One value alone, such as 2000, is more likely a weight than a year.
    if digits in _CALENDAR and (digits >= 8 or predicting or known.n_unique() > 1):
        text = spell(values) + _CALENDAR[digits]
        times = (
            text.str.to_datetime("%Y%m%d%H%M%S", time_unit="ms", strict=False)
            if digits == 14
            else text.str.to_date("%Y%m%d", strict=False)
        )
        years = times.dt.year().filter(values.is_not_null()).fill_null(0)
        return times if years.is_between(1900, 2100).all() else None
    if not (unix := read_times(values, Origin())).dated:
        return None
    return pl.Series(values.name, (unix.times * 86_400e3).round().astype("datetime64[ms]"))
