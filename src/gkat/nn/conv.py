"""The layer."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.features import Favor, FeatureMap, Features
from gkat.functional import attention, attention_weights
from gkat.graph import Graph, check_count
from gkat.kernels import RandomWalk
from gkat.kernels.base import check_number
from gkat.masks import Mask, SparseMask
from gkat.nn.inputs import check_rows
from gkat.nn.neighbours import edge_mean


class GKATConv(nn.Module):
    """Multi-hop graph attention in linear time, called like a PyG layer.

        y_i = attention(W_q x, W_k x, W_v x, kernel(graph), features)_i + W_root x_i

    It is PyG's TransformerConv with a graph kernel in place of the adjacency. Batches stay packed:
    nothing is padded, and no graph affects another.

    Args:
        in_channels: The width of `x`, or -1 to take it from the first call.
        out_channels: The width of one head.
        heads: The number of heads.
        kernel: Turns a `Graph` into a mask; `RandomWalk()` by default.
        features: A feature map, or None for exact softmax. "auto" is exact softmax for a sparse
            kernel and `Favor` for any other.
        concat: Join the heads, or else average them.
        dropout: The probability that a head ignores a node's value in training. Linear attention
            has no single weights to drop, so a node is dropped for all that attend to it.
        edge_dim: The width of `edge_attr`. Under a mask that follows the edges, edge features add
            to keys and values. Under any other, `mean_j relu(v_j + W_e e_ji)` over the sources j
            is added to the output.
        root_weight: Whether to add `W_root x_i`.
        bias: Whether the projections have biases.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        *,
        kernel: Callable[[Graph], Mask] | None = None,
        features: Features | Literal["auto"] | None = "auto",
        concat: bool = True,
        dropout: float = 0.0,
        edge_dim: int | None = None,
        root_weight: bool = True,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.out_channels = check_count("out_channels", out_channels, 1)
        self.heads, self.concat, self.edge_dim = check_count("heads", heads, 1), concat, edge_dim
        self.dropout = check_number("dropout", dropout, "[0, 1]")
        self.kernel = RandomWalk() if kernel is None else kernel
        if features == "auto":
            features = None if getattr(self.kernel, "sparse", False) else Favor(out_channels)
        for name, part in (("kernel", self.kernel), ("features", features)):
            if part is not None and (isinstance(part, type) or not callable(part)):
                raise TypeError(f"{name} must be a module or a function, not {part!r}")
        self.features: Any = features

        width = heads * out_channels
        self.lin_query, self.lin_key, self.lin_value = (
            _linear("in_channels", in_channels, width, bias) for _ in range(3)
        )
        root = width if concat else out_channels
        self.lin_root = _linear("in_channels", in_channels, root, bias) if root_weight else None
        self.lin_edge = None if edge_dim is None else _linear("edge_dim", edge_dim, width, False)
        self._last_graph: Graph | None = None

    def reset_parameters(self) -> None:
        for module in self.modules():
            if module is not self and hasattr(module, "reset_parameters"):
                module.reset_parameters()  # type: ignore[operator]

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | Graph | Mask,
        edge_attr: Tensor | None = None,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
    ) -> Tensor:
        """Returns [N, heads · out_channels], or [N, out_channels] without `concat`.

        Args:
            x: [N, in_channels].
            edge_index: [2, E]; or a `Graph`, which keeps what the kernel prepares; or a mask.
            edge_attr: [E, edge_dim].
            edge_weight: [E], non-negative.
            batch: [N]. Kernels that do not follow paths, and anchors, need it to part the graphs.
        """
        mask = self._mask(x, edge_index, edge_weight, batch)
        if self.training and isinstance(self.features, FeatureMap):
            self.features.step()
        own, edges = mask.select(x), self._edges(edge_attr, mask.graph)
        q, k = self._split(self.lin_query(own)), self._split(self.lin_key(x))
        v = self._split(self.lin_value(x))
        if self.training and self.dropout:
            v = v * F.dropout(torch.ones_like(v[..., :1]), self.dropout)

        if edges is None or _follows_edges(mask):
            out = attention(q, k, v, mask, self.features, edge_features=edges)
        else:
            out = attention(q, k, v, mask, self.features)
            out = out + mask.select(edge_mean(v, edges, mask.graph))
        out = out.flatten(1) if self.concat else out.mean(1)
        # The backward pass reads attention's output, and callers may change ours in place.
        return out.clone() if self.lin_root is None else out + self.lin_root(own)

    def attention_weights(
        self,
        x: Tensor,
        edge_index: Tensor | Graph | Mask,
        edge_attr: Tensor | None = None,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        *,
        nodes: Tensor | Sequence[int],
    ) -> tuple[Tensor, Tensor]:
        """What `nodes` attend to: [2, Z] pairs of attended and attending node, [Z, H] weights."""
        mask = self._mask(x, edge_index, edge_weight, batch)
        q, k = self._split(self.lin_query(mask.select(x))), self._split(self.lin_key(x))
        edges = self._edges(edge_attr, mask.graph) if _follows_edges(mask) else None
        return attention_weights(q, k, mask, nodes, self.features, edge_features=edges)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, heads={self.heads}"

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_last_graph": None}

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (self.heads, self.out_channels))

    def _mask(
        self, x: Tensor, given: Tensor | Graph | Mask, weight: Tensor | None, batch: Tensor | None
    ) -> Mask:
        check_rows("x", x, None, self.in_channels)
        if x.dtype != self.lin_key.weight.dtype and not torch.is_autocast_enabled(x.device.type):
            raise TypeError(f"x has dtype {x.dtype}, but the layer {self.lin_key.weight.dtype}")
        if isinstance(given, Graph | Mask):
            if weight is not None or batch is not None:
                raise ValueError("edge_weight and batch belong in the Graph, not beside it")
        else:
            given = self._graph(given, x.shape[0], weight, batch)
        mask = self.kernel(given) if isinstance(given, Graph) else given
        if not isinstance(mask, Mask):
            raise TypeError(f"kernel must return a mask of gkat.masks, not {type(mask).__name__}")
        check_rows("x", x, mask.shape[1], self.in_channels)
        return mask

    @torch.compiler.disable
    def _graph(
        self, edge_index: Tensor, nodes: int, weight: Tensor | None, batch: Tensor | None
    ) -> Graph:
        """The last call's graph if it is equal in every value, so that its mask is reused."""
        if isinstance(weight, Tensor) and weight.requires_grad:
            return Graph(edge_index, nodes, weight, batch)
        graph = self._last_graph
        if graph is None or not graph.was_made_of(edge_index, nodes, weight, batch):
            graph = self._last_graph = Graph(edge_index, nodes, weight, batch)
        return graph

    def _edges(self, edge_attr: Tensor | None, graph: Graph) -> Tensor | None:
        if edge_attr is None:
            return None
        if self.lin_edge is None or self.edge_dim is None:
            warnings.warn(
                "edge_attr is ignored, as this GKATConv was built without edge_dim. Set edge_dim "
                "to use edge features, or pass weights as edge_weight=.",
                stacklevel=2,
            )
            return None
        if isinstance(edge_attr, Tensor) and edge_attr.dim() == 1:
            edge_attr = edge_attr[:, None]
        check_rows("edge_attr", edge_attr, graph.edge_index.shape[1], self.edge_dim)
        return self._split(self.lin_edge(edge_attr))


def _follows_edges(mask: Mask) -> bool:
    return isinstance(mask, SparseMask) and mask.edges is not None


def _linear(name: str, width: int, out: int, bias: bool) -> nn.Linear:
    if width == -1:
        return nn.LazyLinear(out, bias)
    return nn.Linear(check_count(name, width, 1), out, bias)
