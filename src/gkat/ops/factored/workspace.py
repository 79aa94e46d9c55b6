"""Takes the nodes through the fused loops: a few heads at a time, in one workspace.

The direct loops drop features below e^-60, so their results stand only if every denominator is far
above all that this can have cost it.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np
from numpy import ndarray
from torch import Tensor

from gkat.ops.factored import rows
from gkat.ops.factored.threads import HeadSide, Sweep
from gkat.ops.pool import run
from gkat.ops.runtime import LINE, empty, flat, round_up, shares, threads_for
from gkat.ops.sparse import Side
from gkat.ops.vector import LANES, TILE

_WORKSPACE = 1 << 22  # floats; beyond two, heads go together only while they fit
_WORTH_HALVING = 1 << 23  # multiply-adds
_SPAN = 40.0  # of the 60, which leaves e^20 between a denominator and its error
_HEAVIEST = 1e4  # of ψ(i) ψ(j); beyond it, small gradients underflow
NOTHING = np.empty((0, 0), np.float32)

Entries = tuple[ndarray, ndarray, ndarray]


class Nodes:
    """The queries or the keys, with the workspace of their rows."""

    def __init__(
        self, sweep: Sweep, x: Tensor, w: Tensor, curve: float, entries: Entries, rest: int
    ) -> None:
        self.x, self.curve, self.m = flat(x, TILE), np.float32(curve), sweep.m
        padded = np.zeros((round_up(len(w), TILE), self.m // LANES, LANES), np.float32)
        padded.reshape(len(padded), self.m)[: len(w), : w.shape[1]] = w.numpy(force=True)
        self.w = padded.swapaxes(0, 1).reshape(self.m // LANES, -1).copy() if len(w) else NOTHING
        self.blank = np.zeros((1, round_up(self.m + rest, LINE)), np.float32)
        self.blank[:, w.shape[1] or x.shape[2] : self.m] = sweep.padding
        self.ptr, self.index, self.psi = entries
        self.d_log_psi = np.empty((x.shape[1], 0), np.float32)
        self.space = NOTHING

    def rows(self, place: int) -> ndarray:
        return self.space[place * len(self.x) :]

    def head(self, number: int, place: int) -> HeadSide:
        own, psi = self.rows(place)[: len(self.x)], self.psi[number % len(self.psi)]
        return HeadSide(own, self.ptr, self.index, psi, self.d_log_psi[number])

    def packing(self, values: ndarray, out: ndarray = NOTHING, level: ndarray = NOTHING) -> tuple:
        return self, rows.pack, self.blank, self.x, self.w, self.curve, values, out, level

    def unpacking(self, d_x: ndarray, d_values: ndarray) -> tuple:
        return self, rows.unpack, self.x, self.w, self.curve, d_x, d_values


def entries_of(queries: Side, keys: Side, is_direct: bool) -> tuple[Entries, Entries]:
    """Both sides as the loops read them, with ψ head by head."""

    def read(side: Side) -> Entries:
        psi = side.log_weight.T.exp() if is_direct else side.log_weight.T
        return side.ptr.numpy(), side.index.int().numpy(), psi.contiguous().numpy()

    same = all(one.is_set_to(other) for one, other in zip(queries, keys, strict=True))
    return (first := read(queries)), first if same else read(keys)


def by_groups(
    sweep: Sweep, sides: tuple[Nodes, Nodes], heads: int, before: list[tuple], after: list[tuple]
) -> bool:
    """For each group of heads: the steps `before` over the nodes, the sweep, and those `after`.

    The groups do not depend on the threads. A head left over is run as two, on half of the columns
    each, so that it too keeps two threads busy. Returns whether the results stand.
    """
    work = sum(len(side.index) for side in sides) * sweep.m * sweep.e
    threads = threads_for(work * heads)

    def over_nodes(steps: Iterable[tuple[Nodes, Callable[..., float], tuple]]) -> list[float]:
        tasks = [
            (loop, *arguments, len(side.x) * part // threads, len(side.x) * (part + 1) // threads)
            for side, loop, arguments in steps
            for part in range(threads)
        ]
        return run(lambda loop, *arguments: loop(*arguments), tasks, threads)

    def peaks(steps: list[tuple], group: tuple, copy: int = 0) -> ndarray:
        start = group, sweep.m, sweep.direct
        found = over_nodes((s, loop, (s.rows(copy), *start, *rest)) for s, loop, *rest in steps)
        return np.reshape(found, (len(steps), threads)).max(1)

    fit = _WORKSPACE // max(1, sum(len(side.x) * side.blank.size for side in sides))
    halves = shares(sides[0].ptr + sides[1].ptr, 2) if heads % 2 and work > _WORTH_HALVING else []
    size, whole = max(2, min(heads, fit - fit % 2)), heads - (len(halves) == 2)
    groups = [(first, min(size, whole - first), heads) for first in range(0, whole, size)]
    sizes = sweep.m, sweep.e, sweep.backward, sweep.direct
    _allocate(sides, size)
    span = _span(*sides) if sweep.direct else math.inf
    for group in groups + [(whole, 1, heads)] * (whole < heads):
        faintest, strongest = peaks(before, group)
        room = span - max(strongest, 0)
        if sweep.direct and not (strongest < _SPAN / 2 and max(faintest, 0) < room):
            return False
        if group[0] < whole:
            sweep.over([[s.head(group[0] + h, h) for s in sides] for h in range(group[1])], threads)
        else:
            peaks(before, group, 1)
            sweep.over([[s.head(whole, h).cut(*halves[h]) for s in sides] for h in (0, 1)], threads)
            over_nodes((s, rows.join, (s.rows(0), s.rows(1), *sizes)) for s, *_ in after)
        if not peaks(after, group).max() < room and sweep.direct:
            return False
    return True


def _span(queries: Nodes, keys: Nodes) -> float:
    """How far a log-denominator may lie below its query's largest log-feature."""
    heaviest = math.prod(float(side.psi.max(initial=1)) for side in (queries, keys))
    if not heaviest < _HEAVIEST:
        return 0.0
    return _SPAN - math.log(heaviest * np.diff(keys.ptr).max(initial=1))


def _allocate(sides: tuple[Nodes, Nodes], heads: int) -> None:
    """A node's two rows lie side by side where they can, as the same columns often read both."""
    (queries, keys), width = sides, sides[0].blank.size
    if len(queries.x) == len(keys.x):
        both = empty(heads * len(keys.x), width + keys.blank.size)
        queries.space, keys.space = both[:, :width], both[:, width:]
    else:
        for side in sides:
            side.space = empty(heads * len(side.x), side.blank.size)
