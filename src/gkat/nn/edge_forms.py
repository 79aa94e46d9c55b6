"""The forms in which PyG's layers take edges, and give them back with their attention weights."""

from typing import Any

import torch
from torch import Tensor

from gkat.graph import check_index_type
from gkat.kernels.edge_list import EdgeList
from gkat.ops.sparse import owners


def read_edges(
    given: Any, attr: Any, weight: Any, batch: Any, sizes: tuple[int, ...], turned: bool
) -> tuple[EdgeList, Tensor | None]:
    """The edges and their features. `sizes` counts the nodes, or the sources and the targets.

    The values of a sparse `adj_t` are weights, or features if they are vectors.
    """
    if is_sparse(given):
        if turned:
            raise ValueError("flow='target_to_source' needs edge_index; transpose adj_t instead")
        if given.shape[:2] != (sizes[-1], sizes[0]) or given.dim() != 2 + given.dense_dim():
            raise ValueError(
                f"adj_t must have a row for each of the {sizes[-1]} targets and a column for each "
                f"of the {sizes[0]} sources, not shape {list(given.shape)}"
            )
        given, values = _copied_entries(given, ordered=attr is not None or weight is not None)
        if values.dim() == 1:
            weight = values if weight is None else weight
        elif attr is None:
            attr = values
    elif hasattr(given, "as_tensor"):  # PyG's EdgeIndex
        given = given.as_tensor()
    check_index_type("edge_index", given)
    if given.dim() != 2 or given.shape[0] != 2:
        raise ValueError(f"edge_index must have shape [2, E], not {list(given.shape)}")
    given = given.flip(0) if turned else given
    if len(sizes) == 1:
        return EdgeList(given, weight, batch, sizes[0], None), attr
    return EdgeList(given, weight, _joined(batch, sizes), sizes[0] + sizes[1], sizes[0]), attr


def in_form_of(
    given: Any, pairs: Tensor, weights: Tensor, edges: int, turned: bool
) -> tuple[Tensor, Tensor]:
    """[2, Z] pairs, of which the first are the given edges, with their [Z, H] weights."""
    if isinstance(given, Tensor) and pairs.shape[1] == edges:
        return given, weights
    if not is_sparse(given):
        return pairs.flip(0) if turned else pairs, weights
    (targets, sources), by_column = given.shape[:2], given.layout == torch.sparse_csc
    (minor, major), size = (pairs.flip(0), targets) if by_column else (pairs, sources)
    places, entry = (major * size + minor).unique(return_inverse=True)
    weights = weights.new_zeros(len(places), weights.shape[1]).index_add(0, entry, weights)
    major, minor, shape = places // size, places % size, (targets, sources, weights.shape[1])
    options: dict[str, Any] = {"size": shape, "check_invariants": False}
    if given.layout == torch.sparse_coo:
        index = torch.stack([major, minor])
        return torch.sparse_coo_tensor(index, weights, is_coalesced=True, **options), weights
    ptr = torch.searchsorted(major, torch.arange(shape[by_column] + 1, device=major.device))
    matrix = torch.sparse_compressed_tensor(ptr, minor, weights, layout=given.layout, **options)
    return matrix, weights


def is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


def is_sparse(value: Any) -> bool:
    return isinstance(value, Tensor) and value.layout != torch.strided


@torch.compiler.disable
def _copied_entries(adj_t: Tensor, ordered: bool) -> tuple[Tensor, Tensor]:
    """`torch.compile` takes neither a sparse tensor nor a view of one."""
    edge_index, values = _entries(adj_t, ordered)
    return edge_index, values.clone()


def _entries(adj_t: Tensor, ordered: bool) -> tuple[Tensor, Tensor]:
    """`edge_index` and the values, in the order in which they are stored."""
    if adj_t.layout == torch.sparse_csr:
        source = adj_t.col_indices()
        return torch.stack([source, owners(adj_t.crow_indices(), len(source))]), adj_t.values()
    if adj_t.layout == torch.sparse_csc:
        target = adj_t.row_indices()
        return torch.stack([owners(adj_t.ccol_indices(), len(target)), target]), adj_t.values()
    if adj_t.layout != torch.sparse_coo:
        raise TypeError(f"adj_t must have the layout COO, CSR or CSC, not {adj_t.layout}")
    if not adj_t.requires_grad:
        return adj_t._indices().flip(0), adj_t._values()
    if ordered and not adj_t.is_coalesced():
        raise ValueError(
            "adj_t takes gradients only once coalesced, which reorders its entries. Call "
            "coalesce(), and give edge_attr and edge_weight in that order."
        )
    adj_t = adj_t.coalesce()
    return adj_t.indices().flip(0), adj_t.values()


def _joined(batch: Any, sizes: tuple[int, ...]) -> Tensor | None:
    if batch is None or (is_pair(batch) and batch[0] is None and batch[1] is None):
        return None
    if not is_pair(batch) or not all(
        isinstance(part, Tensor) and part.shape == (size,)
        for part, size in zip(batch, sizes, strict=True)
    ):
        raise ValueError(
            f"With a pair for x, batch must be a pair of shapes [{sizes[0]}] and [{sizes[1]}]"
        )
    return torch.cat(list(batch))
