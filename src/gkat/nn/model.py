"""The model that `gkat train` fits."""

import copy
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.graph import Graph, check_count
from gkat.kernels import LearnedWalk, MultiScale
from gkat.kernels.base import check_graph, check_number
from gkat.masks import Mask
from gkat.nn.block import Block
from gkat.nn.dropout import dropout
from gkat.nn.embedding import Embedding
from gkat.nn.hops import directions, edges_of, pagerank, smooth
from gkat.nn.inputs import check_rows
from gkat.nn.label_attention import LabelAttention
from gkat.nn.neighbours import graph_max, graph_sum, wide
from gkat.nn.subgraph import Neighbourhood, Subgraph
from gkat.ops.products import spmm

RESTART = 0.1
_EVAL_DRAWS = 4  # Every epoch validates on them.


class GKAT(nn.Module):
    """The gkat network: `model(x, graph, edge_attr, labels)` has a row for each node or graph.

    Each block adds `W relu(own + one hop + gate · attention)` to its input. Call `fit_scales`
    once before training. A graph's row is a small network of its
    nodes' mean, maximum and sum, and of its size.

    Args:
        in_channels: The width of `x`, dense or sparse; 0 for a graph with no features.
        out_channels: Logits or numbers in an output row.
        channels: The hidden width, a multiple of `heads`.
        layers: The number of blocks. With none, only `smoothing` and the inputs see the graph.
        kernel: Each attending block gets a copy. By default each head learns its reach:
            `LearnedWalk(heads, sides="query")`.
        attention: How many of the last blocks attend.
        multi_scale: How many of the blocks before those, from their middle, attend under
            `MultiScale`. The blocks after them make use of what they fetch from afar.
        norm: Batch normalisation in each block, which deep models need.
        dropout, input_dropout: Of hidden channels, and of `x`.
        spared: So many last columns of `x` are never dropped.
        structure: Inputs that let the model count. 0 is none and 1 the degrees. More adds the
            random-walk structural encoding (RWSE): return probabilities up to that many steps.
        numeric: Columns of `x` that are also embedded by their quantiles.
        label_attention: A `LabelAttention` layer, through which alone `labels` then enter, in the
            form of its `encoded`. None need be hidden.
        label_dim: The width of `labels`: known labels, with zeros for the nodes to learn from.
        edge_dim: The width of `edge_attr`.
        directed: Give outgoing edges a path of their own.
        graph_level: Pool each graph of the batch into one row.
        smoothing: Rounds of APPNP propagation over the nodes' outputs (Gasteiger et al. 2019).
            It helps where labels are few and homophily is high.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        channels: int = 64,
        layers: int = 2,
        heads: int = 4,
        kernel: Callable[[Graph], Mask] | None = None,
        attention: int = 1,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        spared: int = 0,
        structure: int = 1,
        label_dim: int = 0,
        edge_dim: int | None = None,
        directed: bool = False,
        graph_level: bool = False,
        smoothing: int = 0,
        multi_scale: int = 0,
        norm: bool = False,
        numeric: Sequence[int] = (),
        label_attention: LabelAttention | None = None,
    ) -> None:
        super().__init__()
        if label_attention is not None and (label_dim or smoothing or graph_level):
            raise ValueError("label_attention excludes label_dim, smoothing and graph_level")
        layer, sizes = label_attention, (channels, out_channels)
        if layer is not None and (layer.in_channels, sum(layer.widths)) != sizes:
            raise ValueError("label_attention must take {} channels and give {}".format(*sizes))
        if any(not 0 <= column < in_channels for column in numeric):
            raise ValueError(f"numeric must list columns below {in_channels}, not {numeric}")
        kernel = LearnedWalk(heads, sides="query") if kernel is None else kernel
        self.dropout, self.directed = check_number("dropout", dropout, "[0, 1]"), directed
        self.smoothing = check_count("smoothing", smoothing, 0)
        self.edge_dim = check_count("edge_dim", edge_dim or 0, 0)
        self.embedding = Embedding(
            check_count("in_channels", in_channels, 0),
            check_count("channels", channels, 1),
            check_number("input_dropout", input_dropout, "[0, 1]"),
            check_count("spared", spared, 0),
            check_count("structure", structure, 0),
            check_count("label_dim", label_dim, 0),
            self.edge_dim,
            directed,
            numeric,
        )
        plain = check_count("layers", layers, 0) - check_count("attention", attention, 0)
        kernels = [None if i < plain else copy.deepcopy(kernel) for i in range(layers)]
        if check_count("multi_scale", multi_scale, 0) > max(plain, 0):
            raise ValueError(f"attention and multi_scale need more than {layers} layers together")
        for i in range(multi_scale):
            kernels[(plain - multi_scale) // 2 + i] = MultiScale(heads, eval_draws=_EVAL_DRAWS)
        self.blocks = nn.ModuleList(
            Block(channels, heads, own, dropout, self.edge_dim, directed, norm) for own in kernels
        )
        self.readout = _Readout(channels) if graph_level else None
        self.head = nn.Linear(channels, check_count("out_channels", out_channels, 1))
        self.label_attention = label_attention

    @torch.no_grad()
    def fit_scales(
        self, x: Tensor | None, graph: Graph | Subgraph, edge_attr: Tensor | None = None
    ) -> None:
        """Take the scales of the inputs from a graph, or a typical batch, into the state dict."""
        self.embedding.fit_scales(x, self._subgraph(graph, edge_attr, None).structure)
        if self.readout is not None and isinstance(graph, Graph):
            self.readout.usual_size.fill_(max(graph.num_nodes / graph.num_graphs, 1))

    @torch.no_grad()
    def scale_outputs(self, factors: Tensor) -> None:
        """From now on each output column is multiplied by its factor."""
        if self.label_attention is not None:
            self.label_attention.factors.mul_(factors)
            return
        self.head.weight.mul_(factors[:, None])
        self.head.bias.mul_(factors)

    def forward(
        self,
        x: Tensor | None,
        graph: Graph | Subgraph,
        edge_attr: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> Tensor:
        subgraph = self._subgraph(graph, edge_attr, labels)
        first, h = self._states(x, subgraph)
        if self.readout is not None:
            return self.head(self.readout(h, graph))
        h = dropout(h, self.dropout, self.training)
        if (layer := self.label_attention) is None or subgraph.labelled is None:
            return self.smoothed(self.head(h), graph)
        return layer.attend(h, layer.lin_key(first[: len(h)]), self.head(h), *subgraph.labelled)

    def embed(
        self,
        x: Tensor | None,
        graph: Graph | Subgraph,
        edge_attr: Tensor | None = None,
        labels: Tensor | None = None,
        *,
        pool: bool = True,
    ) -> Tensor:
        """The last hidden states. Without `pool`, a graph-level model gives those of its nodes.

        With `smoothing` the rows are smoothed as the outputs are, and gain a last column, the
        smoothed constant 1, by which the head's bias is multiplied.
        """
        _, h = self._states(x, self._subgraph(graph, edge_attr, labels))
        if self.readout is not None:
            return self.readout(h, graph) if pool else h
        return self.smoothed(F.pad(h, (0, 1), value=1.0), graph) if self.smoothing else h

    def smoothed(self, start: Tensor, graph: Graph | Subgraph) -> Tensor:
        """[N, C] values after the `smoothing` rounds, which are a linear map."""
        if isinstance(graph, Subgraph):
            return start if graph.appnp is None else spmm(graph.appnp, wide(start)[:, None])[:, 0]
        if self.smoothing and not self.directed:
            return pagerank(start, graph, self.smoothing, RESTART)
        out, sides = start, directions(graph, self.directed)
        for _ in range(self.smoothing):
            out = torch.lerp((smooth(out, graph) + smooth(out, sides[1])) / 2, start, RESTART)
        return out

    def _states(self, x: Tensor | None, subgraph: Subgraph) -> tuple[Tensor, Tensor]:
        """Before the blocks, and after them."""
        first = h = self.embedding(x, subgraph.structure, subgraph.labels)
        for block, neighbourhood in zip(self.blocks, subgraph.layers, strict=True):
            h = block(h, neighbourhood)
        return first, h

    def _subgraph(
        self, graph: Graph | Subgraph, edge_attr: Tensor | None, labels: Tensor | None
    ) -> Subgraph:
        """A whole graph is the subgraph in which every node is a target of every layer."""
        if isinstance(graph, Subgraph):
            return graph
        check_graph(graph)
        if edge_attr is not None and not self.edge_dim:
            raise ValueError("edge_attr is given, but the model was built without edge_dim")
        if edge_attr is None and self.edge_dim:
            raise ValueError(f"edge_attr is missing: the model has edge_dim={self.edge_dim}")
        if edge_attr is not None:
            check_rows("edge_attr", edge_attr, graph.edge_index.shape[1], self.edge_dim)
        spread, labelled, layer = None, None, self.label_attention
        if layer is not None:
            if labels is None:
                labels = self.head.weight.new_zeros(graph.num_nodes, layer.label_dim)
            check_rows("labels", labels, graph.num_nodes, layer.label_dim)
            labelled = labels, layer.kernel.among(graph, labels)
        elif labels is not None:
            spread = self.embedding.spread_labels(labels, graph)
        everyone = self._neighbourhood(graph, edge_attr)
        structure = self.embedding.structure(graph, edge_attr)
        return Subgraph(structure, spread, [everyone] * len(self.blocks), None, labelled)

    def _neighbourhood(self, graph: Graph, edge_attr: Tensor | None) -> Neighbourhood:
        sides = directions(graph, self.directed) if len(self.blocks) else []
        return Neighbourhood([edges_of(side, edge_attr) for side in sides], graph)


class _Readout(nn.Module):
    usual_size: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.lin = nn.Linear(3 * channels + 1, channels)
        self.register_buffer("usual_size", torch.tensor(25.0))

    def forward(self, h: Tensor, graph: Graph) -> Tensor:
        total, size = graph_sum(h, graph), graph.sizes[:, None].clamp(min=1)
        parts = total / size, graph_max(h, graph), total / self.usual_size
        return F.relu(self.lin(torch.cat([*parts, (size / self.usual_size).log()], 1).to(h.dtype)))
