"""The formula.

    out_i = Σ_j K(q_i, k_j) T(i, j) v_j  /  Σ_j K(q_i, k_j) |T(i, j)|

Shape letters: N nodes, H heads, D key width, E value width, M features, Z stored entries.
"""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from gkat import exact, linear
from gkat.features import Features, log_features
from gkat.masks import FactoredMask, Mask, SparseMask
from gkat.ops import portable
from gkat.ops.choice import is_for_triton
from gkat.ops.onnx import is_for_onnx
from gkat.ops.products import edge_dots
from gkat.ops.softmax import sparse_attention
from gkat.ops.softmax.reference import sparse_softmax
from gkat.ops.sparse import Pattern, SparseMatrix

_BLOCK = 1 << 24  # numbers in the largest temporary


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Mask,
    features: Features | None = None,
    *,
    edge_features: Tensor | None = None,
) -> Tensor:
    """Attention multiplied by a graph kernel (Choromanski et al., arXiv 2107.07999).

    A node with no weight on any key returns its own `v_i`. Sums are kept in float32 at the least,
    and nothing is added to the denominator.

    Args:
        q: [N, H, D] queries, or one for each row of `mask.rows(nodes)`.
        k: [N, H, D] keys.
        v: [N, H, E] values.
        mask: T, from `kernel(graph)`.
        features: A non-negative φ for `K = φ(q)·φ(k)`, in time linear in N. With None,
            `K = exp(q·k / √D)` exactly, at the cost of every non-zero entry of T.
        edge_features: [edges, H, D], added to the key and the value that each edge carries, as in
            PyG's TransformerConv. For masks that follow the edges, with D = E.

    Returns:
        [N, H, E], in the dtype of `v`.
    """
    wide, dtype = _checked(mask, q, k, v), v.dtype
    # Triton reads half precision where it lies: all three for exact softmax, else the values.
    narrow = wide == torch.float32 and is_for_triton(v) and edge_features is None
    if not (narrow and isinstance(mask, SparseMask) and features is None):
        narrow &= isinstance(mask, SparseMask | FactoredMask) and features is not None
        q, k, v = q.to(wide), k.to(wide), v if narrow else v.to(wide)
    with torch.autocast(q.device.type, enabled=False):
        own, for_onnx = mask.select(v), is_for_onnx()
        if isinstance(mask, SparseMask):
            matrix, k, v = _with_edges(mask, edge_features, k, v)
            if for_onnx:
                a, b = (q, k) if features is None else log_features(features, q, k)
                out, empty = portable.sparse_attention(a, b, v, matrix, features is None)
            elif features is None and own is v and v.is_cpu:
                return sparse_attention(q, k, v, matrix, own=True)[0].to(dtype)
            elif features is None:
                out, empty = sparse_attention(q, k, v, matrix)
            else:
                out, empty = linear.on_entries(q, k, v, matrix, features, mask.signed)
        elif edge_features is not None:
            raise ValueError(_NO_EDGES)
        elif for_onnx:
            out, empty = _for_onnx(q, k, v, mask, features)
        elif features is None:
            out, empty = exact.attend(q, k, v, mask)
        else:
            out, empty = linear.attend(q, k, v, mask, features)
        # Most masks leave no row empty, and on the CPU it costs nothing to ask.
        if torch.compiler.is_compiling() or not out.is_cpu or empty.any():
            out = torch.where(empty[..., None], own, out)
        return out.to(dtype)


def attention_weights(
    q: Tensor,
    k: Tensor,
    mask: Mask,
    nodes: Tensor | Sequence[int],
    features: Features | None = None,
    *,
    edge_features: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """What some nodes attend to, at the cost of those rows alone.

    Takes the arguments of `attention`, and the rows to report.

    Returns:
        As in PyG, [2, Z] pairs of attended node and attending node, and their [Z, H] weights.
        For each node and head, the absolute weights sum to 1.
    """
    wide = _checked(mask, q, k, k)
    q, k = q.to(wide), k.to(wide)
    chosen = mask.rows(nodes)
    q, own = q[torch.as_tensor(nodes, device=q.device).long()], chosen.row_nodes()
    with torch.autocast(q.device.type, enabled=False):
        if isinstance(chosen, SparseMask):
            sources = chosen.stored()[0].pattern.col
            matrix, k, _ = _with_edges(chosen, edge_features, k, k)
        elif edge_features is not None:
            raise ValueError(_NO_EDGES)
        else:
            exact.check_listable(chosen, q.shape[1], "Ask for fewer nodes at a time.")
            matrix = SparseMatrix.of(*chosen.entries(), chosen.shape)
            sources = matrix.pattern.col
        if features is None:
            logits = edge_dots(matrix.pattern, q * q.shape[2] ** -0.5, k)
        else:
            logits = _pair_logits(*log_features(features, q, k), matrix)
        weights, level = sparse_softmax(matrix, logits)
    empty = level == -torch.inf
    alone = empty.any(1)
    pairs = torch.stack([sources, own[matrix.pattern.row()]])
    pairs = torch.cat([pairs, own[alone].expand(2, -1)], 1)
    return pairs, torch.cat([weights, empty[alone].to(weights.dtype)])


def _pair_logits(a: Tensor, b: Tensor, matrix: SparseMatrix) -> Tensor:
    """Some rows at a time, computed again in the backward pass: nothing kept is Z · H · M."""
    parts = len(matrix.weight) * b.shape[1] * b.shape[2] // _BLOCK + 1
    if parts == 1 or not (a.requires_grad or b.requires_grad):
        return linear.pair_logits(a, b, matrix.pattern)
    found = [
        checkpoint(linear.pair_logits, a[own], b, matrix.rows(own)[0].pattern, use_reentrant=False)
        for own in torch.arange(len(a), device=a.device).chunk(parts)
    ]
    return torch.cat(found)


def _for_onnx(
    q: Tensor, k: Tensor, v: Tensor, mask: Mask, features: Features | None
) -> tuple[Tensor, Tensor]:
    if features is None or not isinstance(mask, FactoredMask):
        raise NotImplementedError(
            f"ONNX export needs a SparseMask, or a FactoredMask and a feature map, not {mask} with "
            f"features={features}. SparseMask(graph, mask.to_dense()) converts a small one."
        )
    return portable.factored_attention(*log_features(features, q, k), v, *mask.sides(q.dtype))


_NO_EDGES = "edge_features need a mask that follows the edges, such as Adjacency's"


def _with_edges(
    mask: SparseMask, edge_features: Tensor | None, k: Tensor, v: Tensor
) -> tuple[SparseMatrix, Tensor, Tensor]:
    """T with its keys and values. With edge features, each entry has a key and value of its own."""
    matrix, edges = mask.stored()
    if edge_features is None:
        return matrix, k, v
    if edges is None:
        raise ValueError(_NO_EDGES)
    shape = (mask.graph.num_edges, *k.shape[1:])
    if edge_features.shape != shape or v.shape != k.shape:
        raise ValueError(
            f"edge_features must have shape {list(shape)}, and values the width of keys, not "
            f"{list(edge_features.shape)} and {v.shape[2]}"
        )
    added = torch.nn.functional.pad(edge_features.to(k.dtype), (0, 0, 0, 0, 0, 1))
    added, pattern = added.index_select(0, edges), matrix.pattern
    each = torch.arange(edges.shape[0] + 1, device=edges.device)
    own_keys = Pattern(pattern.ptr, each[:-1], each, pattern.row(), each[:-1])
    k, v = (x.index_select(0, pattern.col) + added for x in (k, v))
    return SparseMatrix(own_keys, matrix.weight), k, v


def _checked(mask: Mask, q: Tensor, k: Tensor, v: Tensor) -> torch.dtype:
    """The dtype to sum in."""
    if not isinstance(mask, Mask):
        raise TypeError(f"mask must be a mask, as from kernel(graph), not {type(mask).__name__}")
    rows, columns = mask.shape
    for name, x, size in (("q", q, rows), ("k", k, columns), ("v", v, columns)):
        mask.check_operand(name, x, size)
    if q.shape[1:] != k.shape[1:] or v.shape[1] != k.shape[1]:
        raise ValueError(
            "q, k and v must agree in heads, and q and k in width, not have shapes "
            f"{list(q.shape)}, {list(k.shape)} and {list(v.shape)}"
        )
    return functools.reduce(torch.promote_types, (q.dtype, k.dtype, v.dtype, torch.float32))
