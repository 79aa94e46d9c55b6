"""What a search or a checkpoint is for, so that it is never continued on something else."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gkat.data.mapped import pieces
from gkat.training.problem import Problem
from gkat.training.recipe import Recipe

Subject = dict[str, dict[str, Any]]
"""Parts, each of named JSON values. Those of the data are digests."""


def data_digests(problem: Problem) -> dict[str, str]:
    data = problem.encoded
    x: Any = data.x
    views = problem.for_training, problem.for_validation
    earlier = [end for view in views if view is not data for end in view.edge_index]
    return {
        "features": _digest(*((x.indptr, x.indices, x.data) if issparse(x) else (x,))),
        "edges": _digest(*data.edge_index, data.batch, np.array([problem.data.directed])),
        "edge weights": _digest(data.edge_weight),
        "edge features": _digest(data.edge_attr),
        "labels": _digest(np.nan_to_num(data.y, nan=np.inf)),
        "split": _digest(problem.split, *earlier),
    }


def run_subject(problem: Problem, recipes: Sequence[Recipe]) -> Subject:
    """All that decides what `gkat train` writes."""
    encoder, fields = problem.encoder, [recipe.to_json() for recipe in recipes]
    columns = [*encoder.node_columns, *encoder.edge_columns, *encoder.graph_columns]
    names = {
        "ids": problem.data.keys.to_frame().write_csv(),
        "names of columns": json.dumps([column.name for column in columns]),
        "targets": repr(
            [(t.name, t.classes, f"{t.mean:.9g} {t.scale:.9g}") for t in encoder.targets]
        ),
    }
    digests = {k: hashlib.sha256(text.encode()).hexdigest() for k, text in names.items()}
    each = {name: [own[name] for own in fields] for name in fields[0] if name != "reasons"}
    subject = {
        "options": {"seed": problem.choices.seed, "ensemble": problem.choices.ensemble},
        "data": data_digests(problem) | digests,
        "settings": {k: v[0] if v.count(v[0]) == len(v) else v for k, v in each.items()},
    }
    return json.loads(json.dumps(subject))


def first_change(old: Mapping[str, Any], new: Subject) -> str | None:
    """The first part that differs, and how: a new seed also draws a new split, and so on."""

    def said(value: Any) -> str:
        return "not set" if value is None else json.dumps(value)

    for part, now in new.items():
        then = old.get(part, {})
        names = [name for name in {**then, **now} if then.get(name) != now.get(name)]
        if part not in ("data", "search space"):
            names = [f"{n} was {said(then.get(n))} and is {said(now.get(n))}" for n in names]
        if names:
            return f"{part}: {', '.join(names)}"
    return None


def _digest(*arrays: np.ndarray | None) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        if array is not None:
            digest.update(repr(array.shape).encode())
            for part in pieces(array):
                digest.update(np.ascontiguousarray(array[part]).ravel().data)
    return digest.hexdigest()
