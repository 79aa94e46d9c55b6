"""Shares the fused loops among threads without a race.

Columns add to the rows of their nodes, so two threads may not work on one head's columns freely.
Heads go to threads whole while there is one for each. The remaining heads go in waves of columns:
first the threads share out the summaries, then each applies them all to the nodes that it owns.

Every sum has the same terms in the same order either way, so no result depends on the number of
threads. No thread has a copy of its own: waves take one buffer, however many share them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy import ndarray

from gkat.ops.compiler import compiled
from gkat.ops.pool import run
from gkat.ops.runtime import empty, shares
from gkat.ops.vector import LANES, at

SUMMARISE, APPLY, BOTH = 1, 2, 3
"""Apart, the stages keep a summary for each column; together, only the one in hand."""
RUN = 128  # entries summed at a time, which keeps the rounding error down
SIDE = "Tuple((f4[:, :], i8[::1], i4[::1], f4[::1]))"
SWEEP = f"{SIDE}, {SIDE}, i8, i8, i8, f4[:, ::1]"
"""The queries, the keys, m, e, the stages and the summaries."""

_WAVE = 1 << 20  # floats in the summaries of a wave, at the least
_NO_GRADIENT = np.empty(0, np.float32)


class HeadSide(NamedTuple):
    rows: ndarray
    ptr: ndarray
    nodes: ndarray
    psi: ndarray
    d_log_psi: ndarray = _NO_GRADIENT

    def cut(self, first: int, last: int) -> "HeadSide":
        return self._replace(ptr=self.ptr[first : last + 1])


@dataclass
class Sweep(ABC):
    """The forward or the backward loop of one way to take the sums, with its sizes."""

    d: int
    m: int
    e: int
    backward: bool

    loops: ClassVar[tuple[Callable[..., None], Callable[..., None]]]
    direct: ClassVar = False
    """Whether rows hold φ and sides ψ, and not their logarithms."""
    padding: ClassVar = -np.inf
    """What fills a row's features up to `m`."""

    def over(self, heads: list[list[HeadSide]], threads: int) -> None:
        """Run it over all columns, for each head's queries and keys."""
        # Sharing a head costs more, so it pays only if half of the threads would idle.
        spare = len(heads) % threads
        whole = len(heads) - spare if 2 * spare <= threads else len(heads)
        run(self._whole, [(sides,) for sides in heads[:whole]], threads)
        if whole < len(heads):
            self._shared(heads[whole:], threads)

    @abstractmethod
    def _whole(self, sides: list[HeadSide]) -> None:
        """One head on this thread."""

    @abstractmethod
    def _shared(self, heads: list[list[HeadSide]], threads: int) -> None:
        """Fewer heads than threads."""

    def _loop(self, sides: list[HeadSide], *arguments: object) -> None:
        gradients = [side.d_log_psi for side in sides if self.backward]
        self.loops[self.backward](*(side[:4] for side in sides), *arguments, *gradients)


class Summaries(Sweep):
    """A sweep of linear attention, whose loops have two stages."""

    @property
    def width(self) -> int:
        """Of a column's summary for one vector of features."""
        return LANES * (1 + (self.e + 1) * (1 + self.backward))

    def _whole(self, sides: list[HeadSide]) -> None:
        self._call(sides, BOTH, empty(1, self.width))

    def _call(self, sides: list[HeadSide], stages: int, summaries: ndarray) -> None:
        self._loop(sides, self.m, self.e, stages, summaries)

    def _shared(self, heads: list[list[HeadSide]], threads: int) -> None:
        keys = heads[0][1]
        parts, each = threads // len(heads), self.m // LANES
        size = max(1, max(_WAVE, keys.rows.size // 8) // (each * self.width * len(heads)))
        columns = max(len(sides[0].ptr) for sides in heads) - 1
        spaces = empty(len(heads), min(size, columns) * each, self.width)
        for first in range(0, columns, size):
            wave = [[side.cut(first, first + size) for side in sides] for sides in heads]
            wave = [sides for sides in wave if len(sides[0].ptr) > 1]
            summarising = [
                ([side.cut(*cut) for side in sides], SUMMARISE, space[cut[0] * each :])
                for sides, space in zip(wave, spaces, strict=False)
                for cut in shares(sides[0].ptr + sides[1].ptr, parts)
            ]
            run(self._call, summarising, threads)
            owners = [
                (*one, p, parts) for one in zip(wave, spaces, strict=False) for p in range(parts)
            ]
            run(self._apply, owners, threads)

    def _apply(self, sides: list[HeadSide], summaries: ndarray, part: int, parts: int) -> None:
        changed = sides[: 1 + self.backward]
        kept = [owned(side, part, parts) for side in changed]
        self._call([own for own, _ in kept] + sides[len(changed) :], APPLY, summaries)
        for side, (own, entries) in zip(changed, kept, strict=True):
            if len(side.d_log_psi):
                side.d_log_psi[entries] = own.d_log_psi


def owned(side: HeadSide, part: int, parts: int) -> tuple[HeadSide, ndarray]:
    """The side with only the nodes of one part, and where its entries stood."""
    ptr, nodes, psi, entries = _keep(side.ptr, side.nodes, side.psi, part, parts)
    d_log_psi = np.zeros(len(entries) if len(side.d_log_psi) else 0, np.float32)
    return HeadSide(side.rows, ptr, nodes, psi, d_log_psi), entries


@compiled("Tuple((i8[::1], i4[::1], f4[::1], i8[::1]))(i8[::1], i4[::1], f4[::1], i8, i8)", True)
def _keep(ptr: ndarray, nodes: ndarray, psi: ndarray, part: int, parts: int) -> tuple:
    # Only the pages that are written take memory.
    starts, entries = np.empty(len(ptr), np.int64), np.empty(ptr[-1] - ptr[0] + 1, np.int64)
    starts[0] = count = 0
    for r in range(len(ptr) - 1):
        for p in range(at(ptr, r), at(ptr, r + 1)):
            # Blocks of 16 nodes are dealt by a hash, which is even under any numbering.
            entries[count] = p
            count += ((at(nodes, p) >> 4) * 40503 & 0xFFFF) * parts >> 16 == part
        starts[r + 1] = count
    own_nodes, own_psi = np.empty(count, np.int32), np.empty(count, np.float32)
    for p in range(count):
        own_nodes[p], own_psi[p] = at(nodes, at(entries, p)), at(psi, at(entries, p))
    return starts, own_nodes, own_psi, entries[:count]
