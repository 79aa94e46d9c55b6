"""The table of summaries that the network and the trees share, and the choice of its columns."""

from itertools import pairwise
from typing import Any, NamedTuple
from weakref import proxy

import numpy as np

from gkat.models.memo import Memo
from gkat.models.pairs.table import rounded
from gkat.models.temporal.columns import Columns
from gkat.models.temporal.selection import Sample, narrowed, widest
from gkat.tasks.pairs.base import in_chunks
from gkat.tasks.temporal.example import ExampleTask
from gkat.training.problem import Problem

_WINDOWS = 5
_CHUNK, _KEPT_CELLS = 8192, 300_000_000
_TRIAL_ROWS, _TRIAL_CELLS = 20_000, 40_000_000
_ROUND_DAYS = np.array(
    [*np.array([1, 10, 60, 600, 3600, 21_600]) / 86_400, 1, 3, 7, 14, 30, 60, 90, 180, 365, 730]
)
_columns, _tables, _plans = Memo(), Memo(), Memo()


class Plan(NamedTuple):
    windows: list[float]
    columns: list[list[int]]
    """Those that are taken of each block."""
    telling: list[int]
    """The places among those of the few that say most."""


def plan_for(problem: Problem) -> Plan:
    """From the training rows, and the number of columns from validation."""
    return _plans.get(
        problem.task.encoded, lambda: _plan(problem), problem.train.rows, problem.seed
    )


def summaries(task: ExampleTask, plan: Any, rows: np.ndarray) -> np.ndarray:
    """[rows, columns] float32, with NaN where there is nothing to summarise. `plan` is a `Plan`, or
    a config with its fields."""
    key, every = (repr(plan.windows), repr(plan.columns)), np.arange(len(task.y))
    if len(every) * sum(map(len, plan.columns)) > _KEPT_CELLS:
        return _made(task, plan, rows)
    return _tables.get(task, lambda: _made(task, plan, every), *key)[rows]


def _made(task: ExampleTask, plan: Any, rows: np.ndarray) -> np.ndarray:
    columns = _columns.get(task, lambda: Columns(proxy(task), plan.windows), repr(plan.windows))
    out = np.empty((len(rows), sum(map(len, plan.columns))), np.float32)
    # In order of time, rows that follow each other read the same stretch of their partners' events.
    for places in in_chunks(task.times[rows].argsort(kind="stable"), _CHUNK):
        each = zip(columns.blocks(rows[places]), plan.columns, strict=True)
        taken = [block()[:, own] for block, own in each if own]
        out[places] = _finite(np.hstack(taken, dtype=np.float32, casting="unsafe"))
    return out


def _finite(values: np.ndarray) -> np.ndarray:
    missing = ~np.isfinite(values)
    values = rounded(np.where(missing, 0, values).clip(-1e30, 1e30))
    return np.where(missing, np.nan, values)


def _plan(problem: Problem) -> Plan:
    task: Any = problem.task
    rng = np.random.default_rng(problem.seed)
    train, val = (canonical(task, part.rows) for part in (problem.train, problem.val))
    windows = _windows(task, train[:: len(train) // _TRIAL_ROWS + 1])
    widths = [block().shape[1] for block in Columns(task, windows).blocks(train[:1])]
    starts = np.cumsum([0, *widths])

    def plan_of(kept: np.ndarray) -> Plan:
        each = (kept[(kept >= low) & (kept < high)] - low for low, high in pairwise(starts))
        return Plan(windows, [np.sort(own).tolist() for own in each], [])

    def sample(rows: np.ndarray, columns: np.ndarray) -> Sample:
        most = int(np.clip(_TRIAL_CELLS // len(columns), 2000, _TRIAL_ROWS))
        rows = sampled(task, rows, most, rng)[0]
        return Sample(
            _made(task, plan_of(columns), rows), task.objectives.free_values(task.y[rows])
        )

    wide = widest(sample(train, np.arange(starts[-1])), problem.seed)
    kept, telling = narrowed(sample(train, wide), sample(val, wide), problem.seed)
    return plan_of(wide[kept])._replace(telling=kept.searchsorted(telling).tolist())


def canonical(task: ExampleTask, rows: np.ndarray) -> np.ndarray:
    """In an order that does not follow the file's."""
    ids = task.data.ids.gather(rows).rank("dense").to_numpy()
    return rows[np.lexsort((*np.nan_to_num(task.y[rows]).T, ids, task.times[rows]))]


def sampled(
    task: ExampleTask, rows: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """About so many, and weights that undo the favour to a lone target's rare classes."""
    if len(task.objectives) == 1:
        return task.objectives[0].sample(rows, task.y[rows, 0], most, rng)
    rows = rows[np.sort(rng.permutation(len(rows))[:most])]
    return rows, np.ones(len(rows))


def _windows(task: ExampleTask, rows: np.ndarray) -> list[float]:
    """From one in which a tenth of the examples have an event, to one that holds most histories."""
    times, latest, oldest = task.times[rows], [np.zeros(0)], [np.zeros(0)]
    for table, nodes in task.anchors(rows):
        for relation in task.history.around(table):
            ends, counts = relation.before(nodes, times)
            some, time = counts > 0, relation.lists.time
            latest.append(times[some] - time[ends[some] - 1])
            oldest.append(times[some] - time[(ends - counts)[some]])
    young, old = (own[np.isfinite(own)] for own in map(np.concatenate, (latest, oldest)))
    if not len(young):
        return [1.0] * 2
    low = np.quantile(young, 0.1)
    high = max(np.quantile(old, 0.6) if len(old) else 0, 16 * low)
    return sorted({_round(own, task.history.dated) for own in np.geomspace(low, high, _WINDOWS)})


def _round(duration: float, dated: bool) -> float:
    if dated and duration < 1.4 * _ROUND_DAYS[-1]:
        return float(_ROUND_DAYS[np.abs(np.log(_ROUND_DAYS / duration)).argmin()])
    return 365.0 * round(duration / 365) if dated else float(f"{duration:.1g}")
