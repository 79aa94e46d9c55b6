"""A mask stored as one weight for each offset on a grid."""

import math

import torch
from torch import Tensor

from gkat.graph import Graph, rank_in_group
from gkat.masks import blocks
from gkat.masks.base import Entries, pairs_within
from gkat.ops.blocks.toeplitz import toeplitz_sums
from gkat.ops.toeplitz import toeplitz_product

_WITHOUT_FLOAT64 = ("mps",)  # the FFT needs it, so these devices leave that to the CPU


class ToeplitzMask(blocks.BlockMask):
    """`T(i, j) = table[position(j) − position(i)]`, multiplied by FFT.

    Args:
        table: [1 or H, 2·s₀ − 1, 2·s₁ − 1, ...] for a grid of shape s, with offset 0 in the
            middle. Along the first axis a graph may have any length: longer offsets take the
            outermost weight.
        groups: For each size of graph, its [graphs, size] nodes in row-major order.
    """

    widens = False

    def __init__(self, graph: Graph, table: Tensor, groups: tuple[Tensor, ...]) -> None:
        super().__init__(graph, len(table) if len(table) > 1 else None, table.dtype)
        self._weight, self._groups = table, groups
        self._structure = groups if self.shape[1] >= blocks.LEAST_NODES * len(groups) else ()
        self._place = graph.prepared("places", lambda: rank_in_group(graph.batch))
        self._inner = [(side + 1) // 2 for side in table.shape[2:]]
        largest = max([1] + [nodes.shape[1] for nodes in groups])
        self.noise = table.detach().flatten(1).amax(1) * (2e-16 * largest**0.5)

    def _block_sums(self, phi_q: Tensor, phi_k: Tensor, v: Tensor, weight: Tensor) -> blocks.Sums:
        return toeplitz_sums(phi_q, phi_k, v, weight, list(self._structure))

    def _product(self, x: Tensor, transpose: bool) -> Tensor:
        if not self._groups:
            return x * self._weight.sum()
        parts = [self._convolve(x[nodes], transpose).flatten(0, 1) for nodes in self._groups]
        places = torch.cat([nodes.flatten() for nodes in self._groups])
        return x.new_zeros(x.shape).index_copy(0, places, torch.cat(parts))

    def _convolve(self, x: Tensor, transpose: bool) -> Tensor:
        """For [graphs, size, H, C] x."""
        shape = [x.shape[1] // math.prod(self._inner), *self._inner]
        table = self._weight[
            :, self._along_first(torch.arange(1 - shape[0], shape[0], device=x.device))
        ]
        if transpose:
            table = table.flip(list(range(1, table.dim())))
        place = "cpu" if x.device.type in _WITHOUT_FLOAT64 else x.device
        out = toeplitz_product(x.to(place).permute(0, 2, 3, 1).unflatten(3, shape), table.to(place))
        return out.flatten(3).permute(0, 3, 1, 2).to(x.device)

    def _along_first(self, offset: Tensor) -> Tensor:
        reach = self._weight.shape[1] // 2
        return offset.clamp(-reach, reach) + reach

    def _read(self, nodes: Tensor, others: Tensor) -> Tensor:
        """[1 or H, ...] entries read off the table, without the FFT's noise."""
        here, there, index = self._place[nodes], self._place[others], []
        for side in reversed(self._inner):
            index.append(there % side - here % side + side - 1)
            here, there = here // side, there // side
        where: tuple = slice(None), self._along_first(there - here), *reversed(index)
        return self._weight[where]

    def to_dense(self) -> Tensor:
        batch, nodes = self.graph.batch, self.row_nodes()[:, None]
        everyone = torch.arange(self.shape[1], device=batch.device)
        dense = self._read(nodes, everyone) * (batch[nodes] == batch)
        return dense if self.heads else dense[0]

    def entries(self) -> Entries:
        nodes = self.row_nodes()
        row, col = pairs_within(self.graph, nodes)
        return Entries(row, col, self._read(nodes[row], col).T)
