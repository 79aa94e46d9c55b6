"""A mini-batch: some nodes, and for each layer a sample of the nodes that theirs rest on."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from torch import Tensor

from gkat.data import Encoded
from gkat.nn import GKAT
from gkat.nn.dropout import dropout
from gkat.nn.hops import pagerank_series
from gkat.nn.model import RESTART
from gkat.nn.neighbours import wide
from gkat.ops.products import spmm
from gkat.ops.sampling import renumber
from gkat.training.large.graph import LargeGraph, Rows
from gkat.training.large.inputs import Inputs, Spread
from gkat.training.large.paths import Reach, attend, hear

_WALKERS = 32
"""From each node, to estimate the smoothing of its output."""


class Layer(NamedTuple):
    """Its rows are the first of its columns."""

    hops: list[Reach]
    walks: Reach | None


@dataclass(frozen=True, eq=False)
class SampledBatch:
    """Used as a `Batch` is. Its labels are among its inputs."""

    inputs: Inputs
    layers: list[Layer]
    smoothing: Reach | None
    rows: ndarray

    def whole(self, network: Any, labels: None = None) -> Tensor:
        """As `GKAT.forward`."""
        h = network.embedding.of_rows(*self.inputs)
        for block, (hops, walks) in zip(network.blocks, self.layers, strict=True):
            rows, y = hops[0].matrix.pattern.shape[0], dropout(h, block.chance, block.training)
            heard = [hear(hop, hop.lin(y), r) for hop, r in zip(block.hops, hops, strict=True)]
            attended = None if walks is None else attend(block.conv, y, walks)
            h = block.update(h[:rows], block.lin_own(y[:rows]), heard, attended)
        out = network.head(dropout(h, network.dropout, network.training))
        if self.smoothing is None:
            return out
        return spmm(self.smoothing.matrix, wide(out)[:, None])[:, 0]

    def picked(self, output: Tensor) -> Tensor:
        return output


class Sampler:
    """Neighbours are sampled. A walk is a sample already, and is kept as it is."""

    def __init__(self, network: GKAT, data: Encoded, graph: LargeGraph, fanout: int) -> None:
        self.network, self.data, self.graph, self.fanout = network, data, graph, fanout
        self.device = network.head.weight.device

    def batch(self, rows: ndarray, spread: Spread | None, seed: list[int]) -> SampledBatch:
        nodes, layers, smoothing = self.draw(rows, seed)
        return SampledBatch(self.inputs(nodes, spread), layers, smoothing, rows)

    def inputs(self, nodes: ndarray, spread: Spread | None) -> Inputs:
        steps = self.network.embedding.steps
        return Inputs.of(self.data, self.graph, nodes, steps, spread, self.device)

    def draw(self, rows: ndarray, seed: list[int]) -> tuple[ndarray, list[Layer], Reach | None]:
        """From the last layer back to the first, whose nodes are returned too."""
        rng, graph, nodes = np.random.default_rng(seed), self.graph, np.ascontiguousarray(rows)
        layers, smoothing = list[Layer](), None
        if self.network.smoothing:
            nodes, (smoothing,) = self._joined(nodes, [self._smoothing(rows, rng)])
        blocks: Any = self.network.blocks
        for block in reversed(blocks):
            sides = range(len(graph.sides))
            found = [graph.hop(side, nodes, self.fanout, _seed(rng)) for side in sides]
            if block.conv is not None:
                found.append(graph.walks(block.conv.kernel, nodes))
            nodes, reaches = self._joined(nodes, found)
            walks = None if block.conv is None else reaches.pop()
            layers.insert(0, Layer(reaches, walks))
        return nodes, layers, smoothing

    def _joined(self, nodes: ndarray, found: list[Rows]) -> tuple[ndarray, list[Reach]]:
        wanted = np.concatenate([rows.nodes for rows in found])
        nodes, places = renumber(nodes, wanted, self.graph.place)
        each = np.split(places, np.cumsum([len(rows.nodes) for rows in found[:-1]], dtype=int))
        pairs = zip(found, each, strict=True)
        return nodes, [Reach.of(rows, own, self.device, len(nodes)) for rows, own in pairs]

    def _smoothing(self, rows: ndarray, rng: np.random.Generator) -> Rows:
        """An unbiased estimate of these rows of `GKAT.smoothed`, by walkers that carry a weight."""
        graph, (first, *later) = self.graph, pagerank_series(self.network.smoothing, RESTART)
        here = rows.repeat(_WALKERS)
        carried = np.full(len(here), 1 / _WALKERS)
        nodes, values = [rows[:, None]], [np.full((len(rows), 1), first)]
        for coefficient in later:
            here, turns = here.copy(), rng.integers(len(graph.sides), size=len(here))
            for side in range(len(graph.sides)):
                own = np.flatnonzero(turns == side)
                ptr, ends, weight, _ = graph.hop(side, here[own], 1, _seed(rng))
                stay, move = ptr[:-1], ptr[1:] - 1
                total = weight[stay, 0] + np.where(move > stay, weight[move, 0], 0)
                here[own] = ends[
                    np.where(rng.random(len(own)) * total < weight[stay, 0], stay, move)
                ]
                carried[own] *= total
            nodes.append(here.reshape(len(rows), -1))
            values.append(coefficient * carried.reshape(len(rows), -1))
        visited, worth = np.hstack(nodes), np.hstack(values).astype(np.float32)
        ptr = np.arange(len(rows) + 1) * visited.shape[1]
        return Rows(ptr, visited.ravel(), worth.reshape(-1, 1))


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))
