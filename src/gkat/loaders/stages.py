"""Each stage of a model's work, kept for all nodes, so that a change is worked out only nearby."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy import ndarray

from gkat.loaders.live_store import LiveStore
from gkat.ops.products import IN_ORDER, spmm_rows
from gkat.ops.runtime import round_up, shares
from gkat.ops.vector import TILE

NEARBY, NEARBY_EACH = 10_000, 500
"""The edges of the nodes around a change, and more for each node that it has touched."""
_CHUNK = 1 << 18  # nodes and edges


class Region:
    """The nodes that are worked out anew. Any other node keeps what it has in each table.

    A model asks for its tables in the same order every time.
    """

    def __init__(self, store: LiveStore, nodes: ndarray, tables: list[ndarray]) -> None:
        self.store, self.nodes, self.whole = store, nodes, len(nodes) == store.size
        self._tables, self._used = tables, 0
        self._saved: list[tuple[ndarray, ndarray]] | None = None
        ends = np.cumsum(
            np.append(0, 1 + sum(side.counts[nodes] for side in store.sides)), dtype=int
        )
        cuts = shares(ends, int(ends[-1]) // _CHUNK + 1) if len(nodes) else ()
        self.parts = [nodes[first:last] for first, last in cuts if first < last]
        self._edges: dict[int, list[tuple[ndarray, ...]]] = {}

    def fill(self, width: int, compute: Callable[[ndarray], Any]) -> ndarray:
        """The next table, with columns of zeros up to a whole short vector."""
        return self.keep(round_up(width, TILE), ((part, compute(part)) for part in self.parts))

    def keep(self, width: int, rows: Iterable[tuple[ndarray, Any]]) -> ndarray:
        """The next table, after these nodes were given these values."""
        store, place = self.store, self._used
        self._used += 1
        if place == len(self._tables) or len(self._tables[place]) < store.size:
            roomy = store.space.table((store.size + store.size // 16, width))
            for old in self._tables[place : place + 1]:
                roomy[: len(old)] = old
            self._tables[place : place + 1] = [roomy]
        table = self._tables[place][: store.size]
        if self._saved is not None:
            self._saved.append((table, table.take(self.nodes, axis=0)))
        for nodes, values in rows:
            _put(table, nodes, np.asarray(values, np.float32))
        return table

    def neighbour_mean(self, side: int, values: ndarray) -> ndarray:
        """As a store's, to the last bit."""
        if side not in self._edges:
            self._edges[side] = [self._edges_of(side, part) for part in self.parts]
        means = (
            spmm_rows(ptr, col, IN_ORDER, weight, values) / total
            for ptr, col, weight, total in self._edges[side]
        )
        return self.keep(values.shape[1], zip(self.parts, means, strict=True))

    @contextmanager
    def undone(self) -> Iterator["Region"]:
        """Afterwards the tables are as they were."""
        self._saved = []
        try:
            yield self
        finally:
            for table, values in self._saved:
                _put(table, self.nodes, values)

    def _edges_of(self, side: int, nodes: ndarray) -> tuple[ndarray, ...]:
        csr, total = self.store.sides[side], self.store.scales[side].total.numpy()[nodes, None]
        ptr, entries = csr.entries(nodes)
        weight = csr.weight[entries] if len(csr.weight) else np.ones(len(entries), np.float32)
        return ptr, csr.roads.col[entries].astype(np.int64), weight[:, None], total


def _put(table: ndarray, nodes: ndarray, values: ndarray) -> None:
    if values.shape[1] < table.shape[1] or not values.flags.c_contiguous:
        table[nodes, : values.shape[1]] = values
    else:  # Rows that are copied as one item each go several times as fast.
        row = np.dtype((np.void, table.strides[0]))
        table.view(row)[:, 0][nodes] = values.view(row)[:, 0]


def nodes_near(store: LiveStore, touched: ndarray) -> ndarray:
    """These, and ring after ring around them, in order. Of the last ring, the nodes with the fewest
    neighbours are taken, since a change moves those most."""
    seen, ring, room = np.zeros(store.size, bool), touched, NEARBY + NEARBY_EACH * len(touched)
    while len(ring):
        seen[ring] = True
        ring = np.concatenate([side.roads.col[side.entries(ring)[1]] for side in store.sides])
        ring = np.unique(ring[~seen[ring]])
        costs = sum(side.counts[ring] for side in store.sides) + np.ones(len(ring))
        order = np.argsort(costs, kind="stable")
        order = order[costs[order].cumsum() <= room]
        ring, room = ring[order], room - costs[order].sum()
    return np.flatnonzero(seen)
