"""What a search or a checkpoint is for, so that it is never continued on something else."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse

from gkat.data.memmap import chunks
from gkat.training.problem import Problem
from gkat.training.recipe import Recipe

Subject = dict[str, dict[str, Any]]
"""Parts, each of named JSON values. Those of the data are digests."""
_MEANS = "means"  # the part that may change


def data_digests(problem: Problem) -> dict[str, str]:
    data = problem.encoded
    x: Any = data.x
    return {
        "features": _digest(*((x.indptr, x.indices, x.data) if issparse(x) else (x,))),
        "edge features": _digest(data.edge_attr),
        "labels": _digest(np.nan_to_num(data.y, nan=np.inf)),
        **_graph_digests(problem),
    }


def _graph_digests(problem: Problem) -> dict[str, str]:
    data, views = problem.encoded, (problem.for_training, problem.for_validation)
    earlier = [end for view in views if view is not data for end in view.edge_index]
    return {
        "edges": _digest(*data.edge_index, data.batch, np.array([problem.data.directed])),
        "edge weights": _digest(data.edge_weight),
        "split": _digest(problem.split, *earlier),
    }


def run_subject(problem: Problem, recipes: Sequence[Recipe]) -> Subject:
    """All that decides what `gkat train` writes.

    The data counts as it was read, since another processor may encode it with other last bits.
    """
    data, fields = problem.data, [recipe.to_json() for recipe in recipes]
    x: Any = data.node_matrix
    matrix = (x.indptr, x.indices, x.data) if issparse(x) else (x,)
    names = pl.DataFrame({"features": data.feature_ids or ()})
    as_read = {
        "features": _digest(*matrix, *_arrays(data.node_columns, data.graph_columns, names)),
        "edge features": _digest(data.edge_matrix, data.edge_count, *_arrays(data.edge_columns)),
        "labels": _digest(*_arrays(data.targets)),
        "task": _digest(np.array([t.classes is None for t in problem.encoder.targets])),
        "ids": _digest(*_arrays(data.keys.to_frame())),
    }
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


def _digest(*arrays: np.ndarray | None) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        if array is not None:
            digest.update(repr(array.shape).encode())
            for part in chunks(array):
                digest.update(np.ascontiguousarray(array[part]).ravel().data)
    return digest.hexdigest()


def _arrays(*frames: pl.DataFrame) -> Iterator[np.ndarray]:
    for column in (column.to_physical() for frame in frames for column in frame):
        yield np.frombuffer(column.name.encode(), np.uint8)
        yield column.is_null().to_numpy()
        if column.dtype.is_numeric():
            yield column.cast(pl.Float64).fill_null(0).to_numpy()
        else:
            yield np.frombuffer(column.cast(pl.String).str.join("\0").item().encode(), np.uint8)
