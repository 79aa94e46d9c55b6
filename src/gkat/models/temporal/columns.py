"""What is known of an example at its time, as columns: summaries of its events, two relations deep.

Stored models depend on the order and the meaning of every one.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np

from gkat.data.preprocessing.columns import Category, Number
from gkat.data.preprocessing.inputs import first_columns
from gkat.data.temporal.encoder import TableEncoder
from gkat.ops.temporal import statistics
from gkat.tasks.temporal.example import ExampleTask
from gkat.tasks.temporal.history import LAGS, Nodes, Relation

LATEST = (1, 4, 16)
"""Windows by a number of events."""
MOST_EVENTS = 1024
"""Of a window, whose values are summarised. Counts take in all."""
_BRIEF_LATEST, _PARTNERS = (4, 32), 8
_VALUES, _BRIEF_VALUES, _NODE_VALUES = 48, 16, 256  # columns
_CYCLES = (1.0, 7.0, 365.2425)
_MEAN, _MAX = 0, 2
_NO_ROWS = np.zeros(0, np.int32)

Block = Callable[[], np.ndarray]
"""Some columns. It is called only if a model takes any of them."""


class Columns:
    """`windows` are durations."""

    def __init__(self, task: ExampleTask, windows: Sequence[float]) -> None:
        self.task, self.history, self.windows = task, task.history, windows
        self.values = cache(self._values)
        tables = self.history.tables
        labels = [own for own in self.history.relations if tables[own.table].spec.role == "labels"]
        self.labels = next(iter(labels), None)

    def blocks(self, rows: np.ndarray) -> Iterator[Block]:
        times, anchors = self.task.times[rows], self.task.anchors(rows)
        yield lambda: self._of_rows(rows, times)
        for table, nodes in anchors:
            yield partial(self._own, table, nodes, times)
            for relation in self.history.around(table):
                yield from self._events(relation, nodes, times)
                for end in range(len(relation.onward)):
                    yield from self._partners(relation, end, nodes, times)
        if len(self.task.ends) == 2:
            for ends in (self.task.ends[:, rows], self.task.ends[::-1, rows]):
                yield from self._events(*self.history.of_pairs(ends), times)
            yield partial(self._common, anchors[0], anchors[1].rows, times)

    def _of_rows(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        own = first_columns(self.task.encoded.x[rows], self.task.encoded.matrix_width)
        turns = 2 * np.pi * (times[:, None] % _CYCLES / _CYCLES)[:, : 3 * self.history.dated]
        return np.hstack([own, np.sin(turns).round(6), np.cos(turns).round(6)])

    def _own(self, table: int, nodes: np.ndarray, times: np.ndarray) -> np.ndarray:
        """A node's values, its age, and the time since each of its dates that has passed."""
        encoded, came = self.task.encoded.tables[table], self.history.tables[table].time
        out = np.full(
            (len(nodes), self.values(table).shape[1] + 1 + encoded.dates.shape[1]), np.nan
        )
        here, at = nodes >= 0, nodes[nodes >= 0]
        ages = np.column_stack([times[here] - came[at], since(encoded.dates[at], times[here])])
        out[here] = np.hstack([self.values(table)[at], np.where(np.isfinite(ages), ages, np.nan)])
        return out

    def _events(self, relation: Relation, nodes: np.ndarray, times: np.ndarray) -> Iterator[Block]:
        @cache
        def windows() -> tuple[np.ndarray, np.ndarray]:
            """The last window is all of time."""
            ends, total = relation.before(nodes, times)
            counts = [total - relation.before(nodes, times - own)[1] for own in self.windows]
            return ends, np.column_stack([total[:, None].clip(max=LATEST), *counts, total])

        def counts() -> np.ndarray:
            ends, sizes = windows()
            timed, total = sizes[:, len(LATEST) :], sizes[:, -1:]
            back = np.column_stack([np.tile((1, 2, *LATEST[1:]), (len(ends), 1)), total])
            ages = _ages(relation, ends, back * (back <= total), times)
            usual = ages[:, -1:] / total.clip(1)
            new = [own[ends, None] - own[ends[:, None] - sizes[:, 1:]] for own in relation.firsts]
            rates = ages[:, :1] / (usual + relation.instant), timed[:, :-1] / total.clip(1)
            return np.hstack(
                [timed, ages, usual, *rates, *new, *(n[:, -1:] / total.clip(1) for n in new)]
            )

        def spacing() -> np.ndarray:
            ends, sizes = windows()
            found = statistics(
                relation.spacing, _NO_ROWS, ends, sizes.clip(max=MOST_EVENTS), len(LAGS)
            )
            return np.hstack([found[:, 0, _MEAN], _flat(found[:, 1:, :3])])

        def values() -> np.ndarray:
            (ends, sizes), x = windows(), self.values(relation.table)
            sizes, width = sizes.clip(max=MOST_EVENTS), min(x.shape[1], _VALUES)
            found = statistics(x, relation.lists.event, ends, sizes, width)
            usual = found[:, -1:, _MEAN]
            with np.errstate(divide="ignore", invalid="ignore"):
                against = found[:, :-1, _MEAN] - usual, found[:, :, _MAX] / np.abs(usual)
            return np.hstack([found[:, 0, _MEAN], *map(_flat, (found[:, 1:], *against))])

        yield from (counts, spacing, values)

    def _partners(
        self, relation: Relation, end: int, nodes: np.ndarray, times: np.ndarray
    ) -> Iterator[Block]:
        """Each partner is read as of the example's time, and not of the event that led to it."""
        table = relation.onward[end][0]
        partners = cache(lambda: relation.partners(end, nodes, times, _PARTNERS))

        def over(read: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]) -> Block:
            return lambda: _pooled(partners(), lambda i, own: read(own, times[i], nodes[i]))

        yield over(lambda own, at, _: self._own(table, own, at)[:, : 2 * _VALUES])
        for further in self.history.around(table):
            yield over(partial(self._brief, further))
            for place, (kind, _) in enumerate(further.onward):
                if self.labels is not None and kind == self.labels.owner:
                    same = relation.owner == kind
                    yield over(partial(self._their_labels, further, place, same))

    def _brief(
        self, relation: Relation, nodes: np.ndarray, times: np.ndarray, _: np.ndarray
    ) -> np.ndarray:
        (ends, total), x = relation.before(nodes, times), self.values(relation.table)
        recent = [total - relation.before(nodes, times - own)[1] for own in self.windows[1::2]]
        new = [own[ends] - own[ends - size] for own in relation.firsts for size in (total, *recent)]
        age = _ages(relation, ends, total.clip(max=1)[:, None], times)
        sizes, width = total[:, None].clip(max=_BRIEF_LATEST), min(x.shape[1], _BRIEF_VALUES)
        means = statistics(x, relation.lists.event, ends, sizes, width)[:, :, _MEAN]
        return np.column_stack([total, *recent, *new, age, _flat(means)])

    def _their_labels(
        self,
        relation: Relation,
        end: int,
        same: bool,
        nodes: np.ndarray,
        times: np.ndarray,
        askers: np.ndarray,
    ) -> np.ndarray:
        """The known labels of the other nodes that a partner has dealt with."""
        labels = self.labels
        assert labels is not None
        others, x = relation.partners(end, nodes, times, _PARTNERS), self.values(labels.table)
        others[(others == askers[:, None]) & same] = -1

        def means(places: np.ndarray, own: np.ndarray) -> np.ndarray:
            ends, total = labels.before(own, times[places])
            sizes, width = total[:, None].clip(max=LATEST[1]), min(x.shape[1], _BRIEF_VALUES)
            return statistics(x, labels.lists.event, ends, sizes, width)[:, 0, _MEAN]

        return np.split(_pooled(others, means), 4, axis=1)[1]

    def _common(self, sources: Nodes, targets: np.ndarray, times: np.ndarray) -> np.ndarray:
        """How many of their latest partners two nodes share, by each two relations."""
        around = self.history.around(sources.table)[:4]
        one, other = (
            [own.partners(0, nodes, times, 4 * _PARTNERS) for own in around]
            for nodes in (sources.rows, targets)
        )
        shared = (
            ((a[:, :, None] == b[:, None]).any(axis=2) & (a >= 0)) for a in one for b in other
        )
        return np.column_stack([own.sum(axis=1) for own in shared])

    def _values(self, table: int) -> np.ndarray:
        return in_own_units(self.task.encoder.tables[table], self.task.encoded.tables[table].x)


def since(dates: np.ndarray, times: np.ndarray) -> np.ndarray:
    """NaN for a date that is missing or is yet to come, which must look the same."""
    passed = np.where(dates % 1 == 0, dates + 1 <= times[:, None], dates < times[:, None])
    return np.where(passed, times[:, None] - dates, np.nan)


def in_own_units(encoder: TableEncoder, x: np.ndarray) -> np.ndarray:
    """Numbers as they were given, so that their sums mean something; then whether each is missing;
    then the other inputs, those with few values first."""
    numbers, flags, others, first = [], list[int](), [], 0
    for own in encoder.columns:
        slots = range(first, first := first + own.width)
        if isinstance(own, Number):
            numbers.append((own, slots))
            flags += slots[1:]
        else:
            binary = isinstance(own, Category) and own.width == 2 and not own.other
            others.append(slots[binary:])
    rest = [*flags, *(slot for own in sorted(others, key=len) for slot in own)]
    rest = rest[: max(_NODE_VALUES - len(numbers), 0)]
    out = np.empty((len(x), len(numbers) + len(rest)), np.float32)
    for column, (own, slots) in zip(out.T, numbers, strict=False):
        values = x[:, slots[0]].astype(np.float64) * own.scale + own.mean
        values = values if own.spread is None else np.sinh(values) * own.spread + own.centre
        column[:] = np.where(x[:, slots[-1]] > 0, np.nan, values) if own.gaps else values
    out[:, len(numbers) :] = x[:, rest]
    return out


def _ages(relation: Relation, ends: np.ndarray, back: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Of the events that are [Q, ·] `back` from the ends. NaN where that is 0."""
    ages, (row, place) = np.full(back.shape, np.nan), back.nonzero()
    ages[row, place] = times[row] - relation.lists.time[ends[row] - back[row, place]]
    return np.where(np.isfinite(ages), ages, np.nan)


def _pooled(nodes: np.ndarray, read: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """What `read(places, nodes)` gives for the first of each row's nodes, and then its mean,
    minimum and maximum over them all."""
    nodes = nodes[:, ::-1]  # `statistics` reads backwards.
    places, counts = (nodes >= 0).nonzero()[0], (nodes >= 0).sum(axis=1)
    x = np.ascontiguousarray(read(places, nodes[nodes >= 0]), np.float32)
    sizes = np.column_stack([counts.clip(max=1), counts])
    found = statistics(x, _NO_ROWS, counts.cumsum(), sizes, x.shape[1])
    return np.hstack([found[:, 0, _MEAN], _flat(found[:, 1, :3])])


def _flat(x: np.ndarray) -> np.ndarray:
    return x.reshape(len(x), int(np.prod(x.shape[1:])))
