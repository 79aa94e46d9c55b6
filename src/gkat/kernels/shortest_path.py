"""Graphormer's spatial bias as a kernel."""

import torch
from torch import Tensor, nn

from gkat.errors import InputError
from gkat.graph import Graph, check_count, rank_in_group
from gkat.kernels.base import Kernel, adjacency_matrix, check_graph, widened
from gkat.masks import SparseMask
from gkat.masks.base import pairs_within
from gkat.ops.distances import distances
from gkat.ops.sparse import Pattern, SparseMatrix, owners

# The mask may hold this many pairs × heads, or this many pairs for each node and edge if more.
MOST_PAIRS = 1 << 27
MOST_PAIRS_EACH = 16


class ShortestPath(Kernel):
    """`T = exp(b[dist(i, j)])` with a learned `b` for each head (Ying et al. 2021).

    `dist(i, j)` counts the hops from j to i along the edges. Without a radius, every pair of a
    graph is stored, and pairs with no path between them have a bias of their own.

    Args:
        heads: The layer's number of heads; 1 gives all heads the same mask.
        radius: Cut T off beyond this many hops, which makes it sparse.
        max_distance: Longer distances share this one's bias.

    Attributes:
        bias: [max_distance + 2, heads], with the bias for no path last. At first it falls with
            distance, faster for earlier heads.
    """

    sparse = True

    def __init__(self, heads: int = 1, radius: int | None = None, max_distance: int = 16) -> None:
        super().__init__()
        self.heads = check_count("heads", heads, 1)
        self.radius = None if radius is None else check_count("radius", radius, 0)
        self.max_distance = check_count("max_distance", max_distance, 0)
        self.bias = nn.Parameter(torch.empty(max_distance + 2, heads))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        slopes = 2 ** -torch.linspace(0, 4, self.heads)
        self.bias.copy_(-torch.arange(len(self.bias))[:, None].clamp(max=30) * slopes)

    def forward(self, graph: Graph) -> SparseMask:
        pattern, distance = self.pairs(graph)
        weight = widened(self.bias, graph).exp().index_select(0, self.slots(distance))
        return SparseMask(graph, SparseMatrix(pattern, weight))

    def pairs(self, graph: Graph) -> tuple[Pattern, Tensor]:
        """The pairs that T holds, and their [Z] distances: -1 where there is no path."""
        check_graph(graph)
        return graph.prepared(("distances", self.radius), lambda: self._search(graph))

    def slots(self, distance: Tensor) -> Tensor:
        """The row of `bias` for each distance."""
        return distance.clamp(max=self.max_distance) % (self.max_distance + 2)

    def _search(self, graph: Graph) -> tuple[Pattern, Tensor]:
        size, found = graph.num_nodes, None
        most = max(MOST_PAIRS // max(self.heads, 8), MOST_PAIRS_EACH * (size + graph.num_edges))
        if self.radius is not None or graph.num_pairs <= most:
            radius = size if self.radius is None else self.radius
            found = distances(adjacency_matrix(graph), radius, most)
        if found is None:
            advice = "Cut them off with radius=2" if self.radius is None else "Lower the radius"
            raise InputError(
                f"Shortest paths join more than {most:,} pairs of nodes here, too many to hold in "
                f"memory. {advice}, or use a random-walk kernel."
            )
        ptr, col, distance = (torch.from_numpy(x).to(graph.device) for x in found)
        if self.radius is None:
            whole = torch.nn.functional.pad(graph.sizes[graph.batch].cumsum(0), (1, 0))
            place = whole[owners(ptr, len(col))] + rank_in_group(graph.batch)[col]
            ptr, col = whole, pairs_within(graph, torch.arange(size, device=graph.device))[1]
            distance = distance.new_full(col.shape, -1).index_copy_(0, place, distance)
        return Pattern.by_row(ptr, col, size), distance
