"""A large graph's edges, listed by the node that they lead to."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from gkat.data import memmap
from gkat.data.memmap import chunks, release
from gkat.loaders.memory import Space
from gkat.ops.products import IN_ORDER, spmm_rows
from gkat.ops.runtime import shares
from gkat.ops.sampling import deal
from gkat.ops.walks import Roads, transition_probabilities


class CSR:
    """Row i lists the sources of node i in order, at four bytes an edge if that is all there is.

    Attributes:
        weight, edge: Each entry's weight, and its number in the list of edges. Empty if not needed.
        counts, strength: Each row's number of entries, and their weight.
    """

    def __init__(
        self,
        edge_index: ndarray,
        size: int,
        weight: ndarray | None,
        numbered: bool,
        space: Space,
    ) -> None:
        (source, target), entries = edge_index, edge_index.shape[1]
        ptr = np.zeros(size + 1, np.int64)
        for part in chunks(target):
            np.add.at(ptr[1:], target[part], 1)
        self.counts = self.strength = ptr[1:].astype(np.float32)
        np.cumsum(ptr, out=ptr)
        weighted = weight is not None
        col, free = space.table((entries,), np.int32), ptr[:-1].copy()
        edge = space.table((entries * (numbered or weighted),), np.int64)
        for part in chunks(edge_index.T):
            pairs = (np.array(side[part], np.int64) for side in (target, source))
            deal(*pairs, part.start, free, col, edge)
        self.roads = Roads(ptr, col, np.empty(0), space.table((entries * weighted,), np.float64))
        self.weight = space.table((entries * weighted,))
        self.runs = shares(ptr, -(-(entries + size) // (memmap.PIECE // 4)))
        if weighted:
            self.strength = np.zeros(size, np.float32)
        for first, last in self.runs:
            self._finish(first, last, edge, weight)
        self.edge = edge if numbered else IN_ORDER

    def _finish(self, first: int, last: int, edge: ndarray, weight: ndarray | None) -> None:
        """Sort these rows as the whole graph's are, so that walks take the same turns."""
        ptr, col, _, running = self.roads
        starts, part = ptr[first : last + 1] - ptr[first], slice(ptr[first], ptr[last])
        row = np.arange(last - first).repeat(np.diff(starts))
        keys = row << 32 | col[part]
        if len(edge):
            edge[part] = edge[part][keys.argsort()]
        keys.sort()
        col[part] = keys & (1 << 32) - 1
        if weight is not None:
            self.weight[part] = own = weight[edge[part]].astype(np.float64)
            self.strength[first:last] = np.bincount(row, own, last - first)
            transition_probabilities(starts, own, np.empty(0), running[part], 0, last - first)
        release(col, edge, running, weight, self.weight)

    def entries(self, rows: ndarray) -> tuple[ndarray, ndarray]:
        """Those of these rows, end to end: where each row starts, and their numbers."""
        first = self.roads.ptr[rows]
        counts = self.roads.ptr[rows + 1] - first
        ptr = np.concatenate([[0], counts.cumsum()])
        return ptr, np.arange(ptr[-1]) + np.repeat(first - ptr[:-1], counts)

    def rows(self, first: int, last: int) -> csr_array:
        ptr, col = self.roads[:2]
        part, shape = slice(ptr[first], ptr[last]), (last - first, len(ptr) - 1)
        weight = self.weight[part] if len(self.weight) else np.ones(part.stop - part.start)
        return csr_array((weight, col[part], ptr[first : last + 1] - ptr[first]), shape, np.float64)

    def add_sums(self, x: ndarray, out: ndarray) -> None:
        """`out += A x`, for rows that are padded to short vectors."""
        ptr, col = self.roads[:2]
        for first, last in self.runs:
            starts, part = ptr[first : last + 1] - ptr[first], slice(ptr[first], ptr[last])
            weight = self.weight[part] if len(self.weight) else np.ones(starts[-1], np.float32)
            sources = col[part].astype(np.int64)
            out[first:last] += spmm_rows(starts, sources, IN_ORDER, weight[:, None], x)
            release(col, self.weight, out)
