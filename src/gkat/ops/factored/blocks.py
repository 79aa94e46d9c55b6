"""Exact softmax under a factored mask, with nothing stored for a pair of nodes.

    T(i, j) exp(q_i·k_j / √D) = Σ_r exp(q_i·k_j / √D + log ψ(i)_r + log ψ(j)_r)

So each column of ψ is a small, dense block of attention, and a query joins its blocks as in online
softmax. A block goes in parts: one vector of queries, each in a lane, against a run of keys.

The rows are those of `shifted.py`, with `q` and `k` in place of the log-features.
"""

import numpy as np
from numpy import ndarray

from gkat.ops.compiler import compiled, inlined
from gkat.ops.factored.threads import RUN, SIDE, HeadSide, Sweep, owned
from gkat.ops.pool import run
from gkat.ops.runtime import LINE
from gkat.ops.vector import (
    LANES,
    TILE,
    Place,
    Vector,
    add_to,
    ahead,
    at,
    exp,
    fill,
    from_lanes,
    load,
    load_short,
    load_tile,
    maximum,
    mix,
    mix_turned,
    nth,
    nth_short,
    outer,
    prefetch,
    row,
    scratch,
    store,
    to_lanes,
    total,
    turn,
    zero_tile,
)

QUERIES, KEYS = 1, 2  # the sides whose rows a call may write
_AHEAD = 48  # entries between a prefetch and its use
_START = f"{SIDE}, {SIDE}, i8, i8, i8, i8"


@inlined
def _gathered(queries: tuple, lanes: tuple, c: int) -> Vector:
    """The tile of `row[c:]`, a query in each lane. Spare lanes repeat the last query."""
    (rows, _, index, _), room = queries, scratch(TILE)
    for lane in range(LANES):
        p = min(lanes[0] + lane, lanes[1] - 1)
        prefetch(row(rows, ahead(index, p + _AHEAD), c))
        store(nth_short(room, lane), load_short(row(rows, at(index, p), c)))
    return to_lanes(load_tile(room))


@inlined
def _scatter(queries: tuple, lanes: tuple, c: int, keep: Place, tile: Vector) -> None:
    """`row[c:] = row[c:] · keep + tile`, lane by lane."""
    (rows, _, index, _), room = queries, scratch(TILE)
    store(room, from_lanes(tile))
    for lane in range(lanes[1] - lanes[0]):
        prefetch(row(rows, ahead(index, lanes[0] + lane + _AHEAD), c))
        own = row(rows, at(index, lanes[0] + lane), c)
        store(own, load_short(own) * keep[lane] + load_short(nth_short(room, lane)))


@inlined
def _tails(queries: tuple, lanes: tuple, tail: int) -> tuple:
    """The two numbers at `row[tail:]`, and log ψ, which is -inf in spare lanes."""
    (rows, _, index, log_psi), room = queries, scratch(3)
    store(room, fill(0.0))
    store(nth(room, 1), fill(0.0))
    store(nth(room, 2), fill(-np.inf))
    for lane in range(lanes[1] - lanes[0]):
        own = row(rows, at(index, lanes[0] + lane), tail)
        room[lane], nth(room, 1)[lane] = own[0], own[1]
        nth(room, 2)[lane] = at(log_psi, lanes[0] + lane)
    return load(room), load(nth(room, 1)), load(nth(room, 2))


@inlined
def _dots(
    queries: tuple, lanes: tuple, keys: tuple, span: tuple, first: int, last: int, out: Place
) -> None:
    """`out[key] = Σ query[c] · key[c]` over `first ≤ c < last`."""
    rows, _, index, _ = keys
    for c in range(first, last, TILE):
        tile = _gathered(queries, lanes, c)
        for p in range(*span):
            dot, own = mix(tile, row(rows, at(index, p), c)), nth(out, p - span[0])
            store(own, dot if c == first else dot + load(own))


@inlined
def _to_queries(
    queries: tuple, lanes: tuple, keys: tuple, span: tuple, move: tuple, keep: Place, weights: Place
) -> None:
    """`query[to:] = query[to:] · keep + Σ weights[key] · key[first:last]`"""
    (rows, _, index, _), (first, last, to) = keys, move
    for c in range(first, last, TILE):
        tile = zero_tile()
        for p in range(*span):
            tile = tile + outer(load(nth(weights, p - span[0])), row(rows, at(index, p), c))
        _scatter(queries, lanes, to + c - first, keep, tile)


@inlined
def _to_keys(
    queries: tuple, lanes: tuple, keys: tuple, span: tuple, move: tuple, weights: Place
) -> None:
    """`key[to:] += Σ weights[key] · query[first:last]`, summed over the lanes."""
    (rows, _, index, _), (first, last, to) = keys, move
    for c in range(first, last, TILE):
        turned = turn(_gathered(queries, lanes, c))
        for p in range(*span):
            summed = mix_turned(turned, nth(weights, p - span[0]))
            add_to(row(rows, at(index, p), to + c - first), summed)


@inlined
def _fetch(keys: tuple, p: int) -> None:
    for c in range(0, keys[0].shape[1], LINE):
        prefetch(row(keys[0], ahead(keys[2], p + _AHEAD), c))


@compiled(f"void({_START})")
def forward(queries: tuple, keys: tuple, d: int, m: int, e: int, _sides: int) -> None:
    (rows, q_ptr, index, _), (_, k_ptr, _, log_psi) = queries, keys
    scale, scores, fade, sums = np.float32(d**-0.5), scratch(RUN), scratch(1), scratch(2)
    for r in range(len(q_ptr) - 1):
        for first in range(at(q_ptr, r), at(q_ptr, r + 1), LANES):
            lanes = first, min(first + LANES, at(q_ptr, r + 1))
            for start in range(at(k_ptr, r), at(k_ptr, r + 1), RUN):
                span = start, min(start + RUN, at(k_ptr, r + 1))
                _dots(queries, lanes, keys, span, 0, d, scores)
                before, shift, own_psi = _tails(queries, lanes, m + e)
                top, summed = shift, fill(0.0)
                for p in range(*span):
                    logit = load(nth(scores, p - start)) * scale + (own_psi + at(log_psi, p))
                    store(nth(scores, p - start), logit)
                    top = maximum(logit, top)
                for p in range(*span):
                    if first == at(q_ptr, r):
                        _fetch(keys, p)
                    score = exp(load(nth(scores, p - start)) - top)
                    store(nth(scores, p - start), score)
                    summed = summed + score
                store(fade, exp(shift - top))
                _to_queries(queries, lanes, keys, span, (m, m + e, m), fade, scores)
                store(sums, before * load(fade) + summed)
                store(nth(sums, 1), top)
                for lane in range(lanes[1] - first):
                    tail = row(rows, at(index, first + lane), m + e)
                    tail[0], tail[1] = sums[lane], nth(sums, 1)[lane]


@compiled(f"void({_START}, f4[::1], f4[::1])")
def backward(
    queries: tuple,
    keys: tuple,
    d: int,
    m: int,
    e: int,
    sides: int,
    d_query_psi: ndarray,
    d_key_psi: ndarray,
) -> None:
    """`∂logit = share · (∂out·v − ∂out·out)`, which is also the gradient of either log ψ."""
    q_ptr, (_, k_ptr, _, log_psi), scale = queries[1], keys, np.float32(d**-0.5)
    shares, d_dots, ones, d_psi = scratch(RUN), scratch(RUN), scratch(1), scratch(1)
    to_d_q, to_d_k = (0, d, queries[0].shape[1] - m), (0, d, keys[0].shape[1] - m)
    store(ones, fill(1.0))
    for r in range(len(q_ptr) - 1):
        for first in range(at(q_ptr, r), at(q_ptr, r + 1), LANES):
            lanes = first, min(first + LANES, at(q_ptr, r + 1))
            along, level, own_psi = _tails(queries, lanes, m + e)
            for start in range(at(k_ptr, r), at(k_ptr, r + 1), RUN):
                span, summed = (start, min(start + RUN, at(k_ptr, r + 1))), fill(0.0)
                _dots(queries, lanes, keys, span, 0, d, shares)
                _dots(queries, lanes, keys, span, m, m + e, d_dots)
                for p in range(*span):
                    if first == at(q_ptr, r):
                        _fetch(keys, p)
                    logit = load(nth(shares, p - start)) * scale + (own_psi + at(log_psi, p))
                    share = exp(logit - level)
                    d_logit = share * (load(nth(d_dots, p - start)) + along)
                    store(nth(shares, p - start), share)
                    store(nth(d_dots, p - start), d_logit * scale)
                    summed = summed + d_logit
                    if len(d_key_psi):
                        d_key_psi[p] += total(d_logit)
                store(d_psi, summed)
                for lane in range(lanes[1] - first if len(d_query_psi) else 0):
                    d_query_psi[first + lane] += d_psi[lane]
                if sides & QUERIES:
                    _to_queries(queries, lanes, keys, span, to_d_q, ones, d_dots)
                if sides & KEYS:
                    _to_keys(queries, lanes, keys, span, to_d_k, d_dots)
                    _to_keys(queries, lanes, keys, span, (m, m + e, m + e), shares)


class Blocks(Sweep):
    """A block has no summary, so threads that share a head each take their own nodes' rows."""

    loops = forward, backward
    padding = 0.0

    def _whole(self, sides: list[HeadSide], written: int = QUERIES | KEYS) -> None:
        self._loop(sides, self.d, self.m, self.e, written)

    def _shared(self, heads: list[list[HeadSide]], threads: int) -> None:
        parts = threads // len(heads)
        for side in range(1 + self.backward):
            tasks = [(sides, side, part, parts) for sides in heads for part in range(parts)]
            run(self._own_rows, tasks, threads)

    def _own_rows(self, sides: list[HeadSide], side: int, part: int, parts: int) -> None:
        own, entries = owned(sides[side], part, parts)
        other = sides[1 - side]._replace(d_log_psi=own.d_log_psi[:0])
        self._whole([other, own] if side else [own, other], KEYS if side else QUERIES)
        if len(own.d_log_psi):
            sides[side].d_log_psi[entries] = own.d_log_psi
