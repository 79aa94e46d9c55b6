"""The explanation of a node as of a time, or of a pair as the next link."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy.sparse import csr_array

from gkat.data.pairs import ARROW
from gkat.explain.explanation import Attended, Effects, Explanation, Past, Question, left_out
from gkat.explain.temporal.asked import asked_about
from gkat.explain.temporal.effects import budget_for, of_example
from gkat.explain.temporal.events import Events
from gkat.explain.temporal.groups import Group, groups_of
from gkat.explain.weights import merge
from gkat.runs.run import Inputs, Run
from gkat.runs.scoring import plainly
from gkat.tasks.temporal.example import ExampleTask
from gkat.tasks.temporal.surroundings import surroundings
from gkat.words import counted

_FURTHER = ", further away"


def explain_example(run: Run, inputs: Inputs, question: Question) -> Explanation:
    whole, row, remarks = asked_about(inputs.task, question.name)
    task = whole.part_for(np.array([row]), None)[0]
    forecast = run.model.predict(task, None, run.memory)
    targets = [own.name for own in task.objectives]
    scale = question.scale(run, targets, forecast.means)

    def measure(own: ExampleTask) -> float:
        return float(scale(run.model.predict(own, None, run.memory).means)[0])

    events = Events(*surroundings(task))
    # A model that reads further than the surroundings needs all the tables.
    if not np.isclose(measure(events.task), scale(forecast.means)[0], rtol=1e-4, atol=1e-5):
        events = Events(task, [np.arange(len(own)) for own in task.history.tables])
    groups, effects = groups_of(events)[: budget_for(events) * question.effects], None
    if question.effects:
        effects = Effects.of(of_example(whole, events, groups, measure), scale, targets)
        effects = replace(effects, table=effects.table.hstack(_told(events, groups, effects)))
    attended = _attended(run, events) if question.weights else None

    ids = [events.node_id(task.asked.asked, node) for node in events.task.ends[:, 0]]
    count = len({place for lane in events.lanes for place in events.places(lane).tolist()})
    who = "The two have" if len(ids) > 1 else "The node has"
    more = run.decisions.columns(plainly(forecast))
    return Explanation(
        subject="pair" if len(ids) > 1 else "node",
        name=ARROW.join(ids),
        prediction=whole.prediction_table(*forecast[:2], slice(row, row + 1), more),
        targets=targets,
        remarks=[*remarks, f"{who} {counted(count, 'earlier event')}."],
        effects=effects,
        attended=attended,
        links=csr_array((0, 0)),
        directed=True,
        hops=None,
        ends=dict(enumerate(ids)) if len(ids) > 1 else {},
        past=_past(events, groups, attended),
    )


def _told(events: Events, groups: Sequence[Group], effects: Effects) -> pl.DataFrame:
    """A group has the time of its latest event."""
    rows: list[Any] = []
    for place in effects.table["place"]:
        if place >= len(events.times):
            first, last = map(
                events.shown, events.times[groups[place - len(events.times)].places[[0, -1]]]
            )
            rows.append((last, first and f"from {first} on"))
        else:
            rows.append(events.describe(place)[1:] if place >= 0 else (None, None))
    return pl.DataFrame(rows, {"time": pl.String, "about": pl.String}, orient="row")


def _attended(run: Run, events: Events) -> Attended | None:
    task = events.task
    each = [own.attribute(task, None, 0, torch.empty(0)) for own in run.model.members]
    if (weights := merge(each, task)) is None:
        return None
    order = np.argsort(-weights.values, kind="stable")[: np.count_nonzero(weights.values)]
    names = {"node": pl.String, "time": pl.String, "about": pl.String}
    told = pl.DataFrame([events.describe(int(place)) for place in order], names, orient="row")
    hops = np.full(len(events.times), 2)
    for kind, nodes in task.anchors(np.zeros(1, np.int64)):
        hops[events.firsts[kind] + nodes[nodes >= 0]] = 1
    for lane in events.lanes:
        hops[events.places(lane)] = 1
    hops[events.firsts[task.asked.asked] + task.ends] = 0
    table = told.select(
        "node",
        pl.Series("weight", weights.values[order]),
        pl.Series("hops", hops[order]),
        "time",
        "about",
        pl.lit(weights.kind).alias("kind"),
        *(own.gather(order) for own in weights.details),
    )
    return Attended(weights.kind, [*weights.meaning, *left_out(run)], table, order)


def _past(events: Events, groups: Sequence[Group], attended: Attended | None) -> Past:
    task = events.task
    lanes = {events.table_name(own.table) + own.which: events.places(own) for own in events.lanes}
    further = {}
    if attended is not None:
        places = attended.places[attended.table["hops"].to_numpy() > 1]
        tables = events.locate(places)[0]
        further = {events.table_name(t) + _FURTHER: places[tables == t] for t in np.unique(tables)}
    members = {number: own.places for number, own in enumerate(groups, len(events.times))}
    when = task.timeline.shown(task.times[0])
    return Past(when, task.timeline.dated, task.times[0] - events.times, lanes, further, members)
