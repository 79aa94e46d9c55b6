"""A graph without a few edges of one pair, prepared for that pair alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array

from gkat.ops.pairs import Rows, meet
from gkat.tasks.pairs.embeddings import Spectrum
from gkat.tasks.pairs.graph import SHARED, PairGraph

_DAMPING = 0.01  # of a squared eigenvalue


@dataclass(frozen=True, eq=False, repr=False)
class Nudged(PairGraph):
    """Walks and counts are exact. The pair's eigenvectors move to first order, as in Nyström's
    extension, and no other node's do."""

    base: PairGraph
    ends: np.ndarray

    @staticmethod
    def of(base: PairGraph, ends: np.ndarray, rows: np.ndarray) -> "Nudged":
        """With only these rows."""
        own = base.only(rows)
        return Nudged(own.index, own.weight, own.kind, own.x, own.domain, base, ends)

    @cached_property
    def spectrum(self) -> Spectrum:
        return self._moved(self.base.spectrum, 1)

    @cached_property
    def _spectra(self) -> dict[float, Spectrum]:
        return {power: self._moved(own, power) for power, own in self.base._spectra.items()}

    @cached_property
    def _reach(self) -> Rows:
        """Only the pair and the nodes that it shares have rows."""
        shared = meet(self._rows_of(self.ends), self.ends[:, None], self._between, SHARED).nodes
        return self._rows_of(np.union1d(self.ends, shared[shared >= 0]))

    def _rows_of(self, starts: np.ndarray) -> Rows:
        rows, (start, length) = self._reach_from(starts), np.zeros((2, self.size), np.int64)
        start[starts], length[starts] = rows.start, rows.length
        return rows._replace(start=start, length=length)

    def _moved(self, spectrum: Spectrum, power: float) -> Spectrum:
        def rows(graph: PairGraph) -> csr_array:
            scale = graph.strength ** (-power / 2)
            return diags_array(scale[self.ends]) @ graph.adjacency[self.ends] @ diags_array(scale)

        vectors, values = spectrum.vectors.copy(), spectrum.values
        change = (rows(self) - rows(self.base)).astype(np.float32) @ spectrum.vectors
        vectors[self.ends] += change * values / (values**2 + _DAMPING)
        return Spectrum(vectors, values)
