"""The tables of a `Dataset`. Their columns are as the user gave them, typed or text."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from gkat.data.origin import Origin


@dataclass(frozen=True, eq=False)
class NodeTable:
    """The nodes of all types. Where there are several, a type's columns are named `type.column`."""

    ids: pl.Series
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    origin: Origin = field(default_factory=Origin)
    matrix: np.ndarray | csr_array | None = None
    """[N, F] features that are numbers already."""
    feature_ids: tuple[str, ...] | None = None
    """What each column of `matrix` stands for, if it was read from lists of ids."""
    types: pl.Series | None = None


@dataclass(frozen=True, eq=False)
class GraphTable:
    ids: pl.Series
    batch: np.ndarray
    """[N] sorted int64: the row of each node's graph."""
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Inputs. The encoder hands each graph's to all its nodes."""
    origin: Origin = field(default_factory=Origin)
    spare: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Other columns: never learnt from, but a model may find its inputs among them."""
    unreadable: np.ndarray | None = None
    """[rows] bool: rows that gave no graph. They have no nodes, null targets and no prediction."""
    smiles: pl.Series | None = None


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


def row_numbers(count: int) -> pl.Series:
    """The ids of rows that have none."""
    return pl.Series("id", np.arange(count))
