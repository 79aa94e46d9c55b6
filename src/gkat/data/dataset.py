"""What every reader returns: a graph with its columns as the user gave them."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl
from scipy.sparse import csr_array

Task = Literal["classification", "regression"]
UNUSED, TRAIN, VAL, TEST = -1, 0, 1, 2


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One graph with a row for each node, or many graphs with a row for each graph.

    Nothing here is encoded: an `Encoder` is fitted at training and reused at prediction.
    """

    num_nodes: int
    edge_index: np.ndarray
    """[2, E] int64, source then target, no pair twice. Undirected edges stand both ways."""
    ids: pl.Series
    """One id a row, as typed, named as in the input."""
    targets: pl.DataFrame = field(default_factory=pl.DataFrame)
    """One column a target, null where unknown. No columns if none was named or stored."""
    node_columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    node_matrix: np.ndarray | csr_array | None = None
    """[N, F] features that are numbers already."""
    edge_columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    edge_weight: np.ndarray | None = None
    batch: np.ndarray | None = None
    """[N] sorted int64 row of each node where rows are graphs; None where rows are nodes."""
    split: np.ndarray | None = None
    """One of UNUSED, TRAIN, VAL or TEST a row, if the data brings its own split."""
    task: Task | None = None
    """The task that the user asked for; None leaves it to the targets."""
    directed: bool = False
    notes: tuple[str, ...] = ()
    """What the reader decided on the user's behalf, one sentence each."""
