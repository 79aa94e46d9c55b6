"""Runs the fused loops: a few heads at a time, through one workspace."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.ops.factored import loops, rows
from gkat.ops.factored.threads import HeadSide, Sweep
from gkat.ops.pool import run
from gkat.ops.runtime import LINE, empty, flat, round_up, shares, threads_for, unflat
from gkat.ops.sparse import Side
from gkat.ops.vector import FLOOR, LANES, TILE

_WORKSPACE = 1 << 22  # floats; beyond two, heads go together only while they fit
_WORTH_HALVING = 1 << 23  # multiply-adds
_NOTHING = np.empty((0, 0), np.float32)


class _Nodes:
    """The queries or the keys, with the workspace of their rows."""

    def __init__(self, x: Tensor, w: Tensor, curve: float, side: Side, rest: int) -> None:
        count = w.shape[1] or x.shape[2]
        self.x, self.curve, self.m = flat(x, TILE), np.float32(curve), round_up(count, LANES)
        self.w = np.zeros((len(w), self.m), np.float32)
        self.w[:, : w.shape[1]] = w.numpy(force=True)
        self.blank = np.zeros((1, round_up(self.m + rest, LINE)), np.float32)
        self.blank[:, count : self.m] = -np.inf
        self.ptr, self.index = side.ptr.numpy(), side.index.numpy()
        self.log_psi = side.log_weight.detach().T.contiguous().numpy()
        self.d_log_psi = np.empty((x.shape[1], 0), np.float32)
        self.space = _NOTHING

    def rows(self, place: int) -> ndarray:
        return self.space[place * len(self.x) :]

    def head(self, number: int, place: int) -> HeadSide:
        own = self.rows(place)[: len(self.x)]
        log_psi = self.log_psi[number % len(self.log_psi)]
        return HeadSide(own, self.ptr, self.index, log_psi, self.d_log_psi[number])

    def packing(self, values: ndarray, out: ndarray = _NOTHING, level: ndarray = _NOTHING) -> tuple:
        return self, rows.pack, self.blank, self.x, self.w, self.curve, values, out, level

    def unpacking(self, d_x: ndarray, d_values: ndarray) -> tuple:
        turned = np.zeros((self.m if len(self.w) else 0, round_up(len(self.w), TILE)), np.float32)
        turned[:, : len(self.w)] = self.w.T[: len(turned)]
        return self, rows.unpack, self.x, turned, self.curve, d_x, d_values


def forward(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, curve: float, queries: Side, keys: Side
) -> list[Tensor]:
    heads, e = v.shape[1], round_up(v.shape[2], TILE)
    # A query's own offset cancels, so it has no curve.
    sides = _Nodes(q, w, 0, queries, e + 2), _Nodes(k, w, curve, keys, e)
    sides[0].blank[0, sides[0].m + e + 1] = FLOOR
    out, level = empty(len(q), heads * e), empty(len(q), heads)
    before = [sides[0].packing(_NOTHING), sides[1].packing(flat(v, TILE))]
    after = [(sides[0], rows.normalise, out, level)]
    _by_groups(Sweep(loops.forward, sides[0].m, e, False), sides, heads, before, after)
    return [unflat(out, heads, v.shape[2]), torch.from_numpy(level)]


def backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    w: Tensor,
    curve: float,
    queries: Side,
    keys: Side,
    results: list[Tensor],
    grad: Tensor,
    weights: bool,
) -> list[Tensor]:
    heads, e = v.shape[1], round_up(v.shape[2], TILE)
    m = round_up(w.shape[1] or q.shape[2], LANES)
    sides = _Nodes(q, w, 0, queries, e + 2 + m), _Nodes(k, w, curve, keys, 2 * e + m)
    for side in sides if weights else ():
        side.d_log_psi = np.zeros((heads, len(side.index)), np.float32)
    d_q, d_k, d_v = empty(*sides[0].x.shape), empty(*sides[1].x.shape), empty(len(k), heads * e)
    out, level = flat(results[0], TILE), flat(results[1][..., None])
    before = [sides[0].packing(flat(grad, TILE), out, level), sides[1].packing(flat(v, TILE))]
    after = [sides[0].unpacking(d_q, _NOTHING), sides[1].unpacking(d_k, d_v)]
    _by_groups(Sweep(loops.backward, m, e, True), sides, heads, before, after)
    gradients = [unflat(d, heads, x.shape[2]) for d, x in ((d_q, q), (d_k, k), (d_v, v))]
    return gradients + [torch.from_numpy(side.d_log_psi) for side in sides]


def _by_groups(
    sweep: Sweep, sides: tuple[_Nodes, _Nodes], heads: int, before: list[tuple], after: list[tuple]
) -> None:
    """For each group of heads: the steps `before` over the nodes, the sweep, and those `after`.

    The groups do not depend on the threads. A head left over is run as two, on half of the columns
    each, so that it too keeps two threads busy.
    """
    work = sum(len(side.index) for side in sides) * sweep.m * sweep.e
    threads = threads_for(work * heads)

    def over_nodes(steps: Iterable[tuple[_Nodes, Callable[..., None], tuple]]) -> None:
        tasks = [
            (loop, *arguments, len(side.x) * part // threads, len(side.x) * (part + 1) // threads)
            for side, loop, arguments in steps
            for part in range(threads)
        ]
        run(lambda loop, *arguments: loop(*arguments), tasks, threads)

    def on_rows(steps: list[tuple], group: tuple, copy: int = 0) -> list[tuple]:
        return [(s, loop, (s.rows(copy), group, s.m, *rest)) for s, loop, *rest in steps]

    fit = _WORKSPACE // max(1, sum(len(side.x) * side.blank.size for side in sides))
    halves = shares(sides[0].ptr + sides[1].ptr, 2) if heads % 2 and work > _WORTH_HALVING else []
    size, whole = max(2, min(heads, fit - fit % 2)), heads - (len(halves) == 2)
    for side in sides:
        side.space = empty(size * len(side.x), side.blank.size)
    for first in range(0, whole, size):
        group = first, min(size, whole - first), heads
        over_nodes(on_rows(before, group))
        sweep.over([[s.head(first + h, h) for s in sides] for h in range(group[1])], threads)
        over_nodes(on_rows(after, group))
    if whole < heads:
        group, sizes = (whole, 1, heads), (sweep.m, sweep.e, sweep.backward)
        over_nodes(on_rows(before, group) + on_rows(before, group, 1))
        sweep.over([[s.head(whole, h).cut(*halves[h]) for s in sides] for h in (0, 1)], threads)
        over_nodes((s, rows.join, (s.rows(0), s.rows(1), *sizes)) for s, *_ in after)
        over_nodes(on_rows(after, group))
