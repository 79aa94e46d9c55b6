"""Scoring a model of links, its members and the baselines on the same held-out pairs."""

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from gkat.data import VAL, Target
from gkat.data.pairs import LINK
from gkat.loaders.memory import Memory
from gkat.models.ensemble import Ensemble, Forecast
from gkat.notes import note
from gkat.runs.job import Job
from gkat.runs.link_calibration import Calibration
from gkat.runs.links import Answers, log_odds
from gkat.runs.scoring import Answered, Scored, Sheet, decide, plainly
from gkat.tasks.bootstrap import Resamples
from gkat.tasks.metrics import PARTS
from gkat.tasks.objective import Scores
from gkat.tasks.pairs.base import in_chunks
from gkat.tasks.pairs.exam import BASELINES, Exam, baseline_values
from gkat.tasks.pairs.link import NEGATIVE_SHARE, LinkTask
from gkat.tasks.pairs.link_parts import HeldOut
from gkat.training.config import Config


class Examined(NamedTuple):
    scores: dict[str, Scores]
    """Of the model, of each member of a blend, and of each baseline."""
    answers: Answers
    """The model's, for the links and the non-links."""
    answered: Answered

    @staticmethod
    def of(
        scores: dict[str, Scores], answers: Answers, y: np.ndarray, drawn: Resamples
    ) -> "Examined":
        probabilities = expit(np.outer(answers.odds.mean(axis=0), [-1, 1]))
        predicted = plainly(Forecast([probabilities], None, {}))
        return Examined(scores, answers, Answered(predicted, y[:, None], drawn))


def score_links(job: Job, model: Ensemble, config: Config) -> Scored:
    task: Any = job.problem.task
    none = Answers(np.zeros((2, 0), np.int64), np.zeros((len(model.members), 0)))
    parts = dict.fromkeys(PARTS, Examined.of({}, none, np.zeros(0), Resamples.of(0, 0)))
    calibration = Calibration()
    for name, part in PARTS.items():
        if (held := task.parts.held_out(part)) is None:
            continue
        job.callbacks.on_stage("Score", f"the model and the baselines on the {name} links")
        if part == VAL:
            calibration = _calibration(job, model, held)
        exam = Exam.of(held, job.problem.seed)
        parts[name] = examine(task, model, exam, calibration, job.problem.memory)
        del held, exam  # before the next graph is prepared

    def scores(who: str) -> dict[str, Scores | None]:
        return {name: own.scores.get(who) for name, own in parts.items()}

    metrics: dict[str, Any] = {**scores("model"), "baselines": {n: scores(n) for n in BASELINES}}
    metrics["negative_share"] = NEGATIVE_SHARE
    for name, (_, weights) in model.alone().items():
        metrics.setdefault("blend", {})[name] = {"weights": {LINK: weights.item()}, **scores(name)}
    answered = {name: own.answered for name, own in parts.items()}
    decisions = decide(job, metrics, answered, level=None)

    every = Answers(*map(np.hstack, zip(*(own.answers for own in parts.values()), strict=True)))
    sizes = [len(own.y) for own in answered.values()]
    truth = np.vstack([own.y for own in answered.values()])[:, 0]
    names = pl.Series("split", np.repeat(list(PARTS), sizes), pl.String)
    table = every.table(task, decisions).with_columns(
        pl.Series(LINK, truth.astype(np.int64)), names
    )
    probabilities = np.vstack([own.predicted[0].values for own in answered.values()])
    worded = replace(task.encoder, targets=[Target(LINK, ["non-link", "link"])])  # for the report
    asked = replace(task.asking(task.whole.graph, every.pairs, truth), encoder=worded)
    sheet = Sheet(asked, np.repeat(list(PARTS.values()), sizes), [probabilities])
    split = table.select(*task.table.names, "split", LINK)
    return Scored(metrics, table, split, sheet, decisions, calibration)


def examine(
    task: LinkTask, model: Ensemble, exam: Exam, calibration: Calibration, memory: Memory
) -> Examined:
    rivals = {"model": model} | {name: own for name, (own, _) in model.alone().items()}
    pairs, found = exam.pairs, defaultdict(list)
    for part in in_chunks(np.arange(pairs.shape[1])):
        asked = task.asking(exam.part.graph, pairs[:, part])
        for name, rival in rivals.items():
            own = calibration if name == "model" else Calibration()
            found[name].append(log_odds(rival.members, asked, memory, own))
        for name, values in zip(BASELINES, asked.of_views(baseline_values).T, strict=True):
            found[name].append(values[None])
    odds, scores = {name: np.hstack(parts) for name, parts in found.items()}, {}
    for name, each in odds.items():
        graded = exam.scores(each.mean(axis=0), baseline=name in BASELINES)
        scores[name] = graded | {"targets": {LINK: graded}}
    answers = Answers(pairs[:, : len(exam.y)], odds["model"][:, : len(exam.y)])
    return Examined.of(scores, answers, exam.y, exam.resamples)


def _calibration(job: Job, model: Ensemble, val: HeldOut) -> Calibration:
    task: Any = job.problem.task
    asked = task.asking(*task.parts.blind(val))
    odds = log_odds(model.members, asked, job.problem.memory, Calibration()).mean(axis=0)
    found = Calibration.fit(odds, asked.low_rank, asked.y[:, 0])
    if found.low_rank:
        note(
            "The graph's low-rank reconstruction is added to the model, as it helps on validation."
        )
    return found
