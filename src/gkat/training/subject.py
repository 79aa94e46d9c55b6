"""What a search or a checkpoint is for, so that it is never continued on something else."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gkat.data.digests import digest, digests_as_read
from gkat.training.problem import Problem
from gkat.training.recipe import Recipe

Subject = dict[str, dict[str, Any]]
"""Parts, each of named JSON values. Those of the data are digests."""
_MEANS = "means"  # the part that may change


def data_digests(problem: Problem) -> dict[str, str]:
    data = problem.encoded
    x: Any = data.x
    return {
        "features": digest(*((x.indptr, x.indices, x.data) if issparse(x) else (x,))),
        "edge features": digest(data.edge_attr),
        "labels": digest(np.nan_to_num(data.y, nan=np.inf)),
        **_graph_digests(problem),
    }


def _graph_digests(problem: Problem) -> dict[str, str]:
    data, views = problem.encoded, (problem.for_training, problem.for_validation)
    earlier = [end for view in views if view is not data for end in view.edge_index]
    return {
        "edges": digest(*data.edge_index, data.batch, np.array([problem.data.directed])),
        "edge weights": digest(data.edge_weight),
        "split": digest(problem.split, *earlier),
    }


def run_subject(problem: Problem, recipes: Sequence[Recipe]) -> Subject:
    """All that decides what `gkat train` writes.

    The data counts as it was read, since another processor may encode it with other last bits.
    """
    data, fields = problem.data, [recipe.to_json() for recipe in recipes]
    task = digest(np.array([t.classes is None for t in problem.encoder.targets]))
    as_read = digests_as_read(data) | {"task": task}
    each = {name: [own[name] for own in fields] for name in fields[0] if name != "reasons"}
    subject = {
        "options": {"seed": problem.choices.seed, "ensemble": problem.choices.ensemble},
        "data": _graph_digests(problem) | as_read,
        "settings": {k: v[0] if v.count(v[0]) == len(v) else v for k, v in each.items()},
        _MEANS: {"memory": problem.memory.given},
    }
    return json.loads(json.dumps(subject))


def as_planned(old: Subject, problem: Problem, recipes: list[Recipe]) -> list[Recipe]:
    """With the batches of an earlier start, which another machine or team would choose otherwise.

    What the user has set, or has changed with `--memory`, is left to be compared.
    """
    if old[_MEANS]["memory"] != problem.memory.given:
        return recipes
    for name in {"batch_nodes", "fanout", "consistency"} - set(problem.choices.settings):
        values = old["settings"][name]
        values = values if isinstance(values, list) else [values] * len(recipes)
        if len(values) == len(recipes):
            recipes = [replace(r, **{name: v}) for r, v in zip(recipes, values, strict=True)]
    return recipes


def first_change(old: Mapping[str, Any], new: Subject) -> str | None:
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
