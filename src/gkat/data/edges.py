"""A graph's edge tables, and the edges that they give once repeated pairs are merged."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise, starmap
from typing import Literal

import numpy as np
import polars as pl

from gkat.data import memmap
from gkat.data.memmap import chunks, is_mapped, on_disk, release
from gkat.data.names import found, stack
from gkat.data.origin import Origin, stacked_origin
from gkat.data.schema import EDGE_TABLE

AND = "\x1f"
"""Stands between the relations of an edge that merges rows of several."""
# A second column without a name is left beside the nodes only in triples.
_RELATIONS = (
    EDGE_TABLE,
    "relation",
    "relationship",
    "interaction",
    "predicate",
    "type",
    "column_2",
)


@dataclass(frozen=True, eq=False)
class EdgeTable:
    """Edges as the input lists them, so a pair of nodes may stand in several rows."""

    index: np.ndarray
    """[2, rows]: the row of the source and of the target among the nodes. It may be on disk."""
    weight: np.ndarray | None = None
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    origin: Origin = field(default_factory=Origin)
    relation: str = "edges"
    time: np.ndarray | None = None
    """Under a split by time, when each row came: NaN if that is unknown."""
    name: str = ""
    """Of its file. Several files may be parts of one relation."""

    def __len__(self) -> int:
        return self.index.shape[1]

    def take(self, rows: np.ndarray) -> "EdgeTable":
        return replace(
            self,
            index=self.index[:, rows],
            weight=None if self.weight is None else self.weight[rows],
            columns=self.columns[rows] if self.columns.width else self.columns,
            origin=self.origin.take(rows),
            time=None if self.time is None else self.time[rows],
        )


@dataclass(frozen=True, eq=False)
class Merged(EdgeTable):
    """Edges of which no pair stands twice."""

    count: np.ndarray | None = None
    """How many rows each edge merges; None if no pair was repeated."""
    mirrored: bool = False
    """Whether the input listed each edge both ways."""
    firsts: Sequence[str] = ()
    """The columns in which a pair's rows differ, and of which the first value is kept."""


@dataclass(frozen=True, eq=False)
class Edges:
    tables: Sequence[EdgeTable]
    both_ways: bool = False
    """Whether each row also stands for the edge back."""
    repeats: Literal["counted", "uncounted", "absent"] = "counted"
    """Whether the number of a pair's rows is a feature. If "absent", the rows are the edges."""
    by_relation: bool = False
    """Whether each row's relation is a feature."""
    matrix: np.ndarray | None = None
    """[E, F] float32 features that need no encoding, of rows without repeats."""
    mirrored: bool | None = None
    """For some of a graph's rows: whether the whole lists each edge both ways."""

    @classmethod
    def distinct(cls, index: np.ndarray, origin: Origin | None = None) -> "Edges":
        """From [2, E] int64 that lists no pair twice, and each undirected edge both ways."""
        return cls([EdgeTable(index, origin=origin or Origin())], repeats="absent")

    @cached_property
    def merged(self) -> Merged:
        rows = self.stacked() if self.by_relation or len(self.tables) > 1 else self.tables[0]
        if self.repeats == "absent":
            return Merged(rows.index, rows.weight, rows.columns, rows.origin)
        merge = (
            merge_mapped if is_mapped(rows.index) else partial(merge_edges, mirrored=self.mirrored)
        )
        merged = merge(rows, directed=not self.both_ways)
        return merged if self.repeats == "counted" else replace(merged, count=None)

    def until(self, time: float) -> "Edges":
        """Without the later rows, which must not even add to an earlier edge's weight."""
        tables = [
            table if table.time is None else table.take(np.flatnonzero(~(table.time > time)))
            for table in self.tables
        ]
        return replace(self, tables=tables)

    def stacked(self) -> EdgeTable:
        tables, weight = self.tables, None
        if any(table.weight is not None for table in tables):
            parts = [np.ones(len(t)) if t.weight is None else t.weight for t in tables]
            weight = np.concatenate(parts)
        frames = [
            pl.DataFrame([*t.columns, pl.repeat(t.relation, len(t), eager=True).alias(EDGE_TABLE)])
            for t in tables
        ]
        columns = stack(frames, parsed=True)
        return EdgeTable(
            np.hstack([table.index for table in tables]),
            weight,
            columns if self.by_relation else columns.drop(EDGE_TABLE),
            stacked_origin([table.origin for table in tables], [len(table) for table in tables]),
        )


def merge_edges(table: EdgeTable, *, directed: bool, mirrored: bool | None = None) -> Merged:
    """Merge repeats: weights add up, other numbers are averaged, and text keeps its first value,
    unless it names the relation.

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

    merged, origin, firsts = pl.DataFrame(), Origin(table.origin.name), list[str]()
    if columns.width:
        merged, firsts = _merge_columns(columns[order], new) if repeated else (columns[order], [])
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
        merged,
        origin,
        count=each_way(count) if (count > 1).any() else None,
        mirrored=mirrored,
        firsts=firsts,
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


def _merge_columns(columns: pl.DataFrame, new: np.ndarray) -> tuple[pl.DataFrame, list[str]]:
    """A row for each run that starts where `new` is true, and the columns that lost values."""
    texts = (c for c in columns if not c.dtype.is_numeric())
    mixed = [c.name for c in texts if ((c != c.shift()) & pl.Series(~new)).any()]
    named = found([*_RELATIONS, *(f"{w}type" for w in ("edge", "e", "rel", "relation"))], mixed)
    relations = [name for name in named if columns[name].dtype == pl.String]

    def rule(place: int, column: pl.Series) -> pl.Expr:
        values = pl.col(str(place))
        if column.name in relations:
            return values.drop_nulls().unique(maintain_order=True).str.join(AND).replace("", None)
        return values.mean() if column.dtype.is_numeric() else values.drop_nulls().first()

    # By position, since a user's column may have any name.
    frame = pl.DataFrame({str(i): column for i, column in enumerate(columns)})
    groups = frame.with_columns(pair=new.cumsum()).group_by("pair")
    merged = groups.agg(starmap(rule, enumerate(columns))).sort("pair").drop("pair")
    merged.columns = columns.columns
    return merged, [name for name in mixed if name not in relations]


def has_several(column: pl.Series) -> bool:
    """Whether a column of merged edges gives some edge several relations."""
    return column.dtype == pl.String and bool(column.str.contains(AND, literal=True).any())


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
    return Merged(index[:, :used], kept, table.columns, table.origin)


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
