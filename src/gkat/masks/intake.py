"""Checks the matrices that users hand to a mask."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from gkat.graph import Graph, check_index
from gkat.masks.base import Entries


def as_entries(name: str, matrix: Any, graph: Graph, signed: bool) -> tuple[Entries, int]:
    """The entries and the column count of an [N, C] or [H, N, C] matrix with a row a node."""
    if scipy.sparse.issparse(matrix) and isinstance(graph, Graph):
        matrix = _from_scipy(matrix, graph.dtype, graph.device)
    check_matrix(name, matrix, graph)
    return matrix_entries(name, matrix, graph.dtype, graph.device, signed), matrix.shape[-1]


def _from_scipy(matrix: Any, dtype: torch.dtype, device: torch.device) -> Tensor:
    matrix = matrix.tocoo()
    places = torch.from_numpy(np.stack([matrix.row, matrix.col])).long()
    values = torch.tensor(matrix.data, dtype=dtype)
    return torch.sparse_coo_tensor(places, values, matrix.shape, check_invariants=True).to(device)


def matrix_entries(
    name: str, matrix: Any, dtype: torch.dtype, device: torch.device, signed: bool
) -> Entries:
    """The non-zero entries of a dense, torch sparse or scipy matrix."""
    if scipy.sparse.issparse(matrix):
        matrix = _from_scipy(matrix, dtype, device)
    if matrix.layout == torch.strided:
        stack = matrix if matrix.dim() == 3 else matrix[None]
        row, col = (stack != 0).any(0).nonzero().unbind(1)
        weight = stack[:, row, col].T
    else:
        matrix = matrix.to_sparse_coo().coalesce()
        *head, row, col = matrix.indices()
        check_index(f"{name}'s row index", row, matrix.shape[-2])
        check_index(f"{name}'s column index", col, matrix.shape[-1])
        weight = matrix.values()[:, None]
        if head:
            places, entry = (row * matrix.shape[2] + col).unique(return_inverse=True)
            row, col = places // matrix.shape[2], places % matrix.shape[2]
            weight = weight.new_zeros(len(places), matrix.shape[0])
            weight = weight.index_put((entry, head[0]), matrix.values())
    if not weight.is_floating_point():
        weight = weight.to(dtype)
    check_values(name, weight, signed)
    return Entries(row, col, weight)


def check_matrix(name: str, matrix: Any, graph: Graph) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be a gkat.Graph, not {type(graph).__name__}")
    if not isinstance(matrix, Tensor) or matrix.is_complex():
        raise TypeError(f"{name} must be a real tensor, not {type(matrix).__name__}")
    if matrix.dim() not in (2, 3) or matrix.shape[-2] != graph.num_nodes:
        raise ValueError(
            f"{name} must have a row for each of the {graph.num_nodes} nodes, and at most a "
            f"dimension of heads before them, not shape {list(matrix.shape)}"
        )
    if matrix.device != graph.device:
        raise ValueError(f"{name} is on {matrix.device}, but the graph on {graph.device}")


def check_square(columns: int, graph: Graph) -> None:
    if columns != graph.num_nodes:
        raise ValueError(f"matrix must have {graph.num_nodes} columns, one a node, not {columns}")


def check_values(name: str, values: Tensor, signed: bool) -> None:
    if not values.isfinite().all():
        raise ValueError(f"{name} holds a NaN or infinite entry")
    if not signed and (values < 0).any():
        raise ValueError(f"{name} holds a negative entry; only sparse and dense masks may")
