"""What the defaults measure of one graph. No label outside training is read."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from gkat.data import Dataset, Encoded
from gkat.data.ids import by_id
from gkat.data.memmap import thinned
from gkat.ops.components import components
from gkat.tasks import Task
from gkat.training.problem import Problem

WIDE = 64  # features
FAR = 8  # mean hops between nodes
MOST_LABEL_COLUMNS = 256
_SOURCES = 8
_FEW_VALUES = 16
_SAMPLE = 100_000  # rows


def homophily(problem: Problem) -> float | None:
    """Over the edges between training nodes. Several targets give their mean."""
    task, scores = problem.train.task, []
    edges = thinned(task.encoded.edge_index)
    edges = edges[:, edges[0] != edges[1]]
    for objective, y in zip(task.objectives, problem.training_labels().T, strict=True):
        pairs = y[edges]
        pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
        if pairs.size and pairs.min() < pairs.max():
            scores.append(objective.homophily(pairs))
    return float(np.mean(scores)) if scores else None


def mean_hops(task: Task) -> float:
    """Between connected nodes, from a few sources, whatever the edges' directions."""
    data = task.encoded
    nodes = by_id(task.data.keys) if isinstance(task.data, Dataset) else np.arange(data.num_nodes)
    sources = np.random.default_rng(0).choice(nodes, min(len(nodes), _SOURCES), replace=False)
    hops = dijkstra(links_of(data), directed=False, indices=sources, unweighted=True)
    hops = hops[np.isfinite(hops) & (hops > 0)]
    return float(hops.mean()) if len(hops) else 0.0


def share_near_labels(problem: Problem) -> float:
    """Of the validation nodes that have a neighbour, those connected to a training node."""
    (task, rows), data = problem.val, problem.val.task.encoded
    component, _ = components([np.asarray(data.edge_index, np.int64)], data.num_nodes)
    own = component[task.examples(rows)[0]]
    own = own[np.bincount(component)[own] > 1]
    return float(np.isin(own, component[problem.train.rows]).mean()) if len(own) else 1.0


def numeric_columns(data: Encoded) -> list[int]:
    """Those of dense inputs that take more than a few values."""
    if not isinstance(data.x, np.ndarray):
        return []
    sample = data.x[:: -(-data.num_nodes // _SAMPLE)]
    return [i for i, column in enumerate(sample.T) if len(np.unique(column)) > _FEW_VALUES]


def links_of(data: Encoded) -> csr_array:
    """[N, N] with an entry for each edge that has any weight, a row for each source."""
    pairs, size = data.edge_index, data.num_nodes
    pairs = pairs if data.edge_weight is None else pairs[:, data.edge_weight > 0]
    return csr_array((np.ones(pairs.shape[1]), tuple(pairs.astype(np.int32))), (size, size))
