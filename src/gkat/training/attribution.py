"""How much each node counts in one output row of one network, in three senses.

Each function runs the network on `batch`, which holds one row, and watches it through hooks.
It takes a copy that no other thread is using.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gkat.functional import attention
from gkat.graph import Graph
from gkat.nn import GKAT, GKATConv, Graphormer
from gkat.training.batches import Batch


@torch.no_grad()
def attention_by_layer(
    network: nn.Module, batch: Batch, labels: Tensor | None
) -> dict[int, Tensor]:
    """[N, H] weights for each layer that attends, numbered from 1. Graphormer has N + 1 nodes.

    They are a node's own row of the attention matrix. For a graph they are the row of the
    virtual node that is read out, or failing that the mean over all its nodes' rows.
    """
    layers, weights = _attending(network), {}

    def record(conv: Any, given: tuple[Any, ...]) -> None:
        x, structure = given
        if batch.pick is None and not isinstance(network, Graphormer):
            weights[layers[conv]] = _received(conv, x, structure)
            return
        query = batch.graph.num_nodes if batch.pick is None else int(batch.pick)
        pairs, values = conv.attention_weights(x, structure, nodes=[query])
        blank = values.new_zeros(x.shape[0], conv.heads)
        weights[layers[conv]] = blank.index_add(0, pairs[0], values)

    for conv in layers:
        conv.register_forward_pre_hook(record)
    batch.whole(network, labels)
    return weights


@torch.enable_grad()
def smoothing_weights(network: GKAT, batch: Batch, labels: Tensor | None) -> tuple[Tensor, Tensor]:
    """The node's [N] row of the smoothing matrix, and the [N, outputs] that it weighs."""
    own: list[Tensor] = []
    network.head.register_forward_hook(lambda _, __, output: own.append(output))
    batch.whole(network, labels)
    # The gradient of a linear map is its transpose, so one pass back gives a whole row.
    probe = own[0].new_zeros(len(own[0]), 1, requires_grad=True)
    (row,) = torch.autograd.grad(batch.picked(network.smoothed(probe, batch.graph)).sum(), probe)
    return row[:, 0], own[0]


@torch.enable_grad()
def influences(
    network: GKAT, batch: Batch, labels: Tensor | None, directions: Sequence[Tensor]
) -> Tensor:
    """[N, directions] gradient × input, at the first hidden state, which holds all of a node's
    inputs: how fast `output · direction` grows as that state is scaled up."""
    states: list[Tensor] = []
    network.embedding.register_forward_hook(lambda _, __, h: states.append(h.requires_grad_()))
    output = batch.through(network, labels)[0]
    columns = []
    for direction in directions:
        (slope,) = torch.autograd.grad(output, states, direction.to(output), retain_graph=True)
        columns.append((slope * states[0].detach()).sum(1))
    return torch.stack(columns, 1)


def _attending(network: nn.Module) -> dict[GKATConv, int]:
    convs: list[Any] = [part for part in network.modules() if isinstance(part, GKATConv)]
    if isinstance(network, GKAT):
        convs = [block.conv for block in network.blocks]
    return {conv: number for number, conv in enumerate(convs, 1) if conv is not None}


def _received(conv: GKATConv, x: Tensor, graph: Graph) -> Tensor:
    """The column means of |attention|. It is linear in the values, so no pair need be listed."""
    q, k = (lin(x).unflatten(1, (conv.heads, -1)) for lin in (conv.lin_query, conv.lin_key))
    mask = conv.kernel(graph).abs()
    with torch.enable_grad():
        v = q.new_ones(len(q), conv.heads, 1, requires_grad=True)
        (sums,) = torch.autograd.grad(attention(q, k, v, mask, conv.features).sum(), v)
    return sums[..., 0].clamp(min=0) / len(q)
