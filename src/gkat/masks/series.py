"""A mask stored as a polynomial of a sparse matrix."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_scalar

from gkat.graph import Graph
from gkat.masks import blocks
from gkat.ops.blocks.series import series_sums
from gkat.ops.blocks.slices import MOST_NODES, Slices
from gkat.ops.series import series_product
from gkat.ops.sparse import SparseMatrix


class SeriesMask(blocks.BlockMask):
    """`T = Σ_t c_t W^t` for a symmetric, non-negative W: one sparse product for each term.

    Args:
        slices: Gives W for the compiled loops. It is called only where they would pay.
    """

    def __init__(
        self,
        graph: Graph,
        matrix: SparseMatrix,
        coefficients: Sequence[float],
        slices: Callable[[], Slices],
    ) -> None:
        super().__init__(graph, None, matrix.weight.dtype)
        self._matrix, self._coefficients = matrix, coefficients
        self._weight = torch.tensor(coefficients, dtype=torch.float32, device="cpu")
        pays = matrix.weight.is_cpu and blocks.LEAST_NODES <= self.shape[1] <= MOST_NODES
        self._structure = slices() if pays else ()

    def _block_sums(self, phi_q: Tensor, phi_k: Tensor, v: Tensor, weight: Tensor) -> blocks.Sums:
        return series_sums(phi_q, phi_k, v, weight, list(self._structure))

    def _product(self, x: Tensor, transpose: bool) -> Tensor:
        coefficients = [guard_scalar(c) for c in self._coefficients]  # `cond` takes no symbols
        return series_product(self._matrix, coefficients, x.flatten(1)).view(x.shape)
