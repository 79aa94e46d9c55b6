"""A mask stored as a product of sparse matrices."""

from collections.abc import Sequence

from torch import Tensor

from gkat.graph import Graph
from gkat.masks.base import Mask
from gkat.ops.products import spmm
from gkat.ops.sparse import SparseMatrix


class ChainMask(Mask):
    """`T = F_1 F_2 ⋯ F_n`, at the cost of the factors' entries however dense T is.

    The factors are non-negative, need not be square, and join no two graphs of a batch.
    """

    def __init__(self, graph: Graph, factors: Sequence[SparseMatrix]) -> None:
        heads = max(own.weight.shape[1] for own in factors)
        super().__init__(graph, heads if heads > 1 else None, factors[0].weight.dtype)
        self.factors = factors

    def _product(self, x: Tensor, transpose: bool) -> Tensor:
        for factor in self.factors if transpose else reversed(self.factors):
            x = spmm(factor, x, transpose)
        return x
