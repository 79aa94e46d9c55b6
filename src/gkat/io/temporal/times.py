"""Which column says when a row came, and which others hold dates."""

import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from gkat.data.names import find_any, says_time, words
from gkat.data.origin import Origin
from gkat.data.parse.dates import looks_like_dates
from gkat.data.parse.text import is_missing, spell
from gkat.data.splits import read_times
from gkat.errors import InputError
from gkat.io.temporal.files import File
from gkat.notes import collect_notes, note
from gkat.words import listed, shown

USUAL = ("timestamp", "datetime", "time", "date", "ts", "t", "asof", "cutoff", "cutofftime")
TIME_FLAGS = {"nodes": "--node-time", "edges": "--edge-time"}
_BEGINNING = re.compile(r"^(creat|open|join|regist|signup|signed|start|since|publish|launch|hire)")
_CREATION = re.compile(r"^(creat|open|start|publish)")
_CLOCK = r"^\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AaPp][Mm])?$"
_SAMPLE = 1000


def choose_time(file: File, named: Sequence[str], free: Sequence[str], dated: bool) -> str | None:
    """Among the `free` columns. A node table's other dates, such as of birth, are inputs."""
    if own := file.named(named):
        return own[0]
    times = [name for name in free if holds_times(file.frame[name], dated)]
    if usual := find_any(USUAL, times):
        return usual
    if file.role == "nodes":
        return _only(file, [name for name in times if any(map(_BEGINNING.match, words(name)))])
    if not times:  # One of the other scale will be refused for that.
        return next((name for name in free if holds_times(file.frame[name], not dated)), None)
    # An event's `account_opened` is about something else.
    time = _only(file, [name for name in times if _CREATION.match(" ".join(words(name)))] or times)
    return _noted(file, time) if len(times) > 1 else time


def time_of_referring(file: File, free: Sequence[str], dated: bool) -> str | None:
    """Of a node table with foreign keys, such as orders. Its rows are events of those nodes."""
    times = (name for name in free if holds_times(file.frame[name], dated))
    whole = [name for name in times if not is_missing(spell(file.frame[name])).any()]
    return _noted(file, _only(file, whole))


def _only(file: File, times: Sequence[str]) -> str | None:
    if len(times) > 1:
        raise InputError(
            f"{file.origin.name}: any of the columns {listed(times)} may say when a row came. "
            f"Call one 'time', or name it with {TIME_FLAGS[file.role]}."
        )
    return next(iter(times), None)


def _noted(file: File, time: str | None) -> str | None:
    if time:
        note(
            f"Column {shown(time)} is taken to say when a row of {file.origin.name} came. Name "
            f"another with {TIME_FLAGS[file.role]}."
        )
    return time


def as_input(column: pl.Series, dated: bool, origin: Origin) -> pl.Series:
    """Unix times and months become dates, which a model reads only once they have passed."""
    if not _is_named_as_time(column) or looks_like_dates(column):
        return column
    cells = column.set((spell(column) == "0").fill_null(False), None)  # Databases' "never".
    if known_cells(cells).is_empty() or not holds_times(cells, dated):
        return column
    if not dated:
        note(
            f"Column {shown(column.name)} of {origin.name} is read as a number, even where it is "
            "later than an example. If it holds times, --ignore it, or pass it as events."
        )
        return column
    days = pl.Series(column.name, read_times(cells, origin).times, nan_to_null=True)
    moments = (days * 86_400e3).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    is_month = spell(known_cells(cells)).str.contains(r"\d[-/]").all()
    return moments.dt.month_end() if is_month else moments


def holds_times(column: pl.Series, dated: bool) -> bool:
    named = _is_named_as_time(column)
    if (sample := known_cells(column)).is_empty() or looks_like_dates(sample):
        return dated and (named or not sample.is_empty())
    with suppress(InputError), collect_notes():
        return named and read_times(sample, Origin()).dated == dated
    return False


def _is_named_as_time(column: pl.Series) -> bool:
    name = column.name
    return (
        says_time(name) or bool(find_any(USUAL, [name])) or any(map(_BEGINNING.match, words(name)))
    )


def clock_beside(frame: pl.DataFrame, time: str) -> str | None:
    """The time of day that goes with a column of days."""
    name = find_any(("time", "clock", "timeofday"), [c for c in frame.columns if c != time])
    if name is None or spell(known_cells(frame[time])).str.contains(":").any():
        return None
    cells = spell(known_cells(frame[name]))
    return name if len(cells) and cells.str.contains(_CLOCK).all() else None


def known_cells(column: pl.Series) -> pl.Series:
    """A sample of the cells that are not missing."""
    cells = column.drop_nulls()
    cells = cells.gather_every(len(cells) // _SAMPLE + 1)
    return cells.filter(~is_missing(cells)) if cells.dtype == pl.String else cells
