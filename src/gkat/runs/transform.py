"""Choosing the scale on which a heavy-tailed target is learnt, by validation in its own units."""

from collections.abc import Callable

import numpy as np
import torch

from gkat.loaders.batch import dense
from gkat.runs.job import Job, Trained
from gkat.training.config import Config
from gkat.training.device import CPU
from gkat.words import shown

_OVERRULE = "To overrule that, set target_transform to log or linear."
_TYPICAL = (
    "On a logarithmic scale, predictions stay within the training range, and are typical values "
    "rather than means, so their sum can miss the true total."
)


def choose_transform(
    job: Job, config: Config, logged: Trained | None, train: Callable[[Config], Trained]
) -> tuple[Trained | None, Config, list[str]]:
    """`logged` has learnt every heavy tail as a logarithm, or is None without validation rows.

    Returns the model, unless each training won on some target; its config; and the reasons.
    """
    linear, targets = config.changed(target_transform="linear"), job.problem.task.encoder.targets
    tails = [i for i, target in enumerate(targets) if target.tail]
    if logged is None:
        reason = "With no validation rows the scale is linear, which does not bias predictions."
        return None, linear, [f"{reason} {_OVERRULE}"]
    if _overflows(job.under(linear)):
        reason = "A validation value is too far out for a linear scale, so it is logarithmic."
        return logged, config.changed(target_transform=_setting(job, tails)), [reason, _TYPICAL]
    plain = train(linear)
    with_log, without = _errors(job, logged), _errors(job, plain)
    logs, reasons = [i for i in tails if with_log[i] < without[i]], []
    for i in tails:
        why = f"validation RMSE is {with_log[i]:,.5g} with a logarithm, {without[i]:,.5g} without"
        why = "it has no validation rows" if np.isnan(without[i]) else why
        scale = "logarithmic" if i in logs else "linear"
        reasons.append(f"Target {shown(targets[i].name)} is learnt on a {scale} scale: {why}.")
    reasons[-1] += f" {_OVERRULE}"
    trained = logged if logs == tails else None if logs else plain
    config = config.changed(target_transform=_setting(job, logs))
    return trained, config, [*reasons, _TYPICAL] if logs else reasons


def _setting(job: Job, logs: list[int]) -> str:
    targets = enumerate(job.problem.task.encoder.targets)
    words = ["log" if i in logs else "linear" for i, own in targets if own.classes is None]
    return ",".join(words) if len(set(words)) > 1 else words[0]


def _overflows(job: Job) -> bool:
    task, rows = job.problem.val
    with np.errstate(over="ignore"):
        y = dense(task.y[rows], CPU)
    zeros = torch.zeros(len(rows), task.objectives.width)
    return not task.objectives.squared_error(zeros, y).isfinite().all()


def _errors(job: Job, trained: Trained) -> list[float]:
    """Each target's validation RMSE, or NaN if it has none."""
    config, errors = trained.estimator.config, []
    problem = job.under(config).problem
    task, rows = problem.val
    predictions = trained.estimator.predict(task, problem.known_to(config), problem.memory)
    for objective, predicted, y in zip(task.objectives, predictions, task.y.T, strict=True):
        known = rows[~np.isnan(y[rows])]
        scores = objective.scores(predicted[known], y[known], y[known])
        errors.append(problem.group.leaders_value(scores.get("rmse", np.nan)))
    return errors
