"""Attention for a pair of nodes, over the nodes that both reach."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gkat.graph import Graph, check_count, check_index
from gkat.kernels.base import adjacency_matrix
from gkat.nn.inputs import check_rows
from gkat.ops.choice import wide_dtype
from gkat.ops.pairs import MOST_CHANNELS, Meeting, Rows, Walks, meet, reach
from gkat.ops.products import edge_dots
from gkat.ops.softmax import sparse_attention
from gkat.ops.softmax.reference import sparse_softmax
from gkat.ops.sparse import Pattern, SparseMatrix


class Shared(NamedTuple):
    """Pairs with the nodes that both of theirs reach."""

    pairs: Tensor  # [2, P]
    pattern: Pattern  # [P, N]
    sides: Tensor  # [Z, 2, steps]: how likely each of the two is to be there after 1, 2, … steps

    @staticmethod
    def of(
        pairs: np.ndarray, nodes: np.ndarray, sides: np.ndarray, size: int, device: torch.device
    ) -> "Shared":
        """`nodes` and `sides` are padded, as a `Meeting` has them."""
        real = nodes >= 0
        ptr = np.concatenate([[0], real.sum(axis=1).cumsum()])
        both, starts, col = (
            torch.tensor(own, device=device).long() for own in (pairs, ptr, nodes[real])
        )
        return Shared(
            both, Pattern.by_row(starts, col, size), torch.tensor(sides[real], device=device)
        )


class PairAttention(nn.Module):
    """For each pair of nodes, attention over the nodes that random walks from both reach.

        y_ij = Σ_r ψ(i)_r ψ(j)_r exp(q_ij·k_r / √D) v_r  /  Σ_r ψ(i)_r ψ(j)_r exp(q_ij·k_r / √D)

    `q_ij = W_q (x_i + x_j)`, and `ψ(i)` is a mean of the rows i of P¹ … P^steps, with weights that
    each head learns. r is neither i nor j, and a pair that shares no node gets zeros. With one step
    it pools the common neighbours, as in Wang et al. (arXiv 2302.00890). The walks run on the CPU,
    once for each graph. Leave the pairs that you train on out of `edge_index`.

    Args:
        in_channels: The width of `x`.
        out_channels: The width of one head.
        heads: The number of heads, which are joined.
        steps: The longest walk from each of the two nodes, at most 7.
        width: How many nodes are kept for each node: those that its walks visit most. A pair costs
            twice that, whatever its degrees.
        shared: How many of the nodes that both keep are attended to: the most visited.
        work: The most edges that one step from one node reads. A walker ends where it would leave
            less than `1 / work` for each edge, so a node of a higher degree reaches only itself.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        *,
        steps: int = 2,
        width: int = 128,
        shared: int = 32,
        work: int = 20_000,
    ) -> None:
        super().__init__()
        self.in_channels = check_count("in_channels", in_channels, 1)
        self.out_channels = check_count("out_channels", out_channels, 1)
        self.heads, self.steps = check_count("heads", heads, 1), check_count("steps", steps, 1)
        if steps >= MOST_CHANNELS:
            raise ValueError(f"steps must be at most {MOST_CHANNELS - 1}, not {steps}")
        self.width, self.work = check_count("width", width, 1), check_count("work", work, 1)
        self.shared = check_count("shared", shared, 1)
        self.lin_query, self.lin_key, self.lin_value = (
            nn.Linear(in_channels, heads * out_channels) for _ in range(3)
        )
        self.step_logits = nn.Parameter(torch.empty(steps, heads))
        self._last_graph: Graph | None = None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for linear in (self.lin_query, self.lin_key, self.lin_value):
            linear.reset_parameters()
        with torch.no_grad():  # The first head starts near, and the last far.
            slopes = torch.linspace(-2, 0, self.heads)
            self.step_logits.copy_(torch.arange(self.steps)[:, None] * slopes)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | Graph,
        edge_label_index: Tensor,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Returns [P, heads · out_channels].

        Args:
            x: [N, in_channels].
            edge_index: [2, E], or a `Graph`. A walk steps from a node to its sources.
            edge_label_index: [2, P] pairs of nodes.
            edge_weight: [E], non-negative. It takes no gradient.
        """
        check_rows("x", x, None, self.in_channels)
        found = self._meet(edge_index, edge_label_index, len(x), edge_weight, self.shared)
        pairs = edge_label_index.numpy(force=True)
        return self.attend(x, Shared.of(pairs, found.nodes, found.sides[..., 1:], len(x), x.device))

    def walk_values(
        self,
        edge_index: Tensor | Graph,
        edge_label_index: Tensor,
        num_nodes: int,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """[P, steps + 1, steps + 1] float32: `Σ_r P^a[i, r] · P^b[j, r]` over the kept nodes.

        Attention is a mean, so it does not say how much a pair shares, and these do. Times both
        degrees, entry (1, 1) is the number of common neighbours.
        """
        sums = self._meet(edge_index, edge_label_index, num_nodes, edge_weight, 0).sums
        return torch.from_numpy(sums[:, 0]).to(edge_label_index.device)

    def attend(self, x: Tensor, shared: Shared) -> Tensor:
        q, k, matrix = self._scoring(x, shared)
        with torch.autocast(x.device.type, enabled=False):
            out, empty = sparse_attention(q, k, self._split(self.lin_value, x), matrix)
        return out.masked_fill(empty[..., None], 0).flatten(1).to(x.dtype)

    def weights(self, x: Tensor, shared: Shared) -> Tensor:
        """[Z, heads]: the attention on each shared node."""
        q, k, matrix = self._scoring(x, shared)
        return sparse_softmax(matrix, edge_dots(matrix.pattern, q * q.shape[2] ** -0.5, k))[0]

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, heads={self.heads}, steps={self.steps}"

    def __getstate__(self) -> dict[str, object]:
        return {**super().__getstate__(), "_last_graph": None}

    def _scoring(self, x: Tensor, shared: Shared) -> tuple[Tensor, Tensor, SparseMatrix]:
        q = self._split(self.lin_query, x[shared.pairs[0]] + x[shared.pairs[1]])
        psi = (shared.sides.to(q.dtype)[..., None] * self.step_logits.softmax(0)).sum(2)
        return q, self._split(self.lin_key, x), SparseMatrix(shared.pattern, psi[:, 0] * psi[:, 1])

    def _split(self, linear: nn.Linear, x: Tensor) -> Tensor:
        x = linear(x.to(linear.weight.dtype))
        return x.unflatten(1, (self.heads, self.out_channels)).to(wide_dtype(x))

    @torch.compiler.disable
    def _meet(
        self, given: Tensor | Graph, pairs: Tensor, size: int, weight: Tensor | None, most: int
    ) -> Meeting:
        if isinstance(given, Graph):
            if weight is not None:
                raise ValueError("edge_weight belongs in the Graph, not beside it")
            if given.num_nodes != size:
                raise ValueError(f"The graph has {given.num_nodes} nodes, not {size}")
        elif self._last_graph and self._last_graph.was_made_of(given, size, weight, None):
            given = self._last_graph
        else:
            given = self._last_graph = Graph(given, size, weight)
        check_index("edge_label_index", pairs, size)
        if pairs.dim() != 2 or len(pairs) != 2:
            raise ValueError(f"edge_label_index must have shape [2, P], not {list(pairs.shape)}")

        def build() -> Rows:
            walks = Walks(0.5 ** np.arange(self.steps + 1), np.ones(size), self.width, self.work)
            return reach(adjacency_matrix(given), walks, np.arange(size))

        rows = given.prepared(("pairs", self.steps, self.width, self.work), build)
        return meet(rows, pairs.numpy(force=True), np.ones((size, 1)), most)
