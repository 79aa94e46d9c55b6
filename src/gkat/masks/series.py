"""A mask stored as a polynomial of a sparse matrix."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gkat.graph import Graph
from gkat.masks import blocks
from gkat.ops.blocks.series import MOST_NODES, series_sums, sliced
from gkat.ops.series import series_product
from gkat.ops.sparse import SparseMatrix


class SeriesMask(blocks.BlockMask):
    """`T = Σ_t c_t W^t` for a symmetric, non-negative W: one sparse product for each term."""

    def __init__(self, graph: Graph, matrix: SparseMatrix, coefficients: Sequence[float]) -> None:
        super().__init__(graph, None, matrix.weight.dtype)
        self._matrix, self._coefficients = matrix, coefficients
        self._weight, self._structure = (
            torch.tensor(coefficients, dtype=torch.float32, device="cpu"),
            (),
        )
        if matrix.weight.is_cpu and blocks.LEAST_NODES <= self.shape[1] <= MOST_NODES:
            self._structure = graph.prepared("sliced W", lambda: sliced(matrix))

    def _block_sums(self, phi_q: Tensor, phi_k: Tensor, v: Tensor, weight: Tensor) -> blocks.Sums:
        return series_sums(phi_q, phi_k, v, weight, list(self._structure))

    def _product(self, x: Tensor, transpose: bool) -> Tensor:
        return series_product(self._matrix, list(self._coefficients), x.flatten(1)).view(x.shape)
