"""A pair's effects: those of the two nodes' neighbours and columns, and of an edge's columns."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.preprocessing.inputs import Input, inputs_of, overwritten
from gkat.data.preprocessing.untargeted import node_types
from gkat.explain.effects.base import (
    Effect,
    Measured,
    column_effects,
    ordinary,
    present,
    sampled,
)
from gkat.tasks.pairs.base import PairTask, Shown, View
from gkat.tasks.pairs.graph import STEPS
from gkat.tasks.pairs.nudged import Nudged
from gkat.words import counted

_WORK, _BUDGETS = 3e6, (6, 20)  # (edges + 10 · nodes) × measurements; measurements
_MEANING = (
    "A neighbour's edges to the two are removed, and a column is replaced by ordinary values.",
    "The graph's eigenvectors follow only roughly, so an effect of edges is approximate.",
)
Measure = Callable[[PairTask], float]


def of_pair(task: PairTask, whole: PairTask, measure: Measure) -> Measured:
    """`task` has this pair as its one row, and `whole` all rows."""
    (view,) = task.given or ()
    graph, ends, value = view.graph, view.pairs[:, 0], measure(task)
    budget = int(np.clip(_WORK / (len(graph.kind) + 10 * graph.size), *_BUDGETS))
    keys = task.table.nodes.cast(pl.String).gather(task.whole.nodes)
    types, type_names = node_types(task.data, ())

    def without(own: np.ndarray, others: np.ndarray) -> float:
        def kept(index: np.ndarray) -> np.ndarray:
            return np.asarray(~(np.isin(index, own) & np.isin(index[::-1], others)).any(axis=0))

        labels = view.labels and Shown(
            view.labels.pairs[:, (rows := kept(view.labels.pairs))], view.labels.y[rows]
        )
        nudged = View(Nudged.of(graph, ends, kept(graph.index)), view.rows, view.pairs, labels)
        return value - measure(replace(task, given=[nudged]))

    nodes = _likeliest(view)
    effects = [
        Effect(
            keys[n],
            "neighbour",
            without(ends, np.array([n])),
            type_names[types[task.whole.nodes[n]]],
            place=n,
        )
        for n in nodes[:budget].tolist()
    ]
    remarks = [*_MEANING]
    if rest := len(nodes[budget:]):
        remarks.append(
            f"{counted(rest, 'neighbour')} on fewer walks between the two were not tried."
        )
    inputs = inputs_of(task.encoder, sys.maxsize)
    for end in ends.tolist():
        others = np.setdiff1d(graph.adjacency[[end]].indices, ends)
        if task.labelled_edges and len(others) > 1:  # Their labels count as a record.
            name = f"all {len(others):,} other edges of {keys[end]}"
            effects.append(Effect(name, "edges", without(np.array([end]), others)))
        row = task.whole.nodes[[end]]
        own = [
            i
            for i in inputs
            if i.table == "node" and i.node_type in (None, type_names[types[row[0]]])
        ]
        sample = task.encoded.x[sampled(np.flatnonzero(types == types[row[0]]))]
        found, more = _of_columns(task, "x", row, own, sample, value, measure, budget)
        effects += [each._replace(id=f"{each.id} of {keys[end]}") for each in found]
        remarks += more
    if (attr := whole.encoded.edge_attr) is not None:
        own, sample = [i for i in inputs if i.table == "edge"], attr[sampled(np.arange(len(attr)))]
        found, more = _of_columns(
            task, "edge_attr", np.zeros(1, int), own, sample, value, measure, 48
        )
        effects, remarks = effects + found, remarks + more
    return Measured(value, effects, remarks)


def _of_columns(
    task: PairTask,
    name: str,
    row: np.ndarray,
    inputs: list[Input],
    sample: Any,
    value: float,
    measure: Measure,
    budget: int,
) -> tuple[list[Effect], list[str]]:
    matrix = getattr(task.encoded, name)
    usual = ordinary(sample, inputs := present(inputs, matrix[row]))

    def changed(_: list[Input], slots: np.ndarray, draw: Any) -> float:
        values = overwritten(matrix, row, slots, usual[[draw]][:, slots])
        other = task.with_inputs(replace(task.encoded, **{name: values}))
        if name == "x":  # or every node's columns would be made again
            (view,) = other.given or ()
            graph = Nudged.of(view.graph, view.pairs[:, 0], np.ones(len(view.graph.kind), bool))
            other = replace(other, given=[replace(view, graph=graph)])
        return measure(other)

    return column_effects(inputs, usual, value, changed, budget)


def _likeliest(view: View) -> np.ndarray:
    """The neighbours of either, by the share of short walks between the two that pass there."""
    graph, ends, passing = view.graph, view.pairs[:, 0], np.zeros(view.graph.size)
    for start, end in (ends, ends[::-1]):
        here, total = np.eye(1, graph.size, end)[0], np.zeros(graph.size)
        for step in range(STEPS):
            here = graph.adjacency @ here / graph.strength
            here[start] = 0
            total += here / 2**step
        own = graph.adjacency[[start]].tocoo()
        passing[own.col] += (1e-12 + total[own.col] / graph.strength[end]) * own.data
    passing[ends] = 0
    return np.argsort(-passing, kind="stable")[: np.count_nonzero(passing)]
