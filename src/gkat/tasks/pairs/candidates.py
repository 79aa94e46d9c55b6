"""The few pairs that are worth scoring for a node's best new links."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from gkat.ops.pairs import Walks, reach
from gkat.tasks.pairs.cells import Cells
from gkat.tasks.pairs.graph import PairGraph
from gkat.tasks.pairs.negatives import distinct

RESTART = 0.15
"""Of personalised PageRank."""
_STEPS = 4
_WORK, _WORK_RANGE = 6e9, (5_000, 1_000_000)  # edges that one step from all sources reads
_SCORED, _EACH = 8e6, (25, 150)  # pairs for all sources, and for one
_MORE_NEIGHBOURS = 64


class Candidates:
    """Every method returns [2, ·] pairs that could be links and are none, grouped by source."""

    def __init__(self, graph: PairGraph) -> None:
        self.graph, self.sources = graph, max(int(graph.domain.sides[0].sum()), 1)
        self.known = csr_array(graph.links + eye_array(graph.size, dtype=bool))

    def count(self, top: int) -> int:
        """How many the kernel proposes for a source. Each embedding adds a third as many."""
        return max(int(np.clip(_SCORED / self.sources, *_EACH)), 2 * top)

    def of(self, sources: np.ndarray, top: int) -> np.ndarray:
        """At least `top` for each source that has so many non-links."""
        graph, count = self.graph, self.count(top)
        found = [self.walked(sources, count, graph.strength**-0.5)]
        for queries, cells in self._embeddings:
            # A node's best products are with its links, which are then passed over.
            more = min(int(np.quantile(graph.degree, 0.9)), _MORE_NEIGHBOURS)
            nearest = cells.nearest(queries[sources], count // 3 + more)
            found.append(self._first(sources, nearest, count // 3))
        pairs = self._distinct(found)
        short = sources[np.bincount(pairs[0], minlength=graph.size)[sources] < top]
        return self._distinct([pairs, self.popular(short, top)]) if len(short) else pairs

    def walked(
        self, sources: np.ndarray, count: int, scale: np.ndarray | float = 1.0
    ) -> np.ndarray:
        """Those of the highest personalised PageRank, times `scale`."""
        graph, work = self.graph, int(np.clip(_WORK / self.sources, *_WORK_RANGE))
        worth = (1 - RESTART) ** np.arange(_STEPS + 1 - graph.domain.two_sets)
        walks = Walks(worth, scale * graph.domain.sides[1], count, work)
        row, entry = (rows := reach(graph.adjacency, walks, sources, self.known)).entries()
        return np.stack([sources[row], rows.node[entry]])

    def popular(self, sources: np.ndarray, count: int) -> np.ndarray:
        """The targets with the most links, in that order."""
        found, links = [np.zeros((2, 0), np.int64)], np.diff(self.known.indptr)[sources]
        lengths = 2 ** np.ceil(np.log2(links + count)).astype(np.int64)
        for length in np.unique(lengths):
            own, targets = sources[lengths == length], self._by_popularity[:length]
            found.append(self._first(own, np.tile(targets, (len(own), 1)), count))
        pairs = np.hstack(found)
        return pairs[:, pairs[0].argsort(kind="stable")]

    def _first(self, sources: np.ndarray, targets: np.ndarray, count: int) -> np.ndarray:
        """Of [sources, ·] targets, each row's first that are new."""
        source, new = np.broadcast_to(sources[:, None], targets.shape), targets >= 0
        if new.any():
            new[new.copy()] = ~self.known[source[new], targets[new]]
        new &= new.cumsum(axis=1) <= count
        return np.stack([source[new], targets[new]])

    def _distinct(self, found: list[np.ndarray]) -> np.ndarray:
        domain = self.graph.domain._replace(ordered=True)
        return domain.pairs(distinct(domain.keys(np.hstack(found))))

    @cached_property
    def _by_popularity(self) -> np.ndarray:
        targets = np.flatnonzero(self.graph.domain.sides[1])
        return targets[np.argsort(-self.graph.links.sum(axis=0)[targets], kind="stable")]

    @cached_property
    def _embeddings(self) -> list[tuple[np.ndarray, Cells]]:
        graph, targets = self.graph, np.flatnonzero(self.graph.domain.sides[1])
        vectors, values = graph.spectrum
        keys = vectors * np.sqrt(graph.strength, dtype=np.float32)[:, None]
        both = [(vectors * values, keys), *((own, own) for own in graph.smoothed[1:2])]
        return [(queries, Cells(keys, targets)) for queries, keys in both]
