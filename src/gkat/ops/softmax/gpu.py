"""Exact softmax over a sparse mask in Triton. Nothing of the mask's size is stored.

Tables have a row for each node and head. `t` is `(ptr, index, weight, the weight's heads)`, and a
*share* is `T exp(logit) / Σ |T| exp(logit)`.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from gkat.ops.pieces import FLOOR, Pieces, entries_of, gather, scatter, span_of, tasks_of
from gkat.ops.sparse import SparseMatrix

WIDEST = 256
LOG_2 = tl.constexpr(math.log(2))


def takes(q: Tensor, k: Tensor, v: Tensor, *_: object) -> bool:
    return max(q.shape[2], v.shape[2]) <= WIDEST


def forward(q: Tensor, k: Tensor, v: Tensor, t: SparseMatrix) -> list[Tensor]:
    (inputs, sizes), (by_row, pieces) = _inputs(q, k, v), _listed(t, q, *t.pattern[:2])
    top, total = _zeros(q[..., 0]).fill_(FLOOR.value), _zeros(q[..., 0])
    sums = total.new_zeros(*q.shape[:2], v.shape[2])
    if pieces.spare:  # The pieces of a hub need one shift before any adds to its sums.
        pieces.launch(_hub_tops, inputs, by_row, top, **sizes)
    pieces.launch(_forward, inputs, by_row, top, total, sums, **sizes)
    return [sums.div_(total.clamp(min=0.5)[..., None]), top + total.log()]


def backward(
    q: Tensor, k: Tensor, v: Tensor, t: SparseMatrix, level: Tensor, grad: Tensor, weights: bool
) -> list[Tensor]:
    (inputs, sizes), (by_row, pieces) = _inputs(q, k, v), _listed(t, q, *t.pattern[:2])
    d_q, d_k, d_v = map(_zeros, (q, k, v))
    d_weight = d_q.new_zeros((len(t.weight), q.shape[1]) if weights else 0)
    later = level.masked_fill(level == -torch.inf, -FLOOR.value), grad.contiguous(), _zeros(level)
    pieces.launch(_along, inputs, by_row, later, **sizes)
    pieces.launch(_by_row, inputs, by_row, later, d_q, d_weight, WEIGHTS=weights, **sizes)
    by_column, pieces = _listed(t, q, *t.pattern[2:4])
    pieces.launch(_by_column, inputs, by_column, t.pattern.t_order, later, d_k, d_v, **sizes)
    return [d_q, d_k, d_v, d_weight]


def _inputs(q: Tensor, k: Tensor, v: Tensor) -> tuple[tuple, dict[str, int]]:
    d, e = q.shape[2], v.shape[2]
    sizes = {"D": triton.next_power_of_2(d), "E": triton.next_power_of_2(e)}
    return (q.contiguous(), k.contiguous(), v.contiguous(), d, e, d**-0.5), sizes


def _listed(t: SparseMatrix, q: Tensor, ptr: Tensor, index: Tensor) -> tuple[tuple, Pieces]:
    listed = ptr.contiguous(), index.contiguous(), t.weight.contiguous(), t.weight.shape[1]
    return listed, Pieces(q.shape[1], len(index), ptr)


def _zeros(like: Tensor) -> Tensor:
    return like.new_zeros(like.shape, dtype=torch.float32)


@triton.jit
def _weights(t, entry, there, h):
    return tl.load(t[2] + entry * t[3] + h[:, None] % t[3], there, 0.0).to(tl.float32)


@triton.jit
def _logits(q, k, weight, scale):
    """`log(|T| exp(q·k / √D))`"""
    size = tl.where(weight == 0, 1.0, tl.abs(weight))
    tiny = size < 2.0**-100  # A GPU's logarithm may take a subnormal number for zero.
    log = tl.log(size * tl.where(tiny, 2.0**32, 1.0)) - tl.where(tiny, 32 * LOG_2, 0.0)
    return tl.where(weight == 0, -float("inf"), tl.sum(q * k, 2) * scale + log)


@triton.jit
def _row_tile(plan, inputs, t, span, h, done, q, B: tl.constexpr):
    """The next entries of each row: their places, keys, weights and logits."""
    entry, there = entries_of(span, done, B)
    j = tl.load(t[1] + entry, there, 0) * plan[2] + h[:, None]
    k, weight = (
        gather(inputs[1], j, there, inputs[3], q.shape[2], 0.0),
        _weights(t, entry, there, h),
    )
    return entry, there, j, k, weight, _logits(q, k, weight, inputs[5])


@triton.jit
def _hub_tops(
    plan, inputs, t, tops, G: tl.constexpr, B: tl.constexpr, D: tl.constexpr, E: tl.constexpr
):
    real, run, h, part, hub = tasks_of(plan, G)
    real, i = real & (hub >= 0), run * plan[2] + h
    span, q = (
        span_of(plan, t[0], real, run, part),
        gather(inputs[0], i[:, None], real[:, None], inputs[3], D, 0.0),
    )
    top, done = tl.full([G], FLOOR, tl.float32), 0
    while done < span[2]:
        top = tl.maximum(top, tl.max(_row_tile(plan, inputs, t, span, h, done, q, B)[5], 1))
        done += B
    tl.atomic_max(tops + i, top, real, sem="relaxed")


@triton.jit
def _forward(
    plan,
    inputs,
    t,
    tops,
    totals,
    out,
    G: tl.constexpr,
    B: tl.constexpr,
    D: tl.constexpr,
    E: tl.constexpr,
):
    real, run, h, part, hub = tasks_of(plan, G)
    span, i = span_of(plan, t[0], real, run, part), run * plan[2] + h
    q = gather(inputs[0], i[:, None], real[:, None], inputs[3], D, 0.0)
    top, total = tl.load(tops + i, real, FLOOR), tl.zeros([G], tl.float32)
    sums, done = tl.zeros([G, E], tl.float32), 0
    while done < span[2]:
        _, there, j, _, weight, logits = _row_tile(plan, inputs, t, span, h, done, q, B)
        new = tl.where(hub < 0, tl.maximum(top, tl.max(logits, 1)), top)
        fade, scores = tl.exp(top - new), tl.exp(logits - new[:, None])
        v = gather(inputs[2], j, there, inputs[4], E, 0.0)
        sums = sums * fade[:, None] + tl.sum(
            tl.where(weight < 0, -scores, scores)[:, :, None] * v, 1
        )
        top, total = new, total * fade + tl.sum(scores, 1)
        done += B
    tl.store(tops + i, top, real & (hub < 0))
    tl.atomic_add(totals + i, total, real, sem="relaxed")
    scatter(out, i[:, None], real[:, None], inputs[4], sums[:, None, :])


@triton.jit
def _shares(logits, weight, level, d_out, v):
    """The shares, and each times its own gradient."""
    size = tl.exp(logits - level)
    share = tl.where(weight < 0, -size, size)
    return share, share * tl.sum(d_out * v, 2)


@triton.jit
def _along(
    plan, inputs, t, later, G: tl.constexpr, B: tl.constexpr, D: tl.constexpr, E: tl.constexpr
):
    """`Σ share · ∂share` for each row. `later` is `(log denominator, ∂out, these sums)`."""
    real, run, h, part, _ = tasks_of(plan, G)
    span, i = span_of(plan, t[0], real, run, part), run * plan[2] + h
    q = gather(inputs[0], i[:, None], real[:, None], inputs[3], D, 0.0)
    d_out = gather(later[1], i[:, None], real[:, None], inputs[4], E, 0.0)
    level, along, done = tl.load(later[0] + i, real, 0.0)[:, None], tl.zeros([G], tl.float32), 0
    while done < span[2]:
        tile = _row_tile(plan, inputs, t, span, h, done, q, B)
        v = gather(inputs[2], tile[2], tile[1], inputs[4], E, 0.0)
        along += tl.sum(_shares(tile[5], tile[4], level, d_out, v)[1], 1)
        done += B
    tl.atomic_add(later[2] + i, along, real, sem="relaxed")


@triton.jit
def _by_row(
    plan,
    inputs,
    t,
    later,
    d_q,
    d_weight,
    WEIGHTS: tl.constexpr,
    G: tl.constexpr,
    B: tl.constexpr,
    D: tl.constexpr,
    E: tl.constexpr,
):
    """`∂logit = share · ∂share − |share| · Σ share · ∂share`, and from it ∂q and ∂T."""
    real, run, h, part, _ = tasks_of(plan, G)
    span, i = span_of(plan, t[0], real, run, part), run * plan[2] + h
    q = gather(inputs[0], i[:, None], real[:, None], inputs[3], D, 0.0)
    d_out = gather(later[1], i[:, None], real[:, None], inputs[4], E, 0.0)
    level, along = tl.load(later[0] + i, real, 0.0)[:, None], tl.load(later[2] + i, real, 0.0)
    sums, done = tl.zeros([G, D], tl.float32), 0
    while done < span[2]:
        entry, there, j, k, weight, logits = _row_tile(plan, inputs, t, span, h, done, q, B)
        v = gather(inputs[2], j, there, inputs[4], E, 0.0)
        share, pull = _shares(logits, weight, level, d_out, v)
        d_logits = pull - tl.abs(share) * along[:, None]
        sums += tl.sum(d_logits[:, :, None] * k, 1)
        if WEIGHTS:
            own = d_logits / tl.where(weight == 0, 1.0, weight)
            tl.store(d_weight + entry * plan[2] + h[:, None], own, there)
        done += B
    scatter(d_q, i[:, None], real[:, None], inputs[3], sums[:, None, :] * inputs[5])


@triton.jit
def _by_column(
    plan,
    inputs,
    t,
    order,
    later,
    d_k,
    d_v,
    G: tl.constexpr,
    B: tl.constexpr,
    D: tl.constexpr,
    E: tl.constexpr,
):
    """The same terms again, summed for each key."""
    real, run, h, part, _ = tasks_of(plan, G)
    span, j = span_of(plan, t[0], real, run, part), (run * plan[2] + h)[:, None]
    k = gather(inputs[1], j, real[:, None], inputs[3], D, 0.0)
    v = gather(inputs[2], j, real[:, None], inputs[4], E, 0.0)
    keys, values, done = tl.zeros([G, D], tl.float32), tl.zeros([G, E], tl.float32), 0
    while done < span[2]:
        entry, there = entries_of(span, done, B)
        i = tl.load(t[1] + entry, there, 0) * plan[2] + h[:, None]
        q = gather(inputs[0], i, there, inputs[3], D, 0.0)
        d_out = gather(later[1], i, there, inputs[4], E, 0.0)
        weight = _weights(t, tl.load(order + entry, there, 0), there, h)
        logits, level = _logits(q, k, weight, inputs[5]), tl.load(later[0] + i, there, 0.0)
        share, pull = _shares(logits, weight, level, d_out, v)
        d_logits = pull - tl.abs(share) * tl.load(later[2] + i, there, 0.0)
        keys += tl.sum(d_logits[:, :, None] * q, 1)
        values += tl.sum(share[:, :, None] * d_out, 1)
        done += B
    scatter(d_k, j, real[:, None], inputs[3], keys[:, None, :] * inputs[5])
    scatter(d_v, j, real[:, None], inputs[4], values[:, None, :])
