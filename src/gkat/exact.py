"""Exact softmax under a mask that is not sparse: by blocks, from a list of pairs, or in full.

`attend` returns the [N, H, E] output with the [N, H] rows that have no weight at all.
"""

import torch
from torch import Tensor

from gkat.masks import FactoredMask, Mask, SparseMask
from gkat.ops.factored import count_pairs, factored_softmax
from gkat.ops.runtime import is_compiled_for
from gkat.ops.softmax import sparse_attention
from gkat.ops.softmax.reference import dense_softmax
from gkat.ops.sparse import SparseMatrix

MOST_SCORES = 1 << 27  # pairs × heads that may be listed: about 3 GB with gradients
_FEW_NODES = 128
_MOST_REPEATS = 8  # of a pair among the blocks, on average, before a list is faster
_ADVICE = (
    "Pass a feature map, such as features=gkat.features.Favor(width), for attention in linear "
    "time, or use a sparse kernel such as Adjacency."
)


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    # A list's length would depend on the data, which a compiler cannot read.
    compiling = torch.compiler.is_compiling()
    if isinstance(mask, FactoredMask) and (compiling or mask.shape[1] > _FEW_NODES):
        sides = mask.sides(q.dtype)
        if compiling or _suits_blocks(q, count_pairs(*sides), Mask.count_entries(mask)):
            return factored_softmax(q, k, v, *sides)
    full, heads = mask.shape[0] * mask.shape[1], q.shape[1]
    if compiling:
        _check_affordable(full, heads, _ADVICE)
    elif mask.shape[1] > _FEW_NODES:
        _check_affordable(listed := _listed(mask), heads, _ADVICE)
        if full > 2 * listed or full * heads > MOST_SCORES:
            return sparse_attention(q, k, v, SparseMatrix.of(*mask.entries(), mask.shape))
    logits = torch.einsum("ihd,jhd->hij", q * q.shape[2] ** -0.5, k)
    weights, empty = dense_softmax(mask.to_dense(), logits)
    return torch.einsum("hij,jhe->ihe", weights, v), empty.T


def check_listable(mask: Mask, heads: int, advice: str) -> None:
    """Refuses a mask whose entries would fill the memory if they were written out."""
    if not isinstance(mask, SparseMask):
        _check_affordable(_listed(mask), heads, advice)


def _suits_blocks(q: Tensor, in_blocks: int, in_graphs: int) -> bool:
    if min(in_blocks, in_graphs) * q.shape[1] > MOST_SCORES:
        return True
    return is_compiled_for(q) and in_blocks <= _MOST_REPEATS * in_graphs


def _listed(mask: Mask) -> int:
    return min(mask.count_entries(), Mask.count_entries(mask))


def _check_affordable(pairs: int, heads: int, advice: str) -> None:
    if pairs * heads > MOST_SCORES:
        raise ValueError(
            f"Scoring every pair under this mask needs memory for up to {int(pairs):,} pairs of "
            f"nodes × {heads} heads, over the limit of {MOST_SCORES:,}. {advice}"
        )
