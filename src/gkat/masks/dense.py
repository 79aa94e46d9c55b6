"""A mask stored in full."""

import copy

import torch
from torch import Tensor

from gkat.graph import Graph
from gkat.masks.base import Entries, Mask
from gkat.masks.intake import check_matrix, check_square, check_values


class DenseMask(Mask):
    """T as an [N, N] or [H, N, N] tensor, which may be signed. It costs N².

    Entries between different graphs of a batch count as zero.
    """

    def __init__(self, graph: Graph, matrix: Tensor) -> None:
        check_matrix("matrix", matrix, graph)
        check_square(matrix.shape[-1], graph)
        matrix = matrix.to_dense() if matrix.is_floating_point() else matrix.to(graph.dtype)
        check_values("matrix", matrix, signed=True)
        if graph.num_graphs > 1:
            matrix = matrix * (graph.batch[:, None] == graph.batch)
        matrix = matrix if matrix.dim() == 3 else matrix[None]
        super().__init__(graph, len(matrix) if len(matrix) > 1 else None, matrix.dtype)
        self._matrix = matrix

    def _product(self, x: Tensor, transpose: bool) -> Tensor:
        matrix = (self._matrix.mT if transpose else self._matrix).to(x.dtype)
        if self.heads is None:
            return (matrix[0] @ x.flatten(1)).view(x.shape)
        return (matrix @ x.transpose(0, 1)).transpose(0, 1)

    def to_dense(self) -> Tensor:
        matrix = self._matrix if self.nodes is None else self._matrix[:, self.nodes]
        return matrix if self.heads else matrix[0]

    def abs(self) -> "DenseMask":
        other = copy.copy(self)
        other._matrix = self._matrix.abs()
        return other

    def entries(self) -> Entries:
        matrix = torch.atleast_3d(self.to_dense().movedim((-2, -1), (0, 1)))
        row, col = (matrix != 0).any(2).nonzero().unbind(1)
        return Entries(row, col, matrix[row, col])
