"""A graph's edge tables, and the edges that they give once repeated pairs are merged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from gkat.data.coalesce import Merged, merge_edges, merge_mapped
from gkat.data.memmap import is_mapped
from gkat.data.origin import Origin
from gkat.data.schema import EDGE_TABLE
from gkat.data.stacking import stack, stacked_origin
from gkat.data.tables import EdgeTable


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

    @classmethod
    def distinct(cls, index: np.ndarray, origin: Origin | None = None) -> "Edges":
        """From [2, E] int64 that lists no pair twice, and each undirected edge both ways."""
        return cls([EdgeTable(index, origin=origin or Origin())], repeats="absent")

    @cached_property
    def merged(self) -> Merged:
        rows = self._stacked() if self.by_relation or len(self.tables) > 1 else self.tables[0]
        if self.repeats == "absent":
            return Merged(rows.index, rows.weight, None, rows.columns, rows.origin)
        merge = merge_mapped if is_mapped(rows.index) else merge_edges
        merged = merge(rows, directed=not self.both_ways)
        return merged if self.repeats == "counted" else replace(merged, count=None)

    def until(self, time: float) -> "Edges":
        """Without the later rows, which must not even add to an earlier edge's weight."""
        tables = [
            table if table.time is None else table.take(np.flatnonzero(~(table.time > time)))
            for table in self.tables
        ]
        return replace(self, tables=tables)

    def _stacked(self) -> EdgeTable:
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
