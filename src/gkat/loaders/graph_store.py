"""What the gkat network needs of a graph, for any of its nodes, with no `Graph` of them all."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.data import Encoded
from gkat.data.memmap import chunks, release
from gkat.kernels import MultiScale
from gkat.kernels.rows import Rows, Store
from gkat.loaders.csr import CSR
from gkat.loaders.memory import Memory, Space
from gkat.loaders.stored_cells import StoredCells
from gkat.nn.hops import Scales
from gkat.ops.cells import Neighbours, Terrain
from gkat.ops.components import components
from gkat.ops.returns import fill_returns
from gkat.ops.runtime import round_up
from gkat.ops.sampling import LOOP, neighbours
from gkat.ops.vector import TILE
from gkat.ops.walks import Sampling, visits

EVERY = np.iinfo(np.int64).max - 1
"""As a fanout: no neighbour is left out."""


class Hop(NamedTuple):
    """`Edges` for some nodes, as arrays. A row's first entry is its self-loop."""

    rows: Rows
    attr: Any = None
    edge: Any = None


class GraphStore:
    """`sides` has the incoming edges and, for a directed model, the outgoing ones."""

    def __init__(self, data: Encoded, directed: bool, memory: Memory) -> None:
        self.size, self.space = data.num_nodes, Space(memory.for_tables(data))
        self.edge_index, self.weight = data.edge_index, data.edge_weight
        self.edge_attr = data.edge_attr
        self.sides = [
            CSR(edge_index, self.size, self.weight, self.edge_attr is not None, self.space)
            for edge_index in (data.edge_index, data.edge_index[::-1])[: 1 + directed]
        ]
        # A model of undirected graphs may be given a directed one, so nothing is assumed.
        self.set_scales(self._outgoing(None), self._outgoing(self.weight))
        self.place = np.zeros(self.size, np.int32)
        self._returns: dict[int, ndarray] = {}
        self._cells: WeakKeyDictionary[MultiScale, tuple[tuple, StoredCells]] = WeakKeyDictionary()

    def set_scales(self, counts: ndarray, outgoing: ndarray) -> None:
        """From the number and the weight of each node's outgoing edges."""
        own = self.sides[0]
        self.scales = [
            Scales.of(*map(torch.from_numpy, (own.counts + counts, *weights)))
            for weights in ((own.strength, outgoing), (outgoing, own.strength))[: len(self.sides)]
        ]

    def padded(self, width: int) -> ndarray:
        """A table of zeros that `CSR.add_sums` takes."""
        return self.space.table((self.size, round_up(width, TILE)))

    def structure(self, nodes: ndarray, steps: int) -> ndarray:
        """These nodes' rows of `Embedding.structure`."""
        degrees = [s.counts[nodes] for s in self.sides] + [s.strength[nodes] for s in self.sides]
        blocks = [np.log1p(np.stack(degrees, 1)) * min(steps, 1)]
        if steps > 1:
            blocks.append(self.returns(nodes, steps)[:, 1:].astype(np.float32))
        return np.hstack([*blocks, *(table[nodes] for table in self._edge_means)])

    def returns(self, nodes: ndarray, steps: int) -> ndarray:
        if steps not in self._returns:
            self._returns[steps] = self._return_probabilities(steps)
        return self._returns[steps][nodes]

    def hop(self, side: int, rows: ndarray, fanout: int = EVERY, seed: int = 0) -> Hop:
        loop, target, source, total = map(np.asarray, self.scales[side])
        (ptr, nodes, weight, _), entries = self.neighbours(side, rows, fanout, seed)
        sizes, values = np.diff(ptr), np.empty((len(nodes), 2), np.float32)
        np.multiply(weight[:, 0] * target[rows].repeat(sizes), source[nodes], out=values[:, 0])
        np.divide(weight[:, 0], total[rows].repeat(sizes), out=values[:, 1])
        values[ptr[:-1], 0], values[ptr[:-1], 1] = loop[rows] * target[rows] * source[rows], 0
        if self.edge_attr is None:
            return Hop(Rows(ptr, nodes, values))
        real = entries != LOOP
        attr = self.edge_attr[self.sides[side].edge[entries[real]]]
        return Hop(Rows(ptr, nodes, values), attr, np.where(real, real.cumsum() - 1, len(attr)))

    def neighbours(self, side: int, rows: ndarray, fanout: int, seed: int) -> tuple[Rows, ndarray]:
        """Rows of `A + I`, and their entries. Sampled neighbours make up for those left out."""
        csr = self.sides[side]
        ptr, nodes, entries = neighbours(csr.roads, rows, fanout, seed)
        sizes, sampled = np.diff(ptr), csr.counts[rows] > fanout
        weight = np.where(sampled, csr.strength[rows] / np.float32(fanout), 1).repeat(sizes)
        if len(csr.weight):
            weight = np.where(sampled.repeat(sizes), weight, csr.weight[entries])
        weight[ptr[:-1]] = 1
        return Rows(ptr, nodes, weight.astype(np.float32, copy=False)[:, None]), entries

    def walks(self, rows: ndarray, sampling: Sampling) -> Rows:
        worth = np.eye(sampling.steps + 1)
        found = visits(self.sides[0].roads, rows, self.components[1], worth, sampling, EVERY)
        assert found is not None
        ptr = np.concatenate([[0], found.counts.cumsum()])
        return Rows(ptr, found.nodes, found.values.astype(np.float32))

    def view(self, fanout: int = EVERY, seed: Callable[[], int] = int) -> Store:
        """As a kernel may query it."""
        return Store(
            lambda nodes: self.neighbours(0, nodes, fanout, seed())[0],
            self.walks,
            lambda kernel, nodes: self.cells(kernel).rows(nodes, fanout, seed()),
        )

    def cells(self, kernel: MultiScale) -> StoredCells:
        """Kept for as long as the kernel lives."""
        if kernel not in self._cells or self._cells[kernel][0] != kernel.key():
            strengths, sides = kernel.weights == "strength", (self.sides[0], self._turned())
            lists = [Neighbours(*side.roads[:2], side.weight) for side in sides]
            parts = self.components if strengths else components(self._edges(None), self.size)
            cells = StoredCells(kernel, Terrain.of(lists, strengths, *parts), self.space)
            self._cells[kernel] = kernel.key(), cells
        return self._cells[kernel][1]

    def appnp(self, start: ndarray, rounds: int, restart: float) -> ndarray:
        """As `GKAT.smoothed`, for a padded table."""
        out, (scaled, sums) = start, (self.padded(start.shape[1]) for _ in range(2))
        for _ in range(rounds):
            new = np.multiply(start, restart, out=self.padded(start.shape[1]))
            for csr, scales in zip(self.sides, self.scales, strict=True):
                loop, target, source, _ = (scale.numpy()[:, None] for scale in scales)
                np.multiply(np.multiply(out, source, out=scaled), loop, out=sums)
                csr.add_sums(scaled, sums)
                new += np.multiply(sums, target * ((1 - restart) / len(self.sides)), out=sums)
            out = new
        return out

    def neighbour_mean(self, side: int, x: ndarray) -> ndarray:
        out = self.padded(x.shape[1])
        self.sides[side].add_sums(x, out)
        out /= self.scales[side].total.numpy()[:, None]
        return out

    def _return_probabilities(self, steps: int) -> ndarray:
        """On `A + Aᵀ`, which is put together a few rows at a time."""
        space, room = self.space, 2 * self.edge_index.shape[1]
        own, other = self.sides[0], self._turned()
        ptr, degree = np.zeros(self.size + 1, np.int64), np.zeros(self.size)
        col, weight = space.table((room,), np.int64), space.table((room,), np.float64)
        for first, last in own.runs:
            both = own.rows(first, last) + other.rows(first, last)
            ptr[first : last + 1], degree[first:last] = both.indptr + ptr[first], both.sum(1)
            col[ptr[first] : ptr[last]], weight[ptr[first] : ptr[last]] = both.indices, both.data
        return fill_returns(ptr, col, weight, degree, space.table((self.size, steps), np.float64))

    def _turned(self) -> CSR:
        if len(self.sides) > 1:
            return self.sides[1]
        return CSR(self.edge_index[::-1], self.size, self.weight, False, self.space)

    def _outgoing(self, weight: ndarray | None) -> ndarray:
        out = np.zeros(self.size)
        for part in chunks(self.edge_index.T, weight):
            terms = 1.0 if weight is None else weight[part].astype(np.float64)
            np.add.at(out, self.edge_index[0, part], terms)
        return out.astype(np.float32)

    @cached_property
    def components(self) -> tuple[ndarray, ndarray]:
        """As `components_of` a whole graph."""
        return components(self._edges(self.weight), self.size)

    def _edges(self, weight: ndarray | None) -> Iterator[ndarray]:
        """In chunks, without those that `weight` gives zero."""
        for part in chunks(self.edge_index.T, weight):
            pairs = np.array(self.edge_index[:, part], np.int64)
            yield pairs if weight is None else pairs[:, weight[part] != 0]

    @cached_property
    def _edge_means(self) -> list[ndarray]:
        if self.edge_attr is None:
            return []
        tables = [self.space.table((self.size, self.edge_attr.shape[1])) for _ in self.sides]
        for table, scales, end in zip(tables, self.scales, self.edge_index[::-1], strict=False):
            for part in chunks(self.edge_attr):
                share = 1 / scales.total.numpy()[end[part]]
                share = share if self.weight is None else share * self.weight[part]
                terms = torch.from_numpy(self.edge_attr[part] * share[:, None]).float()
                torch.from_numpy(table).index_add_(0, torch.tensor(end[part]), terms)
        release(*tables)
        return tables


def taken(table: ndarray, nodes: ndarray) -> Tensor:
    """Unlike numpy, torch gathers on all its threads."""
    return torch.from_numpy(table).index_select(0, torch.from_numpy(nodes))


_stores: WeakKeyDictionary[Encoded, dict[bool, GraphStore]] = WeakKeyDictionary()


def store_of(data: Encoded, directed: bool, memory: Memory) -> GraphStore:
    """Made once, and shared by all that train on `data` or predict it."""
    made = _stores.setdefault(data, {})
    if directed not in made:
        made[directed] = GraphStore(data, directed, memory)
    return made[directed]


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
