"""Neighbour sampling: for some nodes, layer by layer, the nodes that their outputs rest on."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.graph import Graph
from gkat.kernels.label_walk import with_own_column
from gkat.kernels.rows import Rows
from gkat.loaders.batch import Batch, as_features, dense
from gkat.loaders.graph_store import GraphStore, Hop
from gkat.loaders.masked_labels import SpreadLabels
from gkat.nn import GKAT
from gkat.nn.hops import pagerank_series
from gkat.nn.model import RESTART
from gkat.nn.subgraph import Edges, MaskRows, Neighbourhood, Subgraph
from gkat.ops.label_walks import Labelled
from gkat.ops.sampling import renumber
from gkat.ops.sparse import Pattern, SparseMatrix
from gkat.tasks import Task

_WALKERS = 32
"""From each node, to estimate the APPNP propagation of its output."""


class Sample(NamedTuple):
    sources: ndarray
    """Of the first layer. Each layer's targets are the first of its sources."""
    layers: list[Neighbourhood]
    appnp: SparseMatrix | None = None
    labelled: tuple[Tensor, SparseMatrix] | None = None


class Sampler:
    """It reads the network's depth and kernels, and runs none of it.

    `known` are the labels of a network that attends to them, as `Encoded.y`.
    """

    def __init__(
        self,
        network: GKAT,
        task: Task,
        store: GraphStore,
        fanout: int,
        known: ndarray | None = None,
    ) -> None:
        self.network, self.task, self.store, self.fanout = network, task, store, fanout
        self.device = network.head.weight.device
        if network.label_attention is not None:
            self.known = np.full(task.y.shape, np.nan) if known is None else known
            self.labelled = Labelled.of(~np.isnan(self.known).all(axis=1), *store.components)

    def batch(self, rows: ndarray, sample: Sample, labels: SpreadLabels | None) -> Batch:
        x, structure, spread = self.inputs(sample.sources, labels)
        subgraph = Subgraph(structure, spread, sample.layers, sample.appnp, sample.labelled)
        return Batch(x, subgraph, None, rows, dense(self.task.examples(rows)[1], self.device))

    def inputs(
        self, nodes: ndarray, labels: SpreadLabels | None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The arguments of `Embedding` for these nodes."""
        x, device = self.task.encoded.x, self.device
        return (
            as_features(x.take(nodes, axis=0) if isinstance(x, np.ndarray) else x[nodes], device),
            torch.from_numpy(self.store.structure(nodes, self.network.embedding.steps)).to(device),
            None if labels is None else labels.at(nodes).to(device),
        )

    def sample(self, rows: ndarray, seed: list[int]) -> Sample:
        """From the last layer back to the first."""
        rng = np.random.default_rng(seed)
        nodes = np.ascontiguousarray(self.task.examples(rows)[0])
        layers, appnp, labelled = list[Neighbourhood](), None, None
        if self.network.label_attention is not None:
            nodes, labelled = self.with_labelled(nodes)
        if self.network.smoothing:
            nodes, (appnp,) = self._renumbered(nodes, [self._appnp(nodes, rng)])
        for block in reversed(self.network.blocks):
            nodes, neighbourhood = self.layer(block, nodes, rng)
            layers.insert(0, neighbourhood)
        return Sample(nodes, layers, appnp, labelled)

    def layer(
        self, block: Any, targets: ndarray, rng: np.random.Generator
    ) -> tuple[ndarray, Neighbourhood]:
        """A block's sources, of which the targets are the first, and their neighbourhood."""
        store = self.store
        hops = [store.hop(i, targets, self.fanout, _seed(rng)) for i in range(len(store.sides))]
        found = [hop.rows for hop in hops]
        if block.conv is not None:
            view = store.view(self.fanout, lambda: _seed(rng))
            found.append(block.conv.kernel.rows(view, targets))
        nodes, matrices = self._renumbered(targets, found)
        edges = [as_edges(*pair) for pair in zip(hops, matrices, strict=False)]
        attended = None if block.conv is None else as_mask(found[-1], matrices[-1], len(nodes))
        return nodes, Neighbourhood(edges, attended, slice(len(targets)))

    def with_labelled(self, nodes: ndarray) -> tuple[ndarray, tuple[Tensor, SparseMatrix]]:
        """`nodes` and after them the labelled ones that they attend to, with what that takes."""
        layer: Any = self.network.label_attention
        found = layer.kernel.meetings(self.store.sides[0].roads, nodes, self.labelled)
        nodes, places = renumber(nodes, found.nodes, self.store.place)
        pattern, values = with_own_column(found._replace(nodes=places), len(nodes))
        pattern = Pattern(*(part.to(self.device) for part in pattern))
        labels = self.task.objectives.as_inputs(self.known[nodes]).to(self.device)
        return nodes, (labels, SparseMatrix(pattern, values.to(self.device)))

    def _renumbered(self, nodes: ndarray, found: list[Rows]) -> tuple[ndarray, list[SparseMatrix]]:
        """`nodes` and after them the new ones of `found`, and its matrices over those."""
        wanted = np.concatenate([rows.nodes for rows in found])
        nodes, places = renumber(nodes, wanted, self.store.place)
        each = np.split(places, np.cumsum([len(rows.nodes) for rows in found[:-1]], dtype=int))
        matrices = []
        for rows, own in zip(found, each, strict=True):
            pattern = Pattern.by_row(torch.from_numpy(rows.ptr), torch.from_numpy(own), len(nodes))
            pattern = Pattern(*(part.to(self.device) for part in pattern))
            matrices.append(SparseMatrix(pattern, dense(rows.values, self.device)))
        return nodes, matrices

    def _appnp(self, rows: ndarray, rng: np.random.Generator) -> Rows:
        """An unbiased estimate of these rows of `GKAT.smoothed`, by walkers that carry a weight."""
        store, (first, *later) = self.store, pagerank_series(self.network.smoothing, RESTART)
        here = rows.repeat(_WALKERS)
        carried = np.full(len(here), 1 / _WALKERS)
        nodes, values = [rows[:, None]], [np.full((len(rows), 1), first)]
        for coefficient in later:
            here, turns = here.copy(), rng.integers(len(store.sides), size=len(here))
            for side in range(len(store.sides)):
                own = np.flatnonzero(turns == side)
                ptr, reached, weight, _ = store.hop(side, here[own], 1, _seed(rng)).rows
                stay, move = ptr[:-1], ptr[1:] - 1
                total = weight[stay, 0] + np.where(move > stay, weight[move, 0], 0)
                stays = rng.random(len(own)) * total < weight[stay, 0]
                here[own] = reached[np.where(stays, stay, move)]
                carried[own] *= total
            nodes.append(here.reshape(len(rows), -1))
            values.append(coefficient * carried.reshape(len(rows), -1))
        visited, worth = np.hstack(nodes), np.hstack(values).astype(np.float32)
        ptr = np.arange(len(rows) + 1) * visited.shape[1]
        return Rows(ptr, visited.ravel(), worth.reshape(-1, 1))


def as_edges(hop: Hop, matrix: SparseMatrix) -> Edges:
    if hop.attr is None:
        return Edges(matrix)
    device = matrix.weight.device
    return Edges(matrix, dense(hop.attr, device), torch.from_numpy(hop.edge).to(device))


def as_mask(rows: Rows, matrix: SparseMatrix, columns: int) -> MaskRows:
    graph = Graph(torch.zeros(2, 0, dtype=torch.int64), columns)
    return MaskRows(matrix, rows.weigh, graph.to(matrix.weight.device))


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))
