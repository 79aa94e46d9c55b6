"""What `--split-by` names: a column of times, a column of groups, or scaffolds."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from gkat.data.names import says_time
from gkat.data.origin import Origin, shown
from gkat.data.parse.dates import looks_like_dates, parse_dates
from gkat.data.parse.numbers import infer_numbers, require_numbers
from gkat.data.parse.text import as_text, is_missing
from gkat.errors import InputError

_MOST_GROUPS = 0.5
"""Numbers that are distinct in a larger share of the rows are hardly the names of groups."""


@dataclass(frozen=True, eq=False)
class Timeline:
    name: str
    times: np.ndarray
    """One a row, NaN where unknown."""
    dated: bool
    """Whether times are days since 1970, or else numbers in a unit of the user's."""

    def end(self, rows: np.ndarray) -> float:
        """The time of the last of these rows."""
        return float(np.nanmax(self.times[rows]))

    def shown(self, time: float) -> str:
        if not self.dated:
            return f"{time:.15g}"
        moment = datetime(1970, 1, 1) + timedelta(seconds=round(time * 86_400))
        return moment.isoformat(" ").removesuffix(" 00:00:00")


@dataclass(frozen=True)
class SplitBy:
    column: str
    kind: str | None = None
    """`time` or `group`; None leaves it to the column's values and name."""

    @staticmethod
    def parse(text: str) -> "SplitBy":
        kind, colon, column = str(text).partition(":")
        if colon and kind.strip().casefold() in ("time", "group"):
            return SplitBy(column, kind.strip().casefold())
        return SplitBy(str(text))

    @property
    def scaffold(self) -> bool:
        return self.kind is None and self.column.strip().casefold() == "scaffold"

    def fields(self, column: pl.Series, origin: Origin) -> dict[str, Any]:
        """The `Dataset`'s `timeline` or `groups`, from a column with a value for each row."""
        if column.null_count() == len(column):
            raise InputError(f"{origin.name}: column {shown(column.name)} of --split-by is empty.")
        if (self.kind or _kind(column, origin)) == "time":
            return {"timeline": read_times(column, origin)}
        text = as_text(column)
        return {"groups": text.set(text.is_in(["NA", "N/A", "NaN", "NULL", "null"]), None)}


def read_times(column: pl.Series, origin: Origin) -> Timeline:
    if looks_like_dates(column):
        return Timeline(column.name, parse_dates(column, origin)[0].to_numpy(), dated=True)
    text = as_text(column)
    if text.filter(~is_missing(text)).str.contains(r"^\d{4}[-/]\d\d?$").all():  # months
        first_days = text.str.replace(r"^(\d{4})[-/](\d\d?)$", "${1}-${2}-01")
        return Timeline(column.name, parse_dates(first_days, origin)[0].to_numpy(), dated=True)
    advice = "A time is a date, such as 2024-01-31, or a number."
    values = require_numbers(column, origin, advice).to_numpy()
    days = _unix_days(values)
    return Timeline(column.name, values if days is None else days, dated=days is not None)


def _unix_days(values: np.ndarray) -> np.ndarray | None:
    """Counts of seconds, or of their thousandths and so on, that fall in 1990 to 2060."""
    known = values[~np.isnan(values)]
    if len(known) and known.min() >= 1.9e13 and known.max() < 2.1e13:
        return None  # 20240131235959
    for unit in (1, 1e3, 1e6, 1e9):
        if len(known) and known.min() >= 6.3e8 * unit and known.max() < 2.85e9 * unit:
            return values / unit / 86_400
    return None


def _kind(column: pl.Series, origin: Origin) -> str:
    name = column.name
    if looks_like_dates(column) or says_time(name):
        return "time"
    numbers = infer_numbers(column, origin)
    if numbers is not None and numbers.n_unique() > _MOST_GROUPS * len(numbers.drop_nulls()):
        raise InputError(
            f"{origin.name}: the numbers in column {shown(name)} may be times or groups. "
            f"Pass --split-by time:{name} or --split-by group:{name}."
        )
    return "group"
