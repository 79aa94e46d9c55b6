"""Typed values as text. Stored models name their categories and classes in these spellings."""

import polars as pl

from gkat.data.origin import Origin

GROUPED = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
"""A number whose mark may be a decimal mark or a thousands separator."""
_MISSING = (
    r"(?i)^(?:n/?a|n\.a\.|<na>|nan|nat|null|none|nil|missing|unknown|\\n|[-–—?.]+|[+-]?inf(?:inity)?"
    r"|#(?:n/a|div/0!|value!|ref!|num!|null!|name\?)"
    r"|(?:0000[-/.]00[-/.]00|00[-/.]00[-/.]0000)(?:[T ]00:00(?::00(?:\.0+)?)?Z?)?)$"
)
_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_YEARS_1_TO_9999 = -719_162, 2_932_896


def spell(column: pl.Series) -> pl.Series:
    """As a CSV file would hold it: 7.0 is `7`, zones become UTC, and durations seconds."""
    column = normalised(column)
    dtype = column.dtype
    if dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    if isinstance(dtype, pl.Decimal) and dtype.scale:
        return column.cast(pl.String).str.replace(r"\.?0+$", "")
    if isinstance(dtype, pl.Datetime):
        zone = "Z" if dtype.time_zone else ""
        return column.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{zone}").str.strip_suffix("T00:00:00")
    return column.dt.to_string("%H:%M:%S%.f") if dtype == pl.Time else column.cast(pl.String)


def normalised(column: pl.Series) -> pl.Series:
    """Still typed, with null for NaN and for endless dates, times in UTC, durations in seconds."""
    dtype = column.dtype
    if isinstance(dtype, pl.Duration):
        # By numpy: polars multiplies by the reciprocal, which is not exact.
        seconds = column.to_physical().to_numpy() / _PER_SECOND[dtype.time_unit]
        return pl.Series(column.name, seconds, nan_to_null=True)
    if dtype in (pl.Date, pl.Datetime):
        per_day = 86_400 * _PER_SECOND[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
        # Databases store `infinity` as the largest number.
        known = (column.to_physical() // per_day).is_between(*_YEARS_1_TO_9999).fill_null(False)
        column = column.zip_with(known, column.clear(len(column)))
        return column.dt.convert_time_zone("UTC") if getattr(dtype, "time_zone", None) else column
    return column.fill_nan(None) if dtype.is_float() else column


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text, with one spelling for each accented letter."""
    return spell(column).str.normalize("NFC")


def as_written(column: pl.Series, origin: Origin) -> pl.Series:
    """As text that reads back the same among the other cells of its table."""
    guarded = origin.decimal == "," and column.dtype != pl.String
    return unambiguous(spell(column)) if guarded else spell(column)


def unambiguous(numbers: pl.Series) -> pl.Series:
    """Write `1.234` as `1.2340`, which no decimal comma beside it can turn into thousands."""
    return (numbers + "0").zip_with(numbers.str.contains(GROUPED).fill_null(False), numbers)


def is_missing(text: pl.Series) -> pl.Series:
    """Empty cells, and the words that stand for no number or no date."""
    return text.str.contains(_MISSING).fill_null(True)
