"""One pair's prediction as a table of the nodes that both reach, each with its path."""

from typing import Any

import numpy as np
import polars as pl
import torch
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import dijkstra

from gkat.data.origin import Origin
from gkat.data.pairs import ARROW
from gkat.errors import InputError
from gkat.explain.explanation import Explanation, left_out
from gkat.explain.weights import merge
from gkat.io.pairs.asked import locate_pairs
from gkat.runs.links import answers
from gkat.runs.run import Inputs, Run
from gkat.tasks.pairs.graph import STEPS
from gkat.words import counted, shown


def explain_pair(run: Run, inputs: Inputs, name: Any) -> Explanation:
    whole: Any = inputs.task
    if not isinstance(name, tuple | list) or len(name) != 2:
        raise InputError(
            "The model predicts for pairs. Name two nodes: --pair SOURCE TARGET, or "
            "(source, target) in Python."
        )
    ends = [pl.Series([str(id).encode(errors="replace").decode().strip()]) for id in name]
    pair = whole.whole.places[locate_pairs(ends, whole.data, Origin("--pair"))]
    task, row, remarks = whole.about(pair)
    (view,), members = task.views(inputs.known, np.array([row])), run.model.members
    if task.labelled_edges:
        means, spreads = run.model.predict(task, inputs.known, run.memory)
        own = [m[[row]] for m in means], spreads and [s[[row]] for s in spreads]
        prediction = task.prediction_table(*own, slice(row, row + 1))
    else:
        prediction = answers(run, task, view.graph, task.pairs)._replace(pairs=pair).table(task)
    weights = merge(
        [own.attribute(task, inputs.known, row, torch.empty(0)) for own in members], task
    )
    order = np.argsort(-weights.values, kind="stable")[: np.count_nonzero(weights.values)]

    graph, keys = view.graph, task.table.nodes.cast(pl.String).gather(task.whole.nodes)
    paths, hops = _paths(graph.adjacency, pair[:, 0], order), np.ones(graph.size)
    hops[pair[:, 0]] = 0
    columns = {
        "node": keys.gather(order),
        "weight": weights.values[order],
        "hops": pl.Series([len(path) - 1 for path in paths], dtype=pl.Int64),
        "path": pl.Series([" – ".join(keys.gather(path)) for path in paths], dtype=pl.String),
        "kind": pl.repeat(weights.kind, len(order), eager=True),
    }
    source, target = keys.gather(pair[:, 0])
    degrees, common = graph.degree[pair[:, 0]], int(graph.common(pair)[0, 0])
    facts = (
        f"{shown(source)} has {counted(degrees[0], 'neighbour')} and {shown(target)} "
        f"{degrees[1]:,}{'' if graph.domain.two_sets else f', of which they share {common:,}'}."
    )
    return Explanation(
        subject="pair",
        name=source + ARROW + target,
        prediction=prediction,
        targets=[objective.name for objective in task.objectives],
        kind=weights.kind,
        meaning=[facts, *remarks, *weights.meaning, *left_out(run)],
        table=pl.DataFrame(columns).with_columns(own.gather(order) for own in weights.details),
        places=order,
        links=graph.matrix(np.ones(len(graph.kind))) if task.data.directed else graph.adjacency,
        directed=task.data.directed,
        hops=hops,
        smiles=None,
        ends=dict(zip(pair[:, 0].tolist(), (source, target), strict=True)),
        paths=paths,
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
