"""A factored mask whose coordinates are cells of nodes."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gkat.graph import Graph
from gkat.masks.base import Mask
from gkat.masks.factored import FactoredMask
from gkat.ops.cells import Partition
from gkat.ops.sparse import Pattern, Side, SparseMatrix


class Cells(NamedTuple):
    """The cells of several partitions, level after level."""

    ptr: Tensor  # [cells + 1]
    nodes: Tensor  # [Z]
    log_share: Tensor  # [Z], of 1 / (the cell's nodes · its level's partitions)
    entries: tuple[int, ...]  # of each level

    @staticmethod
    def of(
        levels: Sequence[Sequence[Partition]], dtype: torch.dtype, device: torch.device
    ) -> "Cells":
        counts = np.concatenate([own.counts for level in levels for own in level])
        shares = np.concatenate([own.counts * len(level) for level in levels for own in level])
        log_share = torch.from_numpy(-np.log(shares)).to(dtype).numpy().repeat(counts)
        nodes = np.concatenate([own.nodes for level in levels for own in level])
        arrays = np.concatenate([[0], counts.cumsum()]), nodes, log_share
        entries = tuple(sum(len(own.nodes) for own in level) for level in levels)
        ptr, index, logs = (torch.from_numpy(array).to(device) for array in arrays)
        return Cells(ptr, index, logs, entries)


class CellMask(FactoredMask):
    """`T(i, j) = Σ f_level · share` over the cells that hold both nodes, for [levels, H] `log_f`.

    The queries' factor carries all the weight, so the keys' is the same for every head. The fused
    loops need no list of the entries by node, so it is made only for the other operations.
    """

    def __init__(self, graph: Graph, cells: Cells, log_f: Tensor) -> None:
        dtype = torch.promote_types(log_f.dtype, cells.log_share.dtype)
        Mask.__init__(self, graph, log_f.shape[1] if log_f.shape[1] > 1 else None, dtype)
        self._names, self.cells, self.log_f = None, cells, log_f

    def sides(self, dtype: torch.dtype) -> tuple[Side, Side]:
        if self.nodes is not None:
            return super().sides(dtype)
        ptr, nodes, *_ = self.cells
        keys = torch.zeros(nodes.shape[0], 1, dtype=dtype, device=nodes.device)
        return Side(ptr, nodes, self._log_weights().to(dtype)), Side(ptr, nodes, keys)

    def _log_weights(self) -> Tensor:
        """[Z, H], laid out head by head as the loops read it."""
        levels = zip(self.log_f.to(self.dtype), self.cells.entries, strict=True)
        weights = torch.cat([own[:, None].expand(-1, count) for own, count in levels], 1)
        return weights.add_(self.cells.log_share).T

    @cached_property
    def _pattern(self) -> Pattern:
        return Pattern.by_row(self.cells.ptr, self.cells.nodes, self.graph.num_nodes)

    @property
    def _queries(self) -> SparseMatrix:  # type: ignore[override]
        return SparseMatrix(self._pattern, self._log_weights().exp())

    @property
    def _keys(self) -> SparseMatrix:  # type: ignore[override]
        return SparseMatrix(self._pattern, torch.ones_like(self.cells.log_share)[:, None])
