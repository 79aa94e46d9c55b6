"""The gkat network's outputs for a few nodes of a `LiveGraph`, from their neighbourhoods."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from scipy.sparse import csr_array
from torch import Tensor

from gkat.loaders.graph_store import EVERY, taken
from gkat.loaders.layerwise import Layers
from gkat.loaders.live import LiveGraph, Shown
from gkat.loaders.masked_labels import FOLDS, SpreadLabels, boost
from gkat.loaders.sampler import Sampler
from gkat.loaders.stages import Region
from gkat.nn.model import RESTART


@torch.no_grad()
def outputs_nearby(network: Any, graph: LiveGraph, nodes: ndarray) -> Tensor:
    """For a network on the CPU whose kernels give short rows. No node is shown its own label."""
    make = partial(Sampler, network, graph.task, graph.store, EVERY, graph.known)
    sampler, out = graph.once(network, make), torch.empty(len(nodes), network.head.out_features)
    for fold, own in graph.by_fold(nodes, FOLDS if network.embedding.label_dim else 0):
        with graph.region((network, fold)) as region:
            answer = _stages(sampler, graph, region, fold)
            out[own] = answer(nodes[own]) if len(own) else 0
    return out


def _stages(sampler: Sampler, graph: LiveGraph, region: Region, fold: int) -> Any:
    """Fills the tables, and gives the function that answers from them."""
    network: Any = sampler.network
    labels = _spread(graph, region, fold) if network.embedding.label_dim else None
    channels, layer, blocks = network.head.in_features, network.label_attention, [*network.blocks]
    embedded = ((part, network.embedding(*sampler.inputs(part, labels))) for part in region.parts)
    first = h = region.keep(channels, embedded)
    # Unless another node reads them, the last states are needed only for those that are asked.
    last = blocks.pop() if blocks and layer is None and not network.smoothing else None
    layers = Layers(network, graph.store, graph.memory.for_batch(graph.task.encoded))
    for block in blocks:
        states = ((part, _through(sampler, block, h, part)) for part in region.parts)
        h = region.keep(
            channels, layers.through(block, h, region.nodes) if region.whole else states
        )
    if network.smoothing:
        return partial(taken, _smoothed(network, region, h))
    if layer is None:
        return lambda nodes: network.head(_through(sampler, last, h, nodes))

    def attended(asked: ndarray) -> Tensor:
        nodes, labelled = sampler.with_labelled(asked)
        states = taken(h, nodes)
        return layer.attend(
            states, layer.lin_key(taken(first, nodes)), network.head(states), *labelled
        )

    return attended


def _through(sampler: Sampler, block: Any, h: ndarray, nodes: ndarray) -> Tensor:
    if block is None:
        return taken(h, nodes)
    sources, neighbourhood = sampler.layer(block, nodes, np.random.default_rng(0))
    return block(taken(h, sources), neighbourhood)


def _spread(graph: LiveGraph, region: Region, fold: int) -> SpreadLabels:
    objectives = graph.task.objectives
    shown = Shown(graph, fold, FOLDS)
    known = len(graph.first_labelled)
    factor = boost(known, len(range(fold - 1, known, FOLDS))) if fold and known > 1 else 1
    own = region.fill(objectives.label_width, lambda n: objectives.as_inputs(shown[n]) * factor)
    return SpreadLabels(own, objectives.label_width, len(graph.store.sides), region.neighbour_mean)


def _smoothed(network: Any, region: Region, h: ndarray) -> ndarray:
    """As `GKAT.smoothed`."""
    store, width = region.store, network.head.out_features

    def matrix(nodes: ndarray) -> csr_array:
        hops = (store.hop(side, nodes).rows for side in range(len(store.sides)))
        each = [csr_array((v[:, 0], col, ptr), (len(nodes), store.size)) for ptr, col, v, _ in hops]
        return sum(each[1:], each[0]) * np.float32((1 - RESTART) / len(each))

    steps = [(part, matrix(part)) for part in region.parts]
    start = out = region.keep(width, ((p, network.head(taken(h, p))) for p in region.parts))
    for _ in range(network.smoothing):
        out = region.keep(width, [(p, RESTART * start[p] + step @ out) for p, step in steps])
    return out
