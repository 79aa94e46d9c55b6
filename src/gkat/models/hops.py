"""How far attention looks in fact: the mean distance under each head's weights."""

import re
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.sparse.csgraph import dijkstra
from torch import Tensor, nn

from gkat.graph import Graph
from gkat.kernels.base import adjacency_matrix
from gkat.loaders.batch import Batch
from gkat.nn import GKATConv, LabelAttention

_FEWEST, _MOST = 4, 64  # queries
_WORK = 20_000_000  # nodes and edges that the searches go through


@torch.no_grad()
def mean_hops_by_head(network: nn.Module, batch: Batch) -> dict[str, list[float]]:
    """For each attending layer, over a sample of nodes. It hooks `network`, so pass a copy.

    Weight on a node that no path leads to, such as a virtual one, is left out.
    """
    graph: Any = batch.graph
    count = np.clip(_WORK // (graph.num_nodes + 4 * graph.num_edges + 1), _FEWEST, _MOST)
    nodes = np.random.default_rng(0).permutation(graph.num_nodes)[:count]
    hops = dijkstra(adjacency_matrix(graph), directed=False, indices=nodes, unweighted=True)
    found: dict[str, list[float]] = {}

    def record(title: str, pairs: Tensor, weights: Tensor) -> None:
        (source, target), place = pairs.cpu().numpy(), np.full(graph.num_nodes, -1)
        place[nodes] = np.arange(len(nodes))
        real = (source < graph.num_nodes) & (place[target] >= 0)
        distance = hops[place[target[real]], source[real]]
        own = weights.abs().cpu().double().numpy()[real][np.isfinite(distance)]
        found[title] = (distance[np.isfinite(distance)] @ own / own.sum(0).clip(1e-300)).tolist()

    def of_layer(title: str, conv: Any, given: tuple[Tensor, Graph]) -> None:
        record(title, *conv.attention_weights(*given, nodes=nodes.tolist()))

    def of_labels(layer: Any, _: nn.Module, __: Any, keys: Tensor) -> None:
        pairs, weights = layer.weights_of(keys, layer.kernel.among(graph, batch.labels))
        others = pairs[0] != pairs[1]
        record("Labels", pairs[:, others], weights[others])

    for name, part in network.named_modules():
        if isinstance(part, GKATConv):
            title = f"Layer {int(re.findall('[0-9]+', name)[0]) + 1}"
            part.register_forward_pre_hook(partial(of_layer, title))
        elif isinstance(part, LabelAttention):
            part.lin_key.register_forward_hook(partial(of_labels, part))
    if graph.num_nodes:
        network(*batch.inputs)
    return found
