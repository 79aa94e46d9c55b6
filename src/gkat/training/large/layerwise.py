"""The default model on a whole large graph, a layer and a piece at a time. Nothing is sampled.

It runs on the CPU, beside the tables: the time goes into fetching their rows.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn import functional as F

from gkat.data import Encoded, Target
from gkat.data.memmap import release
from gkat.nn import GKAT
from gkat.nn.model import RESTART
from gkat.ops.runtime import shares
from gkat.ops.sampling import renumber
from gkat.training.label_inputs import folds, known_rows
from gkat.training.large.graph import large_graph
from gkat.training.large.inputs import Inputs, Spread, taken
from gkat.training.large.paths import Reach, attend, hear
from gkat.training.memory import Memory

_CPU = torch.device("cpu")
_MOST_ROOM = 64_000_000  # bytes: larger pieces only fall out of the cache
_ENTRY = 64  # bytes that an entry of a hop takes on its way


@torch.no_grad()
def layer_by_layer(
    network: GKAT,
    data: Encoded,
    targets: Sequence[Target],
    known: ndarray | None,
    memory: Memory,
    embed: bool = False,
) -> Tensor:
    """Every node's output, or its embedding. No node is shown its own label."""
    passes = _Passes(copy.deepcopy(network).to(_CPU).eval(), data, memory, embed)
    if known is None:
        passes.answer(np.arange(data.num_nodes), None)
    else:
        labelled, none = known_rows(known), np.empty(0, np.int64)
        others = np.flatnonzero(np.isnan(known).all(axis=1))
        for rows, hidden in [(others, none), *((fold, fold) for fold in folds(labelled))]:
            if len(rows):
                passes.answer(np.sort(rows), (known, targets, hidden))
    return torch.from_numpy(passes.out)


class _Passes:
    def __init__(self, network: Any, data: Encoded, memory: Memory, embed: bool) -> None:
        self.network, self.data, self.embed = network, data, embed
        self.graph = large_graph(data, network.directed, memory)
        self.room = min(memory.for_batch(data), _MOST_ROOM)
        self.channels = network.head.in_features
        width = self.channels + bool(network.smoothing) if embed else network.head.out_features
        self.out = self.graph.space.table((data.num_nodes, width))
        self.everyone = np.arange(data.num_nodes)

    def answer(self, rows: ndarray, labels: tuple | None) -> None:
        """Fill in these rows of `out`. `labels` has the arguments of their `Spread`."""
        graph, smoothed = self.graph, bool(self.network.smoothing)
        h = self._embedded(None if labels is None else Spread(graph, *labels))
        *inner, last = self.network.blocks or [None]
        for block in inner:
            # Only attention reads the old states of other nodes.
            new = h if block.conv is None else graph.space.table(h.shape)
            for nodes, states in self._through(block, h, self.everyone):
                new[nodes] = states
            h = new
        width = self.out.shape[1]
        out = graph.padded(width) if smoothed else self.out
        for nodes, states in self._through(last, h, self.everyone if smoothed else rows):
            final = F.pad(states, (0, int(smoothed)), value=1.0) if self.embed else None
            out[nodes, :width] = self.network.head(states) if final is None else final
        del h
        if smoothed:
            self.out[rows] = self._smoothed(out)[rows, :width]

    def _embedded(self, spread: Spread | None) -> ndarray:
        embedding, x = self.network.embedding, self.data.x
        h = self.graph.space.table((self.graph.size, self.channels))
        stored = x.size // max(x.shape[0], 1) * (1 if isinstance(x, np.ndarray) else 16)
        labels = 0 if spread is None else spread.width * len(spread.tables)
        for nodes in self._pieces(self.everyone, 8 * (stored + labels + 2 * self.channels), 0):
            inputs = Inputs.of(self.data, self.graph, nodes, embedding.steps, spread, _CPU)
            h[nodes[0] : nodes[-1] + 1] = embedding.of_rows(*inputs)
            release(x, h)
        return h

    def _through(self, block: Any, h: ndarray, rows: ndarray) -> Iterator[tuple[ndarray, Tensor]]:
        """Pieces of `rows`, each with its states after the block, if there is one."""
        graph, row = self.graph, 32 * self.channels
        if block is None:
            yield from ((nodes, taken(h, nodes)) for nodes in self._pieces(rows, row, 0))
            return
        tables = [self._messages(hop, h) for hop in block.hops]
        if block.conv is not None:
            row += (1 + block.conv.kernel.steps * block.conv.kernel.walks) * 16 * self.channels
        for nodes in self._pieces(rows, row, _ENTRY + 16 * self.network.edge_dim):
            x, heard, attended = taken(h, nodes), [], None
            for side, (hop, table) in enumerate(zip(block.hops, tables, strict=True)):
                found = graph.hop(side, nodes)
                heard.append(hear(hop, table, Reach.of(found, found.nodes, _CPU, None)))
            if block.conv is not None:
                found = graph.walks(block.conv.kernel, nodes)
                keys, places = renumber(nodes, found.nodes, graph.place)
                attended = attend(block.conv, taken(h, keys), Reach.of(found, places, _CPU, None))
            yield nodes, block.update(x, block.lin_own(x), heard, attended)

    def _messages(self, hop: Any, h: ndarray) -> Tensor:
        """`hop.lin` of every node, laid out so that a product reads the table where it lies."""
        table = torch.from_numpy(self.graph.space.table((len(h), hop.lin.out_features)))
        return torch.mm(torch.from_numpy(h), hop.lin.weight.T, out=table)

    def _smoothed(self, start: ndarray) -> ndarray:
        """As `GKAT.smoothed`."""
        graph, out = self.graph, start
        scaled, sums = (graph.padded(start.shape[1]) for _ in range(2))
        for _ in range(self.network.smoothing):
            new = np.multiply(start, RESTART, out=graph.padded(start.shape[1]))
            for links, scales in zip(graph.sides, graph.scales, strict=True):
                loop, target, source, _ = (scale.numpy()[:, None] for scale in scales)
                np.multiply(np.multiply(out, source, out=scaled), loop, out=sums)
                links.add_sums(scaled, sums)
                new += np.multiply(sums, target * ((1 - RESTART) / len(graph.sides)), out=sums)
            out = new
        return out

    def _pieces(self, rows: ndarray, row: int, entry: int) -> Iterator[ndarray]:
        """Runs of `rows` that fit the room, at so many bytes a row and a neighbour."""
        sizes = row + entry * sum(side.counts[rows] for side in self.graph.sides)
        ends = np.concatenate([[0], np.cumsum(sizes, dtype=np.float64)])
        return (rows[a:b] for a, b in shares(ends, int(ends[-1] // self.room) + 1))
