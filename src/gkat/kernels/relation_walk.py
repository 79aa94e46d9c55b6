"""The kernel whose heads learn which relations to walk."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gkat.graph import Graph, check_count
from gkat.kernels.base import Kernel, widened
from gkat.masks.chain import ChainMask
from gkat.ops.sparse import Pattern, SparseMatrix, row_maxima

_PACE = 4.0
"""Of the logits. Adam moves a parameter by about lr a step, too little to choose among routes."""


class Bundles(NamedTuple):
    """The edges of a graph, bundled by their target and their route, in the order of the routes.

    A route is a relation in one direction. Each node also has a bundle of itself alone, whose
    route is the last: staying.
    """

    mean: SparseMatrix
    """[bundles, N]: the weighted mean of each bundle's sources."""
    edge: Tensor
    """[Z] the edge of each entry of `mean`, or -1 for staying."""
    gather: Pattern
    """[N, bundles]: each node's own bundles."""
    route: Tensor
    """[bundles]"""
    sizes: tuple[int, ...]
    """How many bundles each route has."""

    @staticmethod
    def of(graph: Graph, pairs: Tensor, edge: Tensor, route: Tensor, routes: int) -> "Bundles":
        """From [2, Z] sources and targets, with the edge and the route of each."""
        size, weight = graph.num_nodes, graph.weights()[edge]
        kept, nodes = weight > 0, torch.arange(size, device=graph.device)
        source, target = torch.cat([pairs[:, kept], nodes.expand(2, -1)], 1)
        edge = torch.cat([edge[kept], torch.full_like(nodes, -1)])
        route = torch.cat([route[kept], torch.full_like(nodes, routes)])
        weight = torch.cat([weight[kept], weight.new_ones(size)])
        keys, bundle = (route * size + target).unique(return_inverse=True)
        weight = weight / weight.new_zeros(len(keys)).index_add(0, bundle, weight)[bundle]
        pattern, order = Pattern.of(bundle, source, (len(keys), size))
        route, every = keys // max(size, 1), torch.arange(len(keys), device=graph.device)
        gather = Pattern.of(keys - route * size, every, (size, len(keys)))[0]
        sizes = tuple(torch.bincount(route, minlength=routes + 1).tolist())
        mean = SparseMatrix(pattern, weight[order, None])
        return Bundles(mean, edge[order], gather, route, sizes)


class TypedGraph(Graph):
    """A graph with each node's [N] type, and its edges in bundles."""

    def __init__(self, graph: Graph, types: Tensor, bundles: Bundles) -> None:
        vars(self).update(vars(graph))
        self.types, self.bundles = types, bundles


class RelationWalk(Kernel):
    """`T = S_1 S_2 ⋯ S_steps` for each head, where `S_t = Σ_r p_t(r | i) P_r`.

    `P_r` steps to a neighbour along route r, or stays. `p_t(· | i)` is a softmax of the head's
    logits for step t over the routes that node i has. So T mixes every meta-path up to that length,
    as in Graph Transformer Networks (Yun et al. 2019), but it is never multiplied out.
    """

    def __init__(self, routes: int, heads: int = 1, steps: int = 4) -> None:
        super().__init__()
        self.routes, self.heads = check_count("routes", routes, 0), check_count("heads", heads, 1)
        self.steps = check_count("steps", steps, 1)
        self.logits = nn.Parameter(torch.empty(steps, routes + 1, heads))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """At first the heads range from near to far."""
        self.logits.zero_()
        self.logits[:, -1] = torch.linspace(0.5, -2, self.heads) if self.heads > 1 else -1
        self.logits.div_(_PACE)

    def preferences(self) -> Tensor:
        """[steps, routes + 1, heads], whose softmax over a node's routes is `p`."""
        return _PACE * self.logits

    def forward(self, graph: Graph) -> ChainMask:
        if not isinstance(graph, TypedGraph) or len(graph.bundles.sizes) != self.routes + 1:
            raise TypeError(f"this kernel takes a TypedGraph with {self.routes} routes")
        bundles, factors = graph.bundles, []
        node, route = bundles.gather.row(), bundles.route[bundles.gather.col]
        logits = widened(self.preferences(), graph).transpose(0, 1).flatten(1)
        logits = logits.index_select(0, route)
        odds = (logits - row_maxima(logits, node, graph.num_nodes).index_select(0, node)).exp()
        totals = odds.new_zeros(graph.num_nodes, odds.shape[1]).index_add(0, node, odds)
        for step in (odds / totals.index_select(0, node)).split(self.heads, 1):
            factors += [SparseMatrix(bundles.gather, step), bundles.mean]
        return ChainMask(graph, factors)
