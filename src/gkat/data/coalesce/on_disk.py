"""`merge_edges` for rows that stay on disk: they are dealt into buckets that fit in memory."""

from itertools import pairwise

import numpy as np

from gkat.data import memmap
from gkat.data.coalesce.in_memory import Merged, merge_edges
from gkat.data.memmap import chunks, on_disk, release
from gkat.data.tables import EdgeTable


def merge_mapped(table: EdgeTable, *, directed: bool) -> Merged:
    """For a table without columns. The edges come in another order, and without their counts."""
    pairs, weight = table.index, table.weight
    bounds, dealt, weights = _dealt(pairs, weight)
    room = pairs.shape[1] * (1 if directed else 2)
    index = on_disk((2, room), np.int64)
    total = None if weight is None else on_disk((room,), np.float32)

    def fill(mirrored: bool | None) -> tuple[int, set[bool | None]]:
        used, verdicts = 0, set()
        for start, stop in pairwise(bounds):
            if start == stop:
                continue
            rows = EdgeTable(dealt[:, start:stop], None if weights is None else weights[start:stop])
            bucket = merge_edges(rows, directed=directed, mirrored=mirrored)
            place = slice(used, used := used + bucket.index.shape[1])
            index[:, place] = bucket.index
            if total is not None:
                total[place] = bucket.weight
            verdicts.add(bucket.mirrored if np.not_equal(*rows.index).any() else None)
            release(dealt, weights, index, total)
        return used, verdicts - {None}

    used, verdicts = fill(None)
    if total is not None and True in verdicts:  # It takes all the buckets to make a mirrored file.
        fill(False not in verdicts)
    kept = None if total is None else total[:used]
    return Merged(index[:, :used], kept, None, table.columns, table.origin)


def _dealt(
    pairs: np.ndarray, weight: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Where each bucket starts, and the rows by bucket. A pair's rows meet, and so do all loops."""
    buckets = -(-pairs.shape[1] // memmap.PIECE) | 1

    def bucket_of(part: slice) -> np.ndarray:
        source, target = pairs[:, part].astype(np.int64)
        mixed = (source + target) * 0x9E3779B1 >> 15
        return np.where(source == target, 0, mixed % buckets).astype(np.uint16)

    sizes = sum(np.bincount(bucket_of(part), minlength=buckets) for part in chunks(pairs.T))
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    dealt, free = on_disk(pairs.shape, np.int32), bounds[:-1].copy()
    weights = None if weight is None else on_disk(weight.shape, np.float64)
    for part in chunks(pairs.T, weight, dealt, weights):
        bucket = bucket_of(part)
        counts, order = np.bincount(bucket, minlength=buckets), np.argsort(bucket, kind="stable")
        places = np.arange(len(order)) + np.repeat(free - counts.cumsum() + counts, counts)
        free += counts
        for side in range(2):
            dealt[side][places] = pairs[side, part][order]
        if weights is not None and weight is not None:
            weights[places] = weight[part][order]
    return bounds, dealt, weights
