"""Select a candidate, tune it if asked, train the ensemble, and score it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

import polars as pl

from gkat.io.writing import csv_bytes
from gkat.models.blend import Blend, BlendConfig
from gkat.models.ensemble import Ensemble
from gkat.notes import Note, collect_notes, pass_on
from gkat.runs.folds import CrossValidation, cross_validate
from gkat.runs.importance import importance
from gkat.runs.job import Job, Trained
from gkat.runs.link_scoring import score_links
from gkat.runs.run import Run
from gkat.runs.scoring import Scored, Sheet, score_rows
from gkat.runs.transform import choose_transform
from gkat.runs.trials import trial_table
from gkat.runs.tune import Search, Track
from gkat.runs.worth import Rivals, best_of, worth
from gkat.tasks.metrics import with_intervals
from gkat.training.config import Config
from gkat.training.state import History, best_error
from gkat.words import assignments, duration

Result = tuple[Run, Sheet]
_SCORERS = {"link": score_links}
"""For the levels whose examples are not the rows that are scored."""


class Member(NamedTuple):
    """One family's part in a run: its config, and as many models as the ensemble has."""

    config: Config
    trained: list[Trained]


def fit(job: Job, search: Search | None = None) -> Result | None:
    """Of several processes, only the leader scores the model and gets a result."""
    folds = cross_validate(job, job.options.folds, _fit_fold) if job.options.folds else None
    if (trained := _train(job, search)) is None or not job.problem.group.leads:
        return None
    return _score(*trained, trial_table(search.trials) if search else None, folds)


def _train(job: Job, search: Search | None) -> tuple[Job, list[Member], Rivals | None] | None:
    if (own := job.shared_out()) is None:
        return None
    config, first, rivals = _select(own)
    job, chosen = own.under(config), [(config, first)]
    others = job.other_members(config)
    if search is not None:
        tracks = [Track(job, config), *(Track(other, _select(other)[0]) for other in others)]
        chosen, rivals = search.run(tracks), None  # They were not tuned.
    members = [_train_ensemble(job, *chosen[0])]
    for place, other in enumerate(others, 1):
        if (own := other.shared_out()) is not None:
            members.append(_train_ensemble(own, *(chosen[place] if search else _select(own)[:2])))
    return job, members, rivals


def _fit_fold(job: Job) -> Scored:
    trained = _train(job, None)
    assert trained is not None
    job, (config, model) = trained[0], _assembled(*trained[:2])
    return _SCORERS.get(job.problem.task.level, score_rows)(job, model, config)


def _select(job: Job) -> tuple[Config, Trained | None, Rivals | None]:
    """The candidate to use and, if choosing it took that, its trained model and its rivals."""
    candidates, say = job.candidates, job.callbacks.on_stage
    config, trained, rivals, size = candidates[0], None, None, len(candidates)
    reason = f"There are no validation rows to choose by, so it is the first of {size}."
    if job.problem.validated and (size > 1 or job.chooses_transform):
        trained, rivals = best_of(_in_turn(job), job.problem)
        reason = f"Of {size} candidates that were tried, it had the lowest validation error."
        config = trained.estimator.config
    config = config.changed(reason) if size > 1 else config
    if job.chooses_transform:
        trained, config, reasons = choose_transform(job, config, trained, partial(_try, job))
        config = config.changed(*reasons)
        job.notes.extend(map(Note, reasons))
    say("Model", config.describe())
    for reason in config.reasons:
        say("", reason)
    if fixed := {name: getattr(config, name) for name in job.options.overrides.settings}:
        say("Set", f"{assignments(fixed)}, in place of the defaults")
    return config, trained, rivals


def _in_turn(job: Job) -> Iterator[Trained]:
    """Each candidate has to keep up with the best of those before it."""
    lowest = math.inf
    for config in job.candidates:
        trained = _try(replace(job, problem=replace(job.problem, to_beat=lowest)), config)
        lowest = min(lowest, best_error(trained.history))
        yield trained


def _try(job: Job, config: Config) -> Trained:
    scale = ", on a linear scale" if config.target_transform == "linear" else ""
    job.callbacks.on_stage("Try", config.describe() + scale)
    with job.callbacks.on_training(config.most_epochs, validated=True) as on_epoch:
        trained = job.train(config, 0, on_epoch)
    error, last = best_error(trained.history), trained.history[-1]
    outcome = trained.estimator.kept(last) + ", pruned" * trained.pruned
    job.callbacks.on_stage("", f"val error {error:.4f} in {outcome}")
    return trained


def _train_ensemble(job: Job, config: Config, first: Trained | None) -> Member:
    """As many members as the user asked for. `first` has been trained already."""
    problem, callbacks = job.problem, job.callbacks
    members, size = [first] if first else [], job.options.ensemble
    for index in range(len(members), size):
        text = f"model {index + 1:,} of {size:,}, " if size > 1 else ""
        text += config.effort(problem.device)
        text += f", in {problem.group.size:,} processes" if problem.group.size > 1 else ""
        callbacks.on_stage("Train", text)
        start = monotonic()
        with callbacks.on_training(config.most_epochs, problem.validated) as on_epoch:
            members.append(job.train(config, index, on_epoch))
        last, took = members[-1].history[-1], duration(monotonic() - start)
        callbacks.on_stage("Kept", f"{members[-1].estimator.kept(last)}, after {took}")
    return Member(config, members)


def _assembled(job: Job, members: Sequence[Member]) -> tuple[Config, Ensemble]:
    """Each model of a blend's ensemble is a blend, of one model from each member."""
    each = [[trained.estimator for trained in member.trained] for member in members]
    if len(members) == 1:
        return members[0].config, Ensemble(each[0])
    config = BlendConfig.of(job.options.name, [member.config for member in members])
    return config, Ensemble(
        [Blend(config, own).weigh(job.problem) for own in zip(*each, strict=True)]
    )


def _score(
    job: Job,
    members: Sequence[Member],
    rivals: Rivals | None,
    trials: pl.DataFrame | None,
    folds: CrossValidation | None,
) -> Result:
    """Predict every row and score the result: the only use of the test labels."""
    problem, callbacks, trained = job.problem, job.callbacks, members[0].trained
    task, first, (config, model) = problem.task, trained[0].estimator, _assembled(job, members)
    with collect_notes() as written:
        scored = _SCORERS.get(task.level, score_rows)(job, model, config)
        files = _as_files(
            job.options.raw,
            predictions=scored.table,
            split=scored.split,
            folds=folds.table if folds else None,
            trials=trials,
        )
    callbacks.on_notes(note.text for note in written)
    if folds:
        folds.add_to(scored.metrics)
    metrics = {
        **with_intervals(scored.metrics),
        "importance": importance(model, config, problem),
        "notes": [*task.data.notes, *dict.fromkeys(note.text for note in (*job.notes, *written))],
        **_record(trained[0].history),
        "attention": {
            "worth": worth(first, problem, rivals),
            "hops": first.mean_hops(problem.train, problem.known_to(first.config), problem.memory),
        },
    }
    if len(trained) > 1:
        metrics["members"] = [_record(own.history) for own in trained]
    callbacks.on_scores(metrics)
    run = replace(job.run(model, config), metrics=metrics, fingerprint=job.fingerprint, **files)
    return replace(run, calibration=scored.calibration, decided=scored.decisions), scored.sheet


def _as_files(raw: bool, **tables: pl.DataFrame | None) -> dict[str, Any]:
    """One note about formulas serves for all."""
    with collect_notes() as notes:
        files = {name: csv_bytes(own, raw) for name, own in tables.items() if own is not None}
    pass_on(notes[:1])
    return files


def _record(history: History) -> dict[str, Any]:
    curves = {"loss": [e.loss for e in history], "error": [e.error for e in history]}
    return {"epochs": len(history), "best_epoch": history[-1].best, "history": curves}
