"""Dates and times as days since 1970."""

import polars as pl

from gkat.data.origin import Origin, first
from gkat.data.parse.odd_dates import serial_date
from gkat.data.parse.text import is_missing, normalised, spell
from gkat.words import shown

_TIME = (
    r"[T ,]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([AaPp][Mm])?"
    r" ?(?:Z|UTC|([+-])(\d\d):?(\d\d)?)?$"
)
_CLEAR = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
)
_SHORT_YEAR = r"^(\d{1,2}[-/.](?:\d{1,2}|\pL{3})[-/.])"
_SHAPE = (
    r"^(?:\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/. ](?:\d{1,2}|\pL{3,9})[-/. ]\d{4}"
    r"|\d{1,2}/\d{1,2}/\d\d|\d{1,2}-\pL{3}-\d\d|\d\d\.\d\d\.\d\d|\pL{3,9} \d{1,2},? \d{4})"
    r"(?:$|[T ,]+\d{1,2}:)"
)


def looks_like_dates(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype in (pl.Date, pl.Datetime)
    known = column.filter(~is_missing(column)).head(5000).str.normalize("NFKC")
    return len(known) > 0 and known.str.contains(_SHAPE).sum() >= 0.8 * len(known)


def is_one_date(column: pl.Series) -> bool:
    """Whether all the cells of text that look like dates are the same."""
    return column.filter(column.str.contains(_SHAPE)).n_unique() == 1


def parse_dates(
    column: pl.Series, origin: Origin, day_first: bool | None = None
) -> tuple[pl.Series, bool | None]:
    """The days, and whether dates such as 31/01/2024 start with the day.

    `day_first` settles a column that does not show its own order.
    """
    if column.dtype in (pl.Date, pl.Datetime):
        return _typed_days(normalised(column)), day_first
    text = spell(column).str.normalize("NFKC")
    date = (
        text.str.replace(_TIME, "")
        .str.replace(_SHORT_YEAR + r"([0-6]\d)$", "${1}20${2}")
        .str.replace(_SHORT_YEAR + r"([7-9]\d)$", "${1}19${2}")
    )
    slashed = date.str.replace(r"^(\d{1,2})[-/](\d{1,2})[-/](\d{4})$", "${1}|${2}|${3}")
    by_day, by_month = _days(slashed, "%d|%m|%Y"), _days(slashed, "%m|%d|%Y")
    if by_day.null_count() != by_month.null_count():
        day_first = by_day.null_count() < by_month.null_count()
    elif day_first is None and (row := first(by_day != by_month)) is not None:
        raise origin.error(
            row,
            f"the date {shown(text[row])} in column {shown(column.name)} may start with the day "
            "or the month. Write dates as YYYY-MM-DD, or leave the column out with --ignore.",
        )
    days = by_day if day_first else by_month
    date = slashed.set(~slashed.str.contains(r"\d{4}").fill_null(True), None)
    missing = is_missing(text)
    for form in _CLEAR:
        if days.null_count() > missing.sum():
            days = days.fill_null(_days(date, form))
    if (row := first(days.is_null() & ~missing)) is not None:
        serial = serial_date(text.cast(pl.Float64, strict=False)[row] or 0)
        hint = f"It may be a spreadsheet's serial number for {serial}. " if serial else ""
        raise origin.error(
            row,
            f"column {shown(column.name)} holds dates, but {shown(text[row])} is not one. {hint}"
            "Write it as YYYY-MM-DD, or empty the cell.",
        )
    return days + time_of_day(text), day_first


def _days(text: pl.Series, form: str) -> pl.Series:
    return text.str.to_date(form, strict=False).cast(pl.Int32).cast(pl.Float64)


def zones(column: pl.Series) -> pl.Series:
    """Whether each of some dates has a time zone: null for one with no time of day."""
    if column.dtype != pl.String:
        zoned = bool(getattr(column.dtype, "time_zone", None))
        timed = column.dtype == pl.Datetime and (
            zoned or (column.dt.truncate("1d") != column).any()
        )
        return pl.select(pl.when(column.is_not_null() & timed).then(zoned)).to_series()
    named = column.str.contains(r"\d:\d\d.*(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$")
    return named.set(~column.str.contains(":", literal=True).fill_null(False), None)


def time_of_day(text: pl.Series) -> pl.Series:
    """In days, less the offset from UTC where one is written."""
    hour, minute, second, zone_hour, zone_minute = (
        pl.nth(i).cast(pl.Float64, strict=False).fill_null(0) for i in (0, 1, 2, 5, 6)
    )
    half = pl.nth(3).str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = (zone_hour + zone_minute / 60) * pl.when(pl.nth(4) == "-").then(-1).otherwise(1)
    parts = text.str.extract_groups(_TIME).struct.unnest()
    return parts.select(_in_days(hour, minute, second, zone)).to_series()


def _typed_days(column: pl.Series) -> pl.Series:
    """Equal to the last bit to what the same moments give as text."""
    days = column.dt.date().cast(pl.Int32).cast(pl.Float64)
    if column.dtype == pl.Date:
        return days
    nanoseconds = column.dt.time().to_physical() % (60 * 10**9)
    clock = column.dt.hour(), column.dt.minute(), pl.Series(nanoseconds.to_numpy() / 1e9)
    hour, minute, second = (pl.lit(part.cast(pl.Float64)) for part in clock)
    return days + pl.select(_in_days(hour, minute, second, 0)).to_series()


def _in_days(hour: pl.Expr, minute: pl.Expr, second: pl.Expr, zone: pl.Expr | int) -> pl.Expr:
    return (hour + minute / 60 + second / 3600 - zone) / 24
