"""Graphormer's edge encoding: learned terms of the edge features along shortest paths."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gkat.errors import InputError
from gkat.graph import Graph
from gkat.kernels import ShortestPath
from gkat.kernels.adjacency import edge_pattern
from gkat.ops.sparse import owners, ranges

MOST_STEPS = 1 << 25


class _Level(NamedTuple):
    """The last steps of the shortest paths of one length. Pairs are numbered within a level."""

    pairs: Tensor  # this level's entries of the mask
    pair: Tensor  # [steps] the pair whose path a step ends
    before: Tensor  # [steps] the pair, one level down, that it continues
    edge: Tensor  # [steps]
    share: Tensor  # [steps] the part of the pair's shortest paths that ends so


class PathEncoding(nn.Module):
    """`c(i, j) = mean_n w_n · e_n` over the edges of a shortest path, counted from the query i.

    Graphormer takes any one shortest path. Here all are averaged, so node order does not matter.
    Positions past `length` share the last weights.
    """

    def __init__(self, edge_dim: int, heads: int, length: int = 5) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(length, edge_dim, heads))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.5 * self.weight.shape[1] ** -0.5)

    def forward(self, edge_attr: Tensor, graph: Graph, kernel: ShortestPath) -> Tensor:
        """[Z, H], for the pairs of `kernel.pairs(graph)`."""
        levels = graph.prepared(("path steps", kernel.radius), lambda: _levels(graph, kernel))
        terms = (edge_attr @ self.weight).to(self.weight.dtype).unbind()
        out = self.weight.new_zeros(kernel.pairs(graph)[1].shape[0], self.weight.shape[2])
        sums, means = out[: graph.batch.shape[0]], []
        for n, level in enumerate(levels):
            term = terms[min(n, len(terms) - 1)]
            steps = sums.index_select(0, level.before) + term.index_select(0, level.edge)
            sums = out.new_zeros(level.pairs.shape[0], out.shape[1])
            sums = sums.index_add(0, level.pair, steps * level.share.to(out.dtype)[:, None])
            means.append(sums / (n + 1))
        if not levels:
            return out
        return out.index_copy(0, torch.cat([level.pairs for level in levels]), torch.cat(means))


def _levels(graph: Graph, kernel: ShortestPath) -> tuple[_Level, ...]:
    pattern, distance = kernel.pairs(graph)
    row, col, size = pattern.row(), pattern.col, graph.num_nodes
    sources, edges = edge_pattern(graph, self_loops=False)
    if int(sources.ptr.diff()[col[distance >= 0]].sum()) > MOST_STEPS:
        raise InputError(
            f"Edge features along all shortest paths take over {MOST_STEPS:,} steps here, too many "
            "to hold in memory. Cut the paths off with a small radius, such as radius=2."
        )
    order = distance.argsort(stable=True)
    by_length = order.split(torch.bincount(distance + 1, minlength=2).tolist())[1:]
    # Paths can be too many for float32, and not every device has float64.
    paths, levels = torch.ones(size, dtype=torch.float64, device="cpu"), []
    for shorter, pairs in pairwise(by_length):
        # Every way to continue a shorter path by one edge; those that end at this level count.
        ptr, taken = ranges(sources.ptr, col[shorter])
        before = owners(ptr, len(taken))
        ends = row[shorter][before] * size + sources.col[taken]
        known, place = (row[pairs] * size + col[pairs]).sort()
        found = torch.searchsorted(known, ends).clamp(max=len(known) - 1)
        kept = (known[found] == ends) & (graph.weights()[edges[taken]] > 0)
        pair, before = place[found[kept]].cpu(), before[kept].cpu()
        counts = paths.new_zeros(len(pairs)).index_add_(0, pair, paths[before])
        share = (paths[before] / counts[pair]).to(graph.dtype)
        levels.append(_Level(pairs, pair, before, edges[taken[kept]], share))
        paths = counts
    return tuple(levels)
