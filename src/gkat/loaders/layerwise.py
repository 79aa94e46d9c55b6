"""Layer-wise inference: each block on all nodes, a chunk at a time. Nothing is sampled.

It runs on the CPU, beside the tables: the time goes into fetching their rows.
"""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn import functional as F

from gkat.data.memmap import release
from gkat.kernels import MultiScale
from gkat.kernels.rows import Rows
from gkat.loaders.footprint import walk_entries
from gkat.loaders.graph_store import EVERY, GraphStore, store_of, taken
from gkat.loaders.masked_labels import SpreadLabels, folds, labelled_rows
from gkat.loaders.memory import Memory
from gkat.loaders.sampler import Sampler, as_edges, as_mask
from gkat.nn import GKAT
from gkat.nn.model import RESTART
from gkat.nn.subgraph import Neighbourhood
from gkat.ops.runtime import shares
from gkat.ops.sampling import renumber
from gkat.ops.sparse import Pattern, SparseMatrix
from gkat.tasks import Task

_MOST_ROOM = 64_000_000  # bytes: larger chunks only fall out of the cache
_ENTRY = 64  # bytes that an entry of a hop takes on its way


@torch.no_grad()
def layer_by_layer(
    network: GKAT, task: Task, known: ndarray | None, memory: Memory, embed: bool = False
) -> Tensor:
    """Every node's output, or its embedding. No node is shown its own label."""
    passes = _Passes(copy.deepcopy(network).cpu().eval(), task, known, memory, embed)
    if network.label_attention is not None and not embed:
        passes.attend_to_labels()
        return torch.from_numpy(passes.out)
    known = passes.known = known if network.embedding.label_dim else None
    labelled = passes.everyone[:0] if known is None else labelled_rows(known)
    if len(others := np.delete(passes.everyone, labelled)):
        passes.answer(others, hidden=labelled[:0])
    for fold in folds(labelled):
        passes.answer(np.sort(fold), hidden=fold)
    return torch.from_numpy(passes.out)


class Layers:
    """A network's blocks on many nodes of a store, in chunks that take so many bytes."""

    def __init__(self, network: Any, store: GraphStore, room: int) -> None:
        self.network, self.store, self.room = network, store, min(room, _MOST_ROOM)
        self.channels = network.head.in_features

    def through(self, block: Any, h: ndarray, rows: ndarray) -> Iterator[tuple[ndarray, Tensor]]:
        """Chunks of `rows`, each with its states after the block, if there is one."""
        row, entry = 32 * self.channels, _ENTRY + 16 * self.network.edge_dim
        if block is None:
            yield from ((nodes, taken(h, nodes)) for nodes in self._chunks(rows, row, 0))
            return
        attended = self._over_cells(block.conv, h)
        if block.conv is not None and attended is None:
            walks = walk_entries(block.conv.kernel)  # Other kernels may read every neighbour.
            row += 16 * self.channels * (walks or 1)
            entry += 0 if walks else 16 * self.channels
        # Every node is a source. Their messages are made once, where a product can read them.
        sources, messages = torch.from_numpy(h), []
        for hop in block.hops:
            table = torch.from_numpy(self.store.space.table((len(h), hop.lin.out_features)))
            messages.append(torch.mm(sources, hop.lin.weight.T, out=table))
        for nodes in self._chunks(rows, row, entry):
            own = None if attended is None else torch.from_numpy(attended[nodes]).flatten(1)
            neighbourhood = self._neighbourhood(block.conv if own is None else None, nodes)
            yield nodes, block(sources, neighbourhood, messages, own)

    def _over_cells(self, conv: Any, h: ndarray) -> ndarray | None:
        """Every node's attention, if a row of the mask would list the whole graph."""
        if conv is None or not isinstance(conv.kernel, MultiScale):
            return None
        chunks = list(self._chunks(np.arange(len(h)), 16 * conv.features.count * self.channels, 0))
        cells = self.store.cells(conv.kernel)
        return cells.attend(conv, lambda: ((nodes, taken(h, nodes)) for nodes in chunks))

    def _neighbourhood(self, conv: Any, nodes: ndarray) -> Neighbourhood:
        store, attended = self.store, None
        hops = (store.hop(side, nodes) for side in range(len(store.sides)))
        edges = [as_edges(hop, _by_row(hop.rows, hop.rows.nodes)) for hop in hops]
        if conv is not None:
            found = conv.kernel.rows(store.view(), nodes)
            keys, places = renumber(nodes, found.nodes, store.place)
            attended = as_mask(found, _by_row(found, places), len(keys))
            attended = attended._replace(keys=torch.from_numpy(keys))
        return Neighbourhood(edges, attended, torch.from_numpy(nodes))

    def _chunks(self, rows: ndarray, row: int, entry: int) -> Iterator[ndarray]:
        """Runs of `rows` that fit the room, at so many bytes a row and a neighbour."""
        sizes = row + entry * sum(side.counts[rows] for side in self.store.sides)
        ends = np.concatenate([[0], np.cumsum(sizes, dtype=np.float64)])
        return (rows[a:b] for a, b in shares(ends, int(ends[-1] // self.room) + 1))


class _Passes(Layers):
    def __init__(
        self, network: Any, task: Task, known: ndarray | None, memory: Memory, embed: bool
    ) -> None:
        store = store_of(task.encoded, network.directed, memory)
        super().__init__(network, store, memory.for_batch(task.encoded))
        self.task, self.known, self.embed = task, known, embed
        self.everyone = np.arange(self.store.size)
        width = self.channels + bool(network.smoothing) if embed else network.head.out_features
        self.out = self.store.space.table((self.store.size, width))

    def answer(self, rows: ndarray, hidden: ndarray) -> None:
        """Fill in these rows of `out`."""
        store, smoothed = self.store, bool(self.network.smoothing)
        *inner, last = self.network.blocks or [None]
        h = self._after(inner, self._embedded(hidden))
        width = self.out.shape[1]
        out = store.padded(width) if smoothed else self.out
        for nodes, states in self.through(last, h, self.everyone if smoothed else rows):
            final = F.pad(states, (0, int(smoothed)), value=1.0) if self.embed else None
            out[nodes, :width] = self.network.head(states) if final is None else final
        del h
        if smoothed:
            self.out[rows] = store.appnp(out, self.network.smoothing, RESTART)[rows, :width]

    def attend_to_labels(self) -> None:
        """Fill in all of `out`, for a network with `label_attention`."""
        network, layer, h = self.network, self.network.label_attention, self._embedded(None)
        keys = torch.from_numpy(self.store.space.table((len(h), layer.lin_key.out_features)))
        torch.mm(torch.from_numpy(h), layer.lin_key.weight.T, out=keys)
        h = self._after(network.blocks, h)
        sampler = Sampler(network, self.task, self.store, EVERY, self.known)
        each = 4 * self.channels + 8 * layer.heads * (64 + layer.label_dim)
        for rows in self._chunks(self.everyone, each * (1 + layer.kernel.neighbours), 0):
            nodes, labelled = sampler.with_labelled(rows)
            states = taken(h, nodes)
            self.out[rows] = layer.attend(states, keys[nodes], network.head(states), *labelled)

    def _after(self, blocks: Any, h: ndarray) -> ndarray:
        """Every node's state after these blocks. It may overwrite `h`."""
        for block in blocks:
            # Only attention reads the old states of other nodes.
            new = h if block.conv is None else self.store.space.table(h.shape)
            for nodes, states in self.through(block, h, self.everyone):
                new[nodes] = states
            h = new
        return h

    def _embedded(self, hidden: ndarray | None) -> ndarray:
        store, x, labels = self.store, self.task.encoded.x, None
        if self.known is not None and hidden is not None:
            labels = SpreadLabels.of(store, self.known, self.task.objectives, hidden)
        h = store.space.table((store.size, self.channels))
        values = x.size // max(x.shape[0], 1) * (1 if isinstance(x, np.ndarray) else 16)
        values += 2 * self.channels + (labels.width * len(labels.tables) if labels else 0)
        sampler = Sampler(self.network, self.task, store, EVERY)
        for nodes in self._chunks(self.everyone, 8 * values, 0):
            h[nodes[0] : nodes[-1] + 1] = self.network.embedding(*sampler.inputs(nodes, labels))
            release(x, h)
        return h


def _by_row(rows: Rows, columns: ndarray) -> SparseMatrix:
    """Only gradients need the entries listed by column too, so that is spared."""
    ptr, col = torch.from_numpy(rows.ptr), torch.from_numpy(columns)
    return SparseMatrix(Pattern(ptr, col, ptr[:1], col[:0], col[:0]), torch.from_numpy(rows.values))
