"""The signed kernel."""

import torch

from gkat.graph import Graph
from gkat.kernels.base import Kernel, check_graph
from gkat.masks import SparseMask
from gkat.ops.sparse import Pattern, SparseMatrix


class Laplacian(Kernel):
    """`T = I − W` with `W = D^-½ A D^-½` of the symmetrised A, or `T = D − A`: a high-pass filter.

    Attention divides by the sum of `|T|`, as the rows of T sum to about zero. Edge weights take
    gradients.
    """

    sparse = True

    def __init__(self, normalized: bool = True) -> None:
        super().__init__()
        self.normalized = normalized

    def forward(self, graph: Graph) -> SparseMask:
        check_graph(graph)
        size, (source, target), weight = graph.batch.shape[0], graph.edge_index, graph.weights()
        if self.normalized:
            source, target = torch.cat([source, target]), torch.cat([target, source])
            weight = torch.cat([weight, weight])
        degree = weight.new_zeros(size).index_add(0, target, weight)
        # A self-loop cancels on the diagonal, so that no place holds two signs.
        weight = weight * (source != target)
        diagonal = weight.new_zeros(size).index_add(0, target, weight)
        if self.normalized:
            alone = degree == 0
            scale = (degree + alone).rsqrt()
            weight, diagonal = weight * scale[source] * scale[target], diagonal * scale**2 + alone

        def build() -> tuple[Pattern, torch.Tensor, torch.Tensor]:
            loops = torch.arange(size, device=graph.device)
            places = torch.cat([target, loops]), torch.cat([source, loops])
            pattern, order = Pattern.of(*places, (size, size))
            edges = order % max(graph.num_edges, 1)
            return pattern, order, edges.masked_fill(order >= len(source), graph.num_edges)

        pattern, order, edges = graph.prepared(("laplacian", self.normalized), build)
        mask = SparseMask(graph, SparseMatrix(pattern, torch.cat([-weight, diagonal])[order, None]))
        mask.edges, mask.signed = edges, True
        return mask
