"""A mask stored as a forest."""

from torch import Tensor

from gkat.graph import Graph
from gkat.masks.base import Mask
from gkat.ops.tree import tree_product


class TreeMask(Mask):
    """`T(i, j) = w^dist(i, j)` within each tree: a pass up and a pass down."""

    def __init__(self, graph: Graph, parent: Tensor, order: Tensor, w: float) -> None:
        super().__init__(graph, None, graph.dtype)
        self._parent, self._order, self._w = parent, order, w

    def _product(self, x: Tensor, transpose: bool) -> Tensor:
        return tree_product(x.flatten(1), self._parent, self._order, self._w).view(x.shape)
