"""The fused loops of factored attention, for one head and a run of columns.

Each column `r` of ψ gives

    S_r = Σ_j ψ(j)_r φ(k_j) v_jᵀ        numerator_i   += ψ(i)_r φ(q_i)ᵀ S_r
    z_r = Σ_j ψ(j)_r φ(k_j)             denominator_i += ψ(i)_r φ(q_i)ᵀ z_r

`S_r` is built for one vector of features at a time, applied to the column's queries, and dropped.
The backward pass builds it again, and `∂S_r` from the queries in the same way.

φ is worked out once for each node, so an entry costs products alone. That holds only while float32
can span the features, which `workspace.py` checks; `shifted.py` has the same sums for any input.

A *side* is `(rows, ptr, index, ψ)`, and no node stands twice in a column of the queries. Each node
has one row, in which `m` and `e` are padded to whole vectors:

                 m                      e            from m + e              the last m
    forward      φ(q)                   numerator    parts of the denominator
                 φ(k)                   v
    backward     φ(q) / denominator     ∂out         −∂out·out               ∂φ(q)
                 φ(k)                   v            ∂v                      ∂φ(k)
"""

from numpy import ndarray

from gkat.ops.compiler import compiled, inlined
from gkat.ops.factored.threads import APPLY, BOTH, RUN, SUMMARISE, SWEEP, Summaries
from gkat.ops.vector import (
    LANES,
    LOWER,
    TILE,
    Place,
    add_to,
    ahead,
    at,
    fill,
    halve,
    load,
    load_tile,
    mix,
    mix_turned,
    nth,
    outer,
    prefetch,
    row,
    store,
    total,
    turn,
    zero_tile,
)

_AHEAD = 64  # entries between a prefetch and its use


@inlined
def _summarise(keys: tuple, r: int, f: int, m: int, e: int, s: Place) -> None:
    """`[S, z] = Σ ψ φ(k) [v, 1]ᵀ`"""
    rows, ptr, index, psi = keys
    for c in range(0, e, TILE):
        summed, z_summed = zero_tile(), fill(0.0)
        for start in range(at(ptr, r), at(ptr, r + 1), RUN):
            tile, z = zero_tile(), fill(0.0)
            for p in range(start, min(start + RUN, at(ptr, r + 1))):
                j, later = at(index, p), ahead(index, p + _AHEAD)
                prefetch(row(rows, later, f))
                prefetch(row(rows, later, m + c))
                weight = load(row(rows, j, f)) * at(psi, p)
                tile, z = tile + outer(weight, row(rows, j, m + c)), z + weight
            summed, z_summed = summed + tile, z_summed + z
        store(nth(s, c), summed)
        store(nth(s, e), z_summed)


@inlined
def _apply(queries: tuple, r: int, f: int, m: int, e: int, s: Place) -> None:
    """`[numerator, denominator] += ψ φ(q)ᵀ [S, z]`"""
    rows, ptr, index, psi = queries
    for c in range(0, e, TILE):
        turned, z = turn(load_tile(nth(s, c))), load(nth(s, e))
        for p in range(at(ptr, r), at(ptr, r + 1)):
            i, later, weight = at(index, p), ahead(index, p + _AHEAD), at(psi, p)
            prefetch(row(rows, later, f))
            prefetch(row(rows, later, m + c))
            add_to(row(rows, i, m + c), mix_turned(turned, row(rows, i, f)) * weight)
            if c == 0:
                add_to(row(rows, i, m + e), halve(load(row(rows, i, f)) * z) * weight)


@inlined
def _back_to_queries(
    queries: tuple, r: int, f: int, m: int, e: int, s: Place, stages: int, d_psi: ndarray
) -> None:
    """With `g = [∂out, −∂out·out]`: `[∂S, ∂z] = Σ ψ φ(q) gᵀ` and `∂φ(q) += ψ [S, z] g`.

    The two share their loads, so a stage alone works out both and keeps one.
    """
    (rows, ptr, index, psi), d_s = queries, nth(s, e + 1)
    to = rows.shape[1] - m + f
    for c in range(0, e, TILE):
        tile, z = load_tile(nth(s, c)), load(nth(s, e)) if c == 0 else fill(0.0)
        summed, z_summed = zero_tile(), fill(0.0)
        for start in range(at(ptr, r), at(ptr, r + 1), RUN):
            d_tile, d_z = zero_tile(), fill(0.0)
            for p in range(start, min(start + RUN, at(ptr, r + 1))):
                i, later, weight = at(index, p), ahead(index, p + _AHEAD), at(psi, p)
                prefetch(row(rows, later, f))
                prefetch(row(rows, later, m + c))
                prefetch(row(rows, later, to))
                phi, g = load(row(rows, i, f)) * weight, row(rows, i, m + c)
                tail = row(rows, i, m + e)[0]
                d_tile, d_z = d_tile + outer(phi, g), d_z + phi * tail
                pulled = mix(tile, g) + z * tail
                if stages & APPLY:
                    add_to(row(rows, i, to), pulled * weight)
                    if len(d_psi):
                        d_psi[p] += total(phi * pulled) * LOWER
            summed, z_summed = summed + d_tile, z_summed + d_z
        if stages & SUMMARISE:
            store(nth(d_s, c), summed)
            store(nth(d_s, e), z_summed)


@inlined
def _back_to_keys(keys: tuple, r: int, f: int, m: int, e: int, d_s: Place, d_psi: ndarray) -> None:
    """`∂φ(k) += ψ [∂S, ∂z] [v, 1]` and `∂v += ψ φ(k)ᵀ ∂S`"""
    rows, ptr, index, psi = keys
    to = rows.shape[1] - m + f
    for c in range(0, e, TILE):
        tile, z = load_tile(nth(d_s, c)), load(nth(d_s, e)) if c == 0 else fill(0.0)
        turned = turn(tile)
        for p in range(at(ptr, r), at(ptr, r + 1)):
            j, later, weight = at(index, p), ahead(index, p + _AHEAD), at(psi, p)
            prefetch(row(rows, later, m + e + c))
            prefetch(row(rows, later, to))
            pulled, phi = mix(tile, row(rows, j, m + c)) + z, row(rows, j, f)
            add_to(row(rows, j, m + e + c), mix_turned(turned, phi) * weight)
            add_to(row(rows, j, to), pulled * weight)
            if len(d_psi):
                d_psi[p] += total(load(phi) * pulled) * weight * LOWER


@compiled(f"void({SWEEP})")
def forward(queries: tuple, keys: tuple, m: int, e: int, stages: int, summaries: ndarray) -> None:
    """A row of `summaries` is `S, z`, for one column and one vector of features."""
    for r in range(len(keys[1]) - 1):
        for f in range(0, m, LANES):
            s = row(summaries, 0 if stages == BOTH else (r * m + f) // LANES, 0)
            if stages & SUMMARISE:
                _summarise(keys, r, f, m, e, s)
            if stages & APPLY:
                _apply(queries, r, f, m, e, s)


@compiled(f"void({SWEEP}, f4[::1], f4[::1])")
def backward(
    queries: tuple,
    keys: tuple,
    m: int,
    e: int,
    stages: int,
    summaries: ndarray,
    d_query_psi: ndarray,
    d_key_psi: ndarray,
) -> None:
    """Here a summary is `S, z, ∂S, ∂z`. `d_*_psi` is that of log ψ, or empty if none is wanted."""
    for r in range(len(keys[1]) - 1):
        for f in range(0, m, LANES):
            s = row(summaries, 0 if stages == BOTH else (r * m + f) // LANES, 0)
            if stages & SUMMARISE:
                _summarise(keys, r, f, m, e, s)
            _back_to_queries(queries, r, f, m, e, s, stages, d_query_psi)
            if stages & APPLY:
                _back_to_keys(keys, r, f, m, e, nth(s, e + 1), d_key_psi)


class Direct(Summaries):
    loops = forward, backward
    direct = True
