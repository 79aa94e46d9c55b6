"""The fused ops as gathers and scatters, which ONNX has. They hold numbers for every entry."""

import torch
from torch import Tensor

from gkat.ops.sparse import Side, SparseMatrix, owners

_FLOOR = -1e30


def factored_attention(
    a: Tensor, b: Tensor, v: Tensor, queries: Side, keys: Side
) -> tuple[Tensor, Tensor]:
    """As the fused op, for the log-features `a` and `b`."""
    logits = b[keys.index] + keys.log_weight[..., None]
    column, columns = owners(keys.ptr, keys.index.shape[0]), keys.ptr.shape[0] - 1
    summaries, levels = _means(logits, v[keys.index, :, None], column, columns)
    column = owners(queries.ptr, queries.index.shape[0])
    logits = a[queries.index] + queries.log_weight[..., None] + levels[column]
    top = logits.amax(2).clamp(min=_FLOOR)
    scores = (logits - top[..., None]).exp()
    total = scores.sum(2)
    means = (scores[..., None] * summaries[column]).sum(2) / total.clamp(min=0.5)[..., None]
    out, level = _means(top + total.log(), means, queries.index, a.shape[0])
    return out, level == -torch.inf


def sparse_attention(
    a: Tensor, b: Tensor, v: Tensor, t: SparseMatrix, exact: bool
) -> tuple[Tensor, Tensor]:
    """For queries and keys if `exact`, or else for their log-features."""
    row, col, weight = t.pattern.row(), t.pattern.col, t.weight.to(v.dtype)
    if exact:
        logits = (a[row] * b[col]).sum(2) * a.shape[2] ** -0.5
    else:
        logits = a[row] + b[col]
        top = logits.amax(2).clamp(min=_FLOOR)
        logits = (logits - top[..., None]).exp().sum(2).log() + top
    values = v[col] * weight.sign()[..., None]
    out, level = _means(logits + weight.abs().log(), values, row, a.shape[0])
    return out, level == -torch.inf


def _means(logits: Tensor, values: Tensor, group: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """A softmax in each group, for [Z, ...] logits and [Z, ..., E] values that broadcast.

    Returns:
        The [groups, ..., E] means, and each group's log-sum: -inf if it has no weight.
    """
    index = group.view(-1, *[1] * (logits.dim() - 1)).expand_as(logits)
    top = logits.new_full((groups, *logits.shape[1:]), _FLOOR)
    top = top.scatter_reduce(0, index, logits, "amax")
    scores = (logits - top[group]).exp()
    total = torch.zeros_like(top).scatter_add(0, index, scores)
    terms = scores[..., None] * values
    sums = terms.new_zeros(groups, *terms.shape[1:])
    sums = sums.scatter_add(0, index[..., None].expand_as(terms), terms)
    return sums / total.clamp(min=0.5)[..., None], top + total.log()
