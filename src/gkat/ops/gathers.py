"""The two sums over one row of a sparse matrix, from which its compiled loops are made.

Nodes come as [N, H · width], with the width padded to short vectors.
"""

from numpy import ndarray

from gkat.ops.compiler import inlined
from gkat.ops.vector import (
    TILE,
    Vector,
    ahead,
    at,
    fill_short,
    load_short,
    prefetch,
    row,
    store,
    store_totals,
    total,
)

AHEAD = 24  # entries between a prefetch and its use


@inlined
def _product(x: ndarray, i: int, y: ndarray, j: int, c: int) -> Vector:
    return load_short(row(x, i, c)) * load_short(row(y, j, c))


@inlined
def dots(
    x: ndarray, i: int, y: ndarray, col: ndarray, run: tuple, heads: int, out: ndarray, base: int
) -> None:
    """`out[p - base, h] = x[i, h] · y[col[p], h]` for the entries of a run. Padding becomes 0."""
    width = x.shape[1] // heads
    if heads < out.shape[1]:
        for p in range(*run):
            store(row(out, p - base, out.shape[1] - TILE), fill_short(0.0))
    for h in range(0, heads - 3, 4):
        for p in range(*run):
            j, later = at(col, p), ahead(col, p + AHEAD)
            t0 = t1 = t2 = t3 = fill_short(0.0)
            for c in range(0, width, TILE):
                prefetch(row(y, later, h * width + 4 * c))
                prefetch(row(y, later, h * width + 4 * c + 2 * TILE))
                t0 = t0 + _product(x, i, y, j, h * width + c)
                t1 = t1 + _product(x, i, y, j, (h + 1) * width + c)
                t2 = t2 + _product(x, i, y, j, (h + 2) * width + c)
                t3 = t3 + _product(x, i, y, j, (h + 3) * width + c)
            store_totals(row(out, p - base, h), (t0, t1, t2, t3))
    for h in range(heads - heads % 4, heads):
        for p in range(*run):
            terms, later = fill_short(0.0), ahead(col, p + AHEAD)
            for c in range(h * width, (h + 1) * width, TILE):
                prefetch(row(y, later, c))
                terms = terms + _product(x, i, y, at(col, p), c)
            row(out, p - base, h)[0] = total(terms)


@inlined
def weighted_sum(
    weight: ndarray,
    order: ndarray | None,
    base: int,
    x: ndarray,
    col: ndarray,
    run: tuple,
    head_of: ndarray,
    out: ndarray,
    i: int,
) -> None:
    """`out[i, h] = Σ_p weight[p - base, h] · x[col[p], h]`, or `weight[order[p]]` given an order.

    `head_of` has the head of each short vector in a row. Four of these are summed at a time, in
    registers; at the row's end some of the four are the same one.
    """
    last = len(head_of) - 1
    for first in range(0, last + 1, 4):
        c = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        h = at(head_of, c[0]), at(head_of, c[1]), at(head_of, c[2]), at(head_of, c[3])
        s0 = s1 = s2 = s3 = fill_short(0.0)
        for p in range(*run):
            j, later = at(col, p), ahead(col, p + AHEAD)
            prefetch(row(x, later, c[0] * TILE))
            prefetch(row(x, later, c[2] * TILE))
            w = row(weight, p - base, 0)
            if order is not None:
                prefetch(row(weight, ahead(order, p + AHEAD), h[0]))
                w = row(weight, at(order, p), 0)
            s0 = s0 + load_short(row(x, j, c[0] * TILE)) * w[h[0]]
            s1 = s1 + load_short(row(x, j, c[1] * TILE)) * w[h[1]]
            s2 = s2 + load_short(row(x, j, c[2] * TILE)) * w[h[2]]
            s3 = s3 + load_short(row(x, j, c[3] * TILE)) * w[h[3]]
        store(row(out, i, c[3] * TILE), s3)
        store(row(out, i, c[2] * TILE), s2)
        store(row(out, i, c[1] * TILE), s1)
        store(row(out, i, c[0] * TILE), s0)
