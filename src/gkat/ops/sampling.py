"""The loops behind mini-batches: listing edges by row, drawing neighbours, numbering them anew."""

import numpy as np
from numpy import ndarray

from gkat.ops.compiler import compiled
from gkat.ops.runtime import by_rows
from gkat.ops.vector import ahead, at, place_of, prefetch
from gkat.ops.walks import Roads, fraction, mixed, pick

LOOP = -1
"""The entry of the self-loop that each drawn row begins with."""
_AHEAD = 16


def neighbours(roads: Roads, rows: ndarray, fanout: int, seed: int) -> tuple[ndarray, ...]:
    """For each row, itself and then all its entries, or `fanout` of them if it has more.

    The draws stand at equal distances along the row's weight, from one random start. So an entry
    comes `fanout` times its probability on average, and a hub costs no more than any node.

    Returns:
        Where each row starts, and for each draw its node and its entry of `roads`.
    """
    counts = np.minimum(roads.ptr[rows + 1] - roads.ptr[rows], fanout) + 1
    ptr = np.concatenate([[0], counts.cumsum()])
    nodes, entries = np.empty((2, ptr[-1]), np.int64)
    graph = roads.ptr, roads.col, roads.running
    by_rows(_draw, ptr, 128 * len(nodes), *graph, rows, seed, nodes, entries)
    return ptr, nodes, entries


def renumber(known: ndarray, wanted: ndarray, place: ndarray) -> tuple[ndarray, ndarray]:
    """`known` followed by the new nodes of `wanted`, and where each of `wanted` stands in that.

    `place` is [N] int32 zeros to work in, and is left so.
    """
    nodes, local = np.empty(len(known) + len(wanted), np.int64), np.empty(len(wanted), np.int64)
    nodes[: len(known)] = known
    return nodes[: _renumber(nodes, len(known), wanted, place, local)].copy(), local


@compiled("void(i8[::1], i8[::1], i8, i8[::1], i4[::1], i8[::1])")
def deal(
    row: ndarray, node: ndarray, first: int, free: ndarray, col: ndarray, edge: ndarray
) -> None:
    """A step of a counting sort: each edge takes its row's next free entry. `edge` may be empty."""
    for p in range(len(row)):
        prefetch(place_of(free, ahead(row, p + 2 * _AHEAD)))
        prefetch(place_of(col, at(free, ahead(row, p + _AHEAD))))
        entry = at(free, at(row, p))
        col[entry], free[at(row, p)] = at(node, p), entry + 1
        if len(edge):
            edge[entry] = first + p


@compiled("void(i8[::1], i8[::1], i4[::1], f8[::1], i8[::1], i8, i8[::1], i8[::1], i8, i8)")
def _draw(
    starts: ndarray,
    ptr: ndarray,
    col: ndarray,
    running: ndarray,
    rows: ndarray,
    seed: int,
    nodes: ndarray,
    entries: ndarray,
    first: int,
    last: int,
) -> None:
    for i in range(first, last):
        prefetch(place_of(col, at(ptr, ahead(rows, i + _AHEAD))))
        low, high, out = at(ptr, at(rows, i)), at(ptr, at(rows, i) + 1), at(starts, i)
        draws = at(starts, i + 1) - out - 1
        uniform = fraction(mixed(np.uint64(0), seed), i)
        nodes[out], entries[out] = at(rows, i), LOOP
        for d in range(draws):
            p = low + d if draws == high - low else pick(running, low, high, (d + uniform) / draws)
            nodes[out + 1 + d], entries[out + 1 + d] = at(col, p), p


@compiled("i8(i8[::1], i8, i8[::1], i4[::1], i8[::1])")
def _renumber(nodes: ndarray, count: int, wanted: ndarray, place: ndarray, local: ndarray) -> int:
    for p in range(count):
        place[at(nodes, p)] = p + 1
    for p in range(len(wanted)):
        prefetch(place_of(place, ahead(wanted, p + _AHEAD)))
        if at(place, at(wanted, p)) == 0:
            nodes[count] = at(wanted, p)
            count += 1
            place[at(wanted, p)] = count
        local[p] = at(place, at(wanted, p)) - 1
    for p in range(count):
        place[at(nodes, p)] = 0
    return count
