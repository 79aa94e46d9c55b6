"""The two passes on the CPU. Each tries its `sweeps` in turn, until the results of one stand."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.ops.factored import rows
from gkat.ops.factored.direct import Direct
from gkat.ops.factored.shifted import Shifted
from gkat.ops.factored.threads import Sweep
from gkat.ops.factored.workspace import NOTHING, Nodes, by_groups, entries_of
from gkat.ops.runtime import empty, flat, round_up, unflat
from gkat.ops.sparse import Side
from gkat.ops.vector import FLOOR, LANES, TILE

LINEAR = Direct, Shifted


def forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    w: Tensor,
    curve: float,
    queries: Side,
    keys: Side,
    sweeps: Sequence[type[Sweep]] = LINEAR,
) -> list[Tensor]:
    heads, (d, m, e) = v.shape[1], _sizes(q, v, w)
    out, level = empty(len(q), heads * e), empty(len(q), heads)
    for sweep in (kind(d, m, e, backward=False) for kind in sweeps):
        own = entries_of(queries, keys, sweep.direct)
        # A query's own offset cancels, so it has no curve.
        sides = Nodes(sweep, q, w, 0, own[0], e + TILE), Nodes(sweep, k, w, curve, own[1], e)
        sides[0].blank[0, m + e + 1] = 0 if sweep.direct else FLOOR
        before = [sides[0].packing(NOTHING, level=level), sides[1].packing(flat(v, TILE))]
        after = [(sides[0], rows.normalise, out, level)]
        if by_groups(sweep, sides, heads, before, after) and not _any_lost(level, *sides):
            break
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
    sweeps: Sequence[type[Sweep]] = LINEAR,
) -> list[Tensor]:
    heads, (d, m, e) = v.shape[1], _sizes(q, v, w)
    d_q, d_k, d_v = (empty(len(x), heads * round_up(x.shape[2], TILE)) for x in (q, k, v))
    out, level = flat(results[0], TILE), flat(results[1][..., None])
    for sweep in (kind(d, m, e, backward=True) for kind in sweeps):
        own = entries_of(queries, keys, sweep.direct)
        sides = (
            Nodes(sweep, q, w, 0, own[0], e + 2 + m),
            Nodes(sweep, k, w, curve, own[1], 2 * e + m),
        )
        for side in sides if weights else ():
            side.d_log_psi = np.zeros((heads, len(side.index)), np.float32)
        before = [sides[0].packing(flat(grad, TILE), out, level), sides[1].packing(flat(v, TILE))]
        after = [sides[0].unpacking(d_q, NOTHING), sides[1].unpacking(d_k, d_v)]
        stands = by_groups(sweep, sides, heads, before, after)
        if stands and all(np.isfinite(side.d_log_psi).all() for side in sides):
            break
    gradients = [unflat(d_x, heads, x.shape[2]) for d_x, x in ((d_q, q), (d_k, k), (d_v, v))]
    return gradients + [torch.from_numpy(side.d_log_psi) for side in sides]


def _sizes(q: Tensor, v: Tensor, w: Tensor) -> tuple[int, int, int]:
    return q.shape[2], round_up(w.shape[1] or q.shape[2], LANES), round_up(v.shape[2], TILE)


def _any_lost(level: ndarray, queries: Nodes, keys: Nodes) -> bool:
    """Whether a query that shares a column with some key has no weight."""
    if level.min(initial=0) > -np.inf:
        return False
    joined = queries.index[np.repeat(np.diff(keys.ptr) > 0, np.diff(queries.ptr))]
    return bool((level == -np.inf).any(1)[joined].any())
