"""What a node's place in its graph says. Attention is a mean and cannot count, so these do."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from gkat.graph import Graph
from gkat.nn.neighbours import degrees
from gkat.ops.returns import return_probabilities


def structure_width(steps: int, directed: bool) -> int:
    return 2 + 2 * directed + max(steps - 1, 0)


def structure(graph: Graph, steps: int, directed: bool) -> Tensor:
    """[N, structure_width] log degrees, and the RWSE: return probabilities after 2, 3, … steps.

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
        weights, pairs = graph.weights().cpu().double().numpy(), graph.edge_index.cpu().numpy()
        adjacency = csr_array((weights, tuple(pairs)), (graph.num_nodes, graph.num_nodes))
        adjacency = csr_array(adjacency + adjacency.T)  # The sum also drops weights of zero.
        returns = np.ascontiguousarray(return_probabilities(adjacency, steps)[:, 1:])
        return torch.from_numpy(returns).to(graph.dtype)

    return graph.prepared(("returns", steps), build)
