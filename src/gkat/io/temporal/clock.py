"""The times of all the tables on one scale."""

import numpy as np
import polars as pl

from gkat.data.origin import Origin
from gkat.data.parse.dates import looks_like_dates, time_of_day, zones
from gkat.data.parse.text import spell
from gkat.data.splits import read_times
from gkat.data.temporal.tables import on_ticks
from gkat.errors import InputError
from gkat.io.temporal.times import known_cells
from gkat.words import shown

_LAST_MOMENT = 1 - 1e-3 / 86_400  # of a day
_OFFSET = r"\d:\d\d.*\{}(?:0[1-9]|1\d|00:?[1-9])[:\d]*$"


class Clock:
    """Reads columns of times, which have to be of one kind. An empty cell gives NaN."""

    def __init__(self, dated: bool | None) -> None:
        self.dated = dated
        self._cells: dict[str, str] = {}
        """One of each form that has been read, and where it is."""

    def of_examples(
        self, column: pl.Series, origin: Origin, hours: pl.Series | None = None
    ) -> np.ndarray:
        times = self.of_nodes(column, origin, hours)
        self._saw("asked day", column, self._days(column, hours), origin)
        return times

    def of_events(
        self, column: pl.Series, origin: Origin, hours: pl.Series | None, whole_days: bool | None
    ) -> tuple[np.ndarray, bool]:
        """And whether all are whole days, if training has not settled that. Otherwise one that has
        only a day comes at its end."""
        times, days = self.of_nodes(column, origin, hours), self._days(column, hours)
        self._saw("known day", column, days, origin)
        if whole_days is None:
            whole_days = self.are_whole_days(times)
        return times if whole_days else on_ticks(times + _LAST_MOMENT * days.to_numpy()), whole_days

    def of_nodes(
        self, column: pl.Series, origin: Origin, hours: pl.Series | None = None
    ) -> np.ndarray:
        if (known := known_cells(column)).is_empty():
            return np.full(len(column), np.nan)
        found = read_times(column, origin)
        if self.dated is None:
            self.dated = found.dated
        if found.dated != self.dated:
            raise InputError(
                f"{origin.name}: the times in column {shown(column.name)}, such as "
                f"{shown(known[0])}, are {'dates' if found.dated else 'plain numbers'}, and the "
                "examples' are not. Write all times as dates, or all as numbers in one unit."
            )
        if looks_like_dates(known):
            self._saw_zones(column, origin)
        if hours is None:
            return on_ticks(found.times)
        self._saw_zones(text := (" " + spell(hours)).alias(hours.name), origin)
        return on_ticks(found.times + time_of_day(text).to_numpy())

    def are_whole_days(self, times: np.ndarray) -> bool:
        return bool(self.dated) and not (times[~np.isnan(times)] % 1).any()

    def _days(self, column: pl.Series, hours: pl.Series | None) -> pl.Series:
        """Which cells have a date and no time of day."""
        if not looks_like_dates(known_cells(column)):
            return pl.repeat(False, len(column), eager=True)
        bare = zones(column if hours is None else spell(hours)).is_null()
        return bare & spell(column).str.contains(r"\d").fill_null(False) if bare.any() else bare

    def _saw_zones(self, column: pl.Series, origin: Origin) -> None:
        zoned = zones(column)
        self._saw("zoned", column, zoned, origin)
        self._saw("unzoned", column, ~zoned, origin)
        if column.dtype == pl.String and zoned.any():  # Typed times have come as UTC's.
            for side, sign in (("east", "+"), ("west", "-")):
                self._saw(side, column, column.str.contains(_OFFSET.format(sign)), origin)

    def _saw(self, form: str, column: pl.Series, has_it: pl.Series, origin: Origin) -> None:
        """Any zones may mix, since each is converted. A time without one cannot be."""
        cells = self._cells
        if form not in cells and (row := has_it.index_of(True)) is not None:
            cell = f"{shown(spell(column[row : row + 1])[0].strip())} in {shown(column.name)}"
            cells[form] = str(origin.error(row, cell))
        if {"zoned", "unzoned"} <= set(cells):
            raise InputError(
                f"Some times have a time zone ({cells['zoned']}), and some have none "
                f"({cells['unzoned']}), so their order is unknown. Give every time of day its "
                "zone, as in 2024-01-31T09:30+01:00, or write them all in one zone and without it."
            )
        # A day is read as UTC's. Only on this side would that show an example the future.
        day, zone = ("asked day", "east") if "asked day" in cells else ("known day", "west")
        if {day, zone} <= set(cells):
            raise InputError(
                f"Some times have a time zone ({cells[zone]}), and some are only a day "
                f"({cells[day]}), so it is unknown when that day begins. Give it a time and a "
                "zone, as in 2024-01-31T00:00+01:00, or write all times in one zone and without it."
            )
