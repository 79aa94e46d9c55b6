"""Factored attention in Triton: the sums of `loops.py`, with a column's `S_r` in registers.

Only a hub's summary is stored, as its pieces have to add it up first. Queries take their terms by
atomic adds, so their shifts are found beforehand, in two passes that touch no value.

Tables have a row for each node and head. A *side* is `(ptr, index, log ψ, its heads, log φ)`, and
`widths` is `(m, e)`, which M and E pad.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from gkat.ops.factored.reference import input_gradients, log_features
from gkat.ops.pieces import (
    FLOOR,
    Pieces,
    entries_of,
    gather,
    padded,
    scatter,
    span_of,
    tasks_of,
)
from gkat.ops.sparse import Side

LARGEST_SUMMARY = 64 * 64
# Given no limit, ptxas may spill a few registers to reach a round number. AMD has no such option.
_REGISTERS = {} if torch.version.hip else {"maxnreg": 255}


def takes(q: Tensor, k: Tensor, v: Tensor, w: Tensor, *_: object) -> bool:
    return padded(w.shape[1] or q.shape[2]) * padded(v.shape[2]) <= LARGEST_SUMMARY


class _Work:
    """What both passes begin with."""

    def __init__(
        self, q: Tensor, k: Tensor, v: Tensor, w: Tensor, curve: float, sides: tuple[Side, Side]
    ) -> None:
        self.a, self.b = log_features(q.float(), k.float(), w.float(), curve)
        heads, m, e = *self.a.shape[1:], v.shape[2]
        self.queries, self.keys = (
            (*(x.contiguous() for x in side), side.log_weight.shape[1], logs.contiguous())
            for side, logs in zip(sides, (self.a, self.b), strict=True)
        )
        entries = sum(len(side.index) for side in sides)
        self.pieces = Pieces(heads, entries, sides[0].ptr, sides[1].ptr, bulk=2)
        self.v, self.widths = v.contiguous(), (m, e)
        self.sizes = {"M": padded(m), "E": padded(e)}
        self.top = self.a.new_full((len(sides[0].ptr) - 1, heads, m), FLOOR.value)
        self.launch(_tops, self.keys)

    def launch(self, kernel: object, *arguments: object, **more: int) -> None:
        self.pieces.launch(kernel, self.widths, self.top, *arguments, **self.sizes, **more)

    def hubs(self, side: tuple, values: Tensor, tail: tuple | None = None) -> tuple[Tensor, Tensor]:
        """`S` and `z` of each hub; or, of queries with their `tail`, `∂S` and `∂z`."""
        shape = self.pieces.spare, *self.a.shape[1:]
        sums = self.a.new_zeros(*shape, self.widths[1]), self.a.new_zeros(shape)
        if self.pieces.spare:
            self.launch(_hub_sums, side, values, tail or sums, sums, QUERIES=tail is not None)
        return sums

    def pull(self, queries: bool, grad: Tensor, tail: tuple, results: tuple, weights: bool) -> None:
        """Adds up the gradients of the queries' side, or of the keys'."""
        both = (self.queries, grad), (self.keys, self.v)
        own, other = both if queries else both[::-1]
        hubs = self.hubs(*other, None if queries else tail)
        options = {"QUERIES": queries, "WEIGHTS": weights, **_REGISTERS}
        self.launch(_backward, own, other, tail, hubs, *results, **options)


def forward(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, curve: float, queries: Side, keys: Side
) -> list[Tensor]:
    work = _Work(q, k, v, w, curve, (queries, keys))
    shift, total = work.a.new_full(q.shape[:2], FLOOR.value), work.a.new_zeros(q.shape[:2])
    sums, hubs = work.a.new_zeros(*q.shape[:2], v.shape[2]), work.hubs(work.keys, work.v)
    work.launch(_shifts, work.queries, shift)
    work.launch(_forward, work.queries, work.keys, work.v, hubs, shift, total, sums)
    return [sums.div_(total.clamp(min=0.5)[..., None]), shift + total.log()]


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
    work, (out, level) = _Work(q, k, v, w, curve, (queries, keys)), results
    grad = grad.contiguous()
    tail = level.masked_fill(level == -torch.inf, -FLOOR.value), -(grad * out).sum(2)
    d_a, d_b, d_v = (grad.new_zeros(x.shape) for x in (work.a, work.b, v))
    d_psi = tuple(grad.new_zeros(q.shape[1], len(s.index) * weights) for s in (queries, keys))
    work.pull(True, grad, tail, (d_a, d_psi[0], len(queries.index), d_v), weights)
    work.pull(False, grad, tail, (d_b, d_psi[1], len(keys.index), d_v), weights)
    del work
    return [*input_gradients(d_a, d_b, k.float(), w.float(), curve), d_v, *d_psi]


@triton.jit
def _logs(plan, widths, side, span, h, done, B: tl.constexpr, M: tl.constexpr):
    """The next entries of each column, their rows in the tables, and `log(ψ φ)` as [G, B, M]."""
    entry, there = entries_of(span, done, B)
    row = tl.load(side[1] + entry, there, 0) * plan[2] + h[:, None]
    log_psi = tl.load(side[2] + entry * side[3] + h[:, None] % side[3], there, 0.0).to(tl.float32)
    logs = gather(side[4], row, there, widths[0], M, -float("inf")) + log_psi[:, :, None]
    return entry, there, row, logs


@triton.jit
def _weigh(logs, top, row, there, tail, QUERIES: tl.constexpr):
    """`ψ φ` under the column's shift, and for queries under their own as well."""
    if QUERIES:
        return tl.exp(logs + top - tl.load(tail[0] + row, there, 0.0)[:, :, None])
    return tl.exp(logs - top)


@triton.jit
def _dot(x, y):
    return tl.dot(x, y, input_precision="ieee")  # The default would round to ten bits.


@triton.jit
def _turned(x):
    return tl.permute(x, (0, 2, 1))


@triton.jit
def _summarise(
    plan,
    widths,
    side,
    values,
    tail,
    task,
    top,
    QUERIES: tl.constexpr,
    B: tl.constexpr,
    E: tl.constexpr,
):
    """`[S, z] = Σ ψ φ [v, 1]ᵀ` over a task's keys. Over its queries it is `[∂S, ∂z]`."""
    real, run, h, part = task
    span, done = span_of(plan, side[0], real, run, part), 0
    s, z = tl.zeros([top.shape[0], top.shape[2], E], tl.float32), tl.zeros_like(top)
    while done < span[2]:
        _, there, row, logs = _logs(plan, widths, side, span, h, done, B, top.shape[2])
        phi = _weigh(logs, top, row, there, tail, QUERIES)
        s += _dot(_turned(phi), gather(values, row, there, widths[1], E, 0.0))
        if QUERIES:
            phi *= tl.load(tail[1] + row, there, 0.0)[:, :, None]
        z += tl.sum(phi, 1, keep_dims=True)
        done += B
    return s, z


@triton.jit
def _hub_rows(plan, widths, hub, h, M: tl.constexpr):
    """Where a hub's `z` and the [G, M] rows of its `S` stand, and which of those exist."""
    slot, f = (hub * plan[2] + h)[:, None], tl.arange(0, M)[None, :]
    return slot, slot * widths[0] + f, (hub >= 0)[:, None] & (f < widths[0])


@triton.jit
def _summary(
    plan,
    widths,
    side,
    values,
    tail,
    hubs,
    tasks,
    top,
    QUERIES: tl.constexpr,
    B: tl.constexpr,
    E: tl.constexpr,
):
    """A whole column's: built here, unless it is a hub."""
    real, run, h, part, hub = tasks
    short = real & (hub < 0), run, h, part
    s, z = _summarise(plan, widths, side, values, tail, short, top, QUERIES, B, E)
    slot, rows, there = _hub_rows(plan, widths, hub, h, top.shape[2])
    z += gather(hubs[1], slot, (hub >= 0)[:, None], widths[0], top.shape[2], 0.0)
    return s + gather(hubs[0], rows, there, widths[1], E, 0.0), z


@triton.jit
def _top_of(plan, widths, tops, tasks, M: tl.constexpr):
    """[G, 1, M]"""
    row = tasks[1] * plan[2] + tasks[2]
    return gather(tops, row[:, None], tasks[0][:, None], widths[0], M, 0.0)


@triton.jit
def _tops(
    plan, widths, tops, keys, G: tl.constexpr, B: tl.constexpr, M: tl.constexpr, E: tl.constexpr
):
    """`max_j log(ψ(j)_r φ(k_j))`"""
    real, run, h, part, _ = tasks_of(plan, G)
    span, top, done = span_of(plan, keys[0], real, run, part), tl.full([G, M], FLOOR, tl.float32), 0
    while done < span[2]:
        top = tl.maximum(top, tl.max(_logs(plan, widths, keys, span, h, done, B, M)[3], 1))
        done += B
    f = tl.arange(0, M)[None, :]
    places = tops + (run * plan[2] + h)[:, None] * widths[0] + f
    tl.atomic_max(places, top, real[:, None] & (f < widths[0]), sem="relaxed")


@triton.jit
def _shifts(
    plan,
    widths,
    tops,
    queries,
    shifts,
    G: tl.constexpr,
    B: tl.constexpr,
    M: tl.constexpr,
    E: tl.constexpr,
):
    """Each query's largest term, so that its denominator is at least 1."""
    tasks = tasks_of(plan, G)
    top, span = (
        _top_of(plan, widths, tops, tasks, M),
        span_of(plan, queries[0], tasks[0], tasks[1], tasks[3]),
    )
    done = 0
    while done < span[2]:
        _, there, row, logs = _logs(plan, widths, queries, span, tasks[2], done, B, M)
        tl.atomic_max(shifts + row, tl.maximum(tl.max(logs + top, 2), FLOOR), there, sem="relaxed")
        done += B


@triton.jit
def _hub_sums(
    plan,
    widths,
    tops,
    side,
    values,
    tail,
    hubs,
    QUERIES: tl.constexpr,
    G: tl.constexpr,
    B: tl.constexpr,
    M: tl.constexpr,
    E: tl.constexpr,
):
    real, run, h, part, hub = tasks_of(plan, G)
    if tl.max(hub) >= 0:
        task = real & (hub >= 0), run, h, part
        top = _top_of(plan, widths, tops, task, M)
        s, z = _summarise(plan, widths, side, values, tail, task, top, QUERIES, B, E)
        slot, rows, there = _hub_rows(plan, widths, hub, h, M)
        scatter(hubs[0], rows, there, widths[1], s)
        scatter(hubs[1], slot, (hub >= 0)[:, None], widths[0], z)


@triton.jit
def _forward(
    plan,
    widths,
    tops,
    queries,
    keys,
    v,
    hubs,
    shifts,
    totals,
    out,
    G: tl.constexpr,
    B: tl.constexpr,
    M: tl.constexpr,
    E: tl.constexpr,
):
    tasks, tail = tasks_of(plan, G), (shifts,)
    top = _top_of(plan, widths, tops, tasks, M)
    s, z = _summary(plan, widths, keys, v, tail, hubs, tasks, top, False, B, E)
    span, done = span_of(plan, queries[0], tasks[0], tasks[1], tasks[3]), 0
    while done < span[2]:
        _, there, row, logs = _logs(plan, widths, queries, span, tasks[2], done, B, M)
        phi = _weigh(logs, top, row, there, tail, True)
        scatter(out, row, there, widths[1], _dot(phi, s))
        tl.atomic_add(totals + row, tl.sum(phi * z, 2), there, sem="relaxed")
        done += B


@triton.jit(do_not_specialize=["entries"])
def _backward(
    plan,
    widths,
    tops,
    own,
    other,
    tail,
    hubs,
    d_logs,
    d_psi,
    entries,
    d_v,
    QUERIES: tl.constexpr,
    WEIGHTS: tl.constexpr,
    G: tl.constexpr,
    B: tl.constexpr,
    M: tl.constexpr,
    E: tl.constexpr,
):
    """`∂a += φ ⊙ (S ∂out − z ∂out·out)`; for keys, `∂b += φ ⊙ (∂S v + ∂z)` and `∂v += φᵀ ∂S`.

    `own` and `other` are each a side and its values: `∂out` for queries, and `v` for keys. `tail`
    is each query's log denominator, and its `−∂out·out`.
    """
    tasks, side = tasks_of(plan, G), own[0]
    top, h = _top_of(plan, widths, tops, tasks, M), tasks[2]
    s, z = _summary(plan, widths, other[0], other[1], tail, hubs, tasks, top, not QUERIES, B, E)
    span, done = span_of(plan, side[0], tasks[0], tasks[1], tasks[3]), 0
    while done < span[2]:
        entry, there, row, logs = _logs(plan, widths, side, span, h, done, B, M)
        phi = _weigh(logs, top, row, there, tail, QUERIES)
        pulled = _dot(gather(own[1], row, there, widths[1], E, 0.0), _turned(s))
        if QUERIES:
            terms = phi * (pulled + z * tl.load(tail[1] + row, there, 0.0)[:, :, None])
        else:
            terms = phi * (pulled + z)
            scatter(d_v, row, there, widths[1], _dot(phi, s))
        scatter(d_logs, row, there, widths[0], terms)
        if WEIGHTS:
            tl.store(d_psi + h[:, None] * entries + entry, tl.sum(terms, 2), there)
        done += B
