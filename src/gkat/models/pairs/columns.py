"""A pair's columns: the walk kernel between its nodes, what they share, and what each is like.

Stored models depend on the order and the meaning of every one.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from gkat.ops.pairs import Rows
from gkat.tasks.pairs.base import View, in_chunks
from gkat.tasks.pairs.embeddings import HOPS, unit_features
from gkat.tasks.pairs.graph import STEPS, PairGraph, by_steps

_TINY = 1e-20
_CACHED = 4096  # pairs whose vectors are gathered at a time


class GraphColumns:
    """What is worked out once for a graph."""

    def __init__(self, graph: PairGraph, directed: bool, context: int) -> None:
        """`context` is the number of other relations that are told apart."""
        self.graph, self.filters = graph, graph.spectrum.filters()
        own = graph.matrix(graph.kind == 0)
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
        graph, degree = self.graph, np.log1p(self.graph.degree)
        around = graph.adjacency @ degree / graph.strength
        sizes = np.bincount(graph.component)[graph.component] / graph.size
        own = (np.log1p(mark.sum(axis=1)) for mark in self.marks)
        returns = np.sqrt(self._selves[1][:, [2, 3, 4, 8]] * graph.strength[:, None])
        lengths = np.log(1e-3 + graph.size * self._lengths[:, self.filters.shape[1] // 2 :])
        return np.column_stack([degree, around, np.log(sizes), *own, returns, lengths]).astype("f4")

    def of(self, view: View) -> np.ndarray:
        blocks = [*self._walks(view), *self._shared(view.pairs), *self._vectors(view.pairs)]
        return np.column_stack([*blocks, *self.nodes[view.pairs]]).astype(np.float32, copy=False)

    def _walks(self, view: View) -> Iterator[np.ndarray]:
        (i, j), steps, plain = view.pairs, by_steps(view.walked), view.walked.sums[:, 0]
        (squares, returns), (one, other) = (
            self._selves,
            self.graph.strength[view.pairs].astype("f4"),
        )
        yield steps[:, 1:] * np.sqrt(one * other)[:, None]
        for scale in (np.ones_like(one), one, other, one * other):
            yield steps[:, 2:4] * scale[:, None]
        yield steps[:, 2::2] / np.sqrt(returns[i, 2::2] * returns[j, 2::2] + _TINY)
        for a, b in ((1, 1), (1, 2), (2, 1), (2, 2), (2, 3), (3, 2), (3, 3), (STEPS, STEPS)):
            yield plain[:, a, b] / np.sqrt(squares[i, a] * squares[j, b] + _TINY)
        yield plain[:, [1, 2, 1, 3], [2, 1, 3, 1]] * (one * other)[:, None]
        yield self.graph.component[i] == self.graph.component[j]

    def _shared(self, pairs: np.ndarray) -> Iterator[np.ndarray]:
        common, (one, other) = self.graph.common(pairs), self.graph.degree[pairs].astype("f4")
        yield common
        wholes = one, other, one + other - common[:, 0]
        yield from (common[:, 0] / whole.clip(1) for whole in wholes)
        yield one * other
        if self.marks:
            sums = self.graph.meet_marked(self._marked, pairs)
            yield sums[:, 0, 1:, 0]
            yield sums[:, :, 1:, 1:].reshape(len(sums), -1)

    def _vectors(self, pairs: np.ndarray) -> Iterator[np.ndarray]:
        graph, (i, j), bands = self.graph, pairs, self.filters.shape[1] // 2
        products = _dots(graph.spectrum.vectors, graph.spectrum.vectors, pairs, self.filters)
        scale = np.sqrt(graph.strength[i] * graph.strength[j]).astype(np.float32)
        yield products[:, :bands]
        yield products[:, :bands] * scale[:, None]
        yield products[:, bands:] / np.sqrt(
            self._lengths[i, bands:] * self._lengths[j, bands:] + _TINY
        )
        if graph.smoothed:
            yield np.asarray((self._unit[i] * self._unit[j]).sum(axis=1))
            ones = np.ones((graph.smoothed[0].shape[1], 1), np.float32)
            for a, b in (*((hop, hop) for hop in range(HOPS + 1)), (0, HOPS), (HOPS, 0)):
                yield _dots(graph.smoothed[a], graph.smoothed[b], pairs, ones)

    @cached_property
    def _selves(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's kernel with itself: the squared lengths of its rows, and `by_steps`."""
        met = (
            self.graph.walked(np.stack([own] * 2), 0)
            for own in in_chunks(np.arange(self.graph.size))
        )
        squares, returns = zip(
            *((np.diagonal(m.sums[:, 0], 0, 1, 2).copy(), by_steps(m)) for m in met), strict=True
        )
        return np.vstack(squares), np.vstack(returns)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.square(self.graph.spectrum.vectors) @ self.filters

    @cached_property
    def _marked(self) -> Rows:
        return self.graph.marked(*self.marks)

    @cached_property
    def _unit(self) -> np.ndarray | csr_array:
        return unit_features(self.graph.x)


def _dots(one: np.ndarray, other: np.ndarray, pairs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    parts = np.array_split(pairs, pairs.shape[1] // _CACHED + 1, axis=1)
    return np.vstack([(one[i] * other[j]) @ weights for i, j in parts])
