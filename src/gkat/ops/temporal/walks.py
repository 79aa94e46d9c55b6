"""Walks that step only to earlier events: the sampler of the kernel and of mini-batches."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy import ndarray

from gkat.ops.temporal import EventLists, latest


class Route(Protocol):
    """The events of one relation, as the nodes of one type reach them."""

    @property
    def owner(self) -> int:
        """That type."""

    @property
    def lists(self) -> EventLists: ...

    @property
    def onward(self) -> Sequence[tuple[int, ndarray]]:
        """For each other end of the events: its type, and each entry's node there, or -1."""

    def before(self, nodes: ndarray, until: ndarray) -> tuple[ndarray, ndarray]:
        """As `EventLists.before`."""


class Step(NamedTuple):
    """The walks of one length, by the route of their last event."""

    start: ndarray
    parent: ndarray
    """The walk of the step before that this one extends; in the first step, its start."""
    route: ndarray
    entry: ndarray
    rank: ndarray
    """How many later events of that list the walk passed over."""
    choices: ndarray
    """How many events of that list were taken."""
    age: ndarray
    """Of the event, at the start's time. It is infinite for one that has always been there."""


def temporal_walks(
    routes: Sequence[Route],
    types: ndarray,
    nodes: ndarray,
    times: ndarray,
    fanouts: Sequence[int],
    going_on: int,
) -> list[Step]:
    """From each node, as of its time. A step takes the latest `fanout` events of each route that
    are earlier than the event before, and the latest `going_on` of those lead further."""
    steps, until = list[Step](), times
    start = parent = np.arange(len(nodes))
    for fanout in fanouts:
        taken = [[np.zeros(0, np.int64)] * 6 + [np.zeros(0)]]
        further, walks = [[np.zeros(0, np.int64)] * 4 + [np.zeros(0)]], 0
        for number, route in enumerate(routes):
            here = np.flatnonzero(types == route.owner)
            ends, counts = route.before(nodes[here], until[here])
            owner, entry = latest(ends, counts := counts.clip(max=fanout))
            rank, time, walker = ends[owner] - 1 - entry, route.lists.time[entry], here[owner]
            own = start[walker], parent[walker], np.full(len(entry), number), entry, rank
            taken.append([*own, counts[owner], times[start[walker]] - time])
            on = np.flatnonzero((rank < going_on) & (len(steps) + 1 < len(fanouts)))
            then = np.where(np.isfinite(time[on]), time[on], until[walker[on]])
            for kind, reached in route.onward:
                kinds = np.full(len(on), kind)
                further.append([start[walker[on]], walks + on, kinds, reached[entry[on]], then])
            walks += len(entry)
        steps.append(Step(*map(np.concatenate, zip(*taken, strict=True))))
        start, parent, types, nodes, until = map(np.concatenate, zip(*further, strict=True))
    return steps
