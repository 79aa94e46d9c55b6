"""The matrix of the label-propagation baseline, for a large graph."""

import numpy as np
from numpy import ndarray

from gkat.data.memmap import chunks
from gkat.training.large.graph import LargeGraph


class Spreader:
    """D^-½ A D^-½ over all the graph's sides, with no self-loops, as far as it can multiply."""

    def __init__(self, graph: LargeGraph) -> None:
        self.graph, self.nnz = graph, len(graph.sides) * graph.edge_index.shape[1]
        self.loops = np.zeros((graph.size, 1), np.float32)
        for part in chunks(graph.edge_index.T, graph.weight):
            source, target = graph.edge_index[:, part]
            weight = 1 if graph.weight is None else graph.weight[part][source == target]
            self.loops[source[source == target], 0] = weight * len(graph.sides)
        degree = sum(side.strength[:, None] for side in graph.sides) - self.loops
        self.scale = 1 / np.sqrt(np.where(degree > 0, degree, np.inf))

    def __matmul__(self, signal: ndarray) -> ndarray:
        width = signal.shape[1]
        scaled, out = self.graph.padded(width), self.graph.padded(width)
        np.multiply(signal, self.scale, out=scaled[:, :width])
        np.multiply(scaled, -self.loops, out=out)
        for side in self.graph.sides:
            side.add_sums(scaled, out)
        out *= self.scale
        return out[:, :width]
