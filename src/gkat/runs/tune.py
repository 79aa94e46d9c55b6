"""A search for the settings with the lowest validation error."""

import math
from time import monotonic
from typing import Any

import torch

from gkat.errors import InputError
from gkat.runs import fingerprint
from gkat.runs.job import Job, Trained
from gkat.runs.journal import Journal
from gkat.runs.trials import Budget, Trial, best_trial, propose, require_optuna, should_prune
from gkat.training.config import Config
from gkat.training.state import Epoch
from gkat.words import assignments, counted

MOST_FAILURES = 5
"""If this many trials fail before one completes, the settings are not to blame."""
Space = dict[str, list[Any]]


class _Pruned(Exception):
    pass


class _OutOfTime(Exception):
    pass


class Search:
    def __init__(self, budget: Budget, journal: Journal | None) -> None:
        require_optuna()
        self.budget, self.journal, self.trials = budget, journal, list[Trial]()

    def run(self, job: Job, default: Config) -> tuple[Config, Trained | None]:
        """The best trial's config, and its model. That of a trial from before a resumption has
        to be trained again: its seed gives the same weights."""
        if not job.problem.validated:
            raise InputError(
                "Tuning compares trials on validation rows, and there are none. "
                "Label more rows, or train without tuning."
            )
        say, space = job.callbacks.on_stage, search_space(job, default)
        if self.journal:
            self.trials = self.journal.read(fingerprint.of_search(job, default, space))
        limits = f"for up to {self.budget.describe()} on {job.problem.device}"
        say("Search", f"{', '.join(space)}, {limits}")
        if trials := self.trials:
            say("", f"resumed after {counted(len(trials), 'trial')}")
        trained = self._explore(job, default, space)
        if (best := best_trial(trials)) is None:
            raise InputError(f"Every trial failed. The first: {trials[0].reason}")
        found = f"Trial {best + 1:,} of {len(trials):,} had the lowest validation error"
        say("Best", found := f"{found}: {assignments(trials[best].settings)}.")
        return job.varied(default, trials[best].settings).changed(found), trained

    def _explore(self, job: Job, default: Config, space: Space) -> Trained | None:
        """Add to `trials`. Returns the best trial's model, if it was trained here."""
        say, trials, winner = job.callbacks.on_stage, self.trials, None
        end = monotonic() + self.budget.seconds - sum(trial.seconds for trial in trials)
        while len(trials) < (self.budget.trials or math.inf):
            # The clock never leaves a search without a model.
            deadline = math.inf if (waiting := best_trial(trials) is None) else end
            if monotonic() >= deadline or (waiting and len(trials) >= MOST_FAILURES):
                break
            settings: dict[str, Any] | None = {name: getattr(default, name) for name in space}
            settings = propose(space, trials, job.problem.seed) if trials else settings
            if settings is None:
                say("", "every combination has been tried")
                break
            say("Trial", f"{len(trials) + 1:,}: {assignments(settings)}")
            try:
                trial, trained = self._try(job, default, settings, deadline)
            except _OutOfTime:
                say("", "dropped: the time is up")
                break
            trials.append(trial)
            leads = (best := best_trial(trials)) == len(trials) - 1
            winner = trained if leads else winner
            if self.journal and best is not None:
                self.journal.keep(trials)
            say("", _outcome(trial) + (", the best so far" if leads else ""))
        return winner

    def _try(
        self, job: Job, default: Config, settings: dict[str, Any], deadline: float
    ) -> tuple[Trial, Trained | None]:
        start, errors = monotonic(), list[float]()

        def watch(epoch: Epoch) -> None:
            errors.append(epoch.error)
            show(epoch)
            if monotonic() >= deadline:
                raise _OutOfTime
            if should_prune(errors, self.trials, warmup=getattr(config, "patience", 1)):
                raise _Pruned

        try:
            config = job.varied(default, settings)
            with job.callbacks.on_training(config.most_epochs, validated=True, brief=True) as show:
                trained = job.train(config, 0, watch)
        except _Pruned:
            return Trial(settings, "pruned", errors, monotonic() - start), None
        except (InputError, MemoryError, torch.OutOfMemoryError) as error:
            reason = str(error) if isinstance(error, InputError) else "It ran out of memory."
            return Trial(settings, "failed", errors, monotonic() - start, reason), None
        errors = [epoch.error for epoch in trained.history]
        return Trial(settings, "complete", errors, monotonic() - start), trained


def search_space(job: Job, default: Config) -> Space:
    """The values to try, with the default's own, for the settings that the user left free."""
    own, fixed = default.settings(job.problem.task.layout), job.options.overrides.settings
    free = {k: v for k, v in default.search_space().items() if k in own and k not in fixed}
    if not free:
        raise InputError("Every setting that tuning varies is fixed. Leave one free, or train.")
    return {name: sorted({*values, own[name]}) for name, values in free.items()}


def _outcome(trial: Trial) -> str:
    if trial.state == "failed":
        return f"skipped: {trial.reason}"
    scored = f"val error {trial.error:.4f} in {counted(len(trial.errors), 'epoch')}"
    return f"{scored}, pruned" if trial.state == "pruned" else scored
