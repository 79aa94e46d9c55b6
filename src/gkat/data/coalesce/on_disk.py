"""`merge_edges` for a list that stays on disk: the rows are dealt into heaps that fit in memory."""

from itertools import pairwise

import numpy as np
import polars as pl

from gkat.data import memmap
from gkat.data.coalesce.in_memory import Edges, merge_edges
from gkat.data.memmap import chunks, on_disk, release


def merge_mapped(
    pairs: np.ndarray, num_nodes: int, *, directed: bool, weight: np.ndarray | None
) -> Edges:
    """For [2, E] checked pairs. The edges come in another order, and without their counts."""
    bounds, ends, weights = _dealt(pairs, weight)
    room = pairs.shape[1] * (1 if directed else 2)
    index = on_disk((2, room), np.int64)
    total = None if weight is None else on_disk((room,), np.float32)

    def fill(mirrored: bool | None) -> tuple[int, set[bool | None]]:
        used, verdicts = 0, set()
        for start, stop in pairwise(bounds):
            if start == stop:
                continue
            own = None if weights is None else weights[start:stop]
            source, target = ends[:, start:stop]
            heap = merge_edges(
                source, target, num_nodes, directed=directed, weight=own, mirrored=mirrored
            )
            place = slice(used, used := used + heap.index.shape[1])
            index[:, place] = heap.index
            if total is not None:
                total[place] = heap.weight
            verdicts.add(heap.mirrored if (source != target).any() else None)
            release(ends, weights, index, total)
        return used, verdicts - {None}

    used, verdicts = fill(None)
    if total is not None and True in verdicts:  # It takes all the heaps to make a mirrored file.
        fill(False not in verdicts)
    kept = None if total is None else total[:used]
    return Edges(index[:, :used], kept, None, pl.DataFrame(), np.empty(0, np.uint32))


def _dealt(
    pairs: np.ndarray, weight: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Where each heap starts, and the rows by heap. A pair's rows meet, and so do all loops."""
    heaps = -(-pairs.shape[1] // memmap.PIECE) | 1

    def heap_of(part: slice) -> np.ndarray:
        source, target = pairs[:, part].astype(np.int64)
        mixed = (source + target) * 0x9E3779B1 >> 15
        return np.where(source == target, 0, mixed % heaps).astype(np.uint16)

    sizes = sum(np.bincount(heap_of(part), minlength=heaps) for part in chunks(pairs.T))
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    ends, free = on_disk(pairs.shape, np.int32), bounds[:-1].copy()
    weights = None if weight is None else on_disk(weight.shape, np.float64)
    for part in chunks(pairs.T, weight, ends, weights):
        heap = heap_of(part)
        counts, order = np.bincount(heap, minlength=heaps), np.argsort(heap, kind="stable")
        places = np.arange(len(order)) + np.repeat(free - counts.cumsum() + counts, counts)
        free += counts
        for side in range(2):
            ends[side][places] = pairs[side, part][order]
        if weights is not None and weight is not None:
            weights[places] = weight[part][order]
    return bounds, ends, weights
