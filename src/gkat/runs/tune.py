"""A search for the settings with the lowest validation error."""

import math
from collections.abc import Sequence
from dataclasses import replace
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


class Track:
    """One family's search. The members of a blend each have their own, and take turns."""

    def __init__(self, job: Job, default: Config) -> None:
        self.job, self.default, self.space = job, default, search_space(job, default)
        self.trials = list[Trial]()
        self.winner: Trained | None = None
        """The best trial's model, if it was trained here."""

    def next_settings(self) -> dict[str, Any] | None:
        if self.trials:
            return propose(self.space, self.trials, self.job.problem.seed)
        return {name: getattr(self.default, name) for name in self.space}

    def add(self, settings: dict[str, Any], deadline: float) -> Trial:
        trial, trained = self._try(settings, deadline)
        self.trials.append(trial)
        if leads := best_trial(self.trials) == len(self.trials) - 1:
            self.winner = trained
        self.job.callbacks.on_stage("", _outcome(trial) + (", the best so far" if leads else ""))
        return trial

    def standing(self) -> Trial:
        """The best trial again, for a turn in which only the others have anything left to try."""
        self.trials.append(replace(self.trials[best_trial(self.trials) or 0], seconds=0.0))
        return self.trials[-1]

    def result(self) -> tuple[Config, Trained | None]:
        """The best trial's config, and its model. That of a trial from before a resumption has
        to be trained again: its seed gives the same weights."""
        trials = self.trials
        if (best := best_trial(trials)) is None:
            raise InputError(f"Every trial failed. The first: {trials[0].reason}")
        found = f"Trial {best + 1:,} of {len(trials):,} had the lowest validation error"
        found = f"{found}: {assignments(trials[best].settings)}."
        self.job.callbacks.on_stage("Best", found)
        return self.job.varied(self.default, trials[best].settings).changed(found), self.winner

    def _try(self, settings: dict[str, Any], deadline: float) -> tuple[Trial, Trained | None]:
        job, start, errors = self.job, monotonic(), list[float]()

        def watch(epoch: Epoch) -> None:
            errors.append(epoch.error)
            show(epoch)
            if monotonic() >= deadline:
                raise _OutOfTime
            if should_prune(errors, self.trials, warmup=getattr(config, "patience", 1)):
                raise _Pruned

        try:
            config = job.varied(self.default, settings)
            with job.callbacks.on_training(config.most_epochs, validated=True, brief=True) as show:
                trained = job.train(config, 0, watch)
        except _Pruned:
            return Trial(settings, "pruned", errors, monotonic() - start), None
        except (InputError, MemoryError, torch.OutOfMemoryError) as error:
            reason = str(error) if isinstance(error, InputError) else "It ran out of memory."
            return Trial(settings, "failed", errors, monotonic() - start, reason), None
        errors = [epoch.error for epoch in trained.history]
        return Trial(settings, "complete", errors, monotonic() - start), trained


class Search:
    def __init__(self, budget: Budget, journal: Journal | None) -> None:
        require_optuna()
        self.budget, self.journal, self.trials = budget, journal, list[Trial]()

    def run(self, tracks: Sequence[Track]) -> list[tuple[Config, Trained | None]]:
        """The `result` of each."""
        (first, *others), job = tracks, tracks[0].job
        if not job.problem.validated:
            raise InputError(
                "Tuning compares trials on validation rows, and there are none. "
                "Label more rows, or train without tuning."
            )
        if not any(track.space for track in tracks):
            raise InputError("Every setting that tuning varies is fixed. Leave one free, or train.")
        say = job.callbacks.on_stage
        if self.journal:
            self.trials = self.journal.read(fingerprint.of_search(job, first.default, first.space))
        names = ", ".join(name for track in tracks for name in track.space)
        say("Search", f"{names}, for up to {self.budget.describe()} on {job.problem.device}")
        if self.trials:
            say("", f"resumed after {counted(len(self.trials), 'trial')}")
        first.trials = list(self.trials)
        for track in others:
            name = track.default.model
            track.trials = [own.others[name] for own in self.trials if name in own.others]
        self._explore(first, others)
        return [track.result() for track in tracks]

    def _explore(self, first: Track, others: Sequence[Track]) -> None:
        """Add to `trials`."""
        say, trials = first.job.callbacks.on_stage, self.trials
        spent = sum(own.seconds for track in (first, *others) for own in track.trials)
        end = monotonic() + self.budget.seconds - spent
        while len(trials) < (self.budget.trials or math.inf):
            # The clock never leaves a search without a model.
            deadline = math.inf if (waiting := best_trial(trials) is None) else end
            if monotonic() >= deadline or (waiting and len(trials) >= MOST_FAILURES):
                break
            settings, *theirs = (track.next_settings() for track in (first, *others))
            if settings is None and (waiting or not any(theirs)):
                say("", "every combination has been tried")
                break
            say("Trial", f"{len(trials) + 1:,}: {assignments(settings or {})}")
            try:
                trial = first.standing() if settings is None else first.add(settings, deadline)
            except _OutOfTime:
                say("", "dropped: the time is up")
                break
            beside = {}
            for track, own in zip(others, theirs, strict=True):
                if own is not None:
                    say("", f"{track.default.model}: {assignments(own)}")
                    beside[track.default.model] = track.add(own, math.inf)
            trials.append(replace(trial, others=beside))
            if self.journal and best_trial(trials) is not None:
                self.journal.keep(trials)


def search_space(job: Job, default: Config) -> Space:
    """The values to try, with the default's own, for the settings that the user left free."""
    own, fixed = default.settings(job.problem.task.layout), job.options.overrides.settings
    free = {k: v for k, v in default.search_space().items() if k in own and k not in fixed}
    return {name: sorted({*values, own[name]}) for name, values in free.items()}


def _outcome(trial: Trial) -> str:
    if trial.state == "failed":
        return f"skipped: {trial.reason}"
    scored = f"val error {trial.error:.4f} in {counted(len(trial.errors), 'epoch')}"
    return f"{scored}, pruned" if trial.state == "pruned" else scored
