"""Voronoi cells of a graph: each node goes to its nearest anchor, by one search from them all."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from gkat.ops.compiler import compiled, inlined
from gkat.ops.pool import run
from gkat.ops.runtime import threads_for
from gkat.ops.vector import at, place_of, prefetch
from gkat.ops.walks import fraction, mixed

_LISTS = "UniTuple(Tuple((i8[::1], i4[::1], f4[::1])), 2)"
_AHEAD = 8  # nodes


class Neighbours(NamedTuple):
    ptr: ndarray
    col: ndarray  # int32
    weight: ndarray  # float32, or empty if all are 1


class Terrain(NamedTuple):
    """A graph as the search reads it."""

    lists: tuple[Neighbours, Neighbours]
    """Together they hold every edge in both directions."""
    strengths: bool
    """Whether an edge's length is 1 / weight, and not the weight."""
    component: ndarray
    """[N] the first node of each node's connected component."""
    names: ndarray
    """[N] each node's place in its component, which is all that its random numbers depend on."""
    sizes: ndarray
    """[N] the nodes of each node's component."""

    @staticmethod
    def of(
        lists: Sequence[Neighbours], strengths: bool, component: ndarray, names: ndarray
    ) -> "Terrain":
        """One list will do for a graph that has every edge both ways."""
        none = Neighbours(np.zeros(len(names) + 1, np.int64), lists[0].col[:0], lists[0].weight[:0])
        both = lists[0], lists[1] if len(lists) > 1 else none
        return Terrain(both, strengths, component, names, np.bincount(component)[component])


class Partition(NamedTuple):
    counts: ndarray  # [cells]
    nodes: ndarray  # cell after cell, each in order

    @staticmethod
    def of(owner: ndarray) -> "Partition":
        """From each node's anchor, or -1 for a node in no cell."""
        return Partition(*_grouped(owner))


def anchors(terrain: Terrain, size: float, seed: int, draw: int) -> ndarray:
    """[N] True for one node in `size`, and for one at least, in each component over that size."""
    chosen = np.zeros(len(terrain.names), np.bool_)
    _draw(terrain.component, terrain.names, terrain.sizes, size, seed, draw, chosen)
    return chosen


def nearest(terrain: Terrain, chosen: ndarray) -> ndarray:
    """[N] each node's nearest anchor, of equals the first, or -1 if it reaches none."""
    owner, lists = np.full(len(chosen), -1, np.int32), tuple(map(tuple, terrain.lists))
    if any(len(own.weight) for own in terrain.lists):
        _by_length(lists, terrain.strengths, chosen, owner)
    else:
        _by_hops(lists, chosen, owner, np.empty_like(owner))
    return owner


def nearest_reference(lengths: ndarray, chosen: ndarray) -> ndarray:
    """`nearest` by Floyd and Warshall, from [N, N] lengths that are inf where there is no edge."""
    distance = np.minimum(lengths, lengths.T)
    np.fill_diagonal(distance, 0)
    for via in range(len(distance)):
        distance = np.minimum(distance, distance[:, [via]] + distance[via])
    distance = np.where(chosen, distance, np.inf)
    return np.where(np.isfinite(distance.min(1)), distance.argmin(1), -1)


def partitions(terrain: Terrain, seed: int, draws: Sequence[tuple[float, int]]) -> list[Partition]:
    """One for each cell size and number of a draw."""

    def one(size: float, draw: int) -> Partition:
        return Partition.of(nearest(terrain, anchors(terrain, size, seed, draw)))

    work = 64 * len(draws) * (len(terrain.names) + len(terrain.lists[0].col))
    return run(one, list(draws), threads_for(work))


@compiled("void(i8[::1], i8[::1], i8[::1], f8, i8, i8, b1[::1])", allocates=True)
def _draw(
    component: ndarray,
    names: ndarray,
    sizes: ndarray,
    size: float,
    seed: int,
    draw: int,
    chosen: ndarray,
) -> None:
    stream = mixed(mixed(np.uint64(0), seed), draw)
    least, luckiest = np.full(len(names), 2.0, np.float32), np.full(len(names), -1, np.int32)
    for node in range(len(names)):
        if at(sizes, node) > size:
            luck = np.float32(fraction(stream, at(names, node)))
            chosen[node], own = luck * size < 1, at(component, node)
            if luck < least[own]:
                least[own], luckiest[own] = luck, node
    chosen[luckiest[luckiest >= 0]] = True


@inlined
def _look_ahead(lists: tuple, queue: ndarray, head: int, count: int) -> None:
    """A search waits on memory, and the queue says which rows come next."""
    if head + 2 * _AHEAD < count:
        for ptr, col, weight in lists:
            prefetch(place_of(ptr, at(queue, head + 2 * _AHEAD)))
            prefetch(place_of(col, at(ptr, at(queue, head + _AHEAD))))
            prefetch(place_of(weight, at(ptr, at(queue, head + _AHEAD)) if len(weight) else 0))


@compiled(f"void({_LISTS}, b1[::1], i4[::1], i4[::1])")
def _by_hops(lists: tuple, chosen: ndarray, owner: ndarray, queue: ndarray) -> None:
    """The queue stays in order of distance and then of anchor, so the first anchor wins a tie."""
    count, head = 0, 0
    for node in range(len(owner)):
        if chosen[node]:
            owner[node], queue[count] = node, node
            count += 1
    while head < count < len(owner):
        _look_ahead(lists, queue, head, count)
        node = at(queue, head)
        for ptr, col, _ in lists:
            for p in range(at(ptr, node), at(ptr, node + 1)):
                if at(owner, at(col, p)) < 0:
                    owner[at(col, p)], queue[count] = at(owner, node), at(col, p)
                    count += 1
        head += 1


@inlined
def _relax(
    lists: tuple, strengths: bool, node: int, best: ndarray, owner: ndarray, nearer: ndarray
) -> int:
    """Lists the neighbours that `node` brings nearer to an anchor, and returns their number."""
    count, distance, anchor = 0, at(best, node), at(owner, node)
    for ptr, col, weight in lists:
        for p in range(at(ptr, node), at(ptr, node + 1)):
            length, other = float(at(weight, p)), at(col, p)
            further = distance + (1 / length if strengths else length)  # inf for no strength
            known = at(best, other)
            if further < known or (further == known and anchor < at(owner, other)):
                best[other], owner[other], nearer[count] = further, anchor, other
                count += 1
    return count


@compiled(f"void({_LISTS}, b1, b1[::1], i4[::1])", allocates=True)
def _by_length(lists: tuple, strengths: bool, chosen: ndarray, owner: ndarray) -> None:
    """Dijkstra's search, on pairs of distance and anchor.

    Steps of length 1 are found in order, so they wait in a plain queue and not in the heap. A few
    repeated edges then cost an unweighted graph little.
    """
    size, count, head = len(owner), 0, 0
    queue, claims, distances = np.empty(size, np.int32), np.empty(size, np.int32), np.zeros(size)
    best, heap = np.full(size, np.inf), [(0.0, np.int32(0), np.int32(0))][:0]
    nearer = np.empty(np.diff(lists[0][0] + lists[1][0]).max(), np.int32)
    for node in np.flatnonzero(chosen):
        best[node], owner[node], queue[count], claims[count] = 0.0, node, node, node
        count += 1
    while heap or head < count:
        if head == count or (heap and heap[0] < (distances[head], claims[head], queue[head])):
            distance, anchor, here = heapq.heappop(heap)
        else:
            _look_ahead(lists, queue, head, count)
            distance, anchor, here = distances[head], claims[head], queue[head]
            head += 1
        if distance > at(best, here) or anchor != at(owner, here):
            continue
        for number in range(_relax(lists, strengths, here, best, owner, nearer)):
            other = at(nearer, number)
            if at(best, other) == distance + 1 and count < size:
                distances[count], claims[count], queue[count] = distance + 1, anchor, other
                count += 1
            else:
                heapq.heappush(heap, (at(best, other), anchor, other))


@compiled("UniTuple(i8[::1], 2)(i4[::1])", allocates=True)
def _grouped(owner: ndarray) -> tuple[ndarray, ndarray]:
    free = np.zeros(len(owner) + 1, np.int32)
    for anchor in owner:
        if anchor >= 0:
            free[anchor + 1] += 1
    counts = free[free > 0].astype(np.int64)
    for anchor in range(len(owner)):
        free[anchor + 1] += free[anchor]
    nodes = np.empty(free[-1], np.int64)
    for node in range(len(owner)):
        if at(owner, node) >= 0:
            nodes[free[at(owner, node)]] = node
            free[at(owner, node)] += 1
    return counts, nodes
