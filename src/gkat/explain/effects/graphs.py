"""A whole graph's effects: those of its nodes, and of its columns."""

import sys
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from gkat.data.preprocessing.inputs import Input, inputs_of, overwritten
from gkat.explain.effects.base import (
    Effect,
    Measured,
    Scale,
    column_effects,
    ordinary,
    present,
    sampled,
    slots_of,
    untried,
)
from gkat.runs.run import Run
from gkat.runs.search import measure_singly
from gkat.tasks import Task

_WORK, _BUDGETS, _COLUMNS = 200_000, (12, 200), 48  # nodes and edges of all copies; measurements


def of_graph(run: Run, whole: Task, alone: Any, names: pl.DataFrame, scale: Scale) -> Measured:
    """`alone` is the task of this graph only, and `names` are those of its nodes."""
    data, value = alone.encoded, float(values_of(run, alone, scale)[0])

    def measure(sets: list[list[int]]) -> np.ndarray:
        kept = [np.delete(np.arange(data.num_nodes), own) for own in sets]
        batch = np.arange(len(sets)).repeat(list(map(len, kept)))
        copies = alone.of_nodes(np.concatenate(kept), batch, np.zeros(len(sets), np.int64))
        return value - values_of(run, copies, scale)

    budget = int(np.clip(_WORK // (data.num_nodes + data.edge_index.shape[1]), *_BUDGETS))
    count = data.num_nodes * (data.num_nodes > 1)
    found = measure_singly([range(count)], measure, budget)
    effects = [Effect(str(names[n, 0]), "node", size, place=n) for n, size in found.items()]
    columns, remarks = of_columns(run, whole, alone, value, scale)
    meaning = "A node is removed with its edges, and a column is replaced by ordinary values."
    return Measured(
        value, effects + columns, [meaning, *untried(count - len(found), "node"), *remarks]
    )


def of_columns(
    run: Run, whole: Task, alone: Task, value: float, scale: Scale
) -> tuple[list[Effect], list[str]]:
    """Each on all of the graph's nodes or edges at once. Ordinary values are the `whole` data's."""
    data, effects, remarks = alone.encoded, list[Effect](), list[str]()

    def measure(
        name: str, usual: np.ndarray, some: list[Input], slots: np.ndarray, draw: Any
    ) -> float:
        own = getattr(data, name)
        rows = np.arange(own.shape[0])
        changed = {name: overwritten(own, rows, slots, np.tile(usual[draw, slots], (len(rows), 1)))}
        if len(rare := slots_of(some, "rare")):
            changed["rare"] = overwritten(data.rare, rows[:1], rare, np.zeros((1, len(rare))))
        return float(values_of(run, alone.with_inputs(replace(data, **changed)), scale)[0])

    for table, name in (("graph", "x"), ("node", "x"), ("edge", "edge_attr")):
        inputs = [own for own in inputs_of(run.encoder, sys.maxsize) if own.table == table]
        if inputs and (own := getattr(data, name)).shape[0]:
            rows, inputs = np.arange(getattr(whole.encoded, name).shape[0]), present(inputs, own)
            if table == "graph" and whole.encoded.batch is not None:
                rows = np.unique(whole.encoded.batch, return_index=True)[1]
            usual = ordinary(getattr(whole.encoded, name)[sampled(rows)], inputs)
            found = column_effects(inputs, usual, value, partial(measure, name, usual), _COLUMNS)
            effects, remarks = effects + found[0], remarks + found[1]
    return effects, remarks


def values_of(run: Run, task: Task, scale: Scale) -> np.ndarray:
    return scale(run.model.predict(task, None, run.memory).means)
