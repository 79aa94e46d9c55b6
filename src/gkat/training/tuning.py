"""A search for the settings with the lowest validation error, and the run that it ends in."""

import math
from dataclasses import replace
from time import monotonic
from typing import Any

import torch

from gkat.data import Dataset
from gkat.errors import InputError
from gkat.training.budget import Budget
from gkat.training.console import assignments, count
from gkat.training.display import Display
from gkat.training.ensemble import Member, train_member, train_members
from gkat.training.journal import Journal, subject_of
from gkat.training.loop import Epoch
from gkat.training.problem import Choices, Problem, prepare
from gkat.training.reading import Reading
from gkat.training.recipe import Recipe, search_space, usable_settings
from gkat.training.run import Run, score_run
from gkat.training.search import Trial, best_trial, hopeless, propose, require_optuna, trial_table
from gkat.training.shortlist import pick

MOST_FAILURES = 5
"""If this many trials fail before one completes, the settings are not to blame."""


class _Hopeless(Exception):
    pass


class _OutOfTime(Exception):
    pass


def tune_run(
    data: Dataset,
    reading: Reading,
    choices: Choices,
    budget: Budget,
    journal: Journal | None,
    device: torch.device,
    display: Display,
) -> Run:
    require_optuna()
    problem, recipes = prepare(data, choices, display)
    if not problem.validated:
        raise InputError(
            "Tuning compares trials on validation rows, and there are none. "
            "Label more rows, or train without tuning."
        )
    default, _ = pick(problem, recipes, device, display)
    space = _space(problem, default)
    trials = journal.open(subject_of(problem, default, space)) if journal else []
    display.line("Search", f"{', '.join(space)}, for up to {budget.describe()} on {device}")
    if trials:
        display.line("", f"resumed after {count(len(trials), 'trial')}")
    member = _search(problem, default, space, trials, budget, journal, device, display)

    if (best := best_trial(trials)) is None:
        raise InputError(f"Every trial failed. The first: {trials[0].reason}")
    found = f"Trial {best + 1:,} of {len(trials):,} had the lowest validation error"
    found += f": {assignments(trials[best].settings)}."
    display.line("Best", found)
    recipe = problem.changed(default, trials[best].settings)
    recipe = replace(recipe, reasons=[*recipe.reasons, found])
    # A best trial from before a resumption is trained again: its seed gives the same weights.
    members = train_members(problem, recipe, device, display, first=member)
    return replace(
        score_run(problem, recipe, members, reading, display), trials=trial_table(trials)
    )


def _space(problem: Problem, default: Recipe) -> dict[str, list[Any]]:
    own = usable_settings(default, (problem.encoder.schema.target.level == "graph"))
    space = {
        name: list(dict.fromkeys([*values, own[name]]))
        for name, values in search_space(default).items()
        if name in own and name not in problem.choices.settings
    }
    if not space:
        raise InputError("Every setting that tuning varies is fixed. Leave one free, or train.")
    return space


def _search(
    problem: Problem,
    default: Recipe,
    space: dict[str, list[Any]],
    trials: list[Trial],
    budget: Budget,
    journal: Journal | None,
    device: torch.device,
    display: Display,
) -> Member | None:
    """Add to `trials`. Returns the best trial's network, if it was trained here."""
    end, winner = monotonic() + budget.seconds - sum(trial.seconds for trial in trials), None
    while len(trials) < (budget.trials or math.inf):
        # The clock never leaves a search without a model.
        deadline = math.inf if best_trial(trials) is None else end
        if monotonic() >= deadline or (best_trial(trials) is None and len(trials) >= MOST_FAILURES):
            break
        settings: dict[str, Any] | None = {name: getattr(default, name) for name in space}
        settings = propose(space, trials, problem.choices.seed) if trials else settings
        if settings is None:
            display.line("", "every combination has been tried")
            break
        display.line("Trial", f"{len(trials) + 1:,}: {assignments(settings)}")
        try:
            trial, member = _try(problem, default, settings, trials, deadline, device, display)
        except _OutOfTime:
            display.line("", "dropped: the time is up")
            break
        trials.append(trial)
        best = best_trial(trials)
        winner = member if best == len(trials) - 1 else winner
        if journal and best is not None:
            journal.keep(trials)
        display.line("", _outcome(trial) + ", the best so far" * (best == len(trials) - 1))
    return winner


def _try(
    problem: Problem,
    default: Recipe,
    settings: dict[str, Any],
    earlier: list[Trial],
    deadline: float,
    device: torch.device,
    display: Display,
) -> tuple[Trial, Member | None]:
    start, errors = monotonic(), list[float]()

    def watch(epoch: Epoch) -> None:
        errors.append(epoch.error)
        show(epoch)
        if monotonic() >= deadline:
            raise _OutOfTime
        if hopeless(errors, earlier, warmup=recipe.patience):
            raise _Hopeless

    try:
        recipe = problem.changed(default, settings)
        with display.epochs(recipe.epochs, validated=True, brief=True) as show:
            member = train_member(problem, recipe, 0, device, watch)
    except _Hopeless:
        return Trial(settings, "pruned", errors, monotonic() - start), None
    except (InputError, MemoryError, torch.OutOfMemoryError) as error:
        reason = str(error) if isinstance(error, InputError) else "It ran out of memory."
        return Trial(settings, "failed", errors, monotonic() - start, reason), None
    return Trial(settings, "complete", errors, monotonic() - start), member


def _outcome(trial: Trial) -> str:
    if trial.state == "failed":
        return f"skipped: {trial.reason}"
    scored = f"val error {trial.error:.4f} in {count(len(trial.errors), 'epoch')}"
    return scored + ", given up" * (trial.state == "pruned")
