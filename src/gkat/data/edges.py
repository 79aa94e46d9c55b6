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
    source, target = source.astype(np.int64), target.astype(np.int64)
    low, high = (
        (source, target) if directed else (np.minimum(source, target), np.maximum(source, target))
    )
    pairs, group, count = np.unique(low * num_nodes + high, return_inverse=True, return_counts=True)
    low, high = np.divmod(pairs, max(num_nodes, 1))
    rows = np.full(len(pairs), len(group))
    np.minimum.at(rows, group, np.arange(len(group)))
    total = None if weight is None else np.bincount(group, weight, len(pairs))
    repeated = len(pairs) < len(group)
    if repeated and not directed and _mirrored(np.sign(target - source), group, weight):
        # A self-loop is its own mirror image, which some writers list again and some do not.
        twice = (low != high) | (count[low == high] % 2 == 0).all()
        count = np.where(twice, count // 2, count)
        total = None if total is None else np.where(twice, total / 2, total)

    edges = np.arange(len(pairs))
    index = np.stack([low, high])
    if not directed:
        back = np.flatnonzero(low != high)
        edges = np.concatenate([edges, back])
        index = np.concatenate([index, index[::-1, back]], axis=1)
    merged = pl.DataFrame()
    if columns is not None and columns.width:
        merged = (_merge_columns(columns, group) if repeated else columns[rows])[edges]
    return Edges(
        index,
        None if total is None else total[edges].astype(np.float32),
        count[edges] if (count > 1).any() else None,
        merged,
        rows[edges],
    )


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
