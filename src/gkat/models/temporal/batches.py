"""Batches of examples, each with the events that its walks reach."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gkat.kernels.temporal_walk import Walked
from gkat.loaders.batch import Batch, Loader, Step, as_features, dense
from gkat.models.temporal.columns import since
from gkat.models.temporal.table import summaries
from gkat.nn.temporal import TIMING, Events, Group
from gkat.ops.sparse import Pattern
from gkat.ops.temporal import walks
from gkat.tasks.pairs.base import in_chunks
from gkat.tasks.temporal.example import ExampleTask
from gkat.tasks.temporal.history import LAGS, Relation

FANOUTS, GOING_ON = (16, 4), 2
ANSWERED, _EPOCH_ROWS = 1024, 40_000


class Sampler(NamedTuple):
    task: ExampleTask
    config: Any
    device: torch.device

    def steps(self, rows: np.ndarray) -> list[walks.Step]:
        anchors, routes = self.task.anchors(rows), self.task.history.relations
        types = np.repeat([own.table for own in anchors], len(rows))
        nodes, times = np.concatenate([own.rows for own in anchors]), self.task.times[rows]
        fanouts = FANOUTS[: len(FANOUTS) * self.config.attention]
        return walks.temporal_walks(
            routes, types, nodes, np.tile(times, len(anchors)), fanouts, GOING_ON
        )

    def batch(self, rows: np.ndarray, table: np.ndarray | None = None) -> Batch:
        """`table` has the summaries of these rows, if they are at hand."""
        task, device, steps = self.task, self.device, self.steps(rows)
        anchors = [
            (own.table, self._inputs(*own, task.times[rows]), self._text(*own))
            for own in task.anchors(rows)
        ]
        starts = np.concatenate([np.arange(len(rows) * len(anchors)), *(s.start for s in steps)])
        shape = len(rows) * len(anchors), len(starts)
        pattern, order = Pattern.of(torch.from_numpy(starts), torch.arange(len(starts)), shape)
        events = Events(
            anchors,
            [
                group
                for depth, step in enumerate(steps)
                for group in self._groups(rows, depth, step)
            ],
            [Walked(*(own.to(device) for own in Walked.of(s, 1.0, torch.float32))) for s in steps],
            Pattern(*(own.to(device) for own in pattern)),
            order.to(device),
        )
        table = summaries(task, self.config, rows) if table is None else table
        given = as_features(task.encoded.x[rows], device), events, dense(table, device)
        return Batch(*given, rows, dense(task.y[rows], device))

    def batches(self, rows: np.ndarray) -> Iterator[Batch]:
        return map(self.batch, in_chunks(rows, ANSWERED))

    def _groups(self, rows: np.ndarray, depth: int, step: walks.Step) -> Iterator[Group]:
        bounds = step.route.searchsorted(np.arange(len(self.task.history.relations) + 1))
        for number, relation in enumerate(self.task.history.relations):
            if bounds[number] == bounds[number + 1]:
                continue
            own = walks.Step(*(part[bounds[number] : bounds[number + 1]] for part in step))
            times = self.task.times[rows[own.start % len(rows)]]
            ends = [(relation.table, relation.lists.event), *relation.onward]
            inputs = [
                (table, self._inputs(table, nodes[own.entry], times))
                for place, (table, nodes) in enumerate(ends)
                if not place or (nodes is not ends[0][1] and self.task.encoder.tables[table].all)
            ]
            yield Group(
                number, dense(self._timing(rows, depth, own, relation), self.device), inputs
            )

    def _timing(
        self, rows: np.ndarray, depth: int, step: walks.Step, relation: Relation
    ) -> np.ndarray:
        out, windows = np.zeros((len(step.entry), TIMING), np.float32), self.config.windows
        logs = np.column_stack([relation.log(step.age), relation.spacing[step.entry]])
        low, high = np.log([windows[0], windows[-1]])
        timed = 1 + len(LAGS)
        out[:, :timed] = np.nan_to_num((logs - (low + high) / 2) / max((high - low) / 2, 1))
        out[:, timed : timed + 2] = np.isnan(logs[:, :2])
        anchor, row = np.divmod(step.start, len(rows))
        out[:, timed + 2 : -2] = np.column_stack(
            [1 / (1 + step.rank), np.log1p(step.rank) / 2, np.full(len(row), depth), anchor > 0]
        )
        ends = self.task.ends[:, rows[row]]
        for table, nodes in relation.onward:  # Whether the event leads to the nodes in question.
            if table == self.task.asked.asked:
                out[:, -2 : len(ends) - 2 or None] += (nodes[step.entry] == ends).T
        return out

    def _inputs(self, table: int, rows: np.ndarray, times: np.ndarray) -> Tensor:
        """All zeros for no node."""
        x, dates, _ = self.task.encoded.tables[table]
        out, here = np.zeros((len(rows), input_width(x.shape[1], dates.shape[1])), "f4"), rows >= 0
        out[here, : x.shape[1]] = x[rows[here]]
        if dates.shape[1]:
            ages = np.log1p(since(dates[rows[here]], times[here])) / 4 - 1.5
            out[here, x.shape[1] : -1] = np.hstack([np.nan_to_num(ages), np.isnan(ages)])
        out[:, -1] = here
        return dense(out, self.device)

    def _text(self, table: int, rows: np.ndarray) -> Tensor | None:
        if (text := self.task.encoded.tables[table].text) is None:
            return None
        return as_features(
            text[rows.clip(0)] * (rows >= 0)[:, None].astype(np.float32), self.device
        )


def input_width(columns: int, dates: int) -> int:
    return columns + 2 * dates + 1


@dataclass(eq=False)
class TemporalLoader(Loader):
    """An epoch is a pass over the rows, or over a fresh sample of many."""

    sampler: Sampler
    tables: Sequence[np.ndarray]
    """The summaries of training's rows and of validation's."""

    def __post_init__(self) -> None:
        self.epoch_rows = min(len(self.train.rows), _EPOCH_ROWS)

    def epoch(self, done: int) -> Iterator[Step]:
        for _ in range(self.passes):
            order = torch.randperm(len(self.train.rows))[: int(self.epoch_rows)].numpy()
            for places in in_chunks(order, self.batch_size):
                batch = self.sampler.batch(self.train.rows[places], self.tables[0][places])
                yield Step(batch, batch.rows, len(places))

    def validation(self) -> Iterator[Batch]:
        for places in in_chunks(np.arange(len(self.val.rows)), ANSWERED):
            yield self.sampler.batch(self.val.rows[places], self.tables[1][places])

    def typical(self) -> Batch:
        step = len(self.train.rows) // ANSWERED + 1
        return self.sampler.batch(self.train.rows[::step], self.tables[0][::step])
