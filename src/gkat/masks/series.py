"""A mask stored as a polynomial of a sparse matrix."""

from collections.abc import Sequence

from torch import Tensor

from gkat.graph import Graph
from gkat.masks.base import Mask
from gkat.ops.series import series_product
from gkat.ops.sparse import SparseMatrix


class SeriesMask(Mask):
    """`T = Σ_t c_t W^t` for a symmetric, non-negative W: one sparse product for each term."""

    def __init__(self, graph: Graph, matrix: SparseMatrix, coefficients: Sequence[float]) -> None:
        super().__init__(graph, None, matrix.weight.dtype)
        self._matrix, self._coefficients = matrix, coefficients

    def _product(self, x: Tensor, transpose: bool) -> Tensor:
        return series_product(self._matrix, list(self._coefficients), x.flatten(1)).view(x.shape)
