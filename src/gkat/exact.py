"""Exact softmax under a mask that is not sparse: by blocks, from a list of pairs, or in full.

`attend` returns the [N, H, E] output with the [N, H] rows that have no weight at all.
"""

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_false

from gkat.masks import FactoredMask, Mask, SparseMask
from gkat.ops.factored import count_pairs, factored_softmax
from gkat.ops.runtime import is_compiled_for
from gkat.ops.softmax import sparse_attention
from gkat.ops.softmax.reference import dense_softmax
from gkat.ops.sparse import Side, SparseMatrix

MOST_SCORES = 1 << 27  # pairs × heads that may be listed: about 3 GB with gradients
_FEW_NODES = 128
_FEW_ENTRIES = 32  # of ψ for each node: blocks then take any mask that fits in full
_MOST_REPEATS = 8  # of a pair among the blocks, on average, before a list is faster
_ADVICE = (
    "Pass a feature map, such as features=gkat.features.Favor(width), for attention in linear "
    "time, or use a sparse kernel such as Adjacency."
)


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
    if isinstance(mask, FactoredMask) and _suits_blocks(q, mask, *(sides := mask.sides(q.dtype))):
        return factored_softmax(q, k, v, *sides)
    full, heads = mask.shape[0] * mask.shape[1], q.shape[1]
    if torch.compiler.is_compiling():  # a list's length would depend on the data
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


def _suits_blocks(q: Tensor, mask: Mask, queries: Side, keys: Side) -> bool:
    """Where nothing else fits the memory, or the compiled loops are faster."""
    (rows, columns), heads = mask.shape, q.shape[1]
    if torch.compiler.is_compiling():  # only sizes can be read
        few = q.is_cpu and guard_or_false(queries.index.shape[0] <= _FEW_ENTRIES * rows)
        return rows * columns * heads > MOST_SCORES or (few and q.dtype == torch.float32)
    if columns <= _FEW_NODES:
        return False
    in_blocks, in_graphs = count_pairs(queries, keys), Mask.count_entries(mask)
    if min(in_blocks, in_graphs) * heads > MOST_SCORES:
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
