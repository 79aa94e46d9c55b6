"""The graph as the gkat network reads it: for each block, the sources of its target nodes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from gkat.graph import Graph
from gkat.masks import SparseMask
from gkat.ops.sparse import SparseMatrix


class Edges(NamedTuple):
    """One direction's edges from sources to targets, with a self-loop for each target."""

    matrix: SparseMatrix
    """[targets, sources], with the two weights of `one_hop` for each entry."""
    attr: Tensor | None = None
    """[E, edge_dim]."""
    edge: Tensor | None = None
    """Each entry's row of `attr`, or E for a self-loop."""


class MaskRows(NamedTuple):
    """What `Kernel.rows` gave, as tensors. Its rows are the first of its columns."""

    matrix: SparseMatrix
    weigh: Callable[[Tensor], Tensor] | None
    columns: Graph
    """It has a node for each column, and no edges."""
    keys: Tensor | None = None
    """The source of each column; None if the columns are the sources."""


class Neighbourhood(NamedTuple):
    edges: Sequence[Edges]
    attended: Graph | MaskRows | None
    """A whole graph, for the block's kernel to turn into a mask, or the targets' rows of it."""
    targets: Tensor | slice | None = None
    """Where the targets stand among the sources; None if they are all of them."""

    def at_targets(self, x: Tensor) -> Tensor:
        return x if self.targets is None else x[self.targets]

    def for_attention(self, x: Tensor) -> tuple[Tensor, Graph | SparseMask | None]:
        """The arguments of `GKATConv`, from the sources' states."""
        if not isinstance(rows := self.attended, MaskRows):
            return x, rows
        pattern, values = rows.matrix
        with torch.autocast(x.device.type, enabled=False):
            matrix = SparseMatrix(pattern, values if rows.weigh is None else rows.weigh(values))
        keys = x if rows.keys is None else x.index_select(0, rows.keys)
        return keys, _FirstRows(rows.columns, matrix)


class Subgraph(NamedTuple):
    """All that the outputs of some nodes depend on, but for the features."""

    structure: Tensor
    labels: Tensor | None
    """These two have a row for each source of the first block, as `Embedding` takes them."""
    layers: Sequence[Neighbourhood] = ()
    appnp: SparseMatrix | None = None
    """The rows of the propagation over the last block's targets."""
    labelled: tuple[Tensor, SparseMatrix] | None = None
    """For `LabelAttention`: the labels of the last block's targets, and its kernel's rows."""


class _FirstRows(SparseMask):
    """A mask of which only the first rows were ever made."""

    def __init__(self, graph: Graph, matrix: SparseMatrix) -> None:
        super().__init__(graph, matrix)
        self.nodes = self._made = torch.arange(matrix.pattern.shape[0], device=graph.device)

    def stored(self) -> tuple[SparseMatrix, Tensor | None]:
        return (self._matrix, None) if self.nodes is self._made else super().stored()
