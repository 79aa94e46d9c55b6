"""Estimates of the memory that a pass takes, in bytes. They lean to the high side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from gkat.data import Encoded
from gkat.nn import GKAT, GKATConv
from gkat.nn.embedding import LABEL_HOPS

# Rows of hidden states that are alive at the peak, for the embedding, a block and its attention.
_START, _BLOCK, _ATTENTION = 8, 5, 6
_UNTRAINED = 12  # the same where no gradient is kept, whatever the depth
_EDGE, _GATES, _VISIT, _SPARSE_VALUE = 130, 200, 120, 80
_VISITS = 25  # of a node's walks, for a kernel that does not say


def whole_graph_bytes(network: nn.Module, data: Encoded, training: bool) -> int:
    convs = [part for part in network.modules() if isinstance(part, GKATConv)]
    visits = sum(_visits(conv.kernel) for conv in convs)
    channels, layers, sides = max((c.in_channels for c in convs), default=64), len(convs), 1
    if isinstance(network, GKAT):
        channels, layers, sides = (
            network.head.in_features,
            len(network.blocks),
            1 + network.directed,
        )
    states = _START + _BLOCK * layers * sides + _ATTENTION * len(convs) if training else _UNTRAINED
    node = 4 * channels * states + _VISIT * visits + _input_bytes(network, data)
    edge = _EDGE + (0 if data.edge_attr is None else _GATES * (layers if training else 1))
    weights = 4 * sum(p.numel() for p in network.parameters()) * (10 if training else 1)
    return int(node * data.num_nodes + edge * sides * data.edge_index.shape[1] + weights)


def batch_bytes(network: GKAT, data: Encoded, nodes: int, layers: Sequence[Any]) -> int:
    """For the `layers` of a sample whose first has so many `nodes`."""
    row, total = 4 * network.head.in_features, 0
    for hops, walks in layers:
        rows, columns = hops[0].matrix.pattern.shape
        total += row * (columns * (2 + len(hops) + 4 * (walks is not None)) + _BLOCK * rows)
        for matrix, edge_attr in [*hops, *[walks] * (walks is not None)]:
            total += len(matrix.weight) * (_VISIT // 2 + _GATES * (edge_attr is not None))
    return int(total + nodes * (3 * row + _input_bytes(network, data)))


def _input_bytes(network: nn.Module, data: Encoded) -> float:
    """Of a node's features and labels, with the copies that dropout and joining make."""
    dense = isinstance(data.x, np.ndarray)
    size = data.x.size / max(data.num_nodes, 1) * (12 if dense else _SPARSE_VALUE)
    if not isinstance(network, GKAT):
        return size
    labels = network.embedding.label_dim * (1 + LABEL_HOPS * (1 + network.directed))
    return size + 10 * labels + 12 * network.head.out_features


def _visits(kernel: Any) -> int:
    steps, walks = (getattr(kernel, name, None) for name in ("steps", "walks"))
    return 1 + steps * walks if steps and walks else _VISITS
