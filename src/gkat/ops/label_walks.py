"""Walks that go on until they have met some labelled nodes, however far apart those lie."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from gkat.ops.compiler import compiled
from gkat.ops.pool import run
from gkat.ops.runtime import threads_for
from gkat.ops.vector import at
from gkat.ops.walks import ROADS, Roads, Visits, fraction, mixed, pick


class Search(NamedTuple):
    scales: int
    """A walk's first labelled node is of scale 0, its second of 1, the next two of 2, and so on."""
    walks: int
    steps: int
    """The most moves of a walk."""
    keep: int
    seed: int


class Labelled(NamedTuple):
    known: ndarray
    """[N] whether a node has a label."""
    names: ndarray
    """[N] as for other walks."""
    others: ndarray
    """[N] how many other nodes of its component have one. A walk that has met them all ends."""

    @staticmethod
    def of(known: ndarray, component: ndarray, names: ndarray) -> "Labelled":
        counts = np.bincount(component[known], minlength=len(known))
        return Labelled(known, names, counts[component] - known)


def labelled_visits(roads: Roads, starts: ndarray, labelled: Labelled, search: Search) -> Visits:
    """The `keep` labelled nodes that weigh most for each start, never the start itself.

    The [Z, scales] values are the shares of each scale's meetings that went to the node.
    """
    threads = threads_for(len(starts) * search.walks * 2**search.scales * 256)

    def part(own: ndarray) -> Visits:
        counts, nodes = np.zeros(len(own), np.int64), np.empty(len(own) * search.keep, np.int64)
        values = np.empty((len(nodes), search.scales), np.float32)
        used = _walk(tuple(roads), own, *labelled, *search, counts, nodes, values)
        return Visits(counts, nodes[:used], values[:used])

    parts = run(part, [(own,) for own in np.array_split(starts, threads)], threads)
    return Visits(*map(np.concatenate, zip(*parts, strict=True)))


def labelled_visits_reference(moves: ndarray, known: ndarray, search: Search) -> ndarray:
    """[N, N, scales] shares on average, from the [N, N] probabilities of a move. For tiny graphs.

    It follows the chance of every state of a walk: where it is, and which labels it has met.
    """
    shares = np.zeros((*moves.shape, search.scales))
    for start in range(len(moves)):
        states = {(start, frozenset[int]()): 1.0}
        for _ in range(search.steps):
            before, states = states, defaultdict(float)
            for (here, met), chance in before.items():
                for there in np.flatnonzero(moves[here]).tolist():
                    arriving, scale = chance * moves[here, there], len(met).bit_length()
                    if not known[there] or there == start or there in met:
                        states[there, met] += arriving
                    elif scale < search.scales:
                        shares[start, there, scale] += arriving / max(2 ** (scale - 1), 1)
                        states[there, met | {there}] += arriving
    return shares


@compiled(
    f"i8({ROADS}, i8[::1], b1[::1], i8[::1], i8[::1], i8, i8, i8, i8, i8, "
    "i8[::1], i8[::1], f4[:, ::1])",
    allocates=True,
)
def _walk(
    graph: tuple,
    starts: ndarray,
    labelled: ndarray,
    names: ndarray,
    others: ndarray,
    scales: int,
    walks: int,
    steps: int,
    keep: int,
    seed: int,
    counts: ndarray,
    nodes: ndarray,
    values: ndarray,
) -> int:
    (ptr, col, _, running), meetings, used = graph, 2 ** (scales - 1), 0
    scale = np.ceil(np.log2(np.arange(1, meetings + 1))).astype(np.int64)
    worth = 1 / (walks * np.maximum(2.0 ** (scale - 1), 1))
    # `met` lists the labelled nodes of one start, and `place` is 1 + a node's place in that list.
    room, place = walks * meetings, np.zeros(len(names), np.int32)
    met, last_walk = np.empty(room, np.int64), np.empty(room, np.int64)
    shares, total = np.zeros((room, scales)), np.zeros(room)
    for number in range(len(starts)):
        start = at(starts, number)
        stream, count, draws = mixed(mixed(np.uint64(0), seed), at(names, start)), 0, 0
        wanted = min(meetings, at(others, start))
        for walk in range(walks if wanted else 0):
            here, found = start, 0
            for step in range(steps):
                low, high = at(ptr, here), at(ptr, here + 1)
                if low == high or (len(running) > 0 and not at(running, high - 1) > 0):
                    break
                # The first moves share the neighbours out evenly.
                draws += 1
                position = fraction(stream, draws) if step else (walk + fraction(stream, 0)) / walks
                here = at(col, pick(running, low, high, position))
                if not labelled[here] or here == start:
                    continue
                if at(place, here) == 0:
                    met[count], last_walk[count], place[here] = here, -1, count + 1
                    count += 1
                slot = int(at(place, here)) - 1
                if last_walk[slot] != walk:
                    last_walk[slot] = walk
                    shares[slot, scale[found]] += worth[found]
                    total[slot] += worth[found]
                    found += 1
                    if found == wanted:
                        break
        counts[number] = min(count, keep)
        for slot in np.argsort(-total[:count], kind="mergesort")[:keep]:
            nodes[used] = met[slot]
            for s in range(scales):
                values[used, s] = shares[slot, s]
            used += 1
        for slot in range(count):
            place[met[slot]], total[slot] = 0, 0.0
            for s in range(scales):
                shares[slot, s] = 0.0
    return used
