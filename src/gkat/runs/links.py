"""Predicting links: given pairs, and each node's best new ones."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from gkat.data.pairs import LINK
from gkat.errors import InputError
from gkat.io.pairs.asked import read_pairs
from gkat.loaders.memory import Memory
from gkat.models import Predictor
from gkat.notes import note
from gkat.runs.decisions import Decisions
from gkat.runs.link_calibration import Calibration
from gkat.runs.run import Run
from gkat.tasks.pairs.base import in_chunks
from gkat.tasks.pairs.candidates import Candidates
from gkat.tasks.pairs.exam import places_in_runs
from gkat.tasks.pairs.graph import PairGraph
from gkat.tasks.pairs.link import LinkTask
from gkat.words import counted

_MOST_TOP, _MOST_ROWS = 1000, 100_000_000
_PROPOSED = 1_000_000  # pairs at a time


class Answers(NamedTuple):
    pairs: np.ndarray
    odds: np.ndarray
    """[models, P] log-odds."""

    def table(self, task: LinkTask, decisions: Decisions) -> pl.DataFrame:
        table = task.link_table(self.pairs, self.odds.mean(axis=0))
        if threshold := decisions.thresholds.get(LINK):
            decided = threshold.decide(expit(np.outer(self.odds.mean(axis=0), [-1, 1])))
            table = table.with_columns(pl.Series(f"{LINK}_pred", decided))
        spread = pl.Series(f"{LINK}_std", expit(self.odds).std(axis=0))
        return table.with_columns(spread) if len(self.odds) > 1 else table


def log_odds(
    models: Sequence[Predictor], asked: LinkTask, memory: Memory, calibration: Calibration
) -> np.ndarray:
    odds = np.stack([asked.log_odds(own.predict(asked, None, memory)[0]) for own in models])
    return calibration(odds, asked.low_rank)


def answers(run: Run, task: LinkTask, graph: PairGraph, pairs: np.ndarray) -> Answers:
    models, odds = run.model.members, np.empty((len(run.model.members), pairs.shape[1]))
    for part in in_chunks(np.arange(pairs.shape[1])):
        asked = task.asking(graph, pairs[:, part])
        odds[:, part] = log_odds(models, asked, run.memory, run.calibration or Calibration())
    return Answers(pairs, odds)


def is_about_links(run: Run, pairs: Any, top: Any, interval: Any) -> bool:
    """It checks what `Model.predict` was asked for, before the data is read."""
    if not run.encoder.schema.about_links:
        if pairs is not None or top is not None:
            raise InputError(
                "--pairs and --top need a model that was trained with --task links. This one "
                "predicts for each row of its data."
            )
        return False
    if interval is not None:
        raise InputError("--interval does not apply to links. For a decision, see --threshold.")
    if (pairs is None) == (top is None):
        raise InputError(
            "A model of links takes one of --top K, for each node's best new links, and --pairs "
            "FILE (top= or pairs= in Python)."
        )
    if top is not None and not (
        isinstance(top, Integral) and top is not True and 1 <= int(top) <= _MOST_TOP
    ):
        raise InputError(f"top must be a whole number from 1 to {_MOST_TOP:,}, not {top!r}.")
    return True


def predict_links(run: Run, task: LinkTask, pairs: Any, top: int | None) -> pl.DataFrame:
    return _score_pairs(run, task, pairs) if top is None else _best_links(run, task, int(top))


def check_rows(sources: int, top: int) -> None:
    if sources * top > _MOST_ROWS:
        raise InputError(
            f"--top {top} for {counted(sources, 'node')} is over the limit of {_MOST_ROWS:,} "
            "rows. Ask for fewer."
        )


def _score_pairs(run: Run, task: LinkTask, given: Any) -> pl.DataFrame:
    pairs = task.whole.places[read_pairs(given, task.data, run.encoder.schema)]
    odds = np.empty((len(run.model.members), pairs.shape[1]))
    for graph, own, rows in task.unseen(pairs):
        odds[:, rows] = answers(run, task, graph, own).odds
    return Answers(pairs, odds).table(task, run.decisions)


def _best_links(run: Run, task: LinkTask, top: int) -> pl.DataFrame:
    graphs = [task.graph, *[task.graph.turned()] * task.graph.domain.either_way]
    sources = np.flatnonzero(np.any([graph.domain.sides[0] for graph in graphs], axis=0))
    check_rows(len(sources), top)
    parts = [part for graph in graphs for part in _best(run, task, Candidates(graph), top)]
    pairs, odds = (np.hstack(own) for own in zip(*parts, strict=True))
    order = np.argsort(task.whole.nodes[pairs[0]], kind="stable")
    rank = places_in_runs(task.whole.nodes[pairs[0, order]]) + 1
    table = Answers(pairs[:, order], odds[:, order]).table(task, run.decisions)
    if short := len(sources) - int((rank == top).sum()):
        note(f"{short:,} of {counted(len(sources), 'node')} have fewer than {top:,} links to gain.")
    return table.insert_column(2, pl.Series("rank", rank))


def _best(run: Run, task: LinkTask, candidates: Candidates, top: int) -> Iterator[Answers]:
    sources = np.flatnonzero(candidates.graph.domain.sides[0])
    for own in np.array_split(sources, len(sources) * candidates.count(top) // _PROPOSED + 1):
        pairs, odds = answers(run, task, task.graph, candidates.of(own, top))
        order = np.lexsort((-odds.mean(axis=0), pairs[0]))
        order = order[places_in_runs(pairs[0, order]) < top]
        yield Answers(pairs[:, order], odds[:, order])
