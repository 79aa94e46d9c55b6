"""What the pair kernel takes and gives."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from gkat.ops.registers import TILE

MOST_CHANNELS = TILE


class Walks(NamedTuple):
    """A node's rank for start i is `scale[r] · Σ_a worth[a] · f_i^a(r)`."""

    worth: ndarray  # [steps + 1]
    scale: ndarray  # [N]
    width: int
    """How many nodes are kept for a start. Of equal ranks, the first nodes are."""
    work: int


class Rows(NamedTuple):
    """Sparse rows with C numbers an entry. They need not adjoin, so threads fill them at once."""

    start: ndarray  # [rows] int64
    length: ndarray  # [rows] int64
    node: ndarray  # [Z] int32
    rank: ndarray  # [Z] float32
    values: ndarray  # [Z + MOST_CHANNELS, C] float32: the last entry is read as a whole vector

    @staticmethod
    def of(ptr: ndarray, node: ndarray, rank: ndarray, values: ndarray) -> "Rows":
        ptr, values = (
            ptr.astype(np.int64),
            np.pad(values.astype("f4"), ((0, MOST_CHANNELS), (0, 0))),
        )
        values = np.ascontiguousarray(values)
        return Rows(ptr[:-1], np.diff(ptr), node.astype(np.int32), rank.astype("f4"), values)

    def entries(self) -> tuple[ndarray, ndarray]:
        """The row and the place of each."""
        row = np.arange(len(self.length)).repeat(self.length)
        return row, np.arange(len(row)) + (self.start - self.length.cumsum() + self.length)[row]


class Meeting(NamedTuple):
    sums: ndarray  # [P, W, C, C]
    nodes: ndarray  # [P, most], the highest first, and then -1
    sides: ndarray  # [P, most, 2, C]: each node's values in the two rows, and then 0

    @staticmethod
    def blank(pairs: int, weights: int, channels: int, most: int) -> "Meeting":
        return Meeting(
            np.zeros((pairs, weights, channels, channels), np.float32),
            np.full((pairs, most), -1, np.int32),
            np.zeros((pairs, most, 2, channels), np.float32),
        )
