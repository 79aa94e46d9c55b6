"""A sparse matrix as sliced ELLPACK: `TILE` rows advance together, padded to the longest."""

from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray
from scipy.sparse import csr_array
from torch import Tensor

from gkat.ops.blocks.series import AHEAD
from gkat.ops.vector import LANES, TILE

MOST_NODES = (1 << 31) // LANES - TILE  # places in a block are int32
_WINDOW = 4096  # nodes that are sorted together
_HUB = 64  # a row with this many entries is sorted with all others so long


class Slices(NamedTuple):
    """`W = S B S` for a diagonal S. Where B has only ones, its weights need not be read."""

    nodes: Tensor  # the node of each row; the last repeats to fill its slice
    scale: Tensor  # S, for each row
    ptr: Tensor  # [slices + 1]
    plain: Tensor  # [slices], whether all weights are 1
    col: Tensor  # [Z + AHEAD], the place of each entry's column in a block
    weight: Tensor  # [Z + AHEAD], 0 for padding

    @staticmethod
    def of(b: csr_array, scale: ndarray) -> "Slices":
        # Sorting by degree keeps the padding small; doing so in windows keeps the nodes' locality.
        degree = np.diff(b.indptr)
        order = np.lexsort((degree, np.where(degree < _HUB, np.arange(len(degree)) // _WINDOW, -1)))
        nodes = np.pad(order, (0, -len(order) % TILE), "edge")
        b, degree, rows = b[nodes], degree[nodes], np.arange(len(nodes), dtype=np.int32)
        depths = degree.reshape(-1, TILE).max(1).astype(np.int64)
        ptr = np.pad(TILE * depths.cumsum(), (1, 0))
        offsets = ptr[rows // TILE] + rows % TILE - TILE * b.indptr[:-1].astype(np.int64)
        places = offsets.repeat(degree) + TILE * np.arange(b.nnz)

        # Padding points to its own row, so that an infinite value reaches no other.
        col = np.pad(rows.reshape(-1, TILE).repeat(depths, 0).flatten(), (0, AHEAD))
        weight = np.zeros(len(col), np.float32)
        col[places], weight[places] = order.argsort()[b.indices], b.data
        plain = np.diff(np.flatnonzero(weight != 1).searchsorted(ptr)) == 0
        parts = nodes, scale[nodes].astype(np.float32), ptr, plain, col * LANES, weight
        return Slices(*map(torch.from_numpy, parts))
