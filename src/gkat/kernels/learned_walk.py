"""The kernel whose heads learn their own reach."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from gkat.graph import Graph, check_count
from gkat.kernels.base import SeededKernel, check_choice, check_graph
from gkat.kernels.rows import Rows, Store
from gkat.kernels.walking import sampling_of, step_visits
from gkat.masks import FactoredMask, SparseMask
from gkat.ops.sparse import Pattern, SparseMatrix
from gkat.ops.walks import Sampling


class LearnedWalk(SeededKernel):
    """`T = Ψ_q Ψ_kᵀ`, each `Ψ = Σ_t f_t P^t` with its own learned `f` for each head.

    An `f` is a softmax over the steps, as its scale cancels. At first the heads range from near
    to far. The walks are drawn once; only `f` trains.

    Args:
        heads: The layer's number of heads; 1 gives all heads the same mask.
        sides: Which Ψ walks; the other is `I`. With one side the mask is sparse: under "query" a
            node attends to where its walks go, and under "key" to those whose walks reach it.
        steps, walks, seed, spread: As for `RandomWalk`.
    """

    def __init__(
        self,
        heads: int = 1,
        steps: int = 3,
        *,
        sides: Literal["both", "query", "key"] = "both",
        walks: int | None = 8,
        seed: int | None = None,
        spread: bool = True,
    ) -> None:
        super().__init__(seed)
        sampling_of(steps, 0.0, walks, spread, 0)
        self.heads, self.steps = check_count("heads", heads, 1), steps
        self.sides = check_choice("sides", sides, ("both", "query", "key"))
        self.walks, self.spread, self.sparse = walks, spread, sides != "both"
        self.logits = nn.Parameter(torch.empty(1 if self.sparse else 2, steps + 1, heads))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        slopes = torch.linspace(-1.5, 0.5, self.heads) if self.heads > 1 else torch.tensor([-0.5])
        self.logits.copy_(torch.arange(self.steps + 1)[:, None] * slopes * 3 / max(self.steps, 3))

    def step_weights(self) -> Tensor:
        """The learned `f`, as [sides that walk, steps + 1, heads], the queries' side first."""
        return self.logits.softmax(1)

    def forward(self, graph: Graph) -> FactoredMask | SparseMask:
        check_graph(graph)
        return self.mask_of(graph, *step_visits(graph, self.sampling(), self.sides == "query"))

    def mask_of(self, graph: Graph, pattern: Pattern, visits: Tensor) -> FactoredMask | SparseMask:
        """From the results of `step_visits`."""
        dtype = torch.promote_types(visits.dtype, self.logits.dtype)
        with torch.autocast(graph.device.type, enabled=False):
            psi = [
                SparseMatrix(pattern, visits.to(dtype) @ f.to(dtype)) for f in self.step_weights()
            ]
        return SparseMask(graph, *psi) if self.sparse else FactoredMask(graph, *psi)

    @property
    def gives_rows(self) -> bool:
        """A row needs every node's walks if keys walk, and has no bound if the walks are exact."""
        return self.sides == "query" and self.walks is not None

    def rows(self, store: Store, nodes: np.ndarray) -> Rows:
        found = store.walks(nodes, self.sampling())
        return found._replace(weigh=lambda visits: visits @ self.step_weights()[0])

    def sampling(self) -> Sampling:
        return sampling_of(self.steps, 0.0, self.walks, self.spread, self.current_seed())
