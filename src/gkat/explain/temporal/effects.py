"""An example's effects: those of its earlier events, alone and in groups, and of its columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gkat.data.preprocessing.columns import Column
from gkat.data.preprocessing.inputs import Input, inputs_of, overwritten
from gkat.data.schema import NODE_TABLE
from gkat.explain.effects.base import Effect, Measured, column_effects, ordinary, sampled
from gkat.explain.temporal.events import Events
from gkat.explain.temporal.groups import Group
from gkat.runs.search import measure_singly
from gkat.tasks.temporal.example import ExampleTask
from gkat.words import counted

Measure = Callable[[ExampleTask], float]
_BUDGET, _LEAST_BUDGET, _WORK = 40, 8, 10_000_000  # measurements, and the rows that they may read
_MEANING = "An event is removed, and a column is replaced by ordinary values."


def budget_for(events: Events) -> int:
    """Of measurements, for each kind of effect."""
    return int(np.clip(_WORK // max(events.task.extent, 1), _LEAST_BUDGET, _BUDGET))


def of_example(
    whole: ExampleTask, events: Events, groups: Sequence[Group], measure: Measure
) -> Measured:
    """Ordinary values come from the `whole` task. A group's place is its number, after the rows."""
    task, value, budget = events.task, measure(events.task), budget_for(events)

    def without(places: Any) -> float:
        tables, rows = events.locate(np.asarray(places))
        history = task.history
        for table in np.unique(tables):
            history = history.without(table, rows[tables == table])
        return value - measure(replace(task, history=history))

    each = np.unique(np.concatenate([np.zeros(0, np.int64), *map(events.places, events.lanes)]))
    latest = each[np.argsort(-events.times[each], kind="stable")].tolist()
    # The latest are tried alone in any case, as a set of hundreds would hide them.
    alone, older = latest[: budget // 2], latest[budget // 2 :]
    found = {place: without([place]) for place in alone}
    if older:
        found |= measure_singly([older], lambda sets: list(map(without, sets)), budget // 2)

    def effect(name: str, kind: str, size: float, first: int, place: int) -> Effect:
        table = events.table_name(int(events.locate(np.array(first))[0]))
        return Effect(name, kind, size, table, place=place)

    effects = [effect(events.describe(p)[0], "event", size, p, p) for p, size in found.items()]
    for number, (name, places) in enumerate(groups, len(events.times)):
        effects.append(effect(name, "events", without(places), places[0], number))
    remarks = [_MEANING]
    if rest := len(latest) - len(found):
        remarks.append(f"Of {counted(rest, 'older event')}, only sets were tried.")
    for own, more in _of_columns(whole, events, value, measure, budget):
        effects, remarks = effects + own, remarks + more
    return Measured(value, effects, remarks)


def _of_columns(
    whole: ExampleTask, events: Events, value: float, measure: Measure, budget: int
) -> Iterator[tuple[list[Effect], list[str]]]:
    task, asked = events.task, events.task.asked.asked

    def effects(
        matrix: Any, row: int, inputs: list[Input], sample: Any, put: Callable[[Any], ExampleTask]
    ) -> tuple[list[Effect], list[str]]:
        usual = ordinary(sample, inputs, fewest=2)

        def changed(_: list[Input], slots: np.ndarray, draw: Any) -> float:
            return measure(
                put(overwritten(matrix, np.array([row]), slots, usual[[draw]][:, slots]))
            )

        return column_effects(inputs, usual, value, changed, budget)

    def with_x(x: Any) -> ExampleTask:
        return task.with_inputs(replace(task.encoded, x=x))

    def with_table(field: str, values: Any) -> ExampleTask:
        tables = list(task.encoded.tables)
        tables[asked] = tables[asked]._replace(**{field: values})
        return task.with_inputs(replace(task.encoded, tables=tables))

    if inputs := [own for own in inputs_of(task.encoder) if own.place is None]:
        sample = whole.encoded.x[sampled(np.arange(len(whole.times)))]
        yield effects(task.encoded.x, 0, inputs, sample, with_x)
    encoder = task.encoder.tables[asked]
    others = sampled(np.flatnonzero(whole.history.tables[asked].time <= task.times[0]))
    fields = {
        "x": _in_a_row(encoder.columns),
        "dates": [Input(own.name, "table", range(i, i + 1)) for i, own in enumerate(encoder.dates)],
        "text": _in_a_row(encoder.texts),
    }
    for node in dict.fromkeys(task.ends[:, 0].tolist()):
        whose = f" of {events.node_id(asked, node)}" * (len(task.ends) > 1)
        for field, inputs in fields.items():
            if inputs:
                matrix, every = (getattr(t.encoded.tables[asked], field) for t in (task, whole))
                found, more = effects(
                    matrix, node, inputs, every[others], partial(with_table, field)
                )
                yield [own._replace(id=own.id + whose) for own in found], more


def _in_a_row(columns: Sequence[Column]) -> list[Input]:
    """What tells the types of node apart is no column of the user's."""
    ends = np.cumsum([0, *(own.width for own in columns)]).tolist()
    each = (Input(own.name, "table", range(*ends[i : i + 2])) for i, own in enumerate(columns))
    return [own for own in each if not own.name.endswith(f".{NODE_TABLE}")]
