"""The table of summaries that the network and the trees share, and the choice of its columns."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import proxy

import numpy as np

from gkat.models.memo import Memo
from gkat.models.pairs.table import rounded
from gkat.models.temporal.columns import Columns
from gkat.tasks.temporal.example import ExampleTask
from gkat.training.problem import Problem

_WINDOWS, _MOST_COLUMNS = 5, 256
_CHUNK, _KEPT_CELLS = 8192, 300_000_000
_TRIAL_ROWS, _TRIAL_CELLS, _TRIAL_TARGETS, _TRIAL_ROUNDS = 20_000, 40_000_000, 4, 150
_ROUND_DAYS = np.array(
    [*np.array([1, 10, 60, 600, 3600, 21_600]) / 86_400, 1, 3, 7, 14, 30, 60, 90, 180, 365, 730]
)
_columns, _tables, _plans = Memo(), Memo(), Memo()


class Plan(NamedTuple):
    windows: list[float]
    columns: list[list[int]]
    """Those that are taken of each block."""


def plan_for(problem: Problem) -> Plan:
    """From the training rows alone."""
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


def in_chunks(rows: np.ndarray, size: int = _CHUNK) -> Iterator[np.ndarray]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _made(task: ExampleTask, plan: Any, rows: np.ndarray) -> np.ndarray:
    columns = _columns.get(task, lambda: Columns(proxy(task), plan.windows), repr(plan.windows))
    out = np.empty((len(rows), sum(map(len, plan.columns))), np.float32)
    # In order of time, rows that follow each other read the same stretch of their partners' events.
    for places in in_chunks(task.times[rows].argsort(kind="stable")):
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
    rows, rng = canonical(task, problem.train.rows), np.random.default_rng(problem.seed)
    windows = _windows(task, rows[:: len(rows) // _TRIAL_ROWS + 1])
    columns = Columns(task, windows)
    widths = [block().shape[1] for block in columns.blocks(rows[:1])]
    most = int(np.clip(_TRIAL_CELLS // sum(widths), 2000, _TRIAL_ROWS))
    rows = sampled(task, rows, most, rng)[0]
    x = _made(task, Plan(windows, [list(range(own)) for own in widths]), rows)
    kept, starts = _telling(x, task.objectives.free_values(task.y[rows]), problem.seed), 0
    each = []
    for width in widths:
        each.append((kept[(kept >= starts) & (kept < starts + width)] - starts).tolist())
        starts += width
    return Plan(windows, each)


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


def _telling(x: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    """The columns that vary and are no copies. Of too many, those that quick trees gain most by."""
    import lightgbm

    filled = np.nan_to_num(x, nan=-1.2345e30)
    varied = np.flatnonzero(np.ptp(filled, axis=0) > 0)
    firsts = {filled[:, own].tobytes(): own for own in varied[::-1]}
    if len(distinct := np.sort(list(firsts.values()) or [0])) <= _MOST_COLUMNS:
        return distinct
    options = {
        "learning_rate": 0.05,
        "num_leaves": 15,
        "min_data_in_leaf": int(np.clip(len(x) // 100, 2, 20)),
        "feature_fraction": min(max(0.05, 100 / len(distinct)), 1),
        "max_bin": 31,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "seed": seed % 2**31,
        "verbosity": -1,
    }
    gains, x = np.zeros(len(distinct)), x[:, distinct]
    for y in _commonest(targets).T:
        known = ~np.isnan(y)
        booster = lightgbm.train(options, lightgbm.Dataset(x[known], y[known]), _TRIAL_ROUNDS)
        gain = booster.feature_importance("gain")
        gains += gain / max(gain.sum(), 1e-30)
    return np.sort(distinct[np.argsort(-gains, kind="stable")[:_MOST_COLUMNS]])


def _commonest(targets: np.ndarray) -> np.ndarray:
    """Of many targets or classes, a few that have the most labels and vary most."""
    spread = np.nansum(np.square(targets - np.nanmean(targets, axis=0)), axis=0)
    best = np.argsort(-spread, kind="stable")[:_TRIAL_TARGETS]
    return targets[:, best[(spread[best] > 0)]]
