"""The table of examples: which node each row asks about, as of when, and with what outcome."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import TEST, TRAIN, VAL, Timeline
from gkat.data.names import ID_LIKE, IDS, expanded, find, find_any, found, require, without
from gkat.data.origin import Origin, first
from gkat.data.parse.text import spell
from gkat.data.schema import Schema
from gkat.data.split_columns import find_split_column, split_from_column
from gkat.data.splits import by_time
from gkat.data.temporal.durations import UNITS
from gkat.data.temporal.periods import is_in_order
from gkat.data.temporal.tables import DatedTable
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.tables.rows import Table
from gkat.io.temporal.files import File
from gkat.io.temporal.keys import named_by_tables
from gkat.io.temporal.times import USUAL, clock_beside, holds_times
from gkat.notes import collect_notes, note
from gkat.words import counted, listed, shown

_DAYS = UNITS | {"week": 7}
_SHORT = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week", "y": "year"}


@dataclass(frozen=True)
class ExampleRoles:
    id: str
    time: str
    targets: list[str]
    inputs: list[str]
    clock: str | None
    split: str | None = None

    @staticmethod
    def inferred(table: Table, files: Sequence[File], options: Options) -> "ExampleRoles":
        frame, where = table.frame, table.origin.name
        inputs = [require(name, frame.columns, "--input", where) for name in options.inputs]
        free = [
            c for c in frame.columns if c not in (*inputs, *found(options.ignore, frame.columns))
        ]
        split = options.split_column and require(
            options.split_column, free, "--split-column", where
        )
        with collect_notes():
            split = split or find_split_column(without(frame, set(frame.columns) - set(free)))
        split = split or find("split", free)
        free = [name for name in free if name != split]
        roles = found([*IDS, *USUAL, *options.id], free)
        named = expanded(options.target, [name for name in free if name not in roles])
        targets = [require(name, free, "--target", where) for name in named]
        free = [name for name in free if name not in targets]
        time = _time_column(table, free, options.split_by.column if options.split_by else None)
        clock = clock_beside(frame.select(free), time)
        free = [name for name in free if name not in (time, clock)]
        # An `id` that never repeats may number the examples themselves.
        repeated = [name for name in found(IDS, free) if frame[name].is_duplicated().any()]
        id = _id_column(table, free, [*options.id, *repeated, *named_by_tables(free, files)])
        rest = [name for name in free if name not in (id, *found(IDS, free))]
        if rest and targets:
            note(f"{where}: {listed(rest)} is left out. To make a column an input, pass --input.")
        elif rest:
            note(f"The target is {listed(rest)}, as {where} has nothing else. See --target.")
        return ExampleRoles(
            id, time, targets or rest, inputs, clock, None if options.split_by else split
        )

    @staticmethod
    def stored(table: Table, schema: Schema) -> "ExampleRoles":
        assert schema.temporal is not None
        columns, where = table.frame.columns, table.origin.name
        inputs = [require(name, columns, "the model", where) for name in schema.temporal.inputs]
        targets = found(schema.target.columns, columns)
        free = [name for name in columns if name not in (*inputs, *targets)]
        time = _time_column(table, free, find(schema.temporal.time, free))
        clock = clock_beside(table.frame.select(free), time)
        id = _id_column(table, [n for n in free if n not in (time, clock)], [schema.id_name])
        return ExampleRoles(id, time, targets, inputs, clock)


def require_cells(ids: pl.Series, timeline: Timeline, origin: Origin) -> None:
    if (row := first(ids.is_null())) is not None:
        raise origin.error(row, f"the id in column {shown(ids.name)} is empty. Fill it in.")
    if (undated := np.isnan(timeline.times)).any():
        raise origin.error(
            int(undated.argmax()),
            f"the example has no time in column {shown(timeline.name)}. Say as of when it asks.",
        )


def require_existing(
    nodes: DatedTable, rows: np.ndarray, timeline: Timeline, origin: Origin
) -> None:
    assert nodes.ids is not None
    if (early := timeline.times < nodes.time[rows]).any():
        row, spec = int(early.argmax()), nodes.spec
        advice = (
            f"If column {shown(spec.time)} does not say when a node came, rename it, or name "
            "another with --node-time."
        )
        raise origin.error(
            row,
            f"the example asks about {shown(nodes.ids[int(rows[row])])} as of "
            f"{timeline.shown(timeline.times[row])}, before that node existed: "
            f"{nodes.origin.name} has it from {timeline.shown(nodes.time[rows[row]])} on "
            f"({early.sum():,} of {counted(len(rows), 'example')} are like that). Remove them. "
            + advice
            * bool(spec.time),
        )


def own_split(column: pl.Series, timeline: Timeline, origin: Origin) -> np.ndarray:
    """If it has no validation rows, those are the latest of its training rows."""
    split = np.array(split_from_column(column, origin))
    note(
        f"Column {shown(column.name)} gives the split. Pass --ignore {column.name} to cut by time."
    )
    if not (split == VAL).any() and len(np.unique(timeline.times[split == TRAIN])) > 1:
        with collect_notes():
            cut = by_time(timeline, split == TRAIN, origin, {TRAIN: 0.8, VAL: 0.2, TEST: 0.0})
        split[cut > TRAIN] = VAL
        note("The split has no validation rows, so the latest fifth of its training rows are.")
    if not is_in_order(split, timeline.times):
        note(
            "The parts of the split overlap in time, so the model learns from examples that are "
            "later than some that it is scored on. That can flatter the scores."
        )
    return split


def showable(split: np.ndarray | None, times: np.ndarray) -> np.ndarray:
    """The rows whose labels may be inputs: none that an earlier part could see."""
    if split is None:
        return np.ones(len(times), bool)
    ends = [times[(split >= TRAIN) & (split < part)].max(initial=-np.inf) for part in range(3)]
    return times >= np.array([-np.inf, *ends])[split + 1]


def parse_delay(delay: Any, dated: bool) -> float:
    """In days, or in the unit of times that are plain numbers."""
    if isinstance(delay, timedelta):
        delay = f"{delay.total_seconds():f}s"
    text = f"{delay:f}" if isinstance(delay, Real) else str(delay).strip().lower()
    if match := re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", text):
        size, unit = float(match[1]), _SHORT.get(match[2], match[2].removesuffix("s"))
        if not unit and not (dated and size):
            return size
        if dated and unit in _DAYS:
            return size * _DAYS[unit]
    wanted = "a duration such as 30d, 12h or 2w" if dated else "a number in the unit of the times"
    raise InputError(f"--label-delay is {wanted}, not {shown(delay)}.")


def _time_column(table: Table, free: list[str], named: str | None) -> str:
    frame, where = table.frame, table.origin.name
    if named:
        return require(named, free, "--split-by", where)
    times = [n for n in free if holds_times(frame[n], True) or holds_times(frame[n], False)]
    if name := find_any(USUAL, times) or find_any(USUAL, free) or (len(times) == 1 and times[0]):
        return name
    if times:
        raise InputError(f"{where}: any of {listed(times)} may be the time. Call one 'time'.")
    raise InputError(
        f"{where} has no column of times. Each example needs an id and a time, such as "
        f"2024-01-31, in a column 'time'. It has {listed(frame.columns)}."
    )


def _id_column(table: Table, free: list[str], named: list[str]) -> str:
    if not free:
        raise InputError(f"{table.origin.name} has no column for the ids of the nodes. Add one.")
    likely = next((name for name in free if ID_LIKE.search(name)), free[0])
    return find_any([*named, *IDS], free) or likely


def as_typed(table: Table, roles: ExampleRoles) -> list[pl.Series]:
    time = table.frame[roles.time]
    if roles.clock:
        parts = spell(time), spell(table.frame[roles.clock])
        time = pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()
    return [spell(table.frame[roles.id]), time]
