"""Estimates of the memory that a network takes, in bytes. They lean to the high side."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gkat.data import Encoded
from gkat.nn.subgraph import MaskRows, Neighbourhood

# Rows of hidden states that are alive at the peak, for the embedding, a block and its attention.
_START, _BLOCK, _ATTENTION = 8, 5, 6
_UNTRAINED = 12  # the same where no gradient is kept, whatever the depth
_EDGE, _GATES, _VISIT, _SPARSE_VALUE = 130, 200, 120, 80
_VISITS = 25  # of a node's walks, for a kernel that does not say


@dataclass(frozen=True)
class Footprint:
    channels: int
    layers: float
    kernels: list[Any]
    """One for each layer that attends."""
    parameters: int
    directions: int = 1
    per_node: int = 0
    """Bytes of further inputs and of outputs."""

    def whole_graph(self, data: Encoded, training: bool) -> int:
        states = _START + _BLOCK * self.layers * self.directions + _ATTENTION * len(self.kernels)
        visits = sum(walk_entries(kernel) or _VISITS for kernel in self.kernels)
        node = 4 * self.channels * (states if training else _UNTRAINED) + _VISIT * visits
        edge = _EDGE + (0 if data.edge_attr is None else _GATES * (self.layers if training else 1))
        return int(
            (node + self._inputs(data)) * data.num_nodes
            + edge * self.directions * data.edge_index.shape[1]
            + 4 * self.parameters * (10 if training else 1)
        )

    def mini_batch(self, data: Encoded, sources: int, layers: list[Neighbourhood]) -> int:
        """For a sample whose first layer has so many `sources`."""
        row, total = 4 * self.channels, 0
        for edges, attended, _ in layers:
            rows, columns = edges[0].matrix.pattern.shape
            total += row * (columns * (2 + len(edges)) + _BLOCK * rows)
            for matrix, attr, _ in edges:
                total += len(matrix.weight) * (_VISIT // 2 + (0 if attr is None else _GATES))
            if isinstance(attended, MaskRows):
                total += 4 * row * columns + len(attended.matrix.weight) * (_VISIT // 2)
        return int(total + sources * (3 * row + self._inputs(data)))

    def _inputs(self, data: Encoded) -> float:
        """Of a node, with the copies that dropout and joining make."""
        value = 12 if isinstance(data.x, np.ndarray) else _SPARSE_VALUE
        return data.x.size / max(data.num_nodes, 1) * value + self.per_node


def walk_entries(kernel: Any) -> int | None:
    """The most entries in a node's row, for a kernel of sampled walks."""
    steps, walks = (getattr(kernel, name, None) for name in ("steps", "walks"))
    return 1 + steps * walks if steps and walks else None
