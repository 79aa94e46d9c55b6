"""Attention over the labelled nodes: similar nodes nearby, and what they turned out to be."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.graph import Graph, check_count
from gkat.kernels.base import check_graph, check_number
from gkat.kernels.label_walk import PACE, LabelWalk
from gkat.nn.dropout import dropout
from gkat.nn.inputs import check_rows
from gkat.nn.neighbours import wide
from gkat.ops.products import edge_dots
from gkat.ops.softmax import sparse_attention
from gkat.ops.softmax.reference import sparse_softmax
from gkat.ops.sparse import SparseMatrix

KEY_WIDTH, VALUE_WIDTH = 14, 8  # Two more numbers fill a key to one vector.
_LOGITS_A_PROBABILITY = 4.0  # the inverse of the logistic function's steepest slope
_BLIND = 0.1
_KEY_SPREAD = 0.2


class LabelAttention(nn.Module):
    """Corrects a prediction `g` by the errors that it makes on similar labelled nodes nearby.

        w_ij ∝ exp(−|k_i − k_j|² / 2) T(i, j),  over labelled j ≠ i,  with Σ_j w_ij + c_i = 1
        out_i = g_i + Σ_j w_ij (y_j − g_j) + MLP(x_i, Σ_j w_ij [x_j − x_i, y_j, y_j − g_j])

    T weighs the labelled nodes that random walks from `i` meet first, and the learned `c` shrinks
    thin evidence. For classes, `y_j − g_j` is the one-hot label less the probabilities.
    **A node never attends to itself**, so train on all the labels that you pass, with none hidden.
    Make it the last layer: any message passing after it would hand a node its own label.

    Args:
        in_channels: The width of `x`, and of `keys`.
        out_channels: The number of classes, or 1 for a number; a list of them for several targets.
        heads: Each has its own keys, and learns how far to look.
        neighbours: The most labelled nodes that a node attends to.
        dropout: The probability that a head ignores one of them in training. If it is above 0, a
            tenth of the nodes also ignore them all, so that the layer serves unlabelled graphs.
        seed: Of the walks; by default a draw from torch's generator.
    """

    factors: Tensor
    key_scale: Tensor  # 0 until it is fitted

    def __init__(
        self,
        in_channels: int,
        out_channels: int | Sequence[int],
        heads: int = 2,
        *,
        neighbours: int = 32,
        dropout: float = 0.5,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        each = out_channels if isinstance(out_channels, Sequence) else [out_channels]
        self.widths = [check_count("out_channels", width, 1) for width in each]
        self.in_channels = channels = check_count("in_channels", in_channels, 1)
        self.heads, width = check_count("heads", heads, 1), check_count("targets", sum(each), 1)
        self.label_dim = sum(max(own, 2) for own in self.widths)
        self.dropout = check_number("dropout", dropout, "[0, 1)")
        self.kernel = LabelWalk(heads, check_count("neighbours", neighbours, 1), seed)
        self.lin_key = nn.Linear(channels, heads * KEY_WIDTH, bias=False)
        self.lin_value = nn.Linear(channels, heads * VALUE_WIDTH, bias=False)
        self.lin_label = nn.Linear(self.label_dim, heads * VALUE_WIDTH, bias=False)
        self.lin_own = nn.Linear(channels, channels)
        self.lin_attended = nn.Linear(heads * (VALUE_WIDTH + 1 + width), channels)
        self.lin_out = nn.Linear(channels, width)
        self.log_sharpness, self.mix = (nn.Parameter(torch.empty(heads)) for _ in range(2))
        self.register_buffer("factors", torch.ones(width))
        self.register_buffer("key_scale", torch.zeros(()))
        self._start_as_kernel_regression()

    def reset_parameters(self) -> None:
        for part in self.children():
            part.reset_parameters()  # type: ignore[operator]
        self._start_as_kernel_regression()

    @torch.no_grad()
    def _start_as_kernel_regression(self) -> None:
        for zeros in (self.lin_out.weight, self.lin_out.bias, self.log_sharpness, self.key_scale):
            zeros.zero_()
        self.mix.fill_(1 / self.heads)
        self.factors.fill_(1)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | Graph,
        y: Tensor,
        prediction: Tensor | None = None,
        *,
        keys: Tensor | None = None,
    ) -> Tensor:
        """Returns [N, out_channels] numbers or logits, the targets side by side.

        Args:
            x: [N, in_channels].
            edge_index: [2, E]; or a `Graph`, which has weights and keeps the walks between calls.
            y: [N] or [N, targets] training labels. An unknown one is NaN, or for classes also -1.
                Numbers should be standardised.
            prediction: `g`, shaped as the result; zeros by default.
            keys: What similarity is judged by; `x` by default. A node's own features, before any
                message passing, overfit less. Their scale is taken from the first training call.
        """
        labels, rows = self._prepared(x, edge_index, y, keys)
        if prediction is None:
            prediction = x.new_zeros(len(x), sum(self.widths))
        check_rows("prediction", prediction, len(x), sum(self.widths))
        projected = self._scaled(x if keys is None else keys, fit=self.training)
        return self.attend(x, projected, prediction, labels, rows)

    def attention_weights(
        self, x: Tensor, edge_index: Tensor | Graph, y: Tensor, *, keys: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """[2, Z] pairs of attended and attending node, and their [Z, H] weights `w`.

        A node's pair with itself holds `c`, the weight that stays with its own prediction.
        """
        _, rows = self._prepared(x, edge_index, y, keys)
        return self.weights_of(self._scaled(x if keys is None else keys, fit=False), rows)

    # What follows serves the gkat network, whose queries may be only the first of the nodes.

    def attend(
        self, x: Tensor, keys: Tensor, prediction: Tensor, labels: Tensor, rows: SparseMatrix
    ) -> Tensor:
        """For projected `keys`, `labels` as `encoded` gives them, and `rows` of the kernel."""
        count, heads = rows.pattern.shape[0], self.heads
        state = wide(self.lin_value(x)).unflatten(1, (heads, -1))
        shown = state + wide(self.lin_label(labels)).unflatten(1, (heads, -1))
        residuals, gains = self._residuals(wide(prediction), labels)
        common = F.pad(residuals, (1, 0), value=1.0)[:, None].expand(-1, heads, -1)
        with torch.autocast(x.device.type, enabled=False):
            values = F.pad(torch.cat([shown, common], 2), (0, 0, 0, 0, 0, 1))
            means, _ = sparse_attention(*self._scored(keys, count), values, self._mask(rows))
        shown, mass, residuals = means.split([VALUE_WIDTH, 1, len(gains)], 2)
        attended = torch.cat([shown - state[:count] * mass, mass, residuals], 2).flatten(1)
        hidden = F.relu(self.lin_own(x[:count]) + self.lin_attended(attended.to(x.dtype)))
        correction = (residuals * self.mix[:, None]).sum(1) * gains
        out = (prediction[:count] + correction + self.lin_out(hidden)) * self.factors
        return out.to(self.factors.dtype)

    def weights_of(self, keys: Tensor, rows: SparseMatrix) -> tuple[Tensor, Tensor]:
        q, k = self._scored(keys, rows.pattern.shape[0])
        logits = edge_dots(rows.pattern, q * q.shape[2] ** -0.5, k)
        row, col = rows.pattern.row(), rows.pattern.col
        pairs = torch.stack([col.where(col < len(keys), row), row])
        return pairs, sparse_softmax(self._mask(rows), logits)[0]

    def encoded(self, y: Tensor) -> Tensor:
        """[N, label_dim]: a class one-hot, a number as `[1, y]`, and zeros where it is unknown."""
        blocks, y = [], y.reshape(len(y), len(self.widths))
        for width, column in zip(self.widths, y.to(wide(self.mix).dtype).T[..., None], strict=True):
            known = ~column.isnan() & ((column != -1) | (width == 1))
            if width == 1:
                blocks.append(torch.cat([known, column.where(known, 0.0)], 1))
                wrong, wanted = column.isinf(), "finite"
            else:
                blocks.append(column == torch.arange(width, device=y.device))
                wrong, wanted = known[:, 0] & ~blocks[-1].any(1), f"a class from 0 to {width - 1}"
            if not torch.compiler.is_compiling() and wrong.any():
                raise ValueError(f"y holds {column[wrong].flatten()[0]:g}, which is not {wanted}")
        return torch.cat(blocks, 1).to(self.mix.dtype)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.widths}, heads={self.heads}"

    def _prepared(
        self, x: Tensor, graph: Tensor | Graph, y: Tensor, keys: Tensor | None
    ) -> tuple[Tensor, SparseMatrix]:
        check_rows("x", x, None, self.in_channels)
        check_rows("keys", x if keys is None else keys, len(x), self.in_channels)
        graph = Graph(graph, len(x)) if isinstance(graph, Tensor) else graph
        check_graph(graph)
        check_rows("x", x, graph.num_nodes, self.in_channels)
        shape = len(x), len(self.widths)
        if not isinstance(y, Tensor) or (y[:, None] if y.dim() == 1 else y).shape != shape:
            found = list(y.shape) if isinstance(y, Tensor) else type(y).__name__
            raise ValueError(f"y must be a tensor of shape {list(shape)}, not {found}")
        labels = self.encoded(y)
        return labels, self.kernel.among(graph, labels)

    def _scaled(self, keys: Tensor, fit: bool) -> Tensor:
        """Keys that lie far apart would leave the labels no weight, and so no gradient."""
        keys, scale = self.lin_key(keys), self.key_scale
        if fit and len(keys) > 1:
            fitted = (_KEY_SPREAD / keys.detach().std(0).mean()).clamp(max=1)
            scale.copy_(scale.where(scale > 0, fitted))
        return keys * scale.where(scale > 0, 1.0)

    def _scored(self, keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Queries and keys whose scaled product is `−|k_i − k_j|² / 2`, and 0 for a last key."""
        k = wide(keys).unflatten(1, (self.heads, -1)) * (PACE * self.log_sharpness).exp()[:, None]
        half = k.square().sum(2, keepdim=True) / -2
        one = torch.ones_like(half)
        q = torch.cat([k, one, half], 2)[:count] * (KEY_WIDTH + 2) ** 0.5
        return q, F.pad(torch.cat([k, half, one], 2), (0, 0, 0, 0, 0, 1))

    def _mask(self, rows: SparseMatrix) -> SparseMatrix:
        weight = self.kernel.weigh(rows.weight)
        if self.training and self.dropout:
            pattern = rows.pattern
            seeing = torch.rand(pattern.shape[0], 1, device=weight.device) >= _BLIND
            kept = dropout(weight, self.dropout, True) * seeing[pattern.row()]
            weight = kept.where(pattern.col[:, None] < pattern.shape[1] - 1, weight)
        return SparseMatrix(rows.pattern, weight)

    def _residuals(self, prediction: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """[N, width] errors, zero where a label is unknown, and what each is worth in output."""
        blocks = labels.split([max(width, 2) for width in self.widths], 1)
        errors = [
            y[:, 1:] - g * y[:, :1] if g.shape[1] == 1 else y - g.softmax(1) * y.sum(1, True)
            for g, y in zip(prediction.split(self.widths, 1), blocks, strict=True)
        ]
        gains = [1.0 if width == 1 else _LOGITS_A_PROBABILITY for width in self.widths]
        return torch.cat(errors, 1), prediction.new_tensor(np.repeat(gains, self.widths))
