"""The cells of a `MultiScale` kernel on a graph in a store: sampled rows, and exact attention."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn import functional as F

from gkat.features import log_features
from gkat.kernels import MultiScale
from gkat.kernels.rows import Rows
from gkat.loaders.memory import Space
from gkat.ops.cells import Partition, Terrain


class _Stored(NamedTuple):
    level: int
    cell: ndarray  # [N], or -1
    ptr: ndarray
    nodes: ndarray


class StoredCells:
    """The partitions that the kernel has at prediction."""

    def __init__(self, kernel: MultiScale, terrain: Terrain, space: Space) -> None:
        self.size, self.space, self.sampled_draws = len(terrain.names), space, kernel.draws
        self.draws: list[list[_Stored]] = []
        for draw in range(kernel.eval_draws):
            (whole,), *levels = kernel.partitions(terrain, range(draw, draw + 1))
            self.draws.append([self._stored(i, own) for i, (own,) in enumerate(levels, 1)])
        self.components = self._stored(0, whole)

    def _stored(self, level: int, partition: Partition) -> _Stored:
        counts, nodes = partition
        cell, members = (self.space.table((n,), np.int32) for n in (self.size, len(nodes)))
        cell[:], members[:] = -1, nodes
        cell[nodes] = np.arange(len(counts)).repeat(counts)
        return _Stored(level, cell, np.concatenate([[0], counts.cumsum()]), members)

    def rows(self, nodes: ndarray, fanout: int, seed: int) -> Rows:
        """Up to `fanout` nodes of each cell, in a few of the draws, to be right on average.

        The values are a share and a level. With a fanout of all the nodes, nothing is left out.
        """
        rng, draws = np.random.default_rng(seed), self.draws
        if fanout < self.size:
            draws = [draws[i] for i in rng.permutation(len(draws))[: self.sampled_draws]]
        parts = [(self.components, 1), *((own, len(draws)) for draw in draws for own in draw)]
        found = []
        for (level, cell, ptr, members), count in parts:
            row = np.flatnonzero(cell[nodes] >= 0)
            # The rows of one cell share its sample, which keeps the batch small.
            cells, which = np.unique(cell[nodes[row]], return_inverse=True)
            first, size = ptr[cells][which], (ptr[cells + 1] - ptr[cells])[which]
            taken, offset = size.clip(max=fanout), rng.random(len(cells))[which]
            each = np.arange(len(row)).repeat(taken)
            place = np.arange(len(each)) - (taken.cumsum() - taken)[each] + offset[each]
            place = np.minimum((place * (size / taken)[each]).astype(np.int64), size[each] - 1)
            values = np.stack([1 / (taken[each] * count), np.full(len(each), level)], 1)
            found.append((row[each], members[first[each] + place], values))
        row, col, values = map(np.concatenate, zip(*found, strict=True))
        order = row.argsort(kind="stable")
        ptr = row[order].searchsorted(np.arange(len(nodes) + 1))
        return Rows(ptr, col[order].astype(np.int64), values[order].astype(np.float32))

    def attend(self, conv: Any, states: Callable[[], Iterable[tuple[ndarray, Tensor]]]) -> ndarray:
        """A `GKATConv`'s attention for every node. `states` yields all nodes, a chunk at a time.

        One draw after another, each cell's keys are summed up and then applied to its queries.
        """
        heads, width, whole = conv.heads, conv.out_channels, self.components

        def projected() -> Iterator[tuple[ndarray, Tensor, Tensor, Tensor]]:
            for nodes, x in states():
                lins = conv.lin_query, conv.lin_key, conv.lin_value
                q, k, v = (lin(x).unflatten(1, (heads, width)) for lin in lins)
                yield nodes, *log_features(conv.features, q, k), F.pad(v, (0, 1), value=1.0)

        # Every query attends to its whole component, so one shift there lets no row underflow.
        top = self._table(len(whole.ptr) - 1, heads, conv.features.count).fill_(-torch.inf)
        for nodes, _, b, _ in projected():
            component = torch.from_numpy(whole.cell[nodes]).long()
            top.scatter_reduce_(0, component[:, None, None].expand_as(b), b, "amax")
        sums = self._table(self.size, heads, width + 1)
        f = conv.kernel.level_weights(1 + len(self.draws[0]))
        for parts, count in (([whole], 1), *((own, len(self.draws)) for own in self.draws)):
            # A last summary takes the nodes that are in no cell, and has no weight.
            summaries = [self._table(len(own.ptr), *top.shape[1:], width + 1) for own in parts]
            for nodes, _, b, v in projected():
                terms = (b - top[whole.cell[nodes]]).exp()[..., None] * v[:, :, None]
                for own, summary in zip(parts, summaries, strict=True):
                    summary.index_add_(0, torch.from_numpy(own.cell[nodes] % len(own.ptr)), terms)
            for own, summary in zip(parts, summaries, strict=True):
                share = torch.from_numpy(np.append(1 / (np.diff(own.ptr) * count), 0)).float()
                summary.mul_((share[:, None] * f[own.level])[..., None, None])
            for nodes, a, _, _ in projected() if parts else ():
                total = sum(s[own.cell[nodes]] for own, s in zip(parts, summaries, strict=True))
                phi = (a + top[whole.cell[nodes]]).softmax(2)
                sums[nodes] += (phi[..., None] * total).sum(2)
        return sums[..., :-1].div_(sums[..., -1:]).numpy()

    def _table(self, *shape: int) -> Tensor:
        return torch.from_numpy(self.space.table(shape))
