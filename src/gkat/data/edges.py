"""From rows that each name a pair of nodes to a graph in which no pair stands twice."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gkat.data.origin import Origin


@dataclass(frozen=True, eq=False)
class EdgeRows:
    """Edges as the input lists them, between numbered nodes."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None
    columns: pl.DataFrame
    origin: Origin

    def take(self, rows: np.ndarray) -> "EdgeRows":
        return EdgeRows(
            self.source[rows],
            self.target[rows],
            None if self.weight is None else self.weight[rows],
            self.columns[rows] if self.columns.width else self.columns,
            self.origin.take(rows),
        )


@dataclass(frozen=True, eq=False)
class Edges:
    index: np.ndarray
    weight: np.ndarray | None
    count: np.ndarray | None
    columns: pl.DataFrame
    rows: np.ndarray
    """One input row behind each edge."""


def merge_edges(
    source: np.ndarray,
    target: np.ndarray,
    num_nodes: int,
    *,
    directed: bool,
    weight: np.ndarray | None = None,
    columns: pl.DataFrame | None = None,
) -> Edges:
    """Merge repeats: weights add up, other numbers are averaged, and text keeps its first value.

    Undirected edges come back both ways. If the input already lists each of them both ways with
    the same weight, the two listings are one edge and not a repeat.
    """
    low, high = (
        (source, target) if directed else (np.minimum(source, target), np.maximum(source, target))
    )
    group, low, high, rows, count = _group(
        low.astype(np.int32, copy=False), high.astype(np.int32, copy=False)
    )
    count = count.astype(np.int32)
    total = None if weight is None else np.bincount(group, weight, len(low))
    repeated = len(low) < len(group)
    # A mirrored file has two rows at least for every pair that is no self-loop.
    if (
        repeated
        and not directed
        and ((count > 1) | (low == high)).all()
        and _mirrored(np.sign(target.astype(np.int64) - source), group, weight)
    ):
        # A self-loop is its own mirror image, which some writers list again and some do not.
        twice = (low != high) | (count[low == high] % 2 == 0).all()
        count = np.where(twice, count // 2, count)
        total = None if total is None else np.where(twice, total / 2, total)

    back = np.zeros(len(low), bool) if directed else low != high

    def each_way(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, values[back]])

    merged = pl.DataFrame()
    if columns is not None and columns.width:
        merged = _merge_columns(columns, group) if repeated else columns[rows]
        merged = pl.concat([merged, merged.filter(back)])
    del group
    index = np.empty((2, len(low) + back.sum()), np.int64)
    np.concatenate([low, high[back]], out=index[0])
    np.concatenate([high, low[back]], out=index[1])
    del low, high
    return Edges(
        index,
        None if total is None else each_way(total.astype(np.float32)),
        each_way(count) if (count > 1).any() else None,
        merged,
        each_way(rows),
    )


def _group(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's place among the sorted distinct pairs, and their two ends, first rows and counts.

    `np.unique` gives the same, in several times the time and memory.
    """
    order = _order(high)
    order = order[_order(low[order])]
    low, high = low[order], high[order]
    new = np.ones(len(order), bool)
    new[1:] = (low[1:] != low[:-1]) | (high[1:] != high[:-1])
    starts, group = np.flatnonzero(new), np.empty_like(order)
    group[order] = np.cumsum(new, dtype=np.uint32) - np.uint32(1)
    return group, low[new], high[new], order[new], np.diff(starts, append=len(new))


def _order(values: np.ndarray) -> np.ndarray:
    """A stable argsort of fewer than 2^32 numbers below 2^32: numpy's plain sort is far faster."""
    packed = values.astype(np.uint64)
    packed <<= np.uint64(32)
    packed |= np.arange(len(values), dtype=np.uint32)
    packed.sort()
    return packed.astype(np.uint32)


def _mirrored(direction: np.ndarray, group: np.ndarray, weight: np.ndarray | None) -> bool:
    if not direction.any() or np.bincount(group, direction).any():
        return False
    if weight is None:
        return True
    imbalance = np.bincount(group, direction * weight)
    return bool((np.abs(imbalance) <= 1e-6 * np.bincount(group, weight)).all())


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
