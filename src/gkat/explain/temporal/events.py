"""An example's earlier events: which they are, and what a person calls each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from gkat.data.parse.text import is_missing, spell
from gkat.tasks.temporal.example import ExampleTask

_VALUES = 3


class Lane(NamedTuple):
    """The events of one table that name one of the example's nodes by one key, the oldest first."""

    table: int
    key: int
    rows: np.ndarray
    which: str
    """What tells it from the table's other lanes, such as ` with source 17`."""


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """A `place` numbers the rows of all the task's tables, one table after the other."""

    task: ExampleTask
    """Of one row."""
    kept: Sequence[np.ndarray]
    """For each of its tables, where its rows stand in the data's."""

    @cached_property
    def firsts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.kept)])

    @cached_property
    def times(self) -> np.ndarray:
        """By place."""
        return np.concatenate([own.time for own in self.task.history.tables])

    @cached_property
    def lanes(self) -> list[Lane]:
        return [own for own in self._lanes() if len(own.rows)]

    def places(self, lane: Lane) -> np.ndarray:
        return self.firsts[lane.table] + lane.rows

    def locate(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The table of each, and its row there."""
        tables = self.firsts.searchsorted(places, side="right") - 1
        return tables, places - self.firsts[tables]

    def table_name(self, table: int) -> str:
        return self.task.history.tables[table].spec.name

    def node_id(self, table: int, row: int) -> str:
        """Of an event, which has none, the number of its row from 1."""
        ids, row = self.task.asked.tables[table].ids, int(self.kept[table][row])
        return str(row + 1 if ids is None else ids[row])

    def describe(self, place: int) -> tuple[str, str | None, str]:
        """An id, the time, and the other nodes and first inputs."""
        table, row = map(int, self.locate(np.array(place)))
        name = f"{self.table_name(table)}:{self.node_id(table, row)}"
        return name, self.shown(self.times[place]), ", ".join(self._cells(table, row))

    def shown(self, time: float) -> str | None:
        return self.task.timeline.shown(time) if np.isfinite(time) else None

    def _cells(self, table: int, row: int) -> Iterator[str]:
        task, source = self.task, self.task.asked.tables[table]
        here = int(self.kept[table][row])
        asked = self.kept[task.asked.asked][task.ends[:, 0]]
        for key, named in zip(source.spec.keys, source.keys, strict=True):
            obvious = len(asked) == 1 and (key.table, named[here]) == (task.asked.asked, asked[0])
            ids = task.asked.tables[key.table].ids
            if ids is not None and named[here] >= 0 and not obvious:
                yield naming(key.column, ids[int(named[here])])
        inputs = {own.name for own in task.encoder.tables[table].all}
        cells = (spell(own[here : here + 1]) for own in source.columns if own.name in inputs)
        for cell in [own for own in cells if not _is_empty(own)][:_VALUES]:
            yield f"{cell.name.removeprefix(source.spec.name + '.')} {cell[0]}"

    def _lanes(self) -> Iterator[Lane]:
        task, asked = self.task, self.task.asked.asked
        for place, (table, order) in enumerate(
            zip(task.history.tables, task.history.orders, strict=True)
        ):
            keys = [i for i, key in enumerate(table.spec.keys) if key.table == asked]
            until = np.floor(task.times[0]) if table.spec.whole_days else task.times[0]
            earlier = order[table.time[order] < until]
            for node in dict.fromkeys(task.ends[:, 0].tolist()):
                for key in keys:
                    which = " with " + naming(
                        table.spec.keys[key].column, self.node_id(asked, node)
                    )
                    several = len(keys) * len(task.ends) > 1
                    yield Lane(
                        place, key, earlier[table.keys[key][earlier] == node], which * several
                    )


def naming(column: str, id: object) -> str:
    """Where two sets of nodes share ids, each id begins with its column already."""
    return f"{column} {str(id).removeprefix(column + ':')}"


def _is_empty(cell: pl.Series) -> bool:
    return bool(is_missing(cell).fill_null(True)[0])
