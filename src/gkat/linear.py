"""Attention in linear time, for each way to store T.

With `K = φ(q)·φ(k)` the sums over keys no longer depend on the query:

    numerator_i = φ(q_i)ᵀ Σ_j T(i, j) φ(k_j) v_jᵀ       denominator_i = φ(q_i)ᵀ Σ_j |T(i, j)| φ(k_j)

`a` is `log φ(q)` and `b` is `log φ(k)`. Each function returns the [N, H, E] output with the [N, H]
rows that have no weight at all.
"""

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from gkat.features import Favor, Features, log_features
from gkat.masks import FactoredMask, Mask
from gkat.masks.blocks import BlockMask
from gkat.masks.factored import as_side
from gkat.ops.factored import factored_attention
from gkat.ops.softmax.reference import dense_softmax
from gkat.ops.sparse import Pattern, Side, SparseMatrix, safe_log

_FLOOR = -1e30
_BLOCK = 1 << 24  # numbers in the largest temporary


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Mask, phi: Features) -> tuple[Tensor, Tensor]:
    if isinstance(mask, FactoredMask):
        return _fused(q, k, v, *mask.sides(q.dtype), phi)
    return _by_products(*log_features(phi, q, k), v, mask)


def on_entries(
    q: Tensor, k: Tensor, v: Tensor, t: SparseMatrix, phi: Features | None, signed: bool
) -> tuple[Tensor, Tensor]:
    """A sparse T is the factored `I · T`. With no φ, `q` and `k` are log-features already."""
    rows = torch.arange(q.shape[0] + 1, device=q.device)
    queries = Side(rows, rows[:-1], q.new_zeros(q.shape[0], 1))
    if not signed:
        return _fused(q, k, v, queries, as_side(t, q.dtype), phi)
    # A negative entry points to a copy of its key that holds -v. Each entry stands twice, as its
    # sign may differ by head.
    col = torch.stack([t.pattern.col, t.pattern.col + k.shape[0]], 1).flatten()
    weight = torch.stack([t.weight.relu(), (-t.weight).relu()], 1).flatten(0, 1)
    keys = Side(2 * t.pattern.ptr, col, safe_log(weight).to(q.dtype))
    return _fused(q, torch.cat([k, k]), torch.cat([v, -v]), queries, keys, phi)


def _fused(
    q: Tensor, k: Tensor, v: Tensor, queries: Side, keys: Side, phi: Features | None
) -> tuple[Tensor, Tensor]:
    if type(phi) is Favor:  # the loops apply this map themselves
        return factored_attention(q, k, v, queries, keys, phi.matrix_for(q), phi.curve)
    a, b = (q, k) if phi is None else log_features(phi, q, k)
    return factored_attention(a, b, v, queries, keys)


def pair_logits(a: Tensor, b: Tensor, pattern: Pattern) -> Tensor:
    """`log K` for each entry, as [Z, H]."""
    size = max(1, _BLOCK // (a.shape[1] * a.shape[2]))
    parts = zip(pattern.row().split(size), pattern.col.split(size), strict=True)
    return torch.cat([_log_sum_exp(a[i] + b[j]) for i, j in parts])


def _log_sum_exp(x: Tensor) -> Tensor:
    # A literal: with dynamic sizes a global float is a symbol, which `torch.cond` refuses.
    top = x.detach().amax(-1).clamp(min=-1e30)
    return safe_log((x - top[..., None]).exp().sum(-1)) + top


def _by_products(a: Tensor, b: Tensor, v: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    """For any T that can multiply."""
    numerator, denominator = _sums(*_shifted(a, b, mask), v, mask)

    # One shift for a whole graph can leave a row with nothing but underflow and rounding.
    dtype = a.dtype if mask.widens or a.dtype == mask.dtype else torch.float32
    lost = denominator <= torch.finfo(dtype).tiny ** 0.4 + 1e7 * mask.noise
    out = numerator / denominator.masked_fill(lost, 1)[..., None]
    if not torch.compiler.is_compiling() and not lost.any():
        return out, lost
    with torch.no_grad():  # a row is truly empty if it shares no feature with any of its keys
        empty = ((mask.abs().matmul((b > -torch.inf).to(b.dtype)) == 0) | (a == -torch.inf)).all(2)
    again = (lost & ~empty).any(1)
    if torch.compiler.is_compiling():
        return _again_in_graph(a, b, v, mask, out, again), empty
    if not again.any():
        return out, empty
    rows = again.nonzero()[:, 0]
    mended, still_empty = _again(a[rows], b, v, mask.rows(rows))
    return out.index_copy(0, rows, mended), empty.index_copy(0, rows, still_empty)


def _shifted(a: Tensor, b: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    """φ(q) and φ(k), at most 1, under shifts that cancel exactly and span no two graphs."""
    batch = mask.graph.batch
    top = b.new_full((mask.graph.sizes.shape[0], *b.shape[1:]), _FLOOR)
    top = top.scatter_reduce(0, batch[:, None, None].expand_as(b), b.detach(), "amax")
    if top.shape[0] == 1:
        a = a + top
    else:
        top = top[batch]
        a = a + mask.select(top)
    return a.sub_(a.detach().amax(2, keepdim=True).clamp(min=_FLOOR)).exp_(), (b - top).exp_()


def _sums(phi_q: Tensor, phi_k: Tensor, v: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    """The numerator and the denominator."""
    if isinstance(mask, BlockMask):
        return mask.sums(phi_q, phi_k, v, _reference_sums)
    return _reference_sums(phi_q, phi_k, v, mask)


def _reference_sums(phi_q: Tensor, phi_k: Tensor, v: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    def part(phi_q: Tensor, phi_k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        summed = mask.matmul((phi_k[..., None] * v[:, :, None]).flatten(2))
        summed = summed.unflatten(2, (phi_k.shape[2], v.shape[2]))
        return (phi_q[..., None] * summed).sum(2), (phi_q * mask.abs().matmul(phi_k)).sum(2)

    if v.numel() * phi_k.shape[2] <= _BLOCK:
        return part(phi_q, phi_k, v)
    # A few features at a time, computed again in the backward pass: nothing is N · M · E.
    # Parts of over 32 MB go back to the system when freed; smaller ones fragment malloc's heap.
    size = max(1, _BLOCK // v.numel())
    numerator = denominator = v.new_zeros(())
    for pair in zip(phi_q.split(size, 2), phi_k.split(size, 2), strict=True):
        above, below = checkpoint(part, *pair, v, use_reentrant=False, preserve_rng_state=False)
        numerator, denominator = numerator + above, denominator + below
    return numerator, denominator


def _again(a: Tensor, b: Tensor, v: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    """The slower pass, for rows that underflowed: in float64, then from their listed entries."""
    if a.dtype == torch.float32 and mask.widens and a.device.type != "mps":
        out, empty = _by_products(a.double(), b.double(), v.double(), mask)
        return out.float(), empty

    def listed(rows: Tensor, a: Tensor, b: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        part = mask.rows(rows)
        t = SparseMatrix.of(*part.entries(), part.shape)
        return on_entries(a[rows], b, v, t, None, signed=bool((t.weight < 0).any()))

    size = max(1, _BLOCK // 4 * len(a) // (mask.count_entries() * (mask.heads or 1)))
    parts = [
        checkpoint(listed, rows, a, b, v, use_reentrant=False, preserve_rng_state=False)
        for rows in torch.arange(len(a), device=a.device).split(size)
    ]
    return torch.cat([out for out, _ in parts]), torch.cat([empty for _, empty in parts])


def _again_in_graph(
    a: Tensor, b: Tensor, v: Tensor, mask: Mask, out: Tensor, again: Tensor
) -> Tensor:
    """The slower pass for `torch.compile`, which cannot pick out rows: all of them, densely."""

    def mend(a: Tensor, b: Tensor, v: Tensor) -> Tensor:
        logits = _log_sum_exp(a.transpose(0, 1)[:, :, None] + b.transpose(0, 1)[:, None])
        weights, empty = dense_softmax(mask.to_dense() * logits.isfinite(), logits.clamp(min=-1e30))
        mended = (weights @ v.transpose(0, 1)).transpose(0, 1)
        return torch.where(empty.T[..., None], mask.select(v), mended)

    # The branches of `cond` must agree in strides, also those of gradients: pass flat tensors.
    def flat_mend(*flat: Tensor) -> Tensor:
        shapes = (rows, heads, -1), (columns, heads, -1), (columns, heads, -1)
        return mend(*(x.view(shape) for x, shape in zip(flat, shapes, strict=False))).flatten()

    rows, columns, heads = a.shape[0], b.shape[0], a.shape[1]
    flat = tuple(x.flatten() for x in (a, b, v, out))
    return torch.cond(again.any(), flat_mend, lambda *flat: flat[3].clone(), flat).view(out.shape)
