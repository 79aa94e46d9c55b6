"""Dates that stand for no date, and numbers that may stand for dates."""

import numpy as np
import polars as pl

from gkat.data.names import words
from gkat.words import counted, listed

_YEAR = 365.2425
# The zeros and the limits of common databases and spreadsheets, and what people type for "never".
_USUAL = np.array(
    [
        *("0001-01-01", "1000-01-01", "1601-01-01", "1753-01-01", "1800-01-01", "1899-12-30"),
        *("1899-12-31", "1900-01-01", "1901-01-01", "1904-01-01", "1969-12-31", "1970-01-01"),
        *("2038-01-19", "2079-06-06", "2099-01-01", "2099-12-31", "2100-01-01", "2999-12-31"),
        *("3000-01-01", "4712-12-31", "9999-01-01", "9999-09-09", "9999-12-30", "9999-12-31"),
    ],
    "datetime64[D]",
).astype(np.float64)
_FAR = 20  # typical distances from the median
_SERIALS = 10_000, 73_051  # 1927 to 2099
_SERIAL_OF_1970 = 25_569
_DATE_WORDS = {
    *("date", "datetime", "timestamp", "dt", "dob", "birthdate", "birthday", "birth", "born"),
    *("day", "time", "when", "since", "until", "start", "end", "due", "deadline", "expiry"),
    *("expires", "expiration", "signup", "login", "seen", "visit", "datum", "fecha", "at", "on"),
    *("created", "updated", "modified", "opened", "closed", "joined", "registered", "started"),
    *("ended", "hired", "founded", "published", "released", "issued", "ordered", "shipped"),
    *("delivered", "added", "enrolled", "admitted", "posted", "submitted", "cancelled", "died"),
}


def placeholders(days: np.ndarray) -> np.ndarray:
    """The few whole days, such as 9999-12-31, that a long gap parts from all the other dates."""
    distinct = np.unique(days[~np.isnan(days)])
    usual = np.isin(np.floor(distinct), _USUAL)
    if len(rest := distinct[~usual]) < 2:
        return distinct[:0]
    centre = rest[len(rest) // 2]
    distance = np.abs(rest - centre)
    long = np.diff(rest) > max(_FAR * np.median(distance[distance > 0]), 10 * _YEAR)
    runs = np.concatenate([[0], long.cumsum()])
    near = rest[runs == runs[len(rest) // 2]]
    if len(np.unique(np.floor(np.setdiff1d(rest, near)))) > max(3, len(rest) // 100):
        near = rest  # So many are a period of their own.
    # 1970-01-01 is a real date before 1971-01-01 and 1972-01-01.
    margin = max(2 * np.diff(near).max(initial=0), 2 * _YEAR)
    return np.unique(
        np.floor(distinct[(distinct < near[0] - margin) | (distinct > near[-1] + margin)])
    )


def placeholders_in_words(days: np.ndarray, far: np.ndarray) -> str:
    """What a column holds, for a note."""
    rows = counted(int(np.isin(np.floor(days), far).sum()), "row")
    return f"{listed([_written(day) for day in far], 3)} in {rows}, far from its other dates"


def serial_date(number: float) -> str | None:
    """The date that a spreadsheet stores as this number, if it is a likely one."""
    return _written(number - _SERIAL_OF_1970) if _SERIALS[0] <= number < _SERIALS[1] else None


def may_be_serials(name: str, values: pl.Series) -> bool:
    """It takes the name too, since salaries lie in the same range."""
    parts = [word for word in words(name) if not word.isdigit()]
    named = "date" in parts or "".join(parts[-1:]) in _DATE_WORDS or name.lower().endswith("date")
    known = values.drop_nulls()
    return named and 5 * known.is_between(*_SERIALS, closed="left").sum() > 4 * len(known)


def _written(day: float) -> str:
    return str(np.datetime64(int(np.floor(day)), "D"))
