"""Sparse matrices whose weights may differ by head and take gradients."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from gkat.ops.onnx import is_for_onnx


class Side(NamedTuple):
    """One factor of a mask, as the fused loops read it: the nodes of each column."""

    ptr: Tensor  # [R + 1]
    index: Tensor  # type: ignore[assignment]  # [Z]
    log_weight: Tensor  # [Z, 1 or H]


class Pattern(NamedTuple):
    """Where a matrix has entries, listed by row and again by column. A place may repeat."""

    ptr: Tensor  # [rows + 1]
    col: Tensor  # [Z]
    t_ptr: Tensor  # [columns + 1]
    t_row: Tensor  # [Z]
    t_order: Tensor  # [Z], where each entry of the list by column stands in the list by row

    @staticmethod
    def by_row(ptr: Tensor, col: Tensor, columns: int) -> "Pattern":
        shape = len(ptr) - 1, columns
        if not col.is_cpu:
            ordered, order = col.sort(stable=True)
            t_ptr = torch.searchsorted(ordered, torch.arange(columns + 1, device=col.device))
            return Pattern(ptr, col, t_ptr, owners(ptr, len(col))[order], order)
        # scipy transposes by a counting sort, and carries the entries' numbers along.
        flipped = csr_array((np.arange(len(col)), col.numpy(), ptr.numpy()), shape)
        flipped = flipped.tocsc()
        parts = flipped.indptr, flipped.indices, flipped.data
        return Pattern(ptr, col, *(torch.from_numpy(x).long() for x in parts))

    @staticmethod
    def of(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["Pattern", Tensor]:
        """The pattern of entries given in any order, and the order in which it lists them."""
        grouped = Pattern.by_row(torch.arange(len(row) + 1, device=row.device), row, shape[0])
        return Pattern.by_row(grouped.t_ptr, col[grouped.t_row], shape[1]), grouped.t_row

    @property
    def shape(self) -> tuple[int, int]:
        return self.ptr.shape[0] - 1, self.t_ptr.shape[0] - 1

    def row(self) -> Tensor:
        return owners(self.ptr, self.col.shape[0])


class SparseMatrix(NamedTuple):
    pattern: Pattern
    weight: Tensor  # [Z, 1 or H], in the order of `pattern.col`

    @staticmethod
    def of(row: Tensor, col: Tensor, weight: Tensor, shape: tuple[int, int]) -> "SparseMatrix":
        pattern, order = Pattern.of(row, col, shape)
        return SparseMatrix(pattern, weight[order])

    def rows(self, index: Tensor) -> tuple["SparseMatrix", Tensor]:
        """The matrix of these rows, and the entries that it keeps."""
        ptr, kept = ranges(self.pattern.ptr, index)
        pattern = Pattern.by_row(ptr, self.pattern.col[kept], self.pattern.shape[1])
        return SparseMatrix(pattern, self.weight[kept]), kept

    def only(self, chosen: Tensor) -> tuple["SparseMatrix", Tensor | slice]:
        """The matrix of the entries that [Z] booleans choose, and the entries that it keeps."""
        if torch.compiler.is_compiling():  # how many they are would depend on the data
            return SparseMatrix(self.pattern, self.weight * chosen[:, None]), slice(None)
        ptr, col, t_ptr, t_row, t_order = self.pattern
        t_chosen = chosen.index_select(0, t_order)
        place, t_place = (torch.nn.functional.pad(x.cumsum(0), (1, 0)) for x in (chosen, t_chosen))
        kept, t_kept = chosen.nonzero()[:, 0], t_chosen.nonzero()[:, 0]
        t_row, t_order = t_row.index_select(0, t_kept), t_order.index_select(0, t_kept)
        by_column = t_place[t_ptr], t_row, place.index_select(0, t_order)
        pattern = Pattern(place[ptr], col.index_select(0, kept), *by_column)
        return SparseMatrix(pattern, self.weight.index_select(0, kept)), kept

    def to_dense(self) -> Tensor:
        """[1 or H, rows, columns]"""
        dense = self.weight.new_zeros(*self.pattern.shape, self.weight.shape[1])
        places = self.pattern.row(), self.pattern.col
        return dense.index_put(places, self.weight, accumulate=True).permute(2, 0, 1)


def owners(ptr: Tensor, size: int) -> Tensor:
    """The run that each of `size` elements lies in, given where the runs start."""
    if is_for_onnx():  # its exporter cannot translate `repeat_interleave`
        ends = ptr.new_zeros(size + 1).scatter_add(0, ptr[1:], torch.ones_like(ptr[1:]))
        return ends.cumsum(0)[:size]
    return torch.repeat_interleave(ptr[1:] - ptr[:-1], output_size=size)


def ranges(ptr: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
    """The runs `ptr[i]:ptr[i + 1]` for each `i` of `index`, end to end: their starts, and them."""
    starts = ptr[index]
    joined = torch.nn.functional.pad((ptr[index + 1] - starts).cumsum(0), (1, 0))
    size = int(joined[-1])
    offsets = (starts - joined[:-1])[owners(joined, size)]
    return joined, offsets + torch.arange(size, device=ptr.device)


def find(ordered: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Where each of `wanted` stands among sorted, non-negative numbers, and whether it does."""
    place = torch.searchsorted(ordered, wanted)
    return place, torch.nn.functional.pad(ordered, (0, 1), value=-1)[place] == wanted


def row_maxima(x: Tensor, row: Tensor, rows: int) -> Tensor:
    """For [Z, H] x, the largest in each row: a finite shift, which takes no gradient."""
    floor = x.new_full((rows, x.shape[1]), -1e30)
    return floor.scatter_reduce(0, row[:, None].expand_as(x), x.detach(), "amax")


def safe_log(x: Tensor) -> Tensor:
    """`log(x)` whose gradient at zero is 0 and not NaN."""
    zero = x == 0
    return x.masked_fill(zero, 1).log().masked_fill(zero, -torch.inf)
