"""The graph as some pairs may see it, with all that is prepared to answer for them.

Stored models depend on the numbers here, and on every sum that is made with them.
"""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from gkat.data.pairs import pair_keys
from gkat.ops.pairs import Meeting, Rows, Walks, meet, reach
from gkat.tasks.baselines import Features
from gkat.tasks.pairs.embeddings import Spectrum, dots, smoothed_features, spectrum

STEPS, SHARED = 4, 8
_WORK, _WORK_RANGE = 2e9, (2_000, 1_000_000)  # edges that one step from all nodes reads
_ENTRIES, _WIDTH_RANGE = 2e7, (32, 1024)  # nodes that are kept for all nodes
_NEIGHBOURS = 4096


class Domain(NamedTuple):
    """The pairs that could be links."""

    sides: np.ndarray
    """[2, N] bool: the nodes that may be a source, and a target."""
    ordered: bool
    either_way: bool = False
    """Whether it is arbitrary which of two sets are the sources, so that both get links."""

    @property
    def size(self) -> int:
        sources, targets = map(int, self.sides.sum(axis=1))
        pairs = sources * targets - int(self.sides.all(axis=0).sum())
        return pairs if self.ordered else pairs // 2

    @property
    def two_sets(self) -> bool:
        return not self.sides.all(axis=0).any()

    def holds(self, pairs: np.ndarray) -> np.ndarray:
        return self.sides[0, pairs[0]] & self.sides[1, pairs[1]] & (pairs[0] != pairs[1])

    def keys(self, pairs: np.ndarray) -> np.ndarray:
        return pair_keys(pairs, self.sides.shape[1], self.ordered)

    def pairs(self, keys: np.ndarray) -> np.ndarray:
        return np.stack(np.divmod(keys, self.sides.shape[1]))


@dataclass(frozen=True, eq=False, repr=False)
class PairGraph:
    """Walks ignore direction and relation, which are marked on a node's own edges."""

    index: np.ndarray
    """[2, rows], of which several may be of one pair."""
    weight: np.ndarray | None
    kind: np.ndarray
    """[rows]: 0 for the relation that is predicted, and higher numbers for the others."""
    x: Features
    domain: Domain

    @property
    def size(self) -> int:
        return self.x.shape[0]

    def only(self, rows: np.ndarray) -> "PairGraph":
        weight = None if self.weight is None else self.weight[rows]
        return replace(self, index=self.index[:, rows], weight=weight, kind=self.kind[rows])

    def with_features(self, x: Features) -> "PairGraph":
        """It keeps what was prepared for the edges."""
        other = copy.copy(self)
        vars(other).update(x=x)
        vars(other).pop("smoothed", None)
        return other

    def turned(self) -> "PairGraph":
        """With the sources as targets."""
        return replace(
            self, index=self.index[::-1], domain=self.domain._replace(sides=self.domain.sides[::-1])
        )

    def unprepared(self) -> "PairGraph":
        """A copy, whose walks and embeddings go when it does."""
        return replace(self)

    def among_seen(self) -> "PairGraph":
        """Only the nodes that have an edge by now can be linked."""
        return replace(
            self, domain=self.domain._replace(sides=self.domain.sides & (self.degree > 0))
        )

    def matrix(self, values: np.ndarray) -> csr_array:
        """[sources, targets]: the sums of a value for each row, without self-loops."""
        kept = (values != 0) & (self.index[0] != self.index[1])
        entries = values[kept].astype(np.float64), tuple(self.index[:, kept].astype(np.int32))
        return csr_array(entries, (self.size, self.size))

    @cached_property
    def links(self) -> csr_array:
        """[sources, targets] bool: the relation that is predicted, both ways if unordered."""
        own = self.matrix(self.kind == 0)
        return (own if self.domain.ordered else own + own.T) > 0

    @cached_property
    def adjacency(self) -> csr_array:
        """Symmetric. Weights and repeats count by their logarithm, lest a few take every walk."""
        own = self.matrix(np.ones(len(self.kind)) if self.weight is None else self.weight + 1e-30)
        both = own + own.T
        both.data = np.log2(1 + both.data / np.median(both.data if both.nnz else 1)).clip(1e-3)
        return both

    @cached_property
    def degree(self) -> np.ndarray:
        return np.diff(self.adjacency.indptr)

    @cached_property
    def strength(self) -> np.ndarray:
        """The weighted degree, or 1 for a node with no edge."""
        return np.where(self.degree > 0, self.adjacency.sum(axis=1), 1)

    @cached_property
    def component(self) -> np.ndarray:
        return connected_components(self.adjacency, directed=False)[1]

    @cached_property
    def spectrum(self) -> Spectrum:
        return spectrum(self.adjacency, self.strength, self.domain.sides)

    @cached_property
    def smoothed(self) -> list[np.ndarray]:
        return smoothed_features(self.x, self.adjacency)

    def low_rank(self, pairs: np.ndarray) -> np.ndarray:
        """The adjacency's entries as its leading eigenvectors give them, in the mean of three
        normalisations."""
        total, strength = np.zeros(pairs.shape[1]), self.strength[pairs].prod(axis=0)
        for power, own in self._spectra.items():
            products = dots(own.vectors, own.vectors, pairs, own.filters()[:, :1])[:, 0]
            total += products * strength ** (power / 2)
        return total / len(self._spectra)

    def walked(self, pairs: np.ndarray, shared: int = SHARED) -> Meeting:
        """The walk kernel, with the nodes between weighed by 1 and by 1 / their strength."""
        return meet(self._reach, pairs, self._between, shared)

    def common(self, pairs: np.ndarray) -> np.ndarray:
        """[P, 3]: common neighbours, resource allocation, and Adamic and Adar's score."""
        return meet(self._neighbours, pairs, self._worth).sums[:, :, 0, 0]

    def marked(self, *matrices: csr_array) -> Rows:
        """Each node and its neighbours: 1 for the node itself, then each matrix's row."""
        size, pattern = self.size, self._pattern
        row, col = np.arange(size).repeat(np.diff(pattern.indptr)), pattern.indices
        values = np.column_stack([row == col, *(own[row, col] for own in matrices)])
        return Rows.of(pattern.indptr, col, np.ones(len(col)), values)

    def meet_marked(self, rows: Rows, pairs: np.ndarray) -> np.ndarray:
        """[P, 2, C, C]: the common neighbours' marks, counted and by resource allocation."""
        return meet(rows, pairs, self._worth[:, :2]).sums

    @cached_property
    def _spectra(self) -> dict[float, Spectrum]:
        milder = {
            p: spectrum(self.adjacency, self.strength**p, self.domain.sides) for p in (0.5, 0)
        }
        return {1: self.spectrum, **milder}

    @cached_property
    def _reach(self) -> Rows:
        return self._reach_from(np.arange(self.size))

    def _reach_from(self, starts: np.ndarray) -> Rows:
        work, width = np.clip(_WORK / self.size, *_WORK_RANGE), _ENTRIES / self.size
        sizes = int(np.clip(width, *_WIDTH_RANGE)), int(work)
        walks = Walks(0.5 ** np.arange(STEPS + 1), self.strength**-0.5, *sizes)
        return reach(self.adjacency, walks, starts)

    @cached_property
    def _between(self) -> np.ndarray:
        return np.column_stack([np.ones(self.size), 1 / self.strength]).astype(np.float32)

    @cached_property
    def _worth(self) -> np.ndarray:
        degree = self.degree.clip(1)
        return np.column_stack([degree**0, 1 / degree, 1 / np.log(degree.clip(2))]).astype("f4")

    @cached_property
    def _pattern(self) -> csr_array:
        """Each node with its neighbours, of which a hub keeps those of the lowest degrees."""
        pattern = self.adjacency.copy()
        for hub in np.flatnonzero(self.degree > _NEIGHBOURS):
            own = slice(pattern.indptr[hub], pattern.indptr[hub + 1])
            order = self.degree[pattern.indices[own]].argsort(kind="stable")
            pattern.data[own][order[_NEIGHBOURS:]] = 0
        loops = np.ones(self.size), np.arange(self.size), np.arange(self.size + 1)
        return (pattern + csr_array(loops)) > 0

    @cached_property
    def _neighbours(self) -> Rows:
        pattern = self._pattern
        others = pattern.indices != np.arange(self.size).repeat(np.diff(pattern.indptr))
        return Rows.of(pattern.indptr, pattern.indices, others, others[:, None])


def by_steps(walked: Meeting) -> np.ndarray:
    """[P, 2 · STEPS + 1]: `P^t[i, j] / d_j`. Cutting walks short can only lower an estimate, so
    each is the highest of those that meet on the way."""
    sums, out = walked.sums[:, 1], np.zeros((len(walked.sums), 2 * STEPS + 1), np.float32)
    for a in range(STEPS + 1):
        np.maximum(out[:, a : a + STEPS + 1], sums[:, a], out=out[:, a : a + STEPS + 1])
    return out
