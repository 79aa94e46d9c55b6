"""Graphormer, from the same parts."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.graph import Graph, check_count
from gkat.kernels import Complete, ShortestPath
from gkat.kernels.base import widened
from gkat.masks import SparseMask
from gkat.nn.conv import GKATConv
from gkat.nn.inputs import check_rows, dropped, head_width
from gkat.nn.neighbours import degrees
from gkat.nn.path_encoding import PathEncoding
from gkat.ops.sparse import Pattern, SparseMatrix, row_maxima

_MOST_DEGREE = 127


class _Layer(nn.Module):
    """A Transformer layer, normalised before each part."""

    def __init__(self, channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        width = head_width(channels, heads)
        self.norm = nn.LayerNorm(channels)
        self.conv = GKATConv(
            channels, width, heads, kernel=Complete(), features=None, root_weight=False
        )
        self.out = nn.Sequential(nn.Linear(channels, channels), nn.Dropout(dropout))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, channels),
            nn.GELU(),
            nn.Linear(channels, channels),
            nn.Dropout(dropout),
        )

    def forward(self, x: Tensor, mask: SparseMask) -> Tensor:
        x = x + self.out(self.conv(self.norm(x), mask))
        return x + self.feed_forward(x)


class Graphormer(nn.Module):
    """Graphormer (Ying et al. 2021), called as `model(x, graph, edge_attr)`.

    It is exact softmax under one mask that all layers share:

        T(i, j) = exp(b[dist(i, j)] + c(i, j))

    `b` is the spatial encoding and `c` the edge encoding. In- and out-degree embeddings add to the
    input. Each graph has a virtual node with a bias of its own, which is the readout for graph
    targets. A batch costs the sum of its graphs' squared sizes: nothing is padded.

    Args:
        in_channels: The width of `x`, dense or sparse; 0 for a graph with no features.
        channels: The hidden width, a multiple of `heads`.
        kernel: The spatial encoding, `ShortestPath(heads)` by default. Give it a radius for
            large graphs.
        edge_dim: The width of `edge_attr`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        channels: int = 64,
        layers: int = 4,
        heads: int = 8,
        kernel: ShortestPath | None = None,
        dropout: float = 0.0,
        edge_dim: int | None = None,
        graph_level: bool = False,
    ) -> None:
        super().__init__()
        self.kernel = ShortestPath(heads) if kernel is None else kernel
        if not isinstance(self.kernel, ShortestPath) or self.kernel.heads != heads:
            raise ValueError(f"kernel must be a ShortestPath of {heads} heads, not {kernel}")
        self.in_channels = check_count("in_channels", in_channels, 0)
        self.dropout, self.edge_dim, self.graph_level = dropout, edge_dim, graph_level
        self.lin = nn.Linear(in_channels, channels) if in_channels else None
        self.centrality = nn.Parameter(0.1 * torch.randn(2, _MOST_DEGREE + 1, channels))
        self.virtual = nn.Parameter(0.1 * torch.randn(channels))
        self.virtual_bias = nn.Parameter(torch.zeros(heads))
        self.paths = None if edge_dim is None else PathEncoding(edge_dim, heads)
        self.layers = nn.ModuleList(
            _Layer(channels, heads, dropout) for _ in range(check_count("layers", layers, 1))
        )
        self.norm = nn.LayerNorm(channels)
        self.head = nn.Linear(channels, check_count("out_channels", out_channels, 1))

    def forward(self, x: Tensor, graph: Graph, edge_attr: Tensor | None = None) -> Tensor:
        return self.head(self.embed(x, graph, edge_attr))

    def embed(
        self, x: Tensor, graph: Graph, edge_attr: Tensor | None = None, *, pool: bool = True
    ) -> Tensor:
        """The last hidden states. Without `pool`, a graph-level model gives those of its nodes."""
        mask, size = self.mask(graph, edge_attr), graph.batch.shape[0]
        incoming, outgoing = (d.long().clamp(max=_MOST_DEGREE) for d in degrees(graph, False))
        h = F.embedding(incoming, self.centrality[0]) + F.embedding(outgoing, self.centrality[1])
        if self.lin is not None:
            check_rows("x", x, size, self.in_channels)
            h = h + self.lin(dropped(x, self.dropout, self.training))
        h = torch.cat([h, self.virtual.expand(graph.sizes.shape[0], -1)])
        for layer in self.layers:
            h = layer(h, mask)
        return self.norm(h[size:] if self.graph_level and pool else h[:size])

    def mask(self, graph: Graph, edge_attr: Tensor | None = None) -> SparseMask:
        """T over the nodes, then one virtual node a graph. Each row's largest entry is 1."""
        pairs, distance = self.kernel.pairs(graph)
        bias = widened(self.kernel.bias, graph).index_select(0, self.kernel.slots(distance))
        if self.paths is not None and self.edge_dim is not None and edge_attr is not None:
            check_rows("edge_attr", edge_attr, graph.edge_index.shape[1], self.edge_dim)
            bias = bias + self.paths(edge_attr, graph, self.kernel)
        elif edge_attr is not None:
            raise ValueError("edge_attr was given, but the model was built without edge_dim")

        key = "virtual nodes", self.kernel.radius
        grown, pattern, order = graph.prepared(key, lambda: _with_virtual_nodes(graph, pairs))
        bias = torch.cat([bias, self.virtual_bias[None].to(bias.dtype)]).index_select(0, order)
        row = pattern.row()
        top = row_maxima(bias, row, pattern.shape[0]).index_select(0, row)
        return SparseMask(grown, SparseMatrix(pattern, (bias - top).exp()))


def _with_virtual_nodes(graph: Graph, pairs: Pattern) -> tuple[Graph, Pattern, Tensor]:
    """The grown graph, its pairs, and where each stood among `pairs`: past the end if new."""
    size, graphs = graph.num_nodes, torch.arange(graph.num_graphs, device=graph.device)
    nodes, own = torch.arange(size, device=graph.device), size + graph.batch
    row = torch.cat([pairs.row(), nodes, own, size + graphs])
    col = torch.cat([pairs.col, own, nodes, size + graphs])
    grown = Graph(
        graph.edge_index[:, :0], size + len(graphs), None, torch.cat([graph.batch, graphs])
    )
    pattern, order = Pattern.of(row, col, (grown.num_nodes, grown.num_nodes))
    return grown, pattern, order.clamp(max=len(pairs.col))
