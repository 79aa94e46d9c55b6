"""The graph kernel of attention over labels."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn

from gkat.graph import Graph
from gkat.kernels.base import SeededKernel, adjacency_matrix
from gkat.kernels.rows import Rows
from gkat.kernels.walking import components_of
from gkat.ops.label_walks import Labelled, Search, labelled_visits
from gkat.ops.sparse import Pattern, SparseMatrix
from gkat.ops.walks import Roads

SCALES, WALKS, STEPS = 4, 64, 256
PACE = 3.0
"""A factor on the few numbers that shape the attention. They then settle before the network around
them has learnt the training labels by heart."""
_FIRST_SHRINKAGE = -3.0


class LabelWalk(SeededKernel):
    """`T(i, j) = Σ_s f_s · Pr[a walk from i meets j at scale s]`, for labelled `j ≠ i`.

    The scales are a walk's first labelled node, its second, the next two and the next four, so
    the reach grows as labels thin out. Which nodes have a label counts, and no label's value does.
    Each row also has an entry `c` in a last column, which stands for the node's own prediction.
    """

    def __init__(self, heads: int, neighbours: int, seed: int | None) -> None:
        super().__init__(seed)
        self.heads, self.neighbours = heads, neighbours
        self.logits = nn.Parameter(torch.empty(SCALES, heads))
        self.log_shrinkage = nn.Parameter(torch.empty(heads))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        slopes = torch.linspace(-1.5, 1.0, self.heads) if self.heads > 1 else torch.tensor([-0.5])
        self.logits.copy_(torch.arange(SCALES)[:, None] * slopes / PACE)
        self.log_shrinkage.fill_(_FIRST_SHRINKAGE / PACE)

    def weigh(self, values: Tensor) -> Tensor:
        """[Z, H] entries from the values that `with_own_column` gives."""
        own, scales = (PACE * self.log_shrinkage).exp(), (PACE * self.logits).softmax(0)
        weights = torch.cat([own[None], scales])
        dtype = torch.promote_types(weights.dtype, values.dtype)
        return values.to(dtype) @ weights.to(dtype)

    @torch.compiler.disable
    def among(self, graph: Graph, labels: Tensor) -> SparseMatrix:
        """[N, N + 1], where a node is labelled if its row of `labels` is not all zeros."""
        known = (labels != 0).any(1).cpu().numpy()

        def build() -> SparseMatrix:
            roads = Roads.of(adjacency_matrix(graph), exact=False)
            found = self.meetings(
                roads, np.arange(len(known)), Labelled.of(known, *components_of(graph))
            )
            return with_own_column(found, len(known))

        return graph.prepared(("label walks", self._search(), np.packbits(known).tobytes()), build)

    def meetings(self, roads: Roads, nodes: ndarray, labelled: Labelled) -> Rows:
        """These nodes' rows, with a value for each scale."""
        counts, met, shares = labelled_visits(roads, nodes, labelled, self._search())
        return Rows(np.concatenate([[0], counts.cumsum()]), met, shares)

    def _search(self) -> Search:
        return Search(SCALES, WALKS, STEPS, self.neighbours, self.current_seed())


def with_own_column(found: Rows, columns: int) -> SparseMatrix:
    """[rows, columns + 1]. Each row starts with an entry in the last column."""
    ptr, starts = found.ptr + np.arange(len(found.ptr)), found.ptr[:-1]
    values = np.insert(np.pad(found.values, ((0, 0), (1, 0))), starts, np.eye(SCALES + 1)[0], 0)
    col = torch.from_numpy(np.insert(found.nodes, starts, columns))
    pattern = Pattern.by_row(torch.from_numpy(ptr), col, columns + 1)
    return SparseMatrix(pattern, torch.from_numpy(values))
