"""Which column says when a row came, and its times on one scale."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from gkat.data.dataset import Timeline
from gkat.data.names import find_any, says_time, words
from gkat.data.origin import Origin
from gkat.data.parse.dates import looks_like_dates, time_of_day, zones
from gkat.data.parse.text import is_missing, spell
from gkat.data.splits import read_times
from gkat.data.temporal.tables import on_ticks
from gkat.errors import InputError
from gkat.io.temporal.files import File
from gkat.notes import collect_notes
from gkat.words import listed, shown

USUAL = ("timestamp", "datetime", "time", "date", "ts", "t", "asof", "cutoff", "cutofftime")
_BEGINNING = re.compile(r"^(creat|open|join|regist|signup|signed|start|since|publish|launch|hire)")
_CLOCK = r"^\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AaPp][Mm])?$"
_SAMPLE = 1000


def choose_time(file: File, named: Sequence[str], free: Sequence[str], dated: bool) -> str | None:
    """Among the `free` columns. A node table's other dates, such as of birth, are inputs."""
    if own := file.named(named):
        return own[0]
    times = [name for name in free if holds_times(file.frame[name], dated)]
    if usual := find_any(USUAL, times):
        return usual
    likely = [name for name in times if any(map(_BEGINNING.match, words(name)))]
    times = likely if likely or file.role == "nodes" else times
    if len(times) > 1:
        flag = "--node-time" if file.role == "nodes" else "--edge-time"
        raise InputError(
            f"{file.origin.name}: any of the columns {listed(times)} may say when a row came. "
            f"Name one with {flag}."
        )
    if not times and file.role == "edges":  # It will be refused for its other scale.
        times = [name for name in free if holds_times(file.frame[name], not dated)]
    return next(iter(times), None)


def holds_times(column: pl.Series, dated: bool) -> bool:
    named = says_time(column.name) or bool(find_any(USUAL, [column.name]))
    named = named or any(map(_BEGINNING.match, words(column.name)))
    if (sample := _known(column)).is_empty() or looks_like_dates(sample):
        return dated and (named or not sample.is_empty())
    with suppress(InputError), collect_notes():
        return named and read_times(sample, Origin()).dated == dated
    return False


def clock_beside(file: File, time: str) -> str | None:
    """The time of day that goes with a column of days."""
    name = find_any(("time", "clock", "timeofday"), [c for c in file.frame.columns if c != time])
    if name is None or spell(_known(file.frame[time])).str.contains(":").any():
        return None
    cells = spell(_known(file.frame[name]))
    return name if len(cells) and cells.str.contains(_CLOCK).all() else None


class Clock:
    """Reads the times of all the tables, which have to be of one kind."""

    def __init__(self, dated: bool | None) -> None:
        self.dated = dated
        self._examples: dict[bool, str] = {}
        """Of a time with a zone, and of one without."""

    def read(self, column: pl.Series, origin: Origin, clock: pl.Series | None = None) -> np.ndarray:
        """NaN where there is none."""
        if (known := _known(column)).is_empty():
            return np.full(len(column), np.nan)
        found: Timeline = read_times(column, origin)
        if self.dated is None:
            self.dated = found.dated
        if found.dated != self.dated:
            raise InputError(
                f"{origin.name}: the times in column {shown(column.name)}, such as "
                f"{shown(known[0])}, are {'dates' if found.dated else 'plain numbers'}, and the "
                "examples' are not. Write all times as dates, or all as numbers in one unit."
            )
        times = found.times
        if looks_like_dates(known):
            self._check_zones(column, origin)
        if clock is not None:
            text = " " + spell(clock)
            times = times + time_of_day(text).to_numpy()
            self._check_zones(text.alias(clock.name), origin)
        return on_ticks(times)

    def _check_zones(self, column: pl.Series, origin: Origin) -> None:
        """Any zones may mix, since each is converted. A time of day without one cannot be."""
        zoned = zones(column)
        for kind in (True, False):
            if (row := zoned.index_of(kind)) is not None:
                cell = f"{shown(spell(column[row : row + 1])[0].strip())} in {shown(column.name)}"
                self._examples.setdefault(kind, str(origin.error(row, cell)))
        if len(self._examples) > 1:
            raise InputError(
                f"Some times have a time zone ({self._examples[True]}), and some have none "
                f"({self._examples[False]}), so their order is unknown. Give every time of day its "
                "zone, as in 2024-01-31T09:30+01:00, or write them all in one zone and without it."
            )


def _known(column: pl.Series) -> pl.Series:
    """A sample of the cells that are not missing."""
    cells = column.drop_nulls()
    cells = cells.gather_every(len(cells) // _SAMPLE + 1)
    return cells.filter(~is_missing(cells)) if cells.dtype == pl.String else cells
