"""What a node's place in its graph says. Attention is a mean and cannot count, so these do."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from gkat.graph import Graph
from gkat.nn.neighbours import degrees
from gkat.ops.returns import return_chances


def structure_width(steps: int, directed: bool) -> int:
    return 2 + 2 * directed + max(steps - 1, 0)


def structure(graph: Graph, steps: int, directed: bool) -> Tensor:
    """[N, structure_width] log degrees, and the chances that a walk is back after 2, 3, … steps.

    With no steps, the degrees are zeros.
    """
    sides = 1 + directed
    counts = torch.stack([*degrees(graph, weighted=False)[:sides], *degrees(graph)[:sides]], 1)
    if steps < 2:
        return counts.log1p() * steps
    return torch.cat([counts.log1p(), graph_returns(graph, steps).to(counts.dtype)], 1)


def graph_returns(graph: Graph, steps: int, known: Tensor | None = None) -> Tensor:
    """[N, steps - 1], for walks that ignore direction. `known` spares the work: a slice of an
    earlier result, where this graph is whole components of that one."""

    def build() -> Tensor:
        if known is not None:
            return known
        weights, ends = graph.weights().double().cpu().numpy(), graph.edge_index.cpu().numpy()
        return torch.from_numpy(returns_of(ends, weights, graph.num_nodes, steps)).to(graph.dtype)

    return graph.prepared(("returns", steps), build)


def returns_of(ends: np.ndarray, weights: np.ndarray | None, size: int, steps: int) -> np.ndarray:
    weights = np.ones(ends.shape[1]) if weights is None else weights.astype(np.float64, copy=False)
    adjacency = csr_array((weights, tuple(ends)), (size, size))
    adjacency = csr_array(adjacency + adjacency.T)  # The sum also drops weights of zero.
    return np.ascontiguousarray(return_chances(adjacency, steps)[:, 1:])
