"""The layer."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.features import Favor, FeatureMap, Features
from gkat.graph import Graph, check_count
from gkat.kernels import RandomWalk
from gkat.kernels.base import check_number
from gkat.masks import Mask
from gkat.nn.edge_forms import in_form_of, is_pair, read_edges
from gkat.nn.inputs import check_rows, linear
from gkat.nn.masking import Masking
from gkat.nn.message_passing import PyGLayer
from gkat.nn.scope import Scope
from gkat.ops.pages import add, huge_pages

Pair = tuple[Tensor, Tensor]


class GKATConv(PyGLayer):
    """Multi-hop graph attention in linear time, called like a PyG layer.

        y_i = attention(W_q x, W_k x, W_v x, kernel(graph), features)_i + W_root x_i

    It is PyG's TransformerConv with a graph kernel in place of the adjacency, and takes the same
    arguments. Batches stay packed: nothing is padded, and no graph affects another.

    Args:
        in_channels: The width of `x`, or -1 to take it from the first call. A pair gives the
            sources' width and the targets'.
        out_channels: The width of one head.
        heads: The number of heads.
        concat: Join the heads, or else average them.
        beta: Mix `W_root x_i` and the attention by a learned gate, instead of adding them.
        dropout: The probability that a head ignores a node's value in training. Linear attention
            has no single weights to drop, so a node is dropped for all that attend to it.
        edge_dim: The width of `edge_attr`. Under a mask that follows the edges, edge features add
            to keys and values. Under any other, `mean_j relu(v_j + W_e e_ji)` over the sources j
            is added to the output.
        bias: Whether the projections have biases.
        root_weight: Whether to add `W_root x_i`.
        kernel: Turns a `Graph` into a mask; `RandomWalk()` by default.
        features: A feature map, or None for exact softmax. "auto" is exact softmax for a sparse
            kernel and `Favor` for any other.
        aggr: Only "add", or "sum".
        flow: With "target_to_source", the first row of `edge_index` attends to the second.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        beta: bool = False,
        dropout: float = 0.0,
        edge_dim: int | None = None,
        bias: bool = True,
        root_weight: bool = True,
        *,
        kernel: Callable[[Graph], Mask] | None = None,
        features: Features | Literal["auto"] | None = "auto",
        aggr: str = "add",
        flow: str = "source_to_target",
    ) -> None:
        super().__init__(aggr, flow)
        self.in_channels: Any = in_channels
        self._widths = _both(in_channels)
        self.out_channels = check_count("out_channels", out_channels, 1)
        self.heads, self.concat, self.edge_dim = check_count("heads", heads, 1), concat, edge_dim
        self.root_weight, self.beta = root_weight, beta and root_weight
        self.dropout = check_number("dropout", dropout, "[0, 1]")
        self.kernel = RandomWalk() if kernel is None else kernel
        if features == "auto":
            features = None if getattr(self.kernel, "sparse", False) else Favor(out_channels)
        for name, part in (("kernel", self.kernel), ("features", features)):
            if part is not None and (isinstance(part, type) or not callable(part)):
                raise TypeError(f"{name} must be a module or a function, not {part!r}")
        self.features: Any = features

        (source, target), width = self._widths, heads * out_channels
        self.lin_query, self.lin_key, self.lin_value = (
            linear("in_channels", own, width, bias) for own in (target, source, source)
        )
        root = width if concat else out_channels
        self.lin_root = linear("in_channels", target, root, bias) if root_weight else None
        self.lin_edge = None if edge_dim is None else linear("edge_dim", edge_dim, width, False)
        self.lin_beta = nn.Linear(3 * root, 1, bias=False) if self.beta else None
        self._masking = Masking()

    def reset_parameters(self) -> None:
        for module in self.modules():
            if module is not self and hasattr(module, "reset_parameters"):
                module.reset_parameters()  # type: ignore[operator]

    def forward(
        self,
        x: Tensor | Pair,
        edge_index: Tensor | Graph | Mask,
        edge_attr: Tensor | None = None,
        edge_weight: Tensor | bool | None = None,
        batch: Tensor | Pair | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        """Returns [N, heads · out_channels], or [N, out_channels] without `concat`.

        Args:
            x: [N, in_channels], or a pair of sources and targets for a bipartite graph.
            edge_index: [2, E]; or a sparse `adj_t` with a row for each target; or a `Graph`, which
                keeps what the kernel prepares; or a mask.
            edge_attr: [E, edge_dim].
            edge_weight: [E], non-negative. A bool in this place is `return_attention_weights`.
            batch: [N], or a pair. Kernels that do not follow paths, and anchors, need it to part
                the graphs.
            return_attention_weights: As in PyG, any bool makes the result `out, (pairs, weights)`.
                The edges come first, and then every other pair that has a weight.
        """
        if isinstance(edge_weight, bool):
            edge_weight, return_attention_weights = None, edge_weight
        returns, hooked = return_attention_weights is not None, len(self._message_forward_hooks) > 0
        scope, source, target, edges = self._read(
            x, edge_index, edge_attr, edge_weight, batch, listed=returns or hooked
        )
        if self.training and isinstance(self.features, FeatureMap):
            self.features.step()
        q, k, v, root = self._project(source, target)
        if self.training and self.dropout:
            v = v * F.dropout(torch.ones_like(v[..., :1]), self.dropout)

        out = scope.attend(q, k, v, edges, self.features)
        if returns or hooked:
            pairs, weights = scope.all_weights(q, k, edges, self.features)
        if hooked:
            own = weights[: scope.num_edges]
            sent = scope.messages(v, edges, own).flatten(1)
            change = self._split(self._hooked(sent, own) - sent)
            out = out.index_add(0, pairs[1, : scope.num_edges], change.to(out.dtype))
        out = self._with_root(out.flatten(1) if self.concat else out.mean(1), root)
        if not returns:
            return out
        return out, in_form_of(edge_index, pairs, weights, scope.num_edges, self._is_turned)

    def attention_weights(
        self,
        x: Tensor | Pair,
        edge_index: Tensor | Graph | Mask,
        edge_attr: Tensor | None = None,
        edge_weight: Tensor | None = None,
        batch: Tensor | Pair | None = None,
        *,
        nodes: Tensor | Sequence[int],
    ) -> tuple[Tensor, Tensor]:
        """What `nodes` attend to: [2, Z] pairs of attended and attending node, [Z, H] weights."""
        scope, source, target, edges = self._read(
            x, edge_index, edge_attr, edge_weight, batch, listed=True
        )
        q, k = self._split(self.lin_query(target)), self._split(self.lin_key(source))
        return scope.weights(q, k, edges, self.features, nodes)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, heads={self.heads}"

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_masking" not in state:  # pickled by the first release
            PyGLayer.__init__(self, "add", "source_to_target")
            self._widths, self._masking = (state["in_channels"],) * 2, Masking()
            self.root_weight, self.beta = "lin_root" in state["_modules"], False
            self.lin_beta = None
        super().__setstate__(state)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """TransformerConv's name for the root weight is `lin_skip`. It has one even if unused."""
        for name in ("weight", "bias"):
            skip = state.pop(f"{prefix}lin_skip.{name}", None)
            if skip is not None and self.lin_root is not None:
                state[f"{prefix}lin_root.{name}"] = skip
        super()._load_from_state_dict(state, prefix, *rest)

    def _project(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor, Any]:
        """q, k and v by head, and `W_root x` or None."""
        with huge_pages(source):
            q, k, v = self.lin_query(target), self.lin_key(source), self.lin_value(source)
            root = None if self.lin_root is None else self.lin_root(target)
        return self._split(q), self._split(k), self._split(v), root

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (self.heads, self.out_channels))

    def _with_root(self, out: Tensor, root: Tensor | None) -> Tensor:
        if root is None:
            return out.clone()  # the backward pass reads it, and callers may change ours in place
        if self.lin_beta is None:
            return add(out, root)
        gate = self.lin_beta(torch.cat([out, root, out - root], 1)).sigmoid()
        return out + gate * (root - out)

    def _read(
        self, x: Any, given: Any, edge_attr: Any, weight: Any, batch: Any, listed: bool
    ) -> tuple[Scope, Tensor, Tensor, Tensor | None]:
        """The checked arguments: the scope, the sources' and targets' rows, and the edge terms."""
        source, target = x if is_pair(x) else (x, x)
        sizes = self._count_nodes(source, target, is_pair(x))
        if isinstance(given, Graph | Mask):
            self._check_prepared(len(sizes) == 2, weight, batch)
            mask, sources = self._masking.of_prepared(self.kernel, given), None
            check_rows("x", source, mask.shape[1], self._widths[0])
        else:
            edges, edge_attr = read_edges(given, edge_attr, weight, batch, sizes, self._is_turned)
            traced = not (listed or self.explain)
            mask, sources = self._masking.of_edges(self.kernel, edges, traced), edges.sources
        scope = Scope.of(mask, sources)
        if self.explain:
            scope = scope.explained(self.kernel, mask, self._explainers_mask(scope.num_edges))
        return scope, source, mask.select(target), self._edge_terms(edge_attr, scope.num_edges)

    def _count_nodes(self, source: Tensor, target: Tensor, paired: bool) -> tuple[int, ...]:
        """Of the nodes, or of the sources and the targets."""
        if not paired and self._widths[0] == self._widths[1]:
            self._check_nodes("x", source, self._widths[0])
        else:
            self._check_nodes("x[0]", source, self._widths[0])
            self._check_nodes("x[1]", target, self._widths[1])
        return (source.shape[0], target.shape[0]) if paired else (source.shape[0],)

    def _check_nodes(self, name: str, x: Tensor, width: int) -> None:
        check_rows(name, x, None, width)
        dtype = self.lin_key.weight.dtype
        if x.dtype != dtype and not torch.is_autocast_enabled(x.device.type):
            raise TypeError(f"{name} has dtype {x.dtype}, but the layer {dtype}")

    def _check_prepared(self, bipartite: bool, weight: Any, batch: Any) -> None:
        if weight is not None or batch is not None:
            raise ValueError("edge_weight and batch belong in the Graph, not beside it")
        if bipartite or self._is_turned:
            use = "A pair for x" if bipartite else "flow='target_to_source'"
            raise ValueError(f"{use} needs edge_index, not a Graph or a mask")
        # Whatever else reads that graph, as the other parts of gkat's networks do, would go unseen.
        if self.explain or len(self._message_forward_hooks) > 0:
            raise ValueError(
                "PyG's edge masks and message hooks need a layer that is called with edge_index, "
                "not with a Graph or a mask. Set the layer's explain = False to leave it out. "
                "gkat's own networks are explained by gkat.Model.explain."
            )

    def _edge_terms(self, edge_attr: Tensor | None, edges: int) -> Tensor | None:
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
        check_rows("edge_attr", edge_attr, edges, self.edge_dim)
        return self._split(self.lin_edge(edge_attr))


def _both(width: Any) -> tuple[int, int]:
    """The sources' and the targets'."""
    return (width[0], width[1]) if is_pair(width) else (width, width)
