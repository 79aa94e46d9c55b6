"""A pair's columns: the walk kernel between its nodes, what they share, and what each is like.

Stored models depend on the order and the meaning of every one.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from gkat.ops.pairs import Rows
from gkat.tasks.pairs.base import View, in_chunks
from gkat.tasks.pairs.embeddings import BANDS, HOPS, dots, unit_features
from gkat.tasks.pairs.graph import STEPS, PairGraph, by_steps

_TINY = 1e-20
_DENSE = 15  # the mean degree from which counts are scaled
_COSINES = (1, 1), (1, 2), (2, 1), (2, 2), (2, 3), (3, 2), (3, 3), (STEPS, STEPS)


class GraphColumns:
    """What is worked out once for a graph."""

    def __init__(self, graph: PairGraph, directed: bool, context: int) -> None:
        """`context` is the number of other relations that are told apart."""
        self.graph, own = graph, graph.matrix(graph.kind == 0)
        # Training sees fewer edges than prediction. In a dense graph every count would shift.
        self.unit = max(graph.adjacency.nnz / max(int((graph.degree > 0).sum()), 1) / _DENSE, 1.0)
        self.marks: list[csr_array] = []
        if directed:
            self.marks += [own, csr_array(own.T)]
        elif context:
            self.marks.append(own + own.T)
        for kind in range(1, context + 1):
            other = graph.matrix(graph.kind == kind)
            self.marks.append(other + other.T)
        if graph.weight is not None:
            self.marks.append(graph.adjacency)

    @cached_property
    def nodes(self) -> np.ndarray:
        """[N, ·], each on a scale that a network can take."""
        graph, degree = self.graph, np.log1p(self.graph.degree / self.unit)
        around = graph.adjacency @ degree / graph.strength
        sizes = np.bincount(graph.component)[graph.component]
        own = (np.log1p(mark.sum(axis=1) / self.unit) for mark in self.marks)
        returns = np.sqrt(self._selves[1][:, [2, 3, 4, 8]] * graph.strength[:, None])
        lengths = np.log(1e-3 + graph.size * self._lengths)
        return np.column_stack([degree, around, np.log(sizes), *own, returns, lengths]).astype("f4")

    def of(self, view: View) -> np.ndarray:
        blocks = [*self._walks(view), *self._shared(view.pairs), *self._vectors(view)]
        rows = [np.atleast_2d(block.T) for block in (*blocks, *self.nodes[view.pairs])]
        return np.vstack(rows, dtype=np.float32).T

    def _walks(self, view: View) -> Iterator[np.ndarray]:
        (i, j), unit, (squares, returns) = view.pairs, self.unit, self._selves
        steps, plain = view.by_steps * unit, view.walked.sums[:, 0]
        one, other = (self.graph.strength[view.pairs] / unit).astype(np.float32)
        yield steps[:, 1:] * np.sqrt(one * other)[:, None]
        for scale in (np.ones_like(one), one, other, one * other):
            yield steps[:, 2:4] * scale[:, None]
        yield view.by_steps[:, 2::2] / np.sqrt(returns[i, 2::2] * returns[j, 2::2] + _TINY)
        a, b = np.transpose(_COSINES)
        yield plain[:, a, b] / np.sqrt(squares[i][:, a] * squares[j][:, b] + _TINY)
        yield plain[:, [1, 2, 1, 3], [2, 1, 3, 1]] * (one * other)[:, None]
        yield self.graph.component[i] == self.graph.component[j]

    def _shared(self, pairs: np.ndarray) -> Iterator[np.ndarray]:
        common = self.graph.common(pairs) / (self.unit**2, self.unit, self.unit**2)
        one, other = (self.graph.degree[pairs] / self.unit).astype(np.float32)
        yield common
        for whole in (one, other, one + other - common[:, 0]):
            yield common[:, 0] / whole.clip(1 / self.unit)
        yield one * other
        if self.marks:
            sums = self.graph.meet_marked(self._marked, pairs)
            yield sums[:, 0, 1:, 0]
            yield sums[:, 0, 1:, 1:].reshape(len(sums), -1) / self.unit**2
            yield sums[:, 1, 1:, 1:].reshape(len(sums), -1) / self.unit

    def _vectors(self, view: View) -> Iterator[np.ndarray]:
        graph, (i, j), products = self.graph, view.pairs, view.spectral
        scale = np.sqrt(graph.strength[i] * graph.strength[j]).astype(np.float32) / self.unit
        yield products[:, : -len(BANDS)]
        yield products[:, : -len(BANDS)] * scale[:, None]
        yield products[:, -len(BANDS) :] / np.sqrt(self._lengths[i] * self._lengths[j] + _TINY)
        if graph.smoothed:
            yield np.asarray((self._features[i] * self._features[j]).sum(axis=1))
            ones = np.ones((graph.smoothed[0].shape[1], 1), np.float32)
            for a, b in (*((hop, hop) for hop in range(HOPS + 1)), (0, HOPS), (HOPS, 0)):
                yield dots(graph.smoothed[a], graph.smoothed[b], view.pairs, ones)

    @cached_property
    def _selves(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's kernel with itself: the squared lengths of its rows, and `by_steps`."""
        squares, returns = [], []
        for nodes in in_chunks(np.arange(self.graph.size)):
            walked = self.graph.walked(np.stack([nodes, nodes]), 0)
            squares.append(np.diagonal(walked.sums[:, 0], 0, 1, 2).copy())
            returns.append(by_steps(walked))
        return np.vstack(squares), np.vstack(returns)

    @cached_property
    def _lengths(self) -> np.ndarray:
        spectrum = self.graph.spectrum
        return np.square(spectrum.vectors) @ spectrum.filters()[:, -len(BANDS) :]

    @cached_property
    def _marked(self) -> Rows:
        return self.graph.marked(*self.marks)

    @cached_property
    def _features(self) -> np.ndarray | csr_array:
        return unit_features(self.graph.x)
