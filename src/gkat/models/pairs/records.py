"""A pair's columns that follow from the known labels of other edges."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from gkat.tasks import Objectives
from gkat.tasks.pairs.base import Shown
from gkat.tasks.pairs.embeddings import truncated_svd
from gkat.tasks.pairs.graph import PairGraph

_MOST_VALUES, _ON_PATHS = 16, 2  # of a label's values
_PRIORS = (1, 5)  # A node's mean is shrunk as if it had so many ordinary labels more.
_RANKS = (2, 8, 32)


class Records:
    """Each node's record as a source and as a target, and the labels on the way between two."""

    def __init__(self, graph: PairGraph, shown: Shown, objectives: Objectives) -> None:
        values = objectives.free_values(shown.y)[:, :_MOST_VALUES].astype(np.float64)
        self.graph, self.index, self.known = graph, shown.pairs, ~np.isnan(values)
        mean = np.nansum(values, axis=0) / self.known.sum(axis=0).clip(1)
        self.values = np.nan_to_num(values - mean)
        self.means = [self._means(side, self.values, _PRIORS[-1]) for side in range(2)]
        self.nodes = np.hstack([*self._of_nodes(0), *self._of_nodes(1)]).astype(np.float32)
        each = [self._matrix(own) for own in (self.known[:, 0], *self.values.T[:_ON_PATHS])]
        self.marks = graph.marked(*each, *(csr_array(own.T) for own in each))
        left = self.values - self.means[0][self.index[0]] - self.means[1][self.index[1]]
        self.factors = [self._factors(own) for own in (left * self.known).T[:_ON_PATHS]]

    def of(self, pairs: np.ndarray) -> np.ndarray:
        sums, (i, j) = self.graph.meet_marked(self.marks, pairs), pairs
        blocks = [self.means[0][i] + self.means[1][j], *self.nodes[pairs], sums[:, 0, 1:, 0]]
        blocks.append(sums[:, :, 1:, 1:].reshape(len(sums), -1))
        for sources, targets in self.factors:
            blocks.append((sources[i] * targets[j]).cumsum(axis=1)[:, np.subtract(_RANKS, 1)])
        return np.hstack(blocks, dtype=np.float32, casting="same_kind")

    def _of_nodes(self, side: int) -> Iterator[np.ndarray]:
        own, partner = self.index[side], self.index[1 - side]
        yield np.bincount(own, minlength=self.graph.size)[:, None]
        yield self._sums(side, self.values)
        yield from (self._means(side, self.values, prior) for prior in _PRIORS)
        for extreme in (np.minimum, np.maximum):
            extreme.at(found := np.zeros((self.graph.size, 1)), own, self.values[:, :1])
            yield found
        yield self._means(side, self.values - self.means[1 - side][partner], _PRIORS[0])
        yield self._means(side, self.means[side][partner], _PRIORS[0])

    def _sums(self, side: int, values: np.ndarray) -> np.ndarray:
        each = (np.bincount(self.index[side], own, self.graph.size) for own in values.T)
        return np.column_stack(list(each))

    def _means(self, side: int, values: np.ndarray, prior: int) -> np.ndarray:
        return self._sums(side, values * self.known) / (self._sums(side, self.known) + prior)

    def _matrix(self, values: np.ndarray) -> csr_array:
        return csr_array((values.astype(np.float64), tuple(self.index)), (self.graph.size,) * 2)

    def _factors(self, values: np.ndarray) -> np.ndarray:
        """[2, N, rank]: what the records leave unexplained, as in collaborative filtering."""
        scales = [(np.bincount(own, minlength=self.graph.size) + 5.0) ** -0.5 for own in self.index]
        matrix = self._matrix(values * scales[0][self.index[0]] * scales[1][self.index[1]])
        factors = np.zeros((2, self.graph.size, _RANKS[-1]), np.float32)
        if values.any():
            left, sizes, right = truncated_svd(matrix, min(_RANKS[-1], self.graph.size))
            factors[..., : len(sizes)] = (left * sizes)[:, ::-1], right[:, ::-1]
        return factors
