"""Scoring a model of links, its members and the baselines on the same held-out pairs."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from gkat.data import TEST, VAL, Target
from gkat.data.pairs import LINK
from gkat.models.ensemble import Ensemble
from gkat.notes import note
from gkat.runs.job import Job
from gkat.runs.link_calibration import Calibration
from gkat.runs.links import Answers, log_odds
from gkat.runs.scoring import Scored, Sheet
from gkat.tasks.objective import Scores
from gkat.tasks.pairs.base import in_chunks
from gkat.tasks.pairs.exam import BASELINES, Exam, baseline_values
from gkat.tasks.pairs.link import NEGATIVE_SHARE
from gkat.tasks.pairs.link_parts import HeldOut
from gkat.training.config import Config

_PARTS = {"val": VAL, "test": TEST}


def score_links(job: Job, model: Ensemble, config: Config) -> Scored:
    task: Any = job.problem.task
    members = [own.alone() for own in model.members]
    scores: dict[str, Scores] = defaultdict(lambda: dict.fromkeys(_PARTS))
    pairs, odds = [np.zeros((2, 0), np.int64)], [np.zeros((len(members), 0))]
    y, split = [np.zeros(0)], [np.zeros(0, np.int64)]
    calibration = Calibration()
    for name, part in _PARTS.items():
        if (held := task.parts.held_out(part)) is None:
            continue
        job.callbacks.on_stage("Score", f"the model and the baselines on the {name} links")
        if part == VAL:
            calibration = _calibration(job, model, held)
        exam = Exam.of(held, job.problem.seed)
        answers, about = _answers(job, model, exam, calibration), {"rows": held.links.shape[1]}
        about |= {"non_links": held.non_links.shape[1], "own_non_links": held.given}
        for who, own in answers.items():
            found = exam.scores(own.mean(axis=0), baseline=who in BASELINES) | about
            scores[who][name] = found | {"targets": {LINK: found}}
        pairs.append(exam.pairs[:, : len(exam.y)])
        odds.append(answers["model"][:, : len(exam.y)])
        y.append(exam.y)
        split.append(np.full(len(exam.y), part))
        del held, exam  # before the next graph is prepared
    metrics = {**scores["model"], "baselines": {name: scores[name] for name in BASELINES}}
    metrics["negative_share"] = NEGATIVE_SHARE
    if members[0]:
        weights = {name: np.mean([own[name][1] for own in members]) for name in members[0]}
        metrics["blend"] = {
            n: {"weights": {LINK: float(w)}, **scores[n]} for n, w in weights.items()
        }
    every, truth, parts = Answers(np.hstack(pairs), np.hstack(odds)), np.hstack(y), np.hstack(split)
    names = pl.Series("split", np.where(parts == VAL, "val", "test"), pl.String)
    table = every.table(task).with_columns(pl.Series(LINK, truth.astype(np.int64)), names)
    probabilities = expit(np.outer(every.odds.mean(axis=0), [-1, 1]))
    worded = replace(task.encoder, targets=[Target(LINK, ["non-link", "link"])])  # for the report
    asked = replace(task.asking(task.whole.graph, every.pairs, truth), encoder=worded)
    return Scored(metrics, table, Sheet(asked, parts, [probabilities]), calibration)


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


def _answers(
    job: Job, model: Ensemble, exam: Exam, calibration: Calibration
) -> dict[str, np.ndarray]:
    """[models, pairs] for the model, for each of its members, and for each baseline."""
    task: Any = job.problem.task
    members, pairs, found = [own.alone() for own in model.members], exam.pairs, defaultdict(list)
    rivals = {"model": model.members} | {n: [own[n][0] for own in members] for n in members[0]}
    for part in in_chunks(np.arange(pairs.shape[1])):
        asked = task.asking(exam.part.graph, pairs[:, part])
        for name, models in rivals.items():
            own = calibration if name == "model" else Calibration()
            found[name].append(log_odds(models, asked, job.problem.memory, own))
        for name, values in zip(BASELINES, asked.of_views(baseline_values).T, strict=True):
            found[name].append(values[None])
    return {name: np.hstack(parts) for name, parts in found.items()}
