"""Each node's events in order of time, and what can be read from them as of any time.

Nothing here looks at an entry from that time on, so one structure serves every date.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from gkat.ops.runtime import is_reference_forced
from gkat.ops.temporal import cpu, reference


class EventLists(NamedTuple):
    ptr: ndarray  # [N + 1]
    time: ndarray  # [Z] float64, ascending within a node; -inf for what has always been there
    event: ndarray  # [Z] int32

    @staticmethod
    def of(owner: ndarray, time: ndarray, order: ndarray, size: int) -> "EventLists":
        """Of the events in `order`, which is that of time. An owner of -1 is no node."""
        order = order[owner[order] >= 0]
        own = owner[order].astype(np.int64)
        packed = own << 32 | np.arange(len(own))  # A plain sort is far faster than a stable one.
        packed.sort()
        event = order[packed & (1 << 32) - 1].astype(np.int32)
        ptr = np.concatenate([[0], np.bincount(own, minlength=size).cumsum()])
        return EventLists(ptr, time[event].astype(np.float64), event)

    def before(self, nodes: ndarray, until: ndarray) -> tuple[ndarray, ndarray]:
        """Where the events of each node from before its time end, and how many they are."""
        nodes, until = (
            np.require(nodes, np.int64, ["C", "W"]),
            np.require(until, np.float64, ["C", "W"]),
        )
        return _way().before(self.ptr, self.time, nodes, until)


def latest(ends: ndarray, counts: ndarray) -> tuple[ndarray, ndarray]:
    """So many entries before each end, the latest first: whose each is, and the entry."""
    return _way().latest(ends, np.require(counts, np.int64, ["C", "W"]))


def distinct(values: ndarray, ends: ndarray, counts: ndarray, most: int) -> ndarray:
    """[Q, most]: the different non-negative values of those entries, the latest first, then -1."""
    return _way().distinct(values, ends, np.require(counts, np.int64, ["C", "W"]), most)


def statistics(x: ndarray, rows: ndarray, ends: ndarray, counts: ndarray, width: int) -> ndarray:
    """[Q, W, 4, width]: the mean, minimum, maximum and sum of the first columns of `x` over the
    [Q, W] `counts` entries before each end. NaN is skipped, and stands where there is no value.

    `rows` has each entry's row of `x`. If it is empty, the entries are the rows.
    """
    return _way().statistics(x, rows, ends, np.require(counts, np.int64, ["C", "W"]), width)


def _way() -> Any:
    return reference if is_reference_forced() else cpu
