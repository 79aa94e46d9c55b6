"""`--folds`: the whole of training, choices included, once for each fold."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gkat.data import TEST
from gkat.data.fold_splits import fold_splits
from gkat.data.names import unused
from gkat.errors import InputError
from gkat.notes import collect_notes
from gkat.runs.job import Job, prepare
from gkat.runs.scoring import Scored
from gkat.tasks.bootstrap import DRAWS
from gkat.tasks.metrics import FOLDS, mean_scores, scored_models
from gkat.training.callbacks import Callbacks


class CrossValidation(NamedTuple):
    each: list[dict[str, Any]]
    """The folds' metrics, with draws."""
    table: pl.DataFrame
    """folds.csv."""

    def add_to(self, metrics: dict[str, Any]) -> None:
        """As one more part: the mean of the folds' test scores."""
        folds = [scored_models(own) for own in self.each]
        for name, scores in scored_models(metrics).items():
            found = [own[name]["test"] for own in folds if name in own]
            scores[FOLDS] = mean_scores(found) if len(found) == len(folds) else None
        tests = (own["test"] for own in self.each)
        each = [{name: own[name] for name in ("rows", *own.get(DRAWS, ()))} for own in tests]
        metrics[FOLDS]["each"] = each


def cross_validate(job: Job, count: int, train: Callable[[Job], Scored]) -> CrossValidation:
    problem, data = job.problem, job.problem.task.data
    with collect_notes():
        labels = problem.task.encoder.labels(data)[:, 0]
    strata = np.nan_to_num(labels, nan=-1) * (problem.task.encoder.targets[0].classes is not None)
    each, tables = [], []
    for number, split in enumerate(fold_splits(data, job.split, strata, count, problem.seed), 1):
        job.callbacks.on_stage("Fold", f"{number:,} of {count:,}")
        means = problem.device, problem.memory, problem.group, Callbacks()
        try:
            with collect_notes():
                scored = train(prepare(replace(data, split=split), job.options, *means))
            if scored.metrics["test"] is None:
                raise InputError("None of its test rows can be scored.")
        except InputError as error:
            raise InputError(f"Fold {number} of {count}: {error} Try other --folds.") from None
        rows = np.flatnonzero(scored.sheet.split == TEST)
        each.append(scored.metrics)
        tables.append(
            (
                rows,
                scored.table[rows].with_columns(
                    pl.lit(number).alias(unused("fold", scored.table.columns))
                ),
            )
        )
    order = np.concatenate([rows for rows, _ in tables]).argsort(kind="stable")
    return CrossValidation(each, pl.concat([own for _, own in tables], how="diagonal")[order])
