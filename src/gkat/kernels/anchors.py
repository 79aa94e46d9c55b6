"""Anchor points: the few coordinates of a walk's visits that a mask keeps."""

import numpy as np
import torch

from gkat.graph import Graph, rank_in_group
from gkat.kernels.walking import names_of


def random_anchors(graph: Graph, count: int, seed: int) -> np.ndarray:
    """[N] whether a node is among `count` drawn uniformly from its graph."""
    names = names_of(graph)
    # A longer draw starts like a shorter one, so the rest of the batch does not matter.
    luck = np.random.default_rng(seed).random(int(graph.sizes.max()))[names]
    order = np.argsort(luck, kind="stable")
    chosen = np.zeros(graph.num_nodes, bool)
    chosen[order] = rank_in_group(graph.batch.cpu()[torch.from_numpy(order)]).numpy() < count
    return chosen
