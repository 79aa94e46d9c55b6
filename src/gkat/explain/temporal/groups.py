"""The sets of an example's events that are worth removing together.

Where each of several events would suffice, as in a burst, no single one shows an effect.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gkat.explain.temporal.events import Events, Lane, naming

_LATEST, _FEWEST, _EACH = 4, 3, 2
_DENSE = 0.05  # of the mean gap


class Group(NamedTuple):
    name: str
    places: np.ndarray
    """The oldest first."""


def groups_of(events: Events) -> list[Group]:
    """The likeliest to matter first, and no set twice."""
    found: dict[bytes, Group] = {}
    for way in (_between, _whole, _bursts, _latest, _by_partner):
        for lane in events.lanes:
            for name, chosen in way(events, lane):
                if len(places := events.places(lane)[chosen]) > 1:
                    group = Group(f"{events.table_name(lane.table)}: {name}", places)
                    found.setdefault(places.tobytes(), group)
    return list(found.values())


Sets = Iterator[tuple[str, np.ndarray | slice]]


def _whole(events: Events, lane: Lane) -> Sets:
    yield f"all {len(lane.rows):,}{lane.which}", slice(None)


def _latest(events: Events, lane: Lane) -> Sets:
    yield f"the latest {_LATEST}{lane.which}", slice(-_LATEST, None)


def _bursts(events: Events, lane: Lane) -> Sets:
    """The longest runs of events that follow each other far faster than is usual for the node."""
    times = events.times[events.places(lane)]
    if len(dated := np.flatnonzero(np.isfinite(times))) < _FEWEST:
        return
    usual = (events.task.times[0] - times[dated[0]]) / len(dated)
    runs = np.split(dated, np.flatnonzero(np.diff(times[dated]) > _DENSE * usual) + 1)
    for run in sorted(runs, key=lambda own: (-len(own), -own[0]))[:_EACH]:
        if len(run) >= _FEWEST:
            yield f"a burst of {len(run):,}{lane.which}", run


def _by_partner(events: Events, lane: Lane) -> Sets:
    """Of the nodes that the events name most often."""
    found = [
        (int(count), key, int(node))
        for key, named in _other_keys(events, lane)
        for node, count in zip(*np.unique(named[named >= 0], return_counts=True), strict=True)
    ]
    for _, key, node in sorted(found, key=lambda own: -own[0])[:_EACH]:
        yield _with_node(events, lane, key, node)


def _between(events: Events, lane: Lane) -> Sets:
    """Of a pair, its own earlier links."""
    task = events.task
    for key, _ in _other_keys(events, lane) if len(task.ends) == 2 else ():
        if (
            key > lane.key
            and task.history.tables[lane.table].spec.keys[key].table == task.asked.asked
        ):
            yield from (_with_node(events, lane, key, int(node)) for node in task.ends[:, 0])


def _other_keys(events: Events, lane: Lane) -> list[tuple[int, np.ndarray]]:
    keys = events.task.history.tables[lane.table].keys
    return [(key, named[lane.rows]) for key, named in enumerate(keys) if key != lane.key]


def _with_node(events: Events, lane: Lane, key: int, node: int) -> tuple[str, np.ndarray]:
    table = events.task.history.tables[lane.table]
    chosen, spec = table.keys[key][lane.rows] == node, table.spec.keys[key]
    joint = f"{lane.which} and" if lane.which else " with"
    return (
        f"the {chosen.sum():,}{joint} {naming(spec.column, events.node_id(spec.table, node))}",
        chosen,
    )
