"""The gkat network for a graph with several node types or relations."""

from collections import Counter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gkat.graph import Graph
from gkat.kernels.relation_walk import Bundles, RelationWalk, TypedGraph
from gkat.nn.model import GKAT
from gkat.nn.neighbours import wide
from gkat.nn.subgraph import Neighbourhood
from gkat.nn.typed_layers import RelationConv, RelationHop, TypedEmbedding

STEPS = 4
"""Of a walk: enough for author, paper, venue, paper, author."""
OTHERS = (-1, -1, -1, -1)
"""As the last route, it takes the edges of all that are not listed."""


class Typing(NamedTuple):
    """Where the inputs tell types and relations apart."""

    types: tuple[int, ...]
    """The columns of `x` that hold a node's type, one-hot. With none, there is one type."""
    relations: tuple[int, ...]
    """The same in `edge_attr`, where an edge may have several."""
    directed: bool
    routes: tuple[tuple[int, ...], ...] = ()
    """Each is a relation, 1 if it is walked backwards, the sources' type and the targets'."""

    def types_of(self, x: Tensor | None, graph: Graph) -> Tensor:
        if x is None or not self.types:
            return torch.zeros_like(graph.batch)
        return x.index_select(1, graph.batch.new_tensor(self.types)).to_dense().argmax(1)

    def steps(self, types: Tensor, graph: Graph, edge_attr: Tensor | None) -> tuple[Tensor, ...]:
        """For each edge, relation and direction: [2, Z] nodes, [Z] edges and [Z] route codes."""
        edge = torch.arange(graph.num_edges, device=graph.device)
        relation = torch.zeros_like(edge)
        if edge_attr is not None and self.relations:
            flags = edge_attr[:, list(self.relations)] > 0
            # An edge with no relation counts as one more.
            edge, relation = torch.cat([flags, ~flags.any(1, keepdim=True)], 1).nonzero().unbind(1)
        pairs, back = graph.edge_index[:, edge], torch.zeros_like(edge)
        if self.directed:
            pairs, back = torch.cat([pairs, pairs.flip(0)], 1), torch.cat([back, back + 1])
            edge, relation = edge.repeat(2), relation.repeat(2)
        return pairs, edge, self.code(relation, back, *types[pairs])

    def code(self, relation: Any, back: Any, source: Any, target: Any) -> Any:
        size = max(len(self.types), 1)
        return ((2 * relation + back) * size + source) * size + target

    def commonest(self, x: Tensor, graph: Graph, edge_attr: Tensor | None, most: int) -> list[Any]:
        """The routes of a graph, with `OTHERS` if it has more than so many."""
        codes = self.steps(self.types_of(x, graph), graph, edge_attr)[2]
        codes, counts = codes.unique(return_counts=True)
        kept = codes[counts.argsort(descending=True, stable=True)[:most]].sort().values
        shape = len(self.relations) + 1, 2, *[max(len(self.types), 1)] * 2
        routes = torch.stack(torch.unravel_index(kept, shape), 1).tolist()
        return routes + [list(OTHERS)] * (len(codes) > most)

    def most_routes(self) -> int:
        """That a node of any one type has."""
        return max(Counter(route[3] for route in self.routes).values()) + (OTHERS in self.routes)

    def apply(self, x: Tensor | None, graph: Graph, edge_attr: Tensor | None) -> TypedGraph:
        """An edge on no route is left out."""
        types = self.types_of(x, graph)
        pairs, edge, codes = self.steps(types, graph, edge_attr)
        codes, route = codes.unique(return_inverse=True)
        numbers = {self.code(*own): i for i, own in enumerate(self.routes) if own != OTHERS}
        rest = len(self.routes) - 1 if OTHERS in self.routes else -1
        route = edge.new_tensor([numbers.get(code, rest) for code in codes.tolist()])[route]
        kept = route >= 0
        bundles = Bundles.of(graph, pairs[:, kept], edge[kept], route[kept], len(self.routes))
        return TypedGraph(graph, types, bundles)


class TypedGKAT(GKAT):
    """`GKAT` with an encoder for each node type and weights for each route.

    Its blocks attend under a `RelationWalk`, and `smoothing` is the steps of another, along which
    the outputs are averaged. It takes whole graphs, and reads the types of each once.
    """

    def __init__(self, typing: Typing, *, heads: int, attention: int, **options: Any) -> None:
        super().__init__(heads=heads, attention=attention, **options)
        self.typing, plain = typing, self.embedding
        width, channels = plain.weight.shape
        self.embedding = TypedEmbedding(
            max(len(typing.types), 1),
            width,
            channels,
            options.get("input_dropout", 0.0),
            options.get("spared", 0),
            plain.steps,
            plain.label_dim,
            self.edge_dim,
            self.directed,
            options.get("numeric", ()),
        )
        routes = len(typing.routes)
        gated = self.edge_dim if self.edge_dim > len(typing.relations) else 0
        blocks: Any = self.blocks
        for place, block in enumerate(blocks):
            block.hops = nn.ModuleList([RelationHop(channels, routes, gated)])
            if place >= len(blocks) - attention:
                walk = RelationWalk(routes, heads, STEPS)
                block.conv = RelationConv(channels, block.conv.out_channels, walk)
        self.walk = RelationWalk(routes, heads, self.smoothing) if self.smoothing else None

    def fit_scales(self, x: Tensor | None, graph: Any, edge_attr: Tensor | None = None) -> None:
        super().fit_scales(x, self._typed(x, graph, edge_attr), edge_attr)

    def forward(
        self,
        x: Tensor | None,
        graph: Any,
        edge_attr: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> Tensor:
        return super().forward(x, self._typed(x, graph, edge_attr), edge_attr, labels)

    def embed(
        self,
        x: Tensor | None,
        graph: Any,
        edge_attr: Tensor | None = None,
        labels: Tensor | None = None,
        *,
        pool: bool = True,
    ) -> Tensor:
        return super().embed(x, self._typed(x, graph, edge_attr), edge_attr, labels, pool=pool)

    def smoothed(self, start: Tensor, graph: Any) -> Tensor:
        if self.walk is None:
            return start
        each = wide(start)[:, None].expand(-1, self.walk.heads, -1)
        return self.walk(graph).matmul(each).mean(1)

    def _typed(self, x: Tensor | None, graph: Graph, edge_attr: Tensor | None) -> TypedGraph:
        return graph.prepared(self.typing, lambda: self.typing.apply(x, graph, edge_attr))

    def _neighbourhood(self, graph: Any, edge_attr: Tensor | None) -> Neighbourhood:
        edges: Any = graph.bundles, edge_attr
        return Neighbourhood([edges], graph)
