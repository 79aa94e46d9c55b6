"""The sums of `direct.py` for features of any size, at the cost of exponentials for each entry.

Rows hold `a = log φ(q)` and `b = log φ(k)`, and a side holds log ψ. Keys are shifted by their
maximum within the column, feature by feature, and each query keeps a running shift as in online
softmax. So a denominator is at least 1 unless it is mathematically 0: no row underflows, no shift
spans two graphs, and no second pass is needed.

                 m     e             from m + e                    the last m
    forward      a     numerator     denominator, shift
                 b     v
    backward     a     ∂out          −∂out·out, log denominator    ∂a
                 b     v             ∂v                            ∂b
"""

from numpy import ndarray

from gkat.ops.compiler import compiled, inlined
from gkat.ops.factored.threads import APPLY, BOTH, RUN, SUMMARISE, SWEEP, Summaries
from gkat.ops.vector import (
    FLOOR,
    LANES,
    TILE,
    Place,
    Vector,
    add_to,
    ahead,
    any_above,
    at,
    exp,
    fill,
    largest,
    load,
    load_short,
    load_tile,
    maximum,
    mix,
    mix_turned,
    nth,
    outer,
    prefetch,
    row,
    scratch,
    store,
    total,
    turn,
    zero_tile,
)

_SLACK = 8.0  # a running shift moves only when a logit exceeds it by this much
_AHEAD = 64  # entries between a prefetch and its use


@inlined
def _top(keys: tuple, r: int, f: int) -> Vector:
    """`max_j log(ψ(j)_r φ(k_j))`"""
    rows, ptr, index, log_psi = keys
    top = fill(FLOOR)
    for p in range(at(ptr, r), at(ptr, r + 1)):
        prefetch(row(rows, ahead(index, p + _AHEAD), f))
        top = maximum(load(row(rows, at(index, p), f)) + at(log_psi, p), top)
    return top


@inlined
def _weigh(side: tuple, run: tuple, f: int, shift: Vector, tail: int, phi: Place) -> None:
    """`phi = ψ φ` under the column's shift, and with a `tail` under each query's own as well."""
    rows, _, index, log_psi = side
    for p in range(*run):
        logs = load(row(rows, at(index, p), f)) + at(log_psi, p) + shift
        prefetch(row(rows, ahead(index, p + _AHEAD), f))
        if tail:
            logs = logs - row(rows, at(index, p), tail)[1]
        store(nth(phi, p - run[0]), exp(logs))


@inlined
def _summarise(
    side: tuple, r: int, f: int, shift: Vector, tail: int, m: int, e: int, phi: Place, s: Place
) -> None:
    """`[S, z] = Σ phi [v, 1]ᵀ` of keys. Of queries, which have a `tail`, it is `[∂S, ∂z]`."""
    rows, ptr, index, _ = side
    for c in range(e + 1):
        store(nth(s, c), fill(0.0))
    for start in range(at(ptr, r), at(ptr, r + 1), RUN):
        run = start, min(start + RUN, at(ptr, r + 1))
        _weigh(side, run, f, shift, tail, phi)
        z = fill(0.0)
        for c in range(0, e, TILE):
            tile, z = zero_tile(), fill(0.0)
            for p in range(*run):
                prefetch(row(rows, ahead(index, p + _AHEAD), m + c))
                weight = load(nth(phi, p - start))
                tile = tile + outer(weight, row(rows, at(index, p), m + c))
                z = z + (weight * row(rows, at(index, p), tail)[0] if tail else weight)
            add_to(nth(s, c), tile)
        add_to(nth(s, e), z)


@inlined
def _push(side: tuple, run: tuple, to: int, e: int, phi: Place, s: Place) -> None:
    """`row[to:] += phiᵀ S`: the numerators, or with `∂S` the gradients of the values."""
    rows, _, index, _ = side
    for c in range(0, e, TILE):
        turned = turn(load_tile(nth(s, c)))
        for p in range(*run):
            prefetch(row(rows, ahead(index, p + _AHEAD), to + c))
            add_to(row(rows, at(index, p), to + c), mix_turned(turned, nth(phi, p - run[0])))


@inlined
def _pull(
    side: tuple, run: tuple, f: int, tail: int, m: int, e: int, phi: Place, s: Place, d_psi: ndarray
) -> None:
    """`∂a += phi ⊙ (S ∂out − z ∂out·out)`, or with `∂S` and no tail, `∂b += phi ⊙ (∂S v + ∂z)`."""
    rows, _, index, _ = side
    to = rows.shape[1] - m + f
    for c in range(0, e, TILE):
        tile, z = load_tile(nth(s, c)), load(nth(s, e)) if c == 0 else fill(0.0)
        for p in range(*run):
            prefetch(row(rows, ahead(index, p + _AHEAD), m + c))
            prefetch(row(rows, ahead(index, p + _AHEAD), to))
            i = at(index, p)
            pulled = mix(tile, row(rows, i, m + c)) + (z * row(rows, i, tail)[0] if tail else z)
            d_logs = load(nth(phi, p - run[0])) * pulled
            add_to(row(rows, i, to), d_logs)
            if len(d_psi):
                d_psi[p] += total(d_logs)


@compiled(f"void({SWEEP})")
def forward(queries: tuple, keys: tuple, m: int, e: int, stages: int, summaries: ndarray) -> None:
    """A row of `summaries` is `top, S, z`, for one column and one vector of features."""
    (rows, ptr, index, log_psi), phi = queries, scratch(RUN)
    for r in range(len(ptr) - 1):
        for f in range(0, m, LANES):
            summary = row(summaries, 0 if stages == BOTH else (r * m + f) // LANES, 0)
            s = nth(summary, 1)
            if stages & SUMMARISE:
                store(summary, _top(keys, r, f))
                _summarise(keys, r, f, load(summary) * -1.0, 0, m, e, phi, s)
            top, z = load(summary), load(nth(s, e))
            for start in range(at(ptr, r), at(ptr, r + 1) if stages & APPLY else 0, RUN):
                run = start, min(start + RUN, at(ptr, r + 1))
                for p in range(*run):
                    prefetch(row(rows, ahead(index, p + _AHEAD), f))
                    i = at(index, p)
                    logs, tail = load(row(rows, i, f)) + at(log_psi, p) + top, row(rows, i, m + e)
                    if any_above(logs - tail[1], _SLACK):
                        fade = largest(exp(fill(tail[1] - largest(logs))))
                        for c in range(m, m + e, TILE):
                            store(row(rows, i, c), load_short(row(rows, i, c)) * fade)
                        tail[0], tail[1] = tail[0] * fade, largest(logs)
                    store(nth(phi, p - start), exp(logs - tail[1]))
                for p in range(*run):
                    row(rows, at(index, p), m + e)[0] += total(load(nth(phi, p - start)) * z)
                _push(queries, run, m, e, phi, s)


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
    """Here a summary is `top, S, z, ∂S, ∂z`. `d_*_psi` is empty where ψ takes no gradient."""
    q_ptr, k_ptr, tail = queries[1], keys[1], m + e
    q_phi, k_phi = scratch(RUN), scratch(RUN)
    for r in range(len(q_ptr) - 1):
        for f in range(0, m, LANES):
            summary = row(summaries, 0 if stages == BOTH else (r * m + f) // LANES, 0)
            s, d_s = nth(summary, 1), nth(summary, e + 2)
            if stages & SUMMARISE:
                store(summary, _top(keys, r, f))
                _summarise(keys, r, f, load(summary) * -1.0, 0, m, e, k_phi, s)
                _summarise(queries, r, f, load(summary), tail, m, e, q_phi, d_s)
            if not stages & APPLY:
                continue
            for start in range(at(q_ptr, r), at(q_ptr, r + 1), RUN):
                run = start, min(start + RUN, at(q_ptr, r + 1))
                if stages == APPLY or at(q_ptr, r + 1) - at(q_ptr, r) > RUN:  # else still in phi
                    _weigh(queries, run, f, load(summary), tail, q_phi)
                _pull(queries, run, f, tail, m, e, q_phi, s, d_query_psi)
            for start in range(at(k_ptr, r), at(k_ptr, r + 1), RUN):
                run = start, min(start + RUN, at(k_ptr, r + 1))
                if stages == APPLY or at(k_ptr, r + 1) - at(k_ptr, r) > RUN:
                    _weigh(keys, run, f, load(summary) * -1.0, 0, k_phi)
                _pull(keys, run, f, 0, m, e, k_phi, d_s, d_key_psi)
                _push(keys, run, tail, e, k_phi, d_s)


class Shifted(Summaries):
    loops = forward, backward
