"""The fused loops' reference implementation: the same sums in blocks, on any device and dtype."""

from collections.abc import Iterator

import torch
from torch import Tensor

from gkat.ops.sparse import Side, owners

_FLOOR = -1e30
_BLOCK = 1 << 22  # numbers in the largest temporary


class _Blocks:
    """Walks the entries of one side, a block at a time."""

    def __init__(self, logs: Tensor, side: Side, size: int) -> None:
        self.logs, self.side, self.size = logs, side, size
        self.column = owners(side.ptr, len(side.index))
        self.bounds = [*side.ptr[:-1:size].tolist(), len(side.index)]

    def of(self, block: int) -> Iterator[tuple[slice, Tensor, Tensor, Tensor]]:
        """The entries, their nodes, their columns within the block, and `log(ψ φ)`."""
        for start in range(self.bounds[block], self.bounds[block + 1], self.size):
            entries = slice(start, min(start + self.size, self.bounds[block + 1]))
            nodes = self.side.index[entries]
            logs = self.logs[nodes] + self.side.log_weight[entries, :, None]
            yield entries, nodes, self.column[entries] - block * self.size, logs


def summaries(b: Tensor, v: Tensor, keys: Side) -> Iterator[tuple[Tensor, Tensor]]:
    """For each block of columns, `[S_r, z_r]` as [·, H, M, E + 1], and its [·, H, M] shift."""
    u, columns = _with_ones(v), len(keys.ptr) - 1
    blocks = _Blocks(b, keys, _size(b, v))
    for block, first in enumerate(range(0, columns, blocks.size)):
        top = b.new_full((min(blocks.size, columns - first), *b.shape[1:]), _FLOOR)
        for _, _, r, logs in blocks.of(block):
            top.scatter_reduce_(0, r[:, None, None].expand_as(logs), logs, "amax")
        s = b.new_zeros(*top.shape, u.shape[2])
        for _, j, r, logs in blocks.of(block):
            s.index_add_(0, r, (logs - top[r]).exp()[..., None] * u[j, :, None])
        yield s, top


def forward(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, curve: float, queries: Side, keys: Side
) -> list[Tensor]:
    a, b = log_features(q, k, w, curve)
    sums = a.new_zeros(*a.shape[:2], v.shape[2] + 1)
    shift = a.new_full(a.shape[:2], _FLOOR)
    blocks = _Blocks(a, queries, _size(b, v))
    for block, (s, top) in enumerate(summaries(b, v, keys)):
        for _, i, r, logs in blocks.of(block):
            logits, before = logs + top[r], shift[i]
            shift.scatter_reduce_(0, i[:, None].expand_as(before), logits.amax(2), "amax")
            sums[i] = sums[i] * (before - shift[i]).exp()[..., None]
            phi = (logits - shift[i, :, None]).exp()
            sums.index_add_(0, i, (phi[..., None] * s[r]).sum(2))
    return [sums[..., :-1] / sums[..., -1:].clamp(min=0.5), shift + sums[..., -1].log()]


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
) -> list[Tensor]:
    (a, b), u, (out, level) = log_features(q, k, w, curve), _with_ones(v), results
    level = level.masked_fill(level == -torch.inf, -_FLOOR)
    d_sums = torch.cat([grad, -(grad * out).sum(2, keepdim=True)], 2)
    d_a, d_b, d_v = (x.new_zeros(x.shape) for x in (a, b, v))
    d_psi = [a.new_zeros(a.shape[1], len(side.index) if weights else 0) for side in (queries, keys)]
    query_blocks, key_blocks = _Blocks(a, queries, _size(b, v)), _Blocks(b, keys, _size(b, v))
    for block, (s, top) in enumerate(summaries(b, v, keys)):
        d_s = torch.zeros_like(s)
        for entries, i, r, logs in query_blocks.of(block):
            phi = (logs + top[r] - level[i, :, None]).exp()
            d_logs = phi * (s[r] * d_sums[i, :, None]).sum(3)
            d_a.index_add_(0, i, d_logs)
            d_s.index_add_(0, r, phi[..., None] * d_sums[i, :, None])
            if weights:
                d_psi[0][:, entries] = d_logs.sum(2).T
        for entries, j, r, logs in key_blocks.of(block):
            pulled = (logs - top[r]).exp()[..., None] * d_s[r]
            d_logs = (pulled * u[j, :, None]).sum(3)
            d_b.index_add_(0, j, d_logs)
            d_v.index_add_(0, j, pulled[..., :-1].sum(2))
            if weights:
                d_psi[1][:, entries] = d_logs.sum(2).T
    return [*input_gradients(d_a, d_b, k, w, curve), d_v, *d_psi]


def input_gradients(d_a: Tensor, d_b: Tensor, k: Tensor, w: Tensor, curve: float) -> list[Tensor]:
    """Of q and k, from those of their `log_features`."""
    if len(w):
        d_a, d_b = _times(d_a, w.T), _times(d_b, w.T) - 2 * curve * k * d_b.sum(2, keepdim=True)
    return [d_a, d_b.contiguous()]


def log_features(q: Tensor, k: Tensor, w: Tensor, curve: float) -> tuple[Tensor, Tensor]:
    if len(w) == 0:
        return q, k
    return _times(q, w), _times(k, w) - curve * (k * k).sum(2, keepdim=True)


def _times(x: Tensor, w: Tensor) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):  # backward may be called under autocast
        return x @ w


def _size(b: Tensor, v: Tensor) -> int:
    return max(1, _BLOCK // (b.shape[1] * b.shape[2] * (v.shape[2] + 1)))


def _with_ones(v: Tensor) -> Tensor:
    return torch.nn.functional.pad(v, (0, 1), value=1.0)
