"""A mask stored by its entries."""

import copy
from typing import Any

from torch import Tensor

from gkat.graph import Graph
from gkat.masks.base import Entries, Mask
from gkat.masks.intake import as_entries, check_square
from gkat.ops.products import spmm
from gkat.ops.sparse import SparseMatrix


class SparseMask(Mask):
    """T by its non-zero entries, which may be signed. Exact softmax over it is affordable.

    Args:
        graph: Entries between different graphs of its batch are dropped.
        matrix: [N, N] or [H, N, N]: a torch tensor, sparse or dense, or a scipy sparse matrix.
            `matrix[i, j]` is how much node i attends to node j. Non-zero entries take gradients.
    """

    edges: Tensor | None = None
    """For a mask that follows the edges: each entry's edge, or E for an entry that has none."""

    def __init__(self, graph: Graph, matrix: Any) -> None:
        self.signed = False
        if not isinstance(matrix, SparseMatrix):
            (row, col, weight), columns = as_entries("matrix", matrix, graph, signed=True)
            check_square(columns, graph)
            inside = graph.batch[row] == graph.batch[col]
            matrix = SparseMatrix.of(row[inside], col[inside], weight[inside], (columns, columns))
            self.signed = bool((weight < 0).any())
        heads = matrix.weight.shape[1]
        super().__init__(graph, heads if heads > 1 else None, matrix.weight.dtype)
        self._matrix: SparseMatrix = matrix

    def _product(self, x: Tensor, transpose: bool) -> Tensor:
        return spmm(self._matrix, x, transpose)

    def stored(self) -> tuple[SparseMatrix, Tensor | None]:
        """The matrix of this mask's rows, and the edge of each of its entries."""
        if self.nodes is None:
            return self._matrix, self.edges
        matrix, kept = self._matrix.rows(self.nodes)
        return matrix, None if self.edges is None else self.edges[kept]

    def to_dense(self) -> Tensor:
        dense = self.stored()[0].to_dense()
        return dense if self.heads else dense[0]

    def abs(self) -> "SparseMask":
        other = copy.copy(self)
        other._matrix, other.signed = self._matrix._replace(weight=self._matrix.weight.abs()), False
        return other

    def across(self, sources: int) -> "SparseMask":
        pattern = self._matrix.pattern
        matrix, kept = self._matrix.only((pattern.col < sources) & (pattern.row() >= sources))
        return self._with(matrix, None if self.edges is None else self.edges[kept])

    def scaled(self, factors: Tensor) -> "SparseMask":
        """With each entry of the whole T multiplied by one of [Z] non-negative factors."""
        pattern, weight = self._matrix
        return self._with(SparseMatrix(pattern, weight * factors[:, None]), self.edges)

    def _with(self, matrix: SparseMatrix, edges: Tensor | None) -> "SparseMask":
        other = SparseMask(self.graph, matrix)
        other.edges, other.signed = edges, self.signed
        return other

    def count_entries(self) -> int:
        return int(self.select(self._matrix.pattern.ptr.diff()).sum())

    def entries(self) -> Entries:
        pattern, weight = self.stored()[0]
        return Entries(pattern.row(), pattern.col, weight)
