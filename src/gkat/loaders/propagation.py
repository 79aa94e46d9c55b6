"""The matrix of the label-propagation baseline, for a graph in a store."""

import numpy as np
from numpy import ndarray

from gkat.data.memmap import chunks
from gkat.loaders.graph_store import GraphStore


class StoredAdjacency:
    """`normalised_adjacency`, as far as it can multiply."""

    def __init__(self, store: GraphStore) -> None:
        self.store, self.nnz = store, len(store.sides) * store.edge_index.shape[1]
        self.loops = np.zeros((store.size, 1), np.float32)
        for part in chunks(store.edge_index.T, store.weight):
            source, target = store.edge_index[:, part]
            weight = 1 if store.weight is None else store.weight[part][source == target]
            self.loops[source[source == target], 0] = weight * len(store.sides)
        degree = sum(side.strength[:, None] for side in store.sides) - self.loops
        self.scale = 1 / np.sqrt(np.where(degree > 0, degree, np.inf))

    def __matmul__(self, signal: ndarray) -> ndarray:
        width = signal.shape[1]
        scaled, out = self.store.padded(width), self.store.padded(width)
        np.multiply(signal, self.scale, out=scaled[:, :width])
        np.multiply(scaled, -self.loops, out=out)
        for side in self.store.sides:
            side.add_sums(scaled, out)
        out *= self.scale
        return out[:, :width]
