"""The gkat network's first layer: features, structure and known labels become one vector."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.weak import WeakTensorKeyDictionary

from gkat.graph import Graph
from gkat.nn.dropout import dropout
from gkat.nn.hops import directions, neighbour_mean
from gkat.nn.inputs import check_rows
from gkat.nn.neighbours import incoming_mean, wide
from gkat.nn.quantiles import QuantileEmbedding
from gkat.nn.structure import structure, structure_width
from gkat.ops.products import spmm
from gkat.ops.sparse import Pattern, SparseMatrix

LABEL_HOPS = 3
_CLIP = 6.0
_TINY = 1e-8
_matrices = WeakTensorKeyDictionary()  # Sorting sparse features costs more than multiplying them.


class Embedding(nn.Module):
    """`relu` of a linear map of all that is known of a node before any layer has run."""

    scale: Tensor
    mean: Tensor
    factor: Tensor

    def __init__(
        self,
        in_channels: int,
        channels: int,
        input_dropout: float,
        spared: int,
        steps: int,
        label_dim: int,
        edge_dim: int,
        directed: bool,
        numeric: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.input_dropout, self.steps, self.directed = input_dropout, steps, directed
        self.label_dim, self.first_spared = label_dim, in_channels - spared if spared else None
        sides = 1 + directed
        structural = structure_width(steps, directed) + sides * edge_dim
        bound = 3 * max(in_channels, 1) ** -0.5
        self.weight = nn.Parameter(torch.empty(in_channels, channels).uniform_(-bound, bound))
        self.lin_structure = nn.Linear(structural, channels)
        if in_channels:  # Beside features, structure has to earn its weight.
            nn.init.zeros_(self.lin_structure.weight)
            nn.init.zeros_(self.lin_structure.bias)
        spread = label_dim * (1 + sides * LABEL_HOPS)
        self.lin_labels = nn.Linear(spread, channels, bias=False) if label_dim else None
        self.quantiles = QuantileEmbedding(numeric, channels) if len(numeric) else None
        self.register_buffer("scale", torch.ones(()))
        self.register_buffer("mean", torch.zeros(structural))
        self.register_buffer("factor", torch.ones(structural))

    @torch.no_grad()
    def fit_scales(self, x: Tensor | None, structural: Tensor) -> None:
        """Rows of features get a length of about 1, and each structural input unit variance."""
        if not len(structural):
            return
        if x is not None:
            values = x if x.layout == torch.strided else _as_matrix(x).weight
            length = float(torch.linalg.vector_norm(values)) / len(structural) ** 0.5
            self.scale.fill_(1 / length if length > _TINY else 1.0)
            if self.quantiles is not None:
                self.quantiles.fit(x)
        spread, mean = torch.std_mean(structural, 0, correction=0)
        self.mean.copy_(mean)
        # A column that is constant here keeps its scale, as it may vary in other graphs.
        self.factor.copy_(torch.where(spread > _TINY + 1e-5 * mean.abs(), 1 / spread, 1.0))

    def forward(self, x: Tensor | None, structural: Tensor, spread: Tensor | None) -> Tensor:
        """For any nodes, given their rows of `structure` and of `spread_labels`."""
        out = self._structural(structural)
        shape = (structural.shape[0], self.weight.shape[0])
        if (x is None and shape[1]) or (x is not None and x.shape != shape):
            raise ValueError(
                f"x must have shape {list(shape)}, not {x if x is None else [*x.shape]}"
            )
        if x is not None and shape[1]:
            out = out + self._features(x)
            if self.quantiles is not None:
                out = out + self.quantiles(x)
        if spread is not None and self.lin_labels is not None:
            out = out + self.lin_labels(spread)
        return F.relu(out)

    def _structural(self, structural: Tensor) -> Tensor:
        structural = (structural - self.mean) * self.factor
        return self.lin_structure(structural.clamp(-_CLIP, _CLIP).to(self.weight.dtype))

    def _features(self, x: Tensor, gains: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """`gains` are a table of factors for the columns, and each node's row in it."""
        if x.dtype != self.weight.dtype and not torch.is_autocast_enabled(x.device.type):
            raise TypeError(f"x has dtype {x.dtype}, but the model {self.weight.dtype}")
        if x.layout == torch.strided:
            columns = torch.arange(x.shape[1], device=x.device)
            x = x if gains is None else x * gains[0].index_select(0, gains[1])
            return self._dropped(x, columns) @ (self.weight * self.scale)
        pattern, values = _as_matrix(x)
        if gains is not None:
            values = values * gains[0][gains[1][pattern.row()], pattern.col, None]
        values = self._dropped(values, pattern.col[:, None]) * self.scale
        product = spmm(SparseMatrix(pattern, values), wide(self.weight)[:, None])
        return product[:, 0].to(self.weight.dtype)

    def _dropped(self, values: Tensor, columns: Tensor) -> Tensor:
        out = dropout(values, self.input_dropout, self.training)
        return out if self.first_spared is None else out.where(columns < self.first_spared, values)

    def structure(self, graph: Graph, edge_attr: Tensor | None) -> Tensor:
        key = "structure", self.steps, self.directed
        structural = graph.prepared(key, lambda: structure(graph, self.steps, self.directed))
        if edge_attr is None:
            return structural
        means = [incoming_mean(edge_attr, side) for side in directions(graph, self.directed)]
        return torch.cat([structural, *means], 1)

    def spread_labels(self, labels: Tensor, graph: Graph) -> Tensor:
        """The labels, beside their means over one hop, two and so on, in each direction."""
        if self.lin_labels is None:
            raise ValueError("labels are given, but the model was built without label_dim")
        check_rows("labels", labels, graph.batch.shape[0], self.label_dim)
        spread = [labels]
        for side in directions(graph, self.directed):
            for hop in range(LABEL_HOPS):
                spread.append(neighbour_mean(spread[-1] if hop else labels, side))
        return torch.cat(spread, 1)


@torch.compiler.disable
def _as_matrix(x: Tensor) -> SparseMatrix:
    entries = x.to_sparse_coo().coalesce()
    # A tensor of inference mode has no version to tell of a change.
    steady = entries is x and not x.is_inference()
    version, pattern = _matrices.get(x, (None, None))
    if not steady or version != x._version:
        with torch.inference_mode(False):
            row, col = entries.indices().clone()
            pattern = Pattern.of(row, col, (x.shape[0], x.shape[1]))[0]
        if steady:
            _matrices[x] = x._version, pattern
    return SparseMatrix(pattern, entries.values()[:, None])
