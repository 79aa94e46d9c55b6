"""The explanation of a pair, with the nodes that both reach and the paths through those."""

from typing import Any

import numpy as np
import polars as pl
import torch
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import dijkstra

from gkat.data.pairs import ARROW
from gkat.data.preprocessing.untargeted import node_types
from gkat.explain.effects.pairs import of_pair
from gkat.explain.explanation import Attended, Effects, Explanation, Question, left_out
from gkat.explain.lookup import named_pair
from gkat.explain.weights import merge
from gkat.runs.link_calibration import Calibration
from gkat.runs.links import Answers, log_odds
from gkat.runs.run import Inputs, Run
from gkat.runs.scoring import plainly
from gkat.tasks.pairs.graph import STEPS
from gkat.words import counted, shown


def explain_pair(run: Run, inputs: Inputs, question: Question) -> Explanation:
    whole: Any = inputs.task
    pair, known = whole.whole.places[named_pair(question.name, whole.data)], inputs.known
    asked, row, remarks = whole.about(pair)
    task, members = asked.part_for(np.array([row]), known)[0], run.model.members
    targets = [objective.name for objective in task.objectives]

    def odds(own: Any) -> np.ndarray:
        return log_odds(members, own, run.memory, run.calibration or Calibration())

    def measure(own: Any) -> float:
        if not task.labelled_edges:
            return float(odds(own).mean())
        return float(scale(run.model.predict(own, known, run.memory).means)[0])

    if task.labelled_edges:
        forecast = run.model.predict(task, known, run.memory)
        more = run.decisions.columns(plainly(forecast))
        prediction = asked.prediction_table(*forecast[:2], slice(row, row + 1), more)
    else:
        prediction = Answers(pair, odds(task)).table(task, run.decisions)
    scale = question.scale(run, targets, forecast.means if task.labelled_edges else [])
    effects = (
        Effects.of(of_pair(task, whole, measure), scale, targets) if question.effects else None
    )

    graph, keys = task.given[0].graph, task.table.nodes.cast(pl.String).gather(task.whole.nodes)
    weights = merge([own.attribute(task, known, 0, torch.empty(0)) for own in members], task)
    assert weights is not None
    order = np.argsort(-weights.values, kind="stable")[: np.count_nonzero(weights.values)]
    through = _paths(graph.adjacency, pair[:, 0], order)
    columns = {
        "node": keys.gather(order),
        "weight": weights.values[order],
        "hops": pl.Series([len(path) - 1 for path in through], dtype=pl.Int64),
        "path": pl.Series([" – ".join(keys.gather(path)) for path in through], dtype=pl.String),
        "kind": pl.repeat(weights.kind, len(order), eager=True),
    }
    table = pl.DataFrame(columns).with_columns(own.gather(order) for own in weights.details)
    (source, target), (types, type_names) = keys.gather(pair[:, 0]), node_types(task.data, ())
    degrees, common = graph.degree[pair[:, 0]], int(graph.common(pair)[0, 0])
    facts = (
        f"{shown(source)} has {counted(degrees[0], 'neighbour')} and {shown(target)} "
        f"{degrees[1]:,}{'' if graph.domain.two_sets else f', of which they share {common:,}'}."
    )
    return Explanation(
        subject="pair",
        name=source + ARROW + target,
        prediction=prediction,
        targets=targets,
        remarks=[facts, *remarks],
        effects=effects,
        attended=Attended(weights.kind, [*weights.meaning, *left_out(run)], table, order, through),
        links=graph.matrix(np.ones(len(graph.kind))) if task.data.directed else graph.adjacency,
        directed=task.data.directed,
        hops=np.isin(np.arange(graph.size), pair, invert=True).astype(float),
        types=(types[task.whole.nodes], type_names),
        ends=dict(zip(pair[:, 0].tolist(), (source, target), strict=True)),
    )


def _paths(adjacency: csr_array, ends: np.ndarray, nodes: np.ndarray) -> list[list[int]]:
    """Through each node. A path passes neither end on the way, unless it has to."""
    halves = []
    for start, end in (ends, ends[::-1]):
        around = diags_array((np.arange(adjacency.shape[0]) != end) * 1.0) @ adjacency
        search = {"indices": start, "unweighted": True, "return_predecessors": True, "limit": STEPS}
        apart, any_way = (dijkstra(own, **search)[1] for own in (around, adjacency))
        halves.append([_back(apart if apart[node] >= 0 else any_way, node) for node in nodes])
    return [[*one[::-1], *other[1:]] for one, other in zip(*halves, strict=True)]


def _back(before: np.ndarray, node: int) -> list[int]:
    """From a node to where the search began."""
    path = [int(node)]
    while before[path[-1]] >= 0:
        path.append(int(before[path[-1]]))
    return path
