"""The reference implementation of `blocks.py`: some pairs at a time, on any device and dtype."""

from collections.abc import Iterator

import torch
from torch import Tensor

from gkat.ops.sparse import Side, owners

_FLOOR = -1e30
_BLOCK = 1 << 22  # numbers in the largest temporary


def _pairs(q: Tensor, k: Tensor, v: Tensor, queries: Side, keys: Side) -> Iterator[tuple]:
    """Pairs that share a column: their entries on each side, their nodes, and [·, H] logits."""
    column = owners(queries.ptr, len(queries.index))
    counts = keys.ptr.diff()[column]
    ends, size = counts.cumsum(0), max(1, _BLOCK // (q.shape[1] * max(q.shape[2], v.shape[2])))
    starts, count = ends - counts, int(counts.sum())
    for first in range(0, count, size):
        pair = torch.arange(first, min(first + size, count), device=q.device)
        left = torch.searchsorted(ends, pair, right=True)
        right = keys.ptr[column[left]] + pair - starts[left]
        i, j = queries.index[left], keys.index[right]
        weights = queries.log_weight[left] + keys.log_weight[right]
        yield left, right, i, j, (q[i] * k[j]).sum(2) * q.shape[2] ** -0.5 + weights


def forward(q: Tensor, k: Tensor, v: Tensor, queries: Side, keys: Side) -> list[Tensor]:
    top, sums = q.new_full(q.shape[:2], _FLOOR), q.new_zeros(q.shape[:2])
    out = q.new_zeros(*q.shape[:2], v.shape[2])
    for _, _, i, _, logits in _pairs(q, k, v, queries, keys):
        top.scatter_reduce_(0, i[:, None].expand_as(logits), logits, "amax")
    for _, _, i, j, logits in _pairs(q, k, v, queries, keys):
        scores = (logits - top[i]).exp()
        sums.index_add_(0, i, scores)
        out.index_add_(0, i, scores[..., None] * v[j])
    return [out / sums.clamp(min=0.5)[..., None], top + sums.log()]


def backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    queries: Side,
    keys: Side,
    results: list[Tensor],
    grad: Tensor,
    weights: bool,
) -> list[Tensor]:
    level, along = results[1].clamp(min=_FLOOR), (grad * results[0]).sum(2)
    d_q, d_k, d_v = (x.new_zeros(x.shape) for x in (q, k, v))
    d_psi = [q.new_zeros(q.shape[1], len(side.index) if weights else 0) for side in (queries, keys)]
    for *entries, i, j, logits in _pairs(q, k, v, queries, keys):
        shares = (logits - level[i]).exp()
        d_logits = shares * ((grad[i] * v[j]).sum(2) - along[i])
        d_dots = d_logits[..., None] * q.shape[2] ** -0.5
        d_q.index_add_(0, i, d_dots * k[j])
        d_k.index_add_(0, j, d_dots * q[i])
        d_v.index_add_(0, j, shares[..., None] * grad[i])
        for own, places in zip(d_psi if weights else (), entries, strict=False):
            own.index_add_(1, places, d_logits.T)
    return [d_q, d_k, d_v, *d_psi]
