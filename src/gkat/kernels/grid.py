"""The kernel for sequences and images."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gkat.errors import InputError
from gkat.graph import Graph, check_count
from gkat.kernels.base import Kernel, check_graph, widened
from gkat.masks.toeplitz import ToeplitzMask


class Grid(Kernel):
    """A learned, positive weight for each offset on a line or a grid: block-Toeplitz, by FFT.

    The nodes of each graph are the grid's cells in row-major order; edges are not read. Along the
    first axis a graph may have any length, and offsets beyond `shape` take the outermost weight.

    Args:
        shape: A length, `(height, width)`, or more axes.
        heads: The layer's number of heads; 1 gives all heads the same mask.

    Attributes:
        log_weight: [heads, 2·height − 1, 2·width − 1], by the key's position less the query's,
            with offset 0 in the middle. At first it falls with distance, faster for earlier heads.
    """

    def __init__(self, shape: int | Sequence[int], heads: int = 1) -> None:
        super().__init__()
        sides = shape if isinstance(shape, Sequence) and len(shape) else [shape]
        self.shape = tuple(check_count("shape", side, 1) for side in sides)
        self.heads = check_count("heads", heads, 1)
        self.log_weight = nn.Parameter(torch.empty(heads, *(2 * side - 1 for side in self.shape)))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        offsets = torch.meshgrid([torch.arange(1.0 - s, s) for s in self.shape], indexing="ij")
        distance = torch.stack(offsets).norm(dim=0)
        slopes = 2 ** -torch.linspace(0.5, 4, self.heads)
        self.log_weight.copy_(torch.stack([-slope * distance for slope in slopes]).clamp(min=-30))

    def forward(self, graph: Graph) -> ToeplitzMask:
        check_graph(graph)
        groups = graph.prepared(("grid", self.shape), lambda: self._groups(graph))
        return ToeplitzMask(graph, widened(self.log_weight, graph).exp(), groups)

    def _groups(self, graph: Graph) -> tuple[Tensor, ...]:
        row = math.prod(self.shape[1:])
        if (graph.sizes % row).any():
            size = int(graph.sizes[graph.sizes % row != 0][0])
            raise InputError(
                f"A graph of {size} nodes does not fill rows of {row} cells on a grid of shape "
                f"{self.shape}. Check the shape, and pass batch for several images."
            )
        nodes, starts = graph.batch.argsort(stable=True), graph.sizes.cumsum(0) - graph.sizes
        return tuple(
            nodes[starts[graph.sizes == size, None] + torch.arange(size, device=graph.device)]
            for size in graph.sizes.unique().tolist()
            if size
        )
