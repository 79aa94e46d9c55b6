"""What the default model needs of a graph, for any of its nodes, with no `Graph` of them all."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy import ndarray

from gkat.data import Encoded
from gkat.data.memmap import chunks, release
from gkat.kernels import LearnedWalk
from gkat.kernels.walking import sampling_of
from gkat.nn.hops import Scales
from gkat.ops.components import places_in_components
from gkat.ops.returns import fill_returns
from gkat.ops.runtime import round_up
from gkat.ops.sampling import LOOP, neighbours
from gkat.ops.vector import TILE
from gkat.ops.walks import visits
from gkat.training.large.links import Links
from gkat.training.large.space import Space
from gkat.training.memory import Memory

EVERY = np.iinfo(np.int64).max - 1
"""As a fanout: no neighbour is left out."""


class Rows(NamedTuple):
    """Some rows of a sparse matrix over all the nodes."""

    ptr: ndarray
    nodes: ndarray
    values: ndarray
    edge_attr: ndarray | None = None
    """[Z, edge_dim] for a hop. A row's first entry is its self-loop, which has zeros."""


class LargeGraph:
    """`sides` has the incoming edges and, for a directed model, the outgoing ones."""

    def __init__(self, data: Encoded, directed: bool, memory: Memory) -> None:
        self.size, self.space = data.num_nodes, Space(memory.for_tables(data))
        self.edge_index, self.weight = data.edge_index, data.edge_weight
        self.edge_attr = data.edge_attr
        common = self.size, data.edge_weight, data.edge_attr is not None, self.space
        both = data.edge_index, data.edge_index[::-1]
        self.sides = [Links(ends, *common) for ends in both[: 1 + directed]]
        # A model of undirected graphs may be given a directed one, so nothing is assumed.
        own = self.sides[0]
        edges, outgoing = own.counts + self._outgoing(None), self._outgoing(self.weight)
        self.scales = [
            Scales.of(*map(torch.from_numpy, (edges, *ends)))
            for ends in ((own.strength, outgoing), (outgoing, own.strength))[: 1 + directed]
        ]
        self.place = np.zeros(self.size, np.int32)
        self._returns: dict[int, ndarray] = {}

    def padded(self, width: int) -> ndarray:
        """A table of zeros that `Links.add_sums` takes."""
        return self.space.table((self.size, round_up(width, TILE)))

    def counts(self, nodes: ndarray, steps: int) -> ndarray:
        """These nodes' rows of `Embedding.counts`."""
        degrees = [s.counts[nodes] for s in self.sides] + [s.strength[nodes] for s in self.sides]
        blocks = [np.log1p(np.stack(degrees, 1)) * min(steps, 1)]
        if steps > 1:
            if steps not in self._returns:
                self._returns[steps] = self._return_chances(steps)
            blocks.append(self._returns[steps][nodes, 1:].astype(np.float32))
        return np.hstack([*blocks, *(table[nodes] for table in self._edge_means)])

    def hop(self, side: int, rows: ndarray, fanout: int = EVERY, seed: int = 0) -> Rows:
        """The weights of `one_hop`, [Z, 2]. Drawn neighbours make up for those left out."""
        links, (loop, target, source, total) = self.sides[side], map(np.asarray, self.scales[side])
        ptr, nodes, entries = neighbours(links.roads, rows, fanout, seed)
        sizes, drawn = np.diff(ptr), links.counts[rows] > fanout
        weight = np.where(drawn, links.strength[rows] / np.float32(fanout), 1).repeat(sizes)
        if len(links.weight):
            weight = np.where(drawn.repeat(sizes), weight, links.weight[entries])
        values = np.empty((len(nodes), 2), np.float32)
        np.multiply(weight * target[rows].repeat(sizes), source[nodes], out=values[:, 0])
        np.divide(weight, total[rows].repeat(sizes), out=values[:, 1])
        values[ptr[:-1], 0], values[ptr[:-1], 1] = loop[rows] * target[rows] * source[rows], 0
        if self.edge_attr is None:
            return Rows(ptr, nodes, values)
        edge_attr, real = (
            np.zeros((len(nodes), self.edge_attr.shape[1]), np.float32),
            entries != LOOP,
        )
        edge_attr[real] = self.edge_attr[links.edge[entries[real]]]
        return Rows(ptr, nodes, values, edge_attr)

    def walks(self, kernel: LearnedWalk, rows: ndarray) -> Rows:
        """The visits by step, [Z, steps + 1]: the very walks that the whole graph would take."""
        sampling = sampling_of(
            kernel.steps, 0.0, kernel.walks, kernel.spread, kernel.current_seed()
        )
        worth = np.eye(kernel.steps + 1)
        found = visits(self.sides[0].roads, rows, self._names, worth, sampling, EVERY)
        assert found is not None
        ptr = np.concatenate([[0], found.counts.cumsum()])
        return Rows(ptr, found.nodes, found.values.astype(np.float32))

    def neighbour_mean(self, side: int, x: ndarray) -> ndarray:
        out = self.padded(x.shape[1])
        self.sides[side].add_sums(x, out)
        out /= self.scales[side].total.numpy()[:, None]
        return out

    def _return_chances(self, steps: int) -> ndarray:
        """On `A + Aᵀ`, which is put together a few rows at a time."""
        space, room = self.space, 2 * self.edge_index.shape[1]
        own, *turned = self.sides
        other = (
            turned[0]
            if turned
            else Links(self.edge_index[::-1], self.size, self.weight, False, space)
        )
        ptr, degree = np.zeros(self.size + 1, np.int64), np.zeros(self.size)
        col, weight = space.table((room,), np.int64), space.table((room,), np.float64)
        for first, last in own.runs:
            both = own.rows(first, last) + other.rows(first, last)
            ptr[first : last + 1], degree[first:last] = both.indptr + ptr[first], both.sum(1)
            col[ptr[first] : ptr[last]], weight[ptr[first] : ptr[last]] = both.indices, both.data
        return fill_returns(ptr, col, weight, degree, space.table((self.size, steps), np.float64))

    def _outgoing(self, weight: ndarray | None) -> ndarray:
        out = np.zeros(self.size)
        for part in chunks(self.edge_index.T, weight):
            terms = 1.0 if weight is None else weight[part].astype(np.float64)
            np.add.at(out, self.edge_index[0, part], terms)
        return out.astype(np.float32)

    @cached_property
    def _names(self) -> ndarray:
        def edges() -> Iterator[ndarray]:
            for part in chunks(self.edge_index.T, self.weight):
                ends = np.array(self.edge_index[:, part], np.int64)
                yield ends if self.weight is None else ends[:, self.weight[part] != 0]

        return places_in_components(edges(), self.size)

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


_graphs: WeakKeyDictionary[Encoded, dict[bool, LargeGraph]] = WeakKeyDictionary()


def large_graph(data: Encoded, directed: bool, memory: Memory) -> LargeGraph:
    """Made once, and shared by all that train on `data` or predict it."""
    made = _graphs.setdefault(data, {})
    if directed not in made:
        made[directed] = LargeGraph(data, directed, memory)
    return made[directed]
