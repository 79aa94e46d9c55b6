"""Greedy maximum coverage, for choosing anchors."""

import heapq

import numpy as np
from numpy import ndarray

from gkat.ops.compiler import compiled

AGAIN = 1 / 16  # what covering a node once more is worth, against the time before


@compiled("b1[::1](i8[::1], i8[::1], i8[::1], i8[::1])", allocates=True)
def cover(ptr: ndarray, covered: ndarray, group: ndarray, quota: ndarray) -> ndarray:
    """Choose `quota[g]` of the sets of each group, each time the one that covers the most.

    Set r covers the nodes `covered[ptr[r]:ptr[r + 1]]`. Ties go to the first set.
    """
    chosen, worth, left = np.zeros(len(group), np.bool_), np.ones(len(group)), quota.copy()
    # Gains only fall, so an old gain bounds the new one: only the top set needs a second look.
    heap = [(float(ptr[r] - ptr[r + 1]), r) for r in range(len(group))]
    heapq.heapify(heap)
    while heap:
        old, r = heapq.heappop(heap)
        if left[group[r]] == 0:
            continue
        gain = 0.0
        for p in range(ptr[r], ptr[r + 1]):
            gain += worth[covered[p]]
        if gain < -old:
            heapq.heappush(heap, (-gain, r))
            continue
        chosen[r] = True
        left[group[r]] -= 1
        for p in range(ptr[r], ptr[r + 1]):
            worth[covered[p]] *= AGAIN
    return chosen
