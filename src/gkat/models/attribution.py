"""How much each node counts in one output row of one network, in three senses.

Most run the network on `batch`, which holds one example, and watch it through hooks. They take a
copy that no other thread is using.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gkat.functional import attention
from gkat.graph import Graph
from gkat.loaders.batch import Batch
from gkat.loaders.sampler import Sampler
from gkat.nn import GKAT, GKATConv


class Attention(NamedTuple):
    by_layer: dict[int, Tensor]
    """[N, H] weights for each layer that attends. A virtual node is node N."""
    query: Literal["node", "virtual node", "all nodes", "labels", "pair", "walks", "events"]
    """Whose row of the attention matrix they are, or the mean of whose rows. With "labels" they
    are a node's row of label attention. A pair's are "walks" if no network has learnt them.
    With "events", a node is a row of the tables in time."""
    propagated: bool = False
    """Whether APPNP propagation follows, which they leave out."""

    def by_node(self, change: Callable[[Tensor], Tensor]) -> "Attention":
        """With `change` applied to all that has a row for each node."""
        return self._replace(by_layer={i: change(own) for i, own in self.by_layer.items()})


class Propagation(NamedTuple):
    weights: Tensor
    """The node's [N] row of the APPNP matrix."""
    outputs: Tensor
    """The [N, width] outputs that it weighs."""
    rounds: int
    learned: bool = False
    """Whether the matrix is that of a `RelationWalk` instead."""

    def by_node(self, change: Callable[[Tensor], Tensor]) -> "Propagation":
        return self._replace(weights=change(self.weights), outputs=change(self.outputs))


class Influence(NamedTuple):
    values: Tensor
    """[N, targets] gradient × input."""

    def by_node(self, change: Callable[[Tensor], Tensor]) -> "Influence":
        return Influence(change(self.values))


Attribution = Attention | Propagation | Influence


@torch.no_grad()
def attention_of(
    network: nn.Module, batch: Batch, convs: Mapping[int, GKATConv], virtual_node: bool = False
) -> Attention:
    of_graph = "virtual node" if virtual_node else "all nodes"
    query: Any = of_graph if batch.pick is None else "node"
    layers, weights = {conv: number for number, conv in convs.items()}, {}

    def record(conv: Any, given: tuple[Any, ...]) -> None:
        x, structure = given
        if query == "all nodes":
            weights[layers[conv]] = _received(conv, x, structure)
            return
        node = len(batch.x) if batch.pick is None else int(batch.pick)
        pairs, values = conv.attention_weights(x, structure, nodes=[node])
        blank = values.new_zeros(x.shape[0], conv.heads)
        weights[layers[conv]] = blank.index_add(0, pairs[0], values)

    for conv in layers:
        conv.register_forward_pre_hook(record)
    network(*batch.inputs)
    return Attention(weights, query)


@torch.no_grad()
def labels_attended(sampler: Sampler, node: int) -> Attention:
    """It takes only the node's own walks, and the first states of those that they meet."""
    network: Any = sampler.network
    layer, (nodes, (_, row)) = network.label_attention, sampler.with_labelled(np.array([node]))
    keys = layer.lin_key(network.embedding(*sampler.inputs(nodes, None)))
    (source, _), values = layer.weights_of(keys, row)
    attended = torch.from_numpy(nodes).to(source.device)[source]
    weights = values.new_zeros(sampler.store.size, layer.heads).index_add(0, attended, values)
    return Attention({len(network.blocks) + 1: weights}, "labels")


@torch.enable_grad()
def propagation_of(network: GKAT, batch: Batch) -> Propagation:
    own: list[Tensor] = []

    def probe(_: nn.Module, __: Any, output: Tensor) -> Tensor:
        own.extend([output, output.new_zeros(len(output), 1, requires_grad=True)])
        return own[1]

    network.head.register_forward_hook(probe)
    # The gradient of a linear map is its transpose, so one pass back gives a whole row.
    (row,) = torch.autograd.grad(batch.picked(network(*batch.inputs)).sum(), own[1])
    return Propagation(row[:, 0], own[0], network.smoothing)


@torch.enable_grad()
def influence_of(network: GKAT, batch: Batch, directions: Tensor) -> Influence:
    """At the first hidden state, which holds all of a node's inputs: how fast
    `output · direction` grows as that state is scaled up."""
    states: list[Tensor] = []
    network.embedding.register_forward_hook(lambda _, __, h: states.append(h.requires_grad_()))
    output = batch.picked(network(*batch.inputs))[0]
    columns = []
    for direction in directions:
        (slope,) = torch.autograd.grad(output, states, direction.to(output), retain_graph=True)
        columns.append((slope * states[0].detach()).sum(1))
    return Influence(torch.stack(columns, 1))


def _received(conv: GKATConv, x: Tensor, graph: Graph) -> Tensor:
    """The column means of |attention|. It is linear in the values, so no pair need be listed."""
    q, k = (lin(x).unflatten(1, (conv.heads, -1)) for lin in (conv.lin_query, conv.lin_key))
    mask = conv.kernel(graph).abs()
    with torch.enable_grad():
        v = q.new_ones(len(q), conv.heads, 1, requires_grad=True)
        (sums,) = torch.autograd.grad(attention(q, k, v, mask, conv.features).sum(), v)
    return sums[..., 0].clamp(min=0) / len(q)
