"""Whether a recipe trains on the whole graph or on mini-batches, and on how large ones."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from gkat.data import Encoded, Encoder
from gkat.errors import InputError
from gkat.kernels import LearnedWalk
from gkat.nn import GKAT
from gkat.training.footprint import batch_bytes, whole_graph_bytes
from gkat.training.large.graph import large_graph
from gkat.training.large.sampler import Sampler
from gkat.training.memory import Memory
from gkat.training.recipe import Recipe, build_network

FANOUTS = (32, 16, 8, 4, 2)
FEWEST, ENOUGH, MOST = 16, 512, 4096
"""Nodes in a batch. Neighbours are given up until ENOUGH fit, and then the batch is fitted."""
ONLY = "the gkat model with its default kernel, and walks that are sampled"


def can_be_split(network: Any) -> bool:
    """Whether some nodes' rows of the mask can be found without the others'."""
    if not isinstance(network, GKAT) or network.readout is not None:
        return False
    blocks: Any = network.blocks
    kernels = [block.conv.kernel for block in blocks if block.conv is not None]
    return all(isinstance(k, LearnedWalk) and k.sides == "query" and k.walks for k in kernels)


def fitted_to_memory(
    recipe: Recipe,
    fixed: Collection[str],
    data: Encoded,
    rows: np.ndarray,
    encoder: Encoder,
    memory: Memory,
    processes: int,
) -> Recipe:
    """With `batch_nodes` and `fanout` chosen, unless the user has `fixed` them."""
    given = {name: getattr(recipe, name) for name in ("batch_nodes", "fanout") if name in fixed}
    if (encoder.schema.target.level == "graph") or given.get("batch_nodes") == 0:
        return recipe
    network: Any = build_network(recipe, encoder)
    why = memory.shortage(data, whole_graph_bytes(network, data, training=True))
    asked, fits = any(given.values()), why is None
    if not can_be_split(network):
        if asked or (memory.given and not fits):
            cause = "Mini-batches are asked for" if asked else why
            raise InputError(f"{cause}. Mini-batches need {ONLY}.")
        cause = why if not fits else "Each process repeats the work on the whole graph"
        reasons = [f"{cause}. Mini-batches need {ONLY}."] * (not fits or processes > 1)
        return replace(recipe, reasons=[*recipe.reasons, *reasons])
    if fits and not asked and processes == 1:
        return replace(recipe, batch_nodes=0, fanout=0)

    graph, room = large_graph(data, encoder.schema.directed, memory), memory.for_batch(data)
    trial = np.random.default_rng(0).permutation(rows)[:MOST]

    def fit(nodes: int, fanout: int) -> bool:
        """Tried from a few nodes up, so that the trial itself stays within the memory."""
        sampler, sizes = Sampler(network, data, graph, fanout), (FEWEST, 64, 256, 1024, nodes)
        drawn = (sampler.draw(trial[:size], [0]) for size in sizes if size <= nodes)
        return all(batch_bytes(network, data, len(n), layers) <= room for n, layers, _ in drawn)

    nodes, fanout = given.get("batch_nodes"), given.get("fanout")
    fanout = fanout or next((f for f in FANOUTS if fit(nodes or ENOUGH, f)), FANOUTS[-1])
    if not nodes:
        nodes = FEWEST
        while nodes < MOST and fit(2 * nodes, fanout):
            nodes *= 2
    why = f"{processes} processes share the graph" if fits else why
    reasons = [f"{why}, so it is trained in mini-batches."] * (not (asked and fits))
    # A teacher for every node would cost a pass over the whole graph in each epoch.
    changes: Any = {"batch_nodes": nodes, "fanout": fanout, "consistency": 0.0}
    return replace(recipe, **changes, reasons=[*recipe.reasons, *reasons])
