"""Anchor points: the few coordinates of a walk's visits that a mask keeps."""

import numpy as np
import torch

from gkat.graph import Graph, rank_in_group
from gkat.kernels.walking import as_rows
from gkat.ops.cover import cover
from gkat.ops.walks import Visits


def random_anchors(graph: Graph, count: int, seed: int) -> np.ndarray:
    """[N] whether a node is among `count` drawn uniformly from its graph."""
    names = rank_in_group(graph.batch.cpu()).numpy()
    # A longer draw starts like a shorter one, so the rest of the batch does not matter.
    luck = np.random.default_rng(seed).random(int(graph.sizes.max()))[names]
    order = np.argsort(luck, kind="stable")
    chosen = np.zeros(graph.num_nodes, bool)
    chosen[order] = rank_in_group(graph.batch.cpu()[torch.from_numpy(order)]).numpy() < count
    return chosen


def covering_anchors(graph: Graph, count: int, found: Visits) -> np.ndarray:
    """[N] whether a node is among `count` of its graph that the most walks reach, greedily.

    Once every node reaches an anchor, further anchors go to those that reach the fewest.
    """
    pattern = as_rows(found, graph.dtype).pattern
    quota = np.full(graph.num_graphs, count, np.int64)
    return cover(pattern.t_ptr.numpy(), pattern.t_row.numpy(), graph.batch.cpu().numpy(), quota)


def only(found: Visits, keep: np.ndarray) -> Visits:
    """The visits to the nodes in `keep`."""
    kept, size = keep[found.nodes], len(found.counts)
    counts = np.bincount(np.repeat(np.arange(size), found.counts)[kept], minlength=size)
    return Visits(counts, found.nodes[kept], found.values[kept])
