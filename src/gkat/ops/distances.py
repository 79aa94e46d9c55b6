"""Hop distances by breadth-first search from every node."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from gkat.ops.compiler import compiled
from gkat.ops.pool import run
from gkat.ops.runtime import shares, threads_for


def distances(adjacency: csr_array, radius: int, most: int) -> tuple[ndarray, ...] | None:
    """`(ptr, node, distance)` of all that each row reaches within `radius` hops.

    They are counted before they are stored: with more than `most`, the result is None.
    """
    size, nothing = adjacency.shape[0], (np.zeros(0, np.int64), np.zeros(0, np.int32))
    graph = adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int64)
    threads, ptr = threads_for(adjacency.nnz * 256), np.zeros(size + 1, np.int64)
    cuts = shares(graph[0] + np.arange(size + 1), threads)
    run(_search, [(*graph, radius, most, ptr, *nothing, *cut) for cut in cuts], threads)
    ptr = ptr.cumsum()
    if ptr[-1] > most:
        return None
    node, distance = np.empty(ptr[-1], np.int64), np.empty(ptr[-1], np.int32)
    run(_search, [(*graph, radius, most, ptr, node, distance, *cut) for cut in cuts], threads)
    return ptr, node, distance


@compiled("void(i8[::1], i8[::1], i8, i8, i8[::1], i8[::1], i4[::1], i8, i8)", allocates=True)
def _search(
    starts: ndarray,
    col: ndarray,
    radius: int,
    most: int,
    ptr: ndarray,
    node: ndarray,
    distance: ndarray,
    first: int,
    last: int,
) -> None:
    """Fill `node` and `distance`; or, if they are empty, put each row's count in `ptr`."""
    queue, level = np.empty(len(starts), np.int64), np.zeros(len(starts), np.int32)
    counted = 0
    for i in range(first, last):
        queue[0], level[i], head, count = i, 1, 0, 1  # a level is 1 + the distance
        while head < count and level[queue[head]] <= radius:
            for p in range(starts[queue[head]], starts[queue[head] + 1]):
                if level[col[p]] == 0:
                    queue[count], level[col[p]] = col[p], level[queue[head]] + 1
                    count += 1
            head += 1
        for s in range(count):
            if len(node):
                node[ptr[i] + s], distance[ptr[i] + s] = queue[s], level[queue[s]] - 1
            level[queue[s]] = 0
        if len(node) == 0:
            ptr[i + 1] = count
            counted += count
            if counted > most:
                return
