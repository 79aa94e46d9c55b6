"""What attention was worth on a run's own validation rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from gkat.loaders.batch import dense
from gkat.models import Estimator
from gkat.runs.job import Trained
from gkat.training.device import CPU
from gkat.training.problem import Problem
from gkat.training.state import best_error
from gkat.training.stopping import Criterion


class Rivals(NamedTuple):
    """The best candidate with attention and the best without, and what they were trained on."""

    attending: Estimator
    plain: Estimator
    problem: Problem
    pruned: bool = False
    """Whether the one that lost was not trained to its end."""


def best_of(tried: Iterable[Trained], problem: Problem) -> tuple[Trained, Rivals | None]:
    """The one with the lowest validation error, of equals the first. Only two are held on to."""
    best: dict[bool, tuple[float, int, Trained]] = {}
    for number, trained in enumerate(tried):
        kind, own = trained.estimator.config.has_attention, (best_error(trained.history), number)
        if kind not in best or own < best[kind][:2]:
            best[kind] = *own, trained
    winner = min(best.values(), key=lambda entry: entry[:2])[2]
    if len(best) < 2:
        return winner, None
    attending, plain = best[True][2], best[False][2]
    return winner, Rivals(
        attending.estimator, plain.estimator, problem, attending.pruned or plain.pruned
    )


def worth(model: Estimator, problem: Problem, rivals: Rivals | None) -> dict[str, Any] | None:
    """Validation errors with and without attention, and the standard error of their difference.

    Where no candidate was trained without attention, the model's own is switched off.
    """
    method = "trained" if rivals else "switched off"
    if rivals is None:
        if (plain := model.without_attention()) is None:
            return None
        rivals = Rivals(model, plain, problem)
    if len(problem.val.rows) < 2 or rivals.attending.is_out_of_core(problem.task, problem.memory):
        return None
    attending, without = (_row_errors(own, rivals.problem) for own in rivals[:2])
    spread = (attending - without).std(ddof=1) / len(attending) ** 0.5
    errors = {"with": attending.mean(), "without": without.mean(), "standard_error": spread}
    if not np.isfinite(list(errors.values())).all():
        return None
    found = {"method": method, **{name: float(value) for name, value in errors.items()}}
    models = [own.config.describe() for own in (rivals.attending, rivals.plain)]
    return found | {"models": models, "pruned": rivals.pruned} if method == "trained" else found


def _row_errors(model: Estimator, problem: Problem) -> np.ndarray:
    """Their mean is the validation error, but for the share that training has in that."""
    problem = problem.under(model.config)
    (task, rows), y = problem.val, problem.task.y
    output = model.outputs(task, problem.known_to(model.config), problem.memory)[rows]
    cells = task.objectives.squared_errors(output, dense(y[rows], CPU)).double().numpy()
    scale = Criterion(y[problem.train.rows], y[rows], task.objectives)
    cells = (cells / scale.constant)[:, scale.val_rows > 0] / scale.val_rows[scale.val_rows > 0]
    return cells.mean(axis=1) * len(rows)
