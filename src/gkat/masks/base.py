"""The mask interface."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from gkat.graph import Graph, check_index, rank_in_group
from gkat.ops.sparse import owners, ranges

_PROBE = 1 << 23  # numbers in one block of probes


class Entries(NamedTuple):
    row: Tensor  # [Z]
    col: Tensor  # [Z]
    weight: Tensor  # [Z, 1 or H]


def pairs_within(graph: Graph, nodes: Tensor) -> tuple[Tensor, Tensor]:
    """Each of `nodes`, by its place in that list, with every node of its graph in order."""
    starts = torch.nn.functional.pad(graph.sizes.cumsum(0), (1, 0))
    ptr, members = ranges(starts, graph.batch[nodes])
    return owners(ptr, len(members)), graph.batch.argsort(stable=True)[members]


class Mask(ABC):
    """A matrix T that can multiply: [N, N], or [H, N, N] where it differs by head.

    T is zero between different graphs of a batch, and only sparse and dense masks have negative
    entries. A new storage form defines `_product`; the rest follows from it.

    Attributes:
        graph: The graph whose nodes are the columns.
        heads: H, or None where all heads share T.
        nodes: The node of each row, or None where the rows are all nodes, in order.
    """

    noise: Tensor | float = 0.0
    """The absolute error of `matmul` on inputs of at most 1, where it is not relative."""
    widens = True
    """Whether `matmul` is more accurate on float64 input."""

    def __init__(self, graph: Graph, heads: int | None, dtype: torch.dtype) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(f"graph must be a gkat.Graph, not {type(graph).__name__}")
        self.graph, self.heads, self.dtype = graph, heads, dtype
        self.nodes: Tensor | None = None

    @abstractmethod
    def _product(self, x: Tensor, transpose: bool) -> Tensor:
        """`T x` or `Tᵀ x` for [N, H, C] x and the whole, square T, in the dtype of x."""

    @property
    def shape(self) -> tuple[int, int]:
        columns = self.graph.batch.shape[0]
        return columns if self.nodes is None else self.nodes.shape[0], columns

    def matmul(self, x: Tensor) -> Tensor:
        """`T x` for each head of [N, H, C] x."""
        self.check_operand("x", x, self.shape[1])
        return self.select(self._product(x, False))

    def rows(self, nodes: Tensor | Sequence[int]) -> Self:
        """The rectangular mask of these rows: some queries against all keys."""
        if not isinstance(nodes, Tensor):
            nodes = torch.tensor(list(nodes)) if len(nodes) else torch.zeros(0, dtype=torch.int64)
        check_index("nodes", nodes, self.shape[0])
        if nodes.dim() != 1:
            raise ValueError(f"nodes must have one dimension, not shape {list(nodes.shape)}")
        other = copy.copy(self)
        other.nodes = self.row_nodes()[nodes.to(self.graph.device, torch.int64)]
        return other

    def to_dense(self) -> Tensor:
        """T as [rows, N], or [H, rows, N]."""
        probe = self.row_nodes() == torch.arange(self.shape[1], device=self.graph.device)[:, None]
        probe = probe.to(self.dtype)[:, None].expand(-1, self.heads or 1, -1)
        dense = self._product(probe, True).permute(1, 2, 0)
        return dense if self.heads else dense[0]

    def abs(self) -> "Mask":
        """|T|, entry by entry."""
        return self

    # What follows serves `attention`.

    def row_nodes(self) -> Tensor:
        if self.nodes is None:
            return torch.arange(self.shape[1], device=self.graph.device)
        return self.nodes

    def select(self, x: Tensor) -> Tensor:
        """From one row for each node, the rows of this mask's queries."""
        return x if self.nodes is None else x.index_select(0, self.nodes)

    def across(self, sources: int) -> "Mask":
        """T with zeros in the columns from `sources` on. The rows before that may be emptied."""
        return _FirstColumns(self, sources)

    def check_operand(self, name: str, x: Tensor, rows: int) -> None:
        if not isinstance(x, Tensor) or not x.is_floating_point():
            found = x.dtype if isinstance(x, Tensor) else type(x).__name__
            raise TypeError(f"{name} must be a tensor with a floating-point dtype, not {found}")
        if x.dim() != 3 or x.shape[0] != rows or x.shape[1] == 0 or x.shape[2] == 0:
            raise ValueError(
                f"{name} must have shape [{rows} nodes, heads, width], not {list(x.shape)}"
            )
        if self.heads is not None and x.shape[1] != self.heads:
            raise ValueError(f"{name} has {x.shape[1]} heads, but the mask has {self.heads}")
        if x.device != self.graph.device:
            raise ValueError(f"{name} is on {x.device}, but the mask on {self.graph.device}")

    def count_entries(self) -> int:
        """At most how many entries `entries` lists."""
        if self.nodes is None:
            return self.graph.num_pairs
        return int(self.graph.sizes[self.graph.batch[self.nodes]].sum())

    def entries(self) -> Entries:
        """The non-zero entries of the rows. A place may stand twice, with one sign."""
        graph, nodes = self.graph, self.row_nodes()
        # Graphs do not mix, so one probe fetches a row from every graph at once.
        owner = graph.batch[nodes]
        slot = rank_in_group(owner)
        heads, slots = self.heads or 1, int(slot.max()) + 1 if len(slot) else 1
        width = min(slots, max(1, _PROBE // max(1, heads * graph.num_nodes)))
        found = []
        for first in range(0, slots, width):
            asked = ((slot >= first) & (slot < first + width)).nonzero()[:, 0]
            probe = torch.zeros(graph.num_nodes, heads, width, dtype=self.dtype, device=slot.device)
            probe[nodes[asked], :, slot[asked] - first] = 1
            row_of = slot.new_full((graph.num_graphs, width), -1)
            row_of[owner[asked], slot[asked] - first] = asked
            answer, row_of = self._product(probe, True), row_of[graph.batch]
            col, place = ((answer != 0).any(1) & (row_of >= 0)).nonzero().unbind(1)
            found.append((row_of[col, place], col, answer[col, :, place]))
        return Entries(*map(torch.cat, zip(*found, strict=True)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, heads={self.heads})"


class _FirstColumns(Mask):
    def __init__(self, whole: Mask, count: int) -> None:
        super().__init__(whole.graph, whole.heads, whole.dtype)
        self.noise, self.widens = whole.noise, whole.widens
        self._whole, self._count = whole, count

    def _product(self, x: Tensor, transpose: bool) -> Tensor:
        kept = torch.arange(x.shape[0], device=x.device)[:, None, None] < self._count
        if transpose:
            return self._whole._product(x, True) * kept
        return self._whole._product(x * kept, False)

    def abs(self) -> Mask:
        other = copy.copy(self)
        other._whole = self._whole.abs()
        return other
