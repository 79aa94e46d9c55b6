"""What a search or a checkpoint is for, so that it is never continued on something else."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gkat.data.digests import digest, digest_of_tables, digests_as_read
from gkat.runs.job import Job
from gkat.tasks.regression import Regression
from gkat.training.config import Config
from gkat.training.device import CPU, seeded
from gkat.training.problem import Problem

Fingerprint = dict[str, dict[str, Any]]
"""Parts, each of named JSON values. Those of the data are digests."""
_MEANS = "means"  # the part that may change
_ADDED = ("times", "choice of target_transform")  # Format 1 lacks them.
_INHERITED = "These are the defaults of the earlier release that began this run."
_EDITION = {"defaults": 4}
"""Raise it whenever the defaults change, so that earlier work is resumed with its own."""
_BLENDED = 3  # the first edition with a blend, and with text as an input


def of_run(job: Job, candidates: Sequence[Config]) -> Fingerprint:
    """All that decides what `gkat train` writes.

    The data counts as it was read, since another processor may encode it with other last bits.
    """
    problem, options = job.problem, job.options
    weights = [own.flatten().cpu().numpy() for own in (problem.start or {}).values()]
    start = digest(*weights) if weights else None
    asked: dict[str, Any] = {"threshold": options.threshold, "folds": options.folds, "init": start}
    asked["label delay"] = (spec := problem.task.encoder.schema.temporal) and spec.label_delay
    asked = {name: str(value) for name, value in asked.items() if value is not None}
    kinds = np.array([own.kind == Regression.kind for own in problem.task.objectives])
    choice = {"choice of target_transform": "by validation"} if job.chooses_transform else {}
    parts = {
        "options": {"seed": problem.seed, "ensemble": options.ensemble, **choice, **asked},
        **_blend(job),
        "data": _graph(problem) | digests_as_read(problem.task.data) | {"task": digest(kinds)},
        "settings": _settings(candidates),
        _MEANS: {"memory": problem.memory.given, **(job.edition or _EDITION)},
    }
    return json.loads(json.dumps(parts))


def of_search(job: Job, config: Config, space: Mapping[str, Any]) -> Fingerprint:
    """All that decides a trial's error."""
    data, overrides = job.problem.task.encoded, job.options.overrides
    x: Any = data.x
    parts = {
        "options": {
            "seed": job.problem.seed,
            "model": job.options.model,
            "kernel": overrides.kernel,
            **{name: getattr(config, name) for name in overrides.settings},
        },
        "data": {
            "features": digest(*((x.indptr, x.indices, x.data) if issparse(x) else (x,))),
            "edge features": digest(data.edge_attr),
            "labels": digest(np.nan_to_num(data.y, nan=np.inf)),
            **_graph(job.problem),
        },
        **_blend(job),
        "recipe": config.hyperparameters(),
        "search space": space,
        _MEANS: job.edition or _EDITION,
    }
    return json.loads(json.dumps(parts))


def inherited(old: Fingerprint, job: Job) -> tuple[Fingerprint, Job]:
    """Work that began under other defaults goes on with its own candidates.

    The user's overrides apply to those as to any, so that a changed one is still found out.
    Returns the fingerprint with any hyperparameters that were added since.
    """
    edition = {"defaults": old.get(_MEANS, {}).get("defaults", 1)}
    part, kind = "settings" if "settings" in old else "recipe", job.options.family.config_type
    fields = old[part]
    if edition == _EDITION or fields["model"] != job.candidates[0].model:
        return old, job
    # A field that differs among the candidates is a list of their values.
    lists = {name for name, value in job.candidates[0].model_dump().items() if type(value) is list}
    varied = {k: v for k, v in fields.items() if isinstance(v, list) and k not in lists}
    each = [dict(zip(varied, row, strict=True)) for row in zip(*varied.values(), strict=True)]
    stored = [kind(**fields | own, reasons=[_INHERITED]) for own in each or [{}]]
    with seeded(job.problem.seed, CPU):  # Checking a kernel draws its seed.
        configs = [own.overridden(job.options.overrides, job.problem.task.layout) for own in stored]
    old = old | {part: _settings(stored)}
    job = job if edition["defaults"] >= _BLENDED else job.unblended()
    return old, replace(job, candidates=configs, edition=edition)


def as_planned(old: Fingerprint, job: Job) -> Sequence[Config]:
    """The candidates with an earlier start's plan, which another machine would make otherwise.

    What the user has set, or has changed with `--memory`, is left to be compared.
    """
    configs, fixed = job.candidates, job.options.overrides.settings
    if old[_MEANS]["memory"] != job.problem.memory.given:
        return configs
    for name in set(configs[0].planned).intersection(old["settings"]).difference(fixed):
        values = old["settings"][name]
        values = values if isinstance(values, list) else [values] * len(configs)
        if len(values) == len(configs):
            configs = [c.changed(**{name: v}) for c, v in zip(configs, values, strict=True)]
    return configs


def completed(old: Fingerprint, new: Fingerprint) -> Fingerprint:
    """A finished run's, with the facts that its release did not record taken as unchanged."""
    return old | {
        part: {name: now[name] for name in _ADDED if name in now} | old.get(part, {})
        for part, now in new.items()
    }


def first_change(old: Mapping[str, Any], new: Fingerprint) -> str | None:
    """The first part that differs, and how: a new seed also draws a new split, and so on."""

    def said(value: Any) -> str:
        return "not set" if value is None else json.dumps(value)

    for part, now in new.items():
        then = old.get(part, {})
        names = [name for name in {**then, **now} if then.get(name) != now.get(name)]
        if part not in ("data", "search space"):
            names = [f"{n} was {said(then.get(n))} and is {said(now.get(n))}" for n in names]
        if names and part != _MEANS:
            return f"{part}: {', '.join(names)}"
    return None


def _blend(job: Job) -> Fingerprint:
    """The other members are trained afresh on resuming, so only what the user has set counts."""
    named = {
        name: getattr(candidates[0], name)
        for options, candidates in job.others
        for name in options.overrides.settings
    }
    text = job.problem.task.encoder.schema.text_model
    named |= {"--text-model": text} if text else {}
    return {"model": named | ({"--model": job.options.name} if job.others else {})}


def _settings(candidates: Sequence[Config]) -> dict[str, Any]:
    fields = [config.hyperparameters() for config in candidates]
    each = {name: [own[name] for own in fields] for name in fields[0]}
    return {k: v[0] if v.count(v[0]) == len(v) else v for k, v in each.items()}


def _graph(problem: Problem) -> dict[str, str]:
    task, data = problem.task, problem.task.encoded
    timeline, times = task.data.timeline, [table.time for table in task.data.edges.tables]
    dated = any(time is not None for time in times)
    views = [part.task.encoded for part in (problem.train, problem.val) if dated]
    pairs = task.data.pairs
    return {
        **({"tables": digest_of_tables(task.data.examples)} if task.data.examples else {}),
        **({"pairs": digest(*pairs.edges.index, task.data.split)} if pairs else {}),
        "edges": digest(*data.edge_index, data.batch, np.array([task.data.directed])),
        "edge weights": digest(data.edge_weight),
        "split": digest(problem.split, *(side for view in views for side in view.edge_index)),
        **({"times": digest(timeline.times, *times)} if timeline else {}),
    }
