"""From the tables and their roles to rows that refer to each other, and the time of each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gkat.data.ids import rows_of
from gkat.data.names import find, found, suggest
from gkat.data.origin import Origin
from gkat.data.parse.text import is_missing, spell
from gkat.data.schema import TableSpec
from gkat.data.temporal.tables import ALWAYS, NEVER, DatedTable, qualified
from gkat.errors import InputError
from gkat.io.relational.node_table import check_ids, near_miss
from gkat.io.temporal.clock import Clock
from gkat.io.temporal.files import File
from gkat.io.temporal.times import TIME_FLAGS, as_input
from gkat.notes import note
from gkat.words import counted, listed, shown

_PASSES = 8


class Linker:
    """`specs` has every table, and `files` those that have one."""

    def __init__(
        self,
        specs: Sequence[TableSpec],
        files: Sequence[File],
        clock: Clock,
        unknown_nodes: str,
        training: bool,
    ) -> None:
        self.unknown_nodes, self.files = unknown_nodes, {file.name: file for file in files}
        self.tables = [self._read(spec, clock, training) for spec in specs]
        for place, spec in enumerate(specs):
            self._link(place, spec)

    def locate(
        self, column: pl.Series, origin: Origin, types: Sequence[int], noun: str
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Each cell's row in each of these tables or -1, and which rows are dropped for that."""
        ids, first = spell(column), self.tables[types[0]]
        rows = [rows_of([ids], self._ids(own))[0] for own in types]
        lost = np.flatnonzero(np.max(rows, axis=0) < 0)
        lost = lost[~is_missing(ids.gather(lost)).to_numpy()]
        dropped = np.zeros(len(ids), bool)
        if not len(lost):
            return rows, dropped
        where = " or ".join(self.tables[own].origin.name for own in types)
        if first.spec.role == "ids" or self.unknown_nodes == "add":
            new = ids.gather(lost).unique(maintain_order=True)
            rows[0][lost] = len(first) + rows_of([ids.gather(lost)], new)[0]
            self.tables[types[0]] = _extended(first, new)
            if first.spec.role != "ids":
                note(f"Added {counted(len(new), 'node')} that {where} lacks, with empty cells.")
        elif self.unknown_nodes == "drop":
            dropped[lost] = True
            note(f"Dropped {counted(len(lost), noun)} of {origin.name}, whose node {where} lacks.")
        else:
            id = ids[int(lost[0])]
            raise origin.error(
                int(lost[0]),
                f"node {shown(id)} in column {shown(column.name)} is not in {where} "
                f"({len(lost):,} of {counted(len(ids), noun)} name such a node)."
                f"{near_miss(id, self._ids(types[0]))} Pass --unknown-nodes drop to leave such "
                f"{noun}s out, or --unknown-nodes add to add the nodes.",
            )
        return rows, dropped

    def dated(self) -> list[DatedTable]:
        """No row is earlier than a node that it refers to: a result is dated by its race."""
        tables = [_padded(own) for own in self.tables]
        for _ in range(_PASSES):
            before = list(tables)
            for place, table in enumerate(tables):
                tables[place] = _after_its_nodes(table, tables)
            if all(old is new for old, new in zip(before, tables, strict=True)):
                break
        return tables

    def _ids(self, table: int) -> pl.Series:
        ids = self.tables[table].ids
        assert ids is not None
        return ids

    def _read(self, spec: TableSpec, clock: Clock, training: bool) -> DatedTable:
        if (file := self.files.get(spec.name)) is None:
            ids = pl.Series(spec.name, dtype=pl.String) if spec.role == "ids" else None
            keys = [np.zeros(0, np.int32) for _ in spec.keys]
            return DatedTable(spec, np.zeros(0), keys, ids, origin=Origin(f"the {spec.name}"))
        frame, ids, time = file.frame, None, np.full(file.frame.height, ALWAYS)
        if spec.id:
            ids = spell(_column(file, spec.id))
            check_ids(file, ids.name, ids)
        if spec.time:
            hours = _column(file, spec.clock) if spec.clock else None
            column, whole = _column(file, spec.time), None if training else spec.whole_days
            if spec.keys:
                time, whole = clock.of_events(column, file.origin, hours, whole)
            else:
                time = clock.of_nodes(column, file.origin, hours)
                whole = clock.are_whole_days(time) if whole is None else whole
            spec = replace(spec, whole_days=whole)
            time = without_undated(time, file.origin, column.name, is_event=spec.id is None)
        inputs = [frame[own].alias(n) for n in spec.inputs if (own := find(n, frame.columns))]
        inputs = [as_input(own, bool(clock.dated), file.origin) for own in inputs]
        return DatedTable(spec, time, (), ids, qualified(spec.name, inputs), file.origin)

    def _link(self, place: int, spec: TableSpec) -> None:
        if (file := self.files.get(spec.name)) is None:
            return
        keys, dropped = list[np.ndarray](), np.zeros(file.frame.height, bool)
        for name in dict.fromkeys(key.column for key in spec.keys):
            types = [key.table for key in spec.keys if key.column == name]
            noun = "key" if spec.id else "row"  # A node stays, whatever it refers to.
            rows, lost = self.locate(_column(file, name), file.origin, types, noun)
            keys, dropped = keys + rows, dropped | lost
        table = self.tables[place]
        time = table.time if spec.id else np.where(dropped, NEVER, table.time)
        self.tables[place] = replace(table, keys=keys, time=time)


def note_undated(tables: Sequence[DatedTable], asked: int) -> None:
    """Of the edge tables without times, and such node tables as refer to the nodes in question."""
    for place, table in enumerate(tables):
        spec = table.spec
        refers = place != asked and any(key.table == asked for key in spec.keys)
        if not (spec.role == "edges" or refers) or spec.time or not len(table):
            continue
        name, dating = table.origin.name, (tables[key.table].spec for key in table.spec.keys)
        if dated := list(dict.fromkeys(own.name for own in dating if own.time)):
            how = f"to come with its node in {listed(dated)}"
        else:
            how = "to have always been there"
        count = counted(len(table), "undated event")
        note(
            f"There are no times in {name}, so each of its {count} is taken "
            f"{how}. One that really came later can give a label away. If it has a column of "
            f"times, name that with {TIME_FLAGS[spec.role]}."
        )


def note_cut_off(tables: Sequence[DatedTable], asked: int) -> None:
    """Of the tables that no chain of keys joins to the nodes in question."""
    keys = [{place, key.table} for place, own in enumerate(tables) for key in own.spec.keys]
    joined = {asked}
    for _ in tables:
        joined = joined.union(*(pair for pair in keys if pair & joined))
    for place, table in enumerate(tables):
        if place not in joined and table.spec.columns:
            note(
                f"No key joins {table.origin.name} to the nodes of the examples, so it goes "
                "unused. Name a column after the table that it refers to, such as "
                f"{shown(tables[asked].spec.name + '_id')}, and pass that table with --nodes."
            )


def _column(file: File, name: str) -> pl.Series:
    if not (own := found([name], file.frame.columns)):
        raise InputError(
            f"The model needs the column {shown(name)} of {shown(file.name)}, which "
            f"{file.origin.name} lacks. {suggest(name, file.frame.columns)}"
        )
    return file.frame[own[0]]


def without_undated(time: np.ndarray, origin: Origin, column: str, is_event: bool) -> np.ndarray:
    if (undated := np.isnan(time)).any():
        count = counted(int(undated.sum()), "undated event" if is_event else "undated node")
        outcome = (
            "Such an event may have come after the outcome, so it is left out. Give it a time."
            if is_event
            else "Such a node is taken to have always been there."
        )
        cause = f"column {shown(column)} is empty ({count} in all). {outcome}"
        note(str(origin.error(int(undated.argmax()), cause)))
    return np.where(undated, NEVER if is_event else ALWAYS, time)


def _extended(table: DatedTable, new: pl.Series) -> DatedTable:
    assert table.ids is not None
    columns = table.columns
    return replace(
        table,
        ids=pl.concat([table.ids, new.alias(table.ids.name)], rechunk=True),
        time=np.concatenate([table.time, np.full(len(new), ALWAYS)]),
        columns=pl.concat([columns, columns.clear(len(new))]) if columns.width else columns,
        origin=Origin(table.origin.name, None, table.origin.separator, table.origin.decimal),
    )


def _padded(table: DatedTable) -> DatedTable:
    """An added node refers to nothing."""
    keys = (np.pad(own, (0, len(table) - len(own)), constant_values=-1) for own in table.keys)
    return replace(table, keys=list(keys))


def _after_its_nodes(table: DatedTable, tables: Sequence[DatedTable]) -> DatedTable:
    """Itself if nothing changes. A dated node keeps its time, and loses a key to a later node."""
    for place, (key, rows) in enumerate(zip(table.spec.keys, table.keys, strict=True)):
        other, spec = tables[key.table], table.spec
        theirs = np.append(other.time, ALWAYS)[rows]
        if not (later := theirs > table.time).any():
            continue
        if spec.id and spec.time:
            keys = [*table.keys[:place], np.where(later, -1, rows), *table.keys[place + 1 :]]
            table = replace(table, keys=keys)
        else:
            whole = spec.whole_days or (other.spec.whole_days and not spec.time)
            spec, time = replace(spec, whole_days=whole), np.maximum(table.time, theirs)
            table = replace(table, spec=spec, time=time)
    return table
