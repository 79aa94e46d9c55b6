"""The fused loops of factored attention, for one head and a run of columns.

Each column `r` of ψ gives

    S_r = Σ_j ψ(j)_r φ(k_j) v_jᵀ        numerator_i   += ψ(i)_r φ(q_i)ᵀ S_r
    z_r = Σ_j ψ(j)_r φ(k_j)             denominator_i += ψ(i)_r φ(q_i)ᵀ z_r

`S_r` is built for one vector of features at a time, applied to the column's queries, and dropped.
The backward pass builds it again, and `∂S_r` from the queries in the same way.

φ is worked out once for each node, so an entry costs products alone. That holds only while float32
can span the features, which `cpu.py` checks; `shifted.py` has the same sums for any input.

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
from gkat.ops.factored.threads import APPLY, BOTH, RUN, SUMMARISE, SWEEP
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
def _summarise(side: tuple, r: int, f: int, tail: int, m: int, e: int, s: Place) -> None:
    """`[S, z] = Σ ψ φ [v, 1]ᵀ` of keys. Of queries, which have a `tail`, it is `[∂S, ∂z]`."""
    rows, ptr, index, psi = side
    for c in range(0, e, TILE):
        summed, z_summed = zero_tile(), fill(0.0)
        for start in range(at(ptr, r), at(ptr, r + 1), RUN):
            tile, z = zero_tile(), fill(0.0)
            for p in range(start, min(start + RUN, at(ptr, r + 1))):
                i, later = at(index, p), ahead(index, p + _AHEAD)
                prefetch(row(rows, later, f))
                prefetch(row(rows, later, m + c))
                weight = load(row(rows, i, f)) * at(psi, p)
                tile = tile + outer(weight, row(rows, i, m + c))
                z = z + (weight * row(rows, i, tail)[0] if tail else weight)
            summed, z_summed = summed + tile, z_summed + z
        store(nth(s, c), summed)
        store(nth(s, e), z_summed)


@inlined
def _push(side: tuple, r: int, f: int, to: int, e: int, s: Place, with_z: bool) -> None:
    """`row[to:] += ψ φᵀ [S, z]`: the two sums, or with `∂S` the gradients of the values."""
    rows, ptr, index, psi = side
    for c in range(0, e, TILE):
        turned, z = turn(load_tile(nth(s, c))), load(nth(s, e))
        for p in range(at(ptr, r), at(ptr, r + 1)):
            i, phi = at(index, p), row(rows, at(index, p), f)
            add_to(row(rows, i, to + c), mix_turned(turned, phi) * at(psi, p))
            if with_z or c:
                prefetch(row(rows, ahead(index, p + _AHEAD), to + c))
            if with_z and c == 0:
                prefetch(row(rows, ahead(index, p + _AHEAD), f))
                add_to(row(rows, i, to + e), halve(load(phi) * z) * at(psi, p))


@inlined
def _pull(side: tuple, r: int, f: int, tail: int, m: int, e: int, s: Place, d_psi: ndarray) -> None:
    """`∂φ(q) += ψ (S ∂out − z ∂out·out)`, or with `∂S` and no tail, `∂φ(k) += ψ (∂S v + ∂z)`."""
    rows, ptr, index, psi = side
    to = rows.shape[1] - m + f
    for c in range(0, e, TILE):
        tile, z = load_tile(nth(s, c)), load(nth(s, e)) if c == 0 else fill(0.0)
        for p in range(at(ptr, r), at(ptr, r + 1)):
            i = at(index, p)
            prefetch(row(rows, ahead(index, p + _AHEAD), to))
            pulled = mix(tile, row(rows, i, m + c)) + (z * row(rows, i, tail)[0] if tail else z)
            add_to(row(rows, i, to), pulled * at(psi, p))
            if len(d_psi):
                d_psi[p] += total(load(row(rows, i, f)) * pulled) * at(psi, p) * LOWER


@compiled(f"void({SWEEP})")
def forward(queries: tuple, keys: tuple, m: int, e: int, stages: int, summaries: ndarray) -> None:
    """A row of `summaries` is `S, z`, for one column and one vector of features."""
    for r in range(len(keys[1]) - 1):
        for f in range(0, m, LANES):
            s = row(summaries, 0 if stages == BOTH else (r * m + f) // LANES, 0)
            if stages & SUMMARISE:
                _summarise(keys, r, f, 0, m, e, s)
            if stages & APPLY:
                _push(queries, r, f, m, e, s, True)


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
            d_s = nth(s, e + 1)
            if stages & SUMMARISE:
                _summarise(keys, r, f, 0, m, e, s)
                _summarise(queries, r, f, m + e, m, e, d_s)
            if stages & APPLY:
                _pull(queries, r, f, m + e, m, e, s, d_query_psi)
                _pull(keys, r, f, 0, m, e, d_s, d_key_psi)
                _push(keys, r, f, m + e, e, d_s, False)
