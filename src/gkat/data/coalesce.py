"""From rows that each name a pair of nodes to a graph in which no pair stands twice."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from gkat.data import memmap
from gkat.data.memmap import chunks, on_disk, release
from gkat.data.origin import Origin
from gkat.data.tables import EdgeTable


@dataclass(frozen=True, eq=False)
class Merged:
    index: np.ndarray
    weight: np.ndarray | None
    count: np.ndarray | None
    """How many rows each edge merges; None if no pair was repeated."""
    columns: pl.DataFrame
    origin: Origin
    mirrored: bool = False
    """Whether the input listed each edge both ways."""


def merge_edges(table: EdgeTable, *, directed: bool, mirrored: bool | None = None) -> Merged:
    """Merge repeats: weights add up, other numbers are averaged, and text keeps its first value.

    Undirected edges come back both ways. If the input already lists each of them both ways with
    the same weight, the two listings are one edge and not a repeat. For a part of a file,
    `mirrored` says whether the whole is like that.
    """
    low, high = table.index.astype(np.int32, copy=False)
    weight, columns = table.weight, table.columns
    direction = (low < high).view(np.int8) - (low > high).view(np.int8)
    if not directed:
        low, high = np.minimum(low, high), np.maximum(low, high)
    if columns.width or weight is not None:
        order = _order(high)
        order = order[_order(low[order])]
        low, high, direction = low[order], high[order], direction[order]
    else:
        order, (low, high, direction) = np.empty(0, np.uint32), _sorted(low, high, direction)
    new = np.ones(len(low), bool)
    new[1:] = (low[1:] != low[:-1]) | (high[1:] != high[:-1])
    starts, low, high = np.flatnonzero(new), low[new], high[new]
    count = np.empty(len(starts), np.int32)
    np.subtract(starts[1:], starts[:-1], out=count[:-1], casting="unsafe")
    count[-1:] = len(new) - starts[-1:]
    weight = None if weight is None else weight[order].astype(np.float64, copy=False)
    total = None if weight is None else np.add.reduceat(weight, starts)
    repeated = len(low) < len(new)
    if mirrored is None:
        # A mirrored file has two rows at least for every pair that is no self-loop.
        doubled = repeated and not directed and bool(((count > 1) | (low == high)).all())
        mirrored = doubled and _mirrored(direction, starts, weight)
    if mirrored:
        # A self-loop is its own mirror image, which some writers list again and some do not.
        twice = (low != high) | (count[low == high] % 2 == 0).all()
        count = np.where(twice, count // 2, count)
        total = None if total is None else np.where(twice, total / 2, total)

    back = np.zeros(len(low), bool) if directed else low != high

    def each_way(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, values[back]])

    merged, origin = pl.DataFrame(), Origin(table.origin.name)
    if columns.width:
        merged = _merge_columns(columns[order], new.cumsum()) if repeated else columns[order]
        merged = pl.concat([merged, merged.filter(back)])
        origin = table.origin.take(each_way(order[new]))
    del order, new, starts, direction, weight
    index = np.empty((2, len(low) + back.sum()), np.int64)
    np.concatenate([low, high[back]], out=index[0])
    np.concatenate([high, low[back]], out=index[1])
    del low, high
    return Merged(
        index,
        None if total is None else each_way(total.astype(np.float32)),
        each_way(count) if (count > 1).any() else None,
        merged,
        origin,
        mirrored,
    )


def _sorted(low: np.ndarray, high: np.ndarray, direction: np.ndarray) -> tuple[np.ndarray, ...]:
    """With nothing else to carry along, the rows are sorted as one number each."""
    packed = np.empty((len(low), 2), "<u4")
    packed[:, 1], packed[:, 0] = low, high
    packed[:, 0] <<= 1
    packed[:, 0] |= direction < 0
    packed.view("<u8").sort(axis=0)
    low, high = packed[:, 1].astype(np.int32), (packed[:, 0] >> 1).view(np.int32)
    return low, high, (low != high).view(np.int8) * (1 - 2 * (packed[:, 0] & 1).astype(np.int8))


def _order(values: np.ndarray) -> np.ndarray:
    """A stable argsort of fewer than 2^32 numbers below 2^32: numpy's plain sort is far faster."""
    packed = values.astype(np.uint64)
    packed <<= np.uint64(32)
    packed |= np.arange(len(values), dtype=np.uint32)
    packed.sort()
    return packed.astype(np.uint32)


def _mirrored(direction: np.ndarray, starts: np.ndarray, weight: np.ndarray | None) -> bool:
    if not direction.any() or np.add.reduceat(direction, starts, dtype=np.int32).any():
        return False
    if weight is None:
        return True
    imbalance = np.add.reduceat(direction * weight, starts)
    return bool((np.abs(imbalance) <= 1e-6 * np.add.reduceat(weight, starts)).all())


def _merge_columns(columns: pl.DataFrame, group: np.ndarray) -> pl.DataFrame:
    # By position, since a user's column may have any name.
    frame = pl.DataFrame({str(i): column for i, column in enumerate(columns)})
    rules = [
        pl.col(c.name).mean() if c.dtype.is_numeric() else pl.col(c.name).drop_nulls().first()
        for c in frame
    ]
    merged = frame.with_columns(pair=group).group_by("pair").agg(rules).sort("pair").drop("pair")
    merged.columns = columns.columns
    return merged


def merge_mapped(table: EdgeTable, *, directed: bool) -> Merged:
    """For rows on disk and without columns. They are dealt into buckets that fit in memory.

    The edges come in another order, and without their counts.
    """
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
