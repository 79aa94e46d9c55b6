"""Anchor points at every scale of the graph."""

import math
from collections import deque
from typing import Literal

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from gkat.graph import Graph, check_count
from gkat.kernels.base import (
    SeededKernel,
    adjacency_matrix,
    check_choice,
    check_graph,
    check_number,
)
from gkat.kernels.rows import Rows, Store
from gkat.kernels.walking import components_of
from gkat.masks.cells import CellMask, Cells
from gkat.ops.cells import Neighbours, Partition, Terrain, partitions
from gkat.ops.components import components
from gkat.ops.internals import is_recomputing
from gkat.ops.mirror import Mirror

_MOST_NODES = 2**31
_REMEMBERED = 1024  # passes


class MultiScale(SeededKernel):
    """Anchor points at densities that fall from level to level, down to one a component.

        T(i, j) = Σ_level f_level · mean over draws of [i and j share a cell] / |cell|

    A cell is the nodes that have the same nearest anchor, whatever the edges' directions. So T
    falls with distance and spans the whole connected component, for about `draws · log N` entries
    a node. Each head learns its weights `f`, and at first the heads range from near to far.
    In training every call draws new anchors; after `eval()` they are fixed by the seed.

    Args:
        heads: The layer's number of heads; 1 gives all heads the same mask.
        seed: As for `RandomWalk`.
        smallest: The mean number of nodes in a cell of the first level.
        growth: The factor by which cells grow from one level to the next.
        draws: Partitions of each level in training.
        eval_draws: The same at prediction.
        weights: What an edge weight is. A "strength", as for the other kernels, gives the edge
            the length `1 / weight`. A "length" is taken as it is.
    """

    passes: Tensor

    def __init__(
        self,
        heads: int = 1,
        seed: int | None = None,
        *,
        smallest: int = 8,
        growth: float = 4.0,
        draws: int = 2,
        eval_draws: int = 8,
        weights: Literal["strength", "length"] = "strength",
    ) -> None:
        super().__init__(seed)
        self.heads = check_count("heads", heads, 1)
        self.smallest = check_count("smallest", smallest, 2)
        self.growth = check_number("growth", growth, "[1.5, inf)")
        self.draws = check_count("draws", draws, 1)
        self.eval_draws = check_count("eval_draws", eval_draws, 1)
        self.weights = check_choice("weights", weights, ("strength", "length"))
        self.logits = nn.Parameter(torch.empty(1 + len(self.cell_sizes(_MOST_NODES)), heads))
        self._passes, self._recent = Mirror(), deque[tuple[int, int]](maxlen=_REMEMBERED)
        self.register_buffer("passes", torch.tensor(0))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        slopes = torch.linspace(-1.5, 0.5, self.heads) if self.heads > 1 else torch.tensor([-0.25])
        # The whole component comes first. It starts as a level of middling size does.
        levels = torch.tensor([2.0, *range(len(self.logits) - 1)]).clamp(max=5)
        self.logits.copy_(levels[:, None] * slopes)

    def cell_sizes(self, nodes: int) -> list[float]:
        """Of the levels that part a component of so many nodes."""
        levels = math.ceil(math.log(max(nodes / self.smallest, 1), self.growth)) + 1
        sizes = (self.smallest * self.growth**level for level in range(levels))
        return [size for size in sizes if size < nodes]

    def forward(self, graph: Graph) -> CellMask:
        check_graph(graph)
        if self.training and not torch.compiler.is_compiling():
            cells = self._cells(graph, self._next_draws())
        else:
            cells = graph.prepared(self.key(), lambda: self._cells(graph, range(self.eval_draws)))
        return CellMask(graph, cells, self.logits[: len(cells.entries)].log_softmax(0))

    def level_weights(self, levels: int) -> Tensor:
        """The learned `f` as [levels, heads]: the whole component's, then from small cells up."""
        return self.logits[:levels].softmax(0)

    def rows(self, store: Store, nodes: np.ndarray) -> Rows:
        def weigh(values: Tensor) -> Tensor:
            return values[:, :1] * self.level_weights(len(self.logits))[values[:, 1].long()]

        return store.cells(self, nodes)._replace(weigh=weigh)

    def key(self) -> tuple:
        """All that decides the cells at prediction."""
        sizes = self.smallest, self.growth, self.draws, self.eval_draws
        return "cells", self.current_seed(), *sizes, self.weights

    def partitions(self, terrain: Terrain, draws: range) -> list[list[Partition]]:
        """For each level. The first has the components, in the order of `logits`."""
        sizes = self.cell_sizes(int(terrain.sizes.max(initial=0)))
        wanted = [(size, d * len(self.logits) + i) for i, size in enumerate(sizes) for d in draws]
        found, count = partitions(terrain, self.current_seed(), wanted), len(draws)
        levels = [found[first : first + count] for first in range(0, len(found), count)]
        return [[Partition.of(terrain.component.astype(np.int32))], *levels]

    def _next_draws(self) -> range:
        # Checkpointing repeats a pass during backward, with torch's generator as it was then.
        ticket = int(torch.randint(2**62, (), device="cpu"))
        if not is_recomputing():
            self._passes.write(self.passes, passes := self._passes.read(self.passes) + 1)
            self._recent.append((ticket, passes))
        elif not (passes := dict(self._recent).get(ticket, 0)):
            raise RuntimeError("MultiScale can repeat a pass only with preserve_rng_state=True")
        first = self.eval_draws + (passes - 1) * self.draws
        return range(first, first + self.draws)

    @torch.compiler.disable
    def _cells(self, graph: Graph, draws: range) -> Cells:
        levels = self.partitions(terrain_of(graph, self.weights == "strength"), draws)
        return Cells.of(levels, graph.dtype, graph.device)


def terrain_of(graph: Graph, strengths: bool) -> Terrain:
    def build() -> Terrain:
        pairs, size = graph.edge_index.cpu().numpy(), graph.num_nodes
        if strengths:
            matrix = adjacency_matrix(graph)
            matrix = csr_array(matrix.maximum(matrix.T))
            ptr, col, weight = matrix.indptr, matrix.indices, matrix.data
            parts = components_of(graph)
        else:  # Lengths do not add up, and an edge of length 0 is an edge.
            order = np.argsort(rows := pairs.ravel(), kind="stable")
            ptr, col = rows[order].searchsorted(np.arange(size + 1)), pairs[::-1].ravel()[order]
            weight = np.tile(graph.weights().detach().cpu().numpy(), 2)[order]
            parts = components([pairs], size)
        weight = weight if (weight != 1).any() else weight[:0]
        lists = Neighbours(ptr.astype(np.int64), col.astype(np.int32), weight.astype(np.float32))
        return Terrain.of([lists], strengths, *parts)

    return graph.prepared(("terrain", strengths), build)
