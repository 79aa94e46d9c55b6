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
    PAIR,
    TILE,
    Place,
    Vector,
    add_to,
    ahead,
    at,
    exp,
    fill,
    from_lanes,
    interleave,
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
    total,
    turn,
    zero_tile,
)

QUERIES, KEYS = 1, 2  # the sides whose rows a call may write
_AHEAD = 48  # entries between a prefetch and its use
_START = f"{SIDE}, {SIDE}, i8, i8, i8, i8"


@inlined
def _turned(queries: tuple, lanes: tuple, c: int) -> Vector:
    """`turn` of the tile `row[c:]` that has a query in each lane. Spare lanes repeat the last."""
    (rows, _, index, _), room, last = queries, scratch(TILE), lanes[1] - 1
    for t in range(TILE):
        one, other = min(lanes[0] + t * PAIR, last), min(lanes[0] + t * PAIR + PAIR - 1, last)
        pair = interleave(row(rows, at(index, one), c), row(rows, at(index, other), c))
        store(nth(room, t), pair)
    return load_tile(room)


@inlined
def _scatter(queries: tuple, lanes: tuple, c: int, keep: Place, tile: Vector) -> None:
    """`row[c:] = row[c:] · keep + tile`, lane by lane."""
    (rows, _, index, _), room = queries, scratch(TILE)
    store(room, from_lanes(tile))
    for lane in range(lanes[1] - lanes[0]):
        own = row(rows, at(index, lanes[0] + lane), c)
        store(own, load_short(own) * keep[lane] + load_short(nth_short(room, lane)))


@inlined
def _tails(queries: tuple, lanes: tuple, tail: int) -> tuple:
    """The two numbers at `row[tail:]`, and log ψ, which is -inf in spare lanes."""
    room, log_psi = scratch(TILE), scratch(1)
    store(room, turn(_turned(queries, lanes, tail)))
    store(log_psi, fill(-np.inf))
    for lane in range(lanes[1] - lanes[0]):
        log_psi[lane] = at(queries[3], lanes[0] + lane)
        _fetch(queries, lanes[0] + lane)
    return load(room), load(nth(room, 1)), load(log_psi)


@inlined
def _fetch(side: tuple, p: int) -> None:
    for c in range(0, side[0].shape[1], LINE):
        prefetch(row(side[0], ahead(side[2], p + _AHEAD), c))


@inlined
def _logits(part: tuple, d: int, bias: Vector, top: Vector, out: Place) -> Vector:
    """`out[key] = q·k / √D + log ψ(key) + bias`. Returns the largest of these and `top`."""
    queries, lanes, (rows, _, index, log_psi), span = part
    largest, scale = top, np.float32(1) / np.sqrt(np.float32(d))
    for c in range(0, d, TILE):
        tile, largest = turn(_turned(queries, lanes, c)), top
        for p in range(*span):
            prefetch(row(rows, ahead(index, p + _AHEAD), c))
            own = nth(out, p - span[0])
            so_far = load(own) if c else bias + at(log_psi, p)
            logit = mix(tile, row(rows, at(index, p), c)) * scale + so_far
            store(own, logit)
            largest = maximum(logit, largest)
    return largest


@compiled(f"void({_START})")
def forward(queries: tuple, keys: tuple, d: int, m: int, e: int, _sides: int) -> None:
    (q_rows, q_ptr, q_index, _), (rows, k_ptr, index, _) = queries, keys
    scores, fade, sums = scratch(RUN), scratch(1), scratch(2)
    for r in range(len(q_ptr) - 1):
        for first in range(at(q_ptr, r), at(q_ptr, r + 1), LANES):
            lanes = first, min(first + LANES, at(q_ptr, r + 1))
            for start in range(at(k_ptr, r), at(k_ptr, r + 1), RUN):
                span = start, min(start + RUN, at(k_ptr, r + 1))
                before, shift, bias = _tails(queries, lanes, m + e)
                top = _logits((queries, lanes, keys, span), d, bias, shift, scores)
                store(fade, exp(shift - top))
                summed = before * load(fade)
                for p in range(span[1] - start):
                    store(nth(scores, p), exp(load(nth(scores, p)) - top))
                    summed = summed + load(nth(scores, p))
                for c in range(m, m + e, TILE):
                    tile = zero_tile()
                    for p in range(*span):
                        prefetch(row(rows, ahead(index, p + _AHEAD), c))
                        score = load(nth(scores, p - start))
                        tile = tile + outer(score, row(rows, at(index, p), c))
                    _scatter(queries, lanes, c, fade, tile)
                store(sums, summed)
                store(nth(sums, 1), top)
                for lane in range(lanes[1] - first):
                    tail = row(q_rows, at(q_index, first + lane), m + e)
                    tail[0], tail[1] = sums[lane], nth(sums, 1)[lane]


@inlined
def _through_values(
    part: tuple, m: int, e: int, along: Vector, sides: int, shares: Place, d_logits: Place
) -> None:
    """`∂logit = share · (∂out·v − ∂out·out)` and `∂v += Σ share · ∂out`"""
    queries, lanes, (rows, _, index, _), span = part
    for c in range(m, m + e, TILE):
        turned = _turned(queries, lanes, c)
        tile, rest = turn(turned), along if c == m else fill(0.0)
        for p in range(*span):
            prefetch(row(rows, ahead(index, p + _AHEAD), c))
            j, share, own = at(index, p), nth(shares, p - span[0]), nth(d_logits, p - span[0])
            d_logit = (mix(tile, row(rows, j, c)) + rest) * load(share)
            store(own, d_logit if c == m else d_logit + load(own))
            if sides & KEYS:
                add_to(row(rows, j, c + e), mix_turned(turned, share))


@inlined
def _through_logits(part: tuple, d: int, m: int, sides: int, d_logits: Place) -> None:
    """`∂q += Σ ∂logit · k / √D` and `∂k += Σ ∂logit · q / √D`"""
    queries, lanes, (rows, _, index, _), span = part
    scale, ones, to = np.float32(1) / np.sqrt(np.float32(d)), scratch(1), rows.shape[1] - m
    store(ones, fill(1.0))
    for c in range(0, d, TILE):
        turned, tile = _turned(queries, lanes, c), zero_tile()
        for p in range(*span):
            prefetch(row(rows, ahead(index, p + _AHEAD), to + c))
            j, own = at(index, p), nth(d_logits, p - span[0])
            tile = tile + outer(load(own) * scale, row(rows, j, c))
            if sides & KEYS:
                add_to(row(rows, j, to + c), mix_turned(turned, own) * scale)
        if sides & QUERIES:
            _scatter(queries, lanes, queries[0].shape[1] - m + c, ones, tile)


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
    """A logit's gradient is also that of either log ψ."""
    q_ptr, k_ptr = queries[1], keys[1]
    shares, d_logits, d_psi = scratch(RUN), scratch(RUN), scratch(1)
    for r in range(len(q_ptr) - 1):
        for first in range(at(q_ptr, r), at(q_ptr, r + 1), LANES):
            lanes = first, min(first + LANES, at(q_ptr, r + 1))
            along, level, bias = _tails(queries, lanes, m + e)
            for start in range(at(k_ptr, r), at(k_ptr, r + 1), RUN):
                count = min(RUN, at(k_ptr, r + 1) - start)
                part = queries, lanes, keys, (start, start + count)
                _logits(part, d, bias, level, shares)
                for p in range(count):
                    store(nth(shares, p), exp(load(nth(shares, p)) - level))
                _through_values(part, m, e, along, sides, shares, d_logits)
                _through_logits(part, d, m, sides, d_logits)
                store(d_psi, fill(0.0))
                for p in range(count if len(d_query_psi) else 0):
                    add_to(d_psi, load(nth(d_logits, p)))
                for lane in range(lanes[1] - first if len(d_query_psi) else 0):
                    d_query_psi[first + lane] += d_psi[lane]
                for p in range(count if len(d_key_psi) else 0):
                    d_key_psi[start + p] += total(load(nth(d_logits, p)))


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
