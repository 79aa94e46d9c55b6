"""The paper's kernel."""

from typing import Literal

import numpy as np

from gkat.graph import Graph, check_count
from gkat.kernels.anchors import covering_anchors, only, random_anchors
from gkat.kernels.base import (
    SeededKernel,
    adjacency_matrix,
    check_choice,
    check_graph,
    check_number,
)
from gkat.kernels.walking import as_factor, sampling_of, walk
from gkat.masks import FactoredMask
from gkat.ops.sparse import SparseMatrix
from gkat.ops.walks import Sampling


class RandomWalk(SeededKernel):
    """The random-walk graph-nodes kernel (RWGNK) of Choromanski et al., arXiv 2107.07999.

        f(h) = row h of Σ_{t ≤ steps} (decay · (1 − stop) · P)^t
        ψ(h) = f(h) / ‖f(h)‖₂^alpha                    T(i, j) = ψ(i)·ψ(j)

    P is A with rows that sum to 1, so a walk moves from a target to one of its sources. T is
    symmetric and reaches `2 · steps` hops. Edge weights steer the walks and take no gradient.

    Args:
        steps: The most moves of a walk. The authors' "walk length" is `steps + 1`.
        decay: What a visit is worth, relative to one a step earlier.
        alpha: 1 gives every ψ unit length; 0 leaves it as it is.
        stop: The probability that a walk ends before each move.
        walks: Walks from each node, or None for the exact expectation.
        anchors: Keep this many coordinates of f in each graph, before normalising.
        seed: Fixes the walks and the anchors; by default a draw from torch's generator. One seed
            gives a graph the same mask at any thread count and in any batch.
        spread: Walkers on one node share its neighbours out evenly, which lowers the variance.
            With False they move independently. Both are unbiased estimates of f.
        anchor_choice: "random" is the paper's. "cover" picks the anchors that the most nodes reach,
            so that few are left with an empty row.
    """

    def __init__(
        self,
        steps: int = 3,
        decay: float = 1.0,
        alpha: float = 1.0,
        stop: float = 0.0,
        walks: int | None = 8,
        anchors: int | None = None,
        seed: int | None = None,
        *,
        spread: bool = True,
        anchor_choice: Literal["random", "cover"] = "random",
    ) -> None:
        super().__init__(seed)
        sampling_of(steps, stop, walks, spread, 0)
        self.steps, self.stop, self.walks, self.spread = steps, stop, walks, spread
        self.decay = check_number("decay", decay, "(0, inf)")
        self.alpha = check_number("alpha", alpha, "(-inf, inf)")
        self.anchors = None if anchors is None else check_count("anchors", anchors, 1)
        self.anchor_choice = check_choice("anchor_choice", anchor_choice, ("random", "cover"))

    def forward(self, graph: Graph) -> FactoredMask:
        check_graph(graph)
        seed = self.current_seed()
        sampling = sampling_of(self.steps, self.stop, self.walks, self.spread, seed)
        anchors = self.anchors and (self.anchors, self.anchor_choice, seed)
        key = "random walk", *sampling, self.decay, self.alpha, anchors
        return FactoredMask(graph, graph.prepared(key, lambda: self._psi(graph, sampling, seed)))

    def _psi(self, graph: Graph, sampling: Sampling, seed: int) -> SparseMatrix:
        worth = self.decay ** np.arange(self.steps + 1.0)[:, None]
        found = walk(graph, adjacency_matrix(graph), worth, sampling)
        if self.anchors is not None and self.anchor_choice == "random":
            found = only(found, random_anchors(graph, self.anchors, seed))
        elif self.anchors is not None:
            found = only(found, covering_anchors(graph, self.anchors, found))
        f, some = found.values[:, 0], found.counts > 0
        squares = np.add.reduceat(f * f, (found.counts.cumsum() - found.counts)[some])
        f *= (np.where(squares > 0, squares, 1) ** (-self.alpha / 2)).repeat(found.counts[some])
        return as_factor(found, graph.dtype)
