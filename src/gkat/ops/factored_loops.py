"""The fused loops of factored attention, for one head and a run of columns.

With `a = log φ(q)` and `b = log φ(k)`, each column `r` of ψ gives

    S_r = Σ_j ψ(j)_r exp(b_j) v_jᵀ        numerator_i   += ψ(i)_r exp(a_i)ᵀ S_r
    z_r = Σ_j ψ(j)_r exp(b_j)             denominator_i += ψ(i)_r exp(a_i)ᵀ z_r

`S_r` is built one register tile at a time, applied to the column's queries, and dropped.

Keys are shifted by their maximum within the column, feature by feature, and each query keeps a
running shift as in online softmax. So a denominator is at least 1 unless it is mathematically 0:
no row underflows, no shift spans two graphs, and no second pass is needed.

Rows of the arrays, padded to whole vectors:

    keys      b | v                         sums          numerator | denominator, shift
    queries   a | ∂numerator | ∂denominator, shift  (forward reads only a)
    d_keys    ∂b | ∂v                       d_queries     ∂a

A side is `(ptr, index, log ψ)` by column. Entry `p` adds to row `slot[p - base]` of its output:
the node's own row, or a staging row that `merge` or `drain` collects later.
"""

import math

import numpy as np
from numpy import ndarray

from gkat.ops.runtime import compiled, inlined
from gkat.ops.vector import (
    LANES,
    TILE,
    add_to,
    any_above,
    at,
    dots,
    exp,
    fill,
    largest,
    load,
    load_short,
    maximum,
    mix,
    outer,
    prefetch,
    row,
    total,
    zero_tile,
)

FLOOR = np.float32(-1e30)  # a finite shift for "nothing yet": -inf - (-inf) would be NaN
_SLACK = 8.0  # a running shift moves only when a logit exceeds it by this much
_AHEAD = 24  # entries between a prefetch and its use
_RUN = 256  # a long column is summed in runs, which keeps the rounding error down

_SIDE = "Tuple((i8[::1], i8[::1], f4[::1]))"
_OUTPUT = "Tuple((f4[:, :], i8[::1], i8))"


@inlined
def _later(index: ndarray, p: int) -> int:
    return at(index, min(p + _AHEAD, len(index) - 1))


@inlined
def _summarise(keys: ndarray, side: tuple, r: int, f: int, v: int) -> tuple:
    """One tile of `S_r`, with its part of `z_r` and the keys' shift."""
    ptr, index, log_psi = side
    top = fill(FLOOR)
    for p in range(ptr[r], ptr[r + 1]):
        top = maximum(load(row(keys, at(index, p), f)) + at(log_psi, p), top)
    s, z = zero_tile(), fill(0.0)
    for start in range(ptr[r], ptr[r + 1], _RUN):
        s_run, z_run = zero_tile(), fill(0.0)
        for p in range(start, min(start + _RUN, ptr[r + 1])):
            prefetch(row(keys, _later(index, p), f))
            prefetch(row(keys, _later(index, p), v))
            j = at(index, p)
            phi = exp(load(row(keys, j, f)) + at(log_psi, p) - top)
            s_run, z_run = s_run + outer(phi, row(keys, j, v)), z_run + phi
        s, z = s + s_run, z + z_run
    return s, z, top


@inlined
def _reshift(sums: ndarray, i: int, e: int, shift: float) -> None:
    own = row(sums, i, 0)
    scale = largest(exp(fill(own[e + 1] - shift)))
    for c in range(e + 1):
        own[c] *= scale
    own[e + 1] = shift


@compiled(f"void(f4[:, :], f4[:, :], {_SIDE}, {_SIDE}, i8, i8, {_OUTPUT}, i8, i8)")
def forward(
    queries: ndarray,
    keys: ndarray,
    query_side: tuple,
    key_side: tuple,
    m: int,
    e: int,
    output: tuple,
    first: int,
    last: int,
) -> None:
    ptr, index, log_psi = query_side
    sums, slot, base = output
    for r in range(first, last):
        for f in range(0, m, LANES):
            for c in range(0, e, TILE):
                s, z, top = _summarise(keys, key_side, r, f, m + c)
                for p in range(ptr[r], ptr[r + 1]):
                    prefetch(row(queries, _later(index, p), f))
                    prefetch(row(sums, _later(slot, p - base), c))
                    i = at(slot, p - base)
                    tail = row(sums, i, e)
                    logit = load(row(queries, at(index, p), f)) + at(log_psi, p) + top
                    if any_above(logit - tail[1], _SLACK):
                        _reshift(sums, i, e, largest(logit))
                    phi = exp(logit - tail[1])
                    add_to(row(sums, i, c), dots(s, phi))
                    if c == 0:
                        tail[0] += total(z * phi)


@compiled(
    f"void(f4[:, :], f4[:, :], {_SIDE}, {_SIDE}, i8, i8, f4[::1], f4[::1], "
    f"{_OUTPUT}, {_OUTPUT}, i8, i8)"
)
def backward(
    queries: ndarray,
    keys: ndarray,
    query_side: tuple,
    key_side: tuple,
    m: int,
    e: int,
    d_query_psi: ndarray,
    d_key_psi: ndarray,
    query_output: tuple,
    key_output: tuple,
    first: int,
    last: int,
) -> None:
    """Rebuild `S_r` and send the gradients back. `d_*_psi` is empty where ψ takes none."""
    q_ptr, q_index, q_log_psi = query_side
    k_ptr, k_index, k_log_psi = key_side
    d_queries, q_slot, q_base = query_output
    d_keys, k_slot, k_base = key_output
    for r in range(first, last):
        for f in range(0, m, LANES):
            for c in range(0, e, TILE):
                s, z, top = _summarise(keys, key_side, r, f, m + c)
                d_s, d_z = zero_tile(), fill(0.0)
                for start in range(q_ptr[r], q_ptr[r + 1], _RUN):
                    s_run, z_run = zero_tile(), fill(0.0)
                    for p in range(start, min(start + _RUN, q_ptr[r + 1])):
                        prefetch(row(queries, _later(q_index, p), f))
                        prefetch(row(queries, _later(q_index, p), m + c))
                        prefetch(row(d_queries, _later(q_slot, p - q_base), f))
                        i = at(q_index, p)
                        d_numerator, tail = row(queries, i, m + c), row(queries, i, m + e)
                        d_denominator = tail[0] if c == 0 else np.float32(0)
                        phi = exp(load(row(queries, i, f)) + at(q_log_psi, p) + top - tail[1])
                        d_a = phi * (mix(s, d_numerator) + z * d_denominator)
                        s_run, z_run = s_run + outer(phi, d_numerator), z_run + phi * d_denominator
                        add_to(row(d_queries, at(q_slot, p - q_base), f), d_a)
                        if len(d_query_psi):
                            d_query_psi[p] += total(d_a)
                    d_s, d_z = d_s + s_run, d_z + z_run
                for p in range(k_ptr[r], k_ptr[r + 1]):
                    prefetch(row(d_keys, _later(k_slot, p - k_base), f))
                    prefetch(row(d_keys, _later(k_slot, p - k_base), m + c))
                    j, own = at(k_index, p), at(k_slot, p - k_base)
                    phi = exp(load(row(keys, j, f)) + at(k_log_psi, p) - top)
                    d_b = phi * (mix(d_s, row(keys, j, m + c)) + d_z)
                    add_to(row(d_keys, own, f), d_b)
                    add_to(row(d_keys, own, m + c), dots(d_s, phi))
                    if len(d_key_psi):
                        d_key_psi[p] += total(d_b)


@compiled("void(f4[:, :], f4[:, :], i8[::1], i8, i8)")
def merge(sums: ndarray, staged: ndarray, index: ndarray, first: int, last: int) -> None:
    """Fold staged sums into the rows `first:last`, each under the larger shift, and clear them."""
    e = sums.shape[1] - 2
    for p, i in enumerate(index):
        if first <= i < last:
            own, part = row(sums, i, 0), row(staged, p, 0)
            if part[e + 1] > own[e + 1] + _SLACK:
                _reshift(sums, i, e, part[e + 1])
            scale = np.float32(math.exp(part[e + 1] - own[e + 1]))
            for c in range(0, e, TILE):
                add_to(row(sums, i, c), load_short(row(staged, p, c)) * scale)
            own[e] += part[e] * scale
            for c in range(e + 1):
                part[c] = 0
            part[e + 1] = FLOOR


@compiled("void(f4[:, :], f4[:, :], i8[::1], i8, i8)")
def drain(gradients: ndarray, staged: ndarray, index: ndarray, first: int, last: int) -> None:
    """Add staged gradients to the rows `first:last`, and clear them."""
    for p, i in enumerate(index):
        if first <= i < last:
            for c in range(0, gradients.shape[1], TILE):
                add_to(row(gradients, i, c), load_short(row(staged, p, c)))
            part = row(staged, p, 0)
            for c in range(gradients.shape[1]):
                part[c] = 0
