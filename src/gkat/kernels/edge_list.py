"""The edges of one call to a layer, before any check, and the graph that they stand for."""

from typing import NamedTuple

import torch
from torch import Tensor

from gkat.graph import Graph, check_index, check_weight


class EdgeList(NamedTuple):
    """A bipartite list becomes one graph: the sources, then the targets, and each edge both ways.

    So walks on it go to and fro.
    """

    edge_index: Tensor
    weight: Tensor | None
    batch: Tensor | None
    nodes: int
    sources: int | None
    """How many of the nodes are sources, or None where sources and targets are one set."""

    def joined(self) -> tuple[Tensor, Tensor | None]:
        """The graph's edges, the given ones first, and their weights."""
        if self.sources is None:
            return self.edge_index, self.weight
        source, target = self.edge_index[0].long(), self.edge_index[1].long() + self.sources
        both = torch.stack([torch.cat([source, target]), torch.cat([target, source])])
        return both, None if self.weight is None else torch.cat([self.weight, self.weight])

    def graph(self, *known: Graph | None) -> Graph:
        """One of the `known` graphs if it is equal in every value, so that its masks are reused."""
        if self.sources is not None:
            check_index("edge_index[0], the sources,", self.edge_index[0], self.sources)
            check_index(
                "edge_index[1], the targets,", self.edge_index[1], self.nodes - self.sources
            )
            check_weight(self.weight, self.edge_index)
        edge_index, weight = self.joined()
        for graph in known:
            if graph is not None and graph.was_made_of(edge_index, self.nodes, weight, self.batch):
                return graph
        return Graph(edge_index, self.nodes, weight, self.batch)
