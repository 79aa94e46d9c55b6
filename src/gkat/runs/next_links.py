"""Predicting the next links: given pairs at their times, and each source's likeliest."""

from typing import Any

import numpy as np
import polars as pl

from gkat.data.pairs import LINK
from gkat.data.temporal.tables import LINKED
from gkat.io.temporal.interactions import read_asked
from gkat.runs.links import check_rows
from gkat.runs.run import Inputs, Run
from gkat.tasks.pairs.exam import places_in_runs
from gkat.tasks.temporal.interaction import InteractionTask

_SOURCES = 2000  # at a time


def predict_next(run: Run, task: InteractionTask, pairs: Any, top: int | None) -> pl.DataFrame:
    """A pair without a time is asked as of just after the last link."""
    if top is None:
        ends, times, cells = read_asked(pairs, task.data)
        return _answers(run, task.asking(ends, np.where(np.isnan(times), task.now, times), cells))
    sources = np.unique(task.history.tables[LINKED].keys[0]).astype(np.int64)
    check_rows(len(sources), top)
    parts = np.array_split(sources, len(sources) // _SOURCES + 1)
    return pl.concat(_best(run, task, own, int(top)) for own in parts)


def _best(run: Run, task: InteractionTask, sources: np.ndarray, top: int) -> pl.DataFrame:
    ends = task.candidates(sources, top)
    table = _answers(run, task.asking(ends, np.full(ends.shape[1], task.now)))
    order = np.lexsort((-table[f"{LINK}_prob"].to_numpy(), ends[0]))
    rank = places_in_runs(ends[0, order]) + 1
    return table[order[rank <= top]].insert_column(2, pl.Series("rank", rank[rank <= top]))


def _answers(run: Run, task: InteractionTask) -> pl.DataFrame:
    table = run.predict(Inputs(task, None, task))
    return table if LINK in run.decisions.thresholds else table.drop(f"{LINK}_pred")
