"""A `GraphStore` that can be edited. An edit copies its arrays, and sorts none of them again."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from gkat.data import Encoded
from gkat.loaders.csr import CSR
from gkat.loaders.graph_store import GraphStore
from gkat.loaders.memory import Memory
from gkat.ops.components import components
from gkat.ops.returns import return_probabilities
from gkat.ops.walks import transition_probabilities


class EdgeList(NamedTuple):
    """As in `Encoded`: no pair stands twice, and an undirected edge stands both ways."""

    pairs: ndarray
    weight: ndarray | None = None
    attr: ndarray | None = None

    def take(self, rows: ndarray) -> "EdgeList":
        more = (None if own is None else own[rows] for own in self[1:])
        return EdgeList(self.pairs[:, rows], *more)

    @staticmethod
    def joined(each: Sequence["EdgeList"]) -> "EdgeList":
        index, *others = zip(*each, strict=True)
        more = (None if own[0] is None else np.concatenate(own) for own in others)
        return EdgeList(np.hstack(index), *more)


class LiveStore(GraphStore):
    """New nodes go last, and `order` lists all of them by their ids. Rows stay sorted in that
    order, so walks take the turns that they would in a store that was built afresh."""

    def __init__(self, data: Encoded, directed: bool, memory: Memory) -> None:
        super().__init__(data, directed, memory)
        self.order = self.rank = np.arange(self.size)
        _ = self.components, self._edge_means
        del self.edge_index  # No edit keeps it up to date.

    def edges(self, entries: ndarray | None = None, side: int = 0) -> EdgeList:
        """Those of these entries of a side, or all."""
        csr = self.sides[side]
        entries = np.arange(len(csr.roads.col)) if entries is None else entries
        index = np.stack([csr.roads.col[entries], csr.roads.ptr.searchsorted(entries, "right") - 1])
        return EdgeList(
            index[::-1] if side else index,
            None if self.weight is None else csr.weight[entries],
            None if self.edge_attr is None else self.edge_attr[csr.edge[entries]],
        )

    def has(self, pairs: ndarray) -> ndarray:
        return _find(self.sides[0], pairs, self.rank)[1]

    def with_nodes(self, order: ndarray) -> Self:
        """With nodes that have no edges yet."""
        other, more = copy.copy(self), len(order) - self.size
        other.size, other.order, other.rank = len(order), order, np.empty_like(order)
        other.rank[order], other.place = np.arange(len(order)), np.zeros(len(order), np.int32)
        other.sides = [copy.copy(side) for side in self.sides]
        for csr in other.sides:
            csr.roads = csr.roads._replace(ptr=np.pad(csr.roads.ptr, (0, more), "edge"))
            csr.counts, csr.strength = (
                np.pad(own, (0, more)) for own in (csr.counts, csr.strength)
            )
        component, names = self.components
        other.components = (
            np.append(component, range(self.size, len(order))),
            np.pad(names, (0, more)),
        )
        other._edge_means = [np.pad(table, ((0, more), (0, 0))) for table in self._edge_means]
        return other._settled()

    def with_edges(self, dropped: ndarray, added: EdgeList, same_walks: bool) -> Self:
        """An added edge replaces any between the same nodes. Components join, but do not part.

        A node's random numbers follow its place in its component. With `same_walks` they stay.
        """
        other, numbers = copy.copy(self), None
        if self.edge_attr is not None and added.attr is not None:
            numbers = len(self.edge_attr) + np.arange(len(added.attr))
            other.edge_attr = np.vstack([self.edge_attr, added.attr])
        dropped = np.hstack([dropped, added.pairs])
        other.sides = [
            _edited(csr, dropped[turn], added._replace(pairs=added.pairs[turn]), numbers, self.rank)
            for csr, turn in zip(self.sides, (slice(None), slice(None, None, -1)), strict=False)
        ]
        component, names = self.components
        joining = added.pairs if added.weight is None else added.pairs[:, added.weight != 0]
        if np.not_equal(*component[joining]).any():
            stars = np.stack([np.arange(self.size), component])
            first, places = components([self.rank[stars], self.rank[joining]], self.size)
            other.components = (
                self.order[first][self.rank],
                names if same_walks else places[self.rank],
            )
        other._settled()
        other._edge_means = [table.copy() for table in self._edge_means]
        for side, table in enumerate(other._edge_means):
            rows = np.unique(dropped[1 - side])
            ptr, entries = other.sides[side].entries(rows)
            _, weight, attr = other.edges(entries, side)
            shares = np.ones(len(entries)) if weight is None else weight
            sums = (
                csr_array((shares, np.arange(len(entries)), ptr), (len(rows), len(entries))) @ attr
            )
            table[rows] = sums / other.scales[side].total.numpy()[rows, None]
        return other

    def returns(self, nodes: ndarray, steps: int) -> ndarray:
        return return_probabilities(self._symmetric, steps, nodes=nodes)

    @cached_property
    def _symmetric(self) -> csr_array:
        return self.sides[0].rows(0, self.size) + self.sides[-1].rows(0, self.size)

    def _settled(self) -> Self:
        vars(self).pop("_symmetric", None)
        self.set_scales(self.sides[-1].counts, self.sides[-1].strength)
        return self


def _find(csr: CSR, pairs: ndarray, rank: ndarray) -> tuple[ndarray, ndarray]:
    """The entry at which each edge stands or would stand, and whether it does."""
    rows, row = np.unique(pairs[1], return_inverse=True)
    ptr, entries = csr.entries(rows)
    keys = np.arange(len(rows)).repeat(np.diff(ptr)) * len(rank) + rank[csr.roads.col[entries]]
    place = keys.searchsorted(wanted := row * len(rank) + rank[pairs[0]])
    return place - ptr[row] + csr.roads.ptr[pairs[1]], np.append(keys, -1)[place] == wanted


def _edited(
    csr: CSR, dropped: ndarray, added: EdgeList, numbers: ndarray | None, rank: ndarray
) -> CSR:
    old, found = _find(csr, dropped, rank)
    order = np.lexsort((rank[added.pairs[0]], added.pairs[1]))
    gone, (source, target) = np.unique(old[found]), added.pairs[:, order]
    places = old[len(old) - len(order) :][order]

    def spliced(entries: ndarray, new: ndarray) -> ndarray:
        kept = np.delete(entries, gone) if len(gone) else entries
        return np.insert(kept, places - gone.searchsorted(places), new)

    other, counts = copy.copy(csr), np.diff(csr.roads.ptr)
    np.subtract.at(counts, csr.roads.ptr.searchsorted(gone, "right") - 1, 1)
    np.add.at(counts, target, 1)
    other.counts = other.strength = counts.astype(np.float32)
    ptr, col = np.concatenate([[0], counts.cumsum()]), spliced(csr.roads.col, source)
    other.roads = csr.roads._replace(ptr=ptr, col=col)
    if numbers is not None:
        other.edge = spliced(csr.edge, numbers[order])
    if added.weight is not None:
        other.weight, other.strength = spliced(csr.weight, added.weight[order]), csr.strength.copy()
        other.roads = other.roads._replace(running=spliced(csr.roads.running, np.zeros(len(order))))
        starts, entries = other.entries(rows := np.unique(dropped[1]))
        weight, running = other.weight[entries].astype(np.float64), np.empty(len(entries))
        transition_probabilities(starts, weight, np.empty(0), running, 0, len(rows))
        other.roads.running[entries] = running
        owner = np.arange(len(rows)).repeat(np.diff(starts))
        other.strength[rows] = np.bincount(owner, weight, len(rows))
    return other
