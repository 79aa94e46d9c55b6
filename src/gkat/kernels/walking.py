"""From walks on a graph to the factor of a mask, with a guard on its size."""

import numpy as np
import torch
from scipy.sparse import csr_array

from gkat.errors import InputError
from gkat.graph import Graph, check_count
from gkat.kernels.base import adjacency_matrix, check_number
from gkat.ops.components import components
from gkat.ops.sparse import Pattern, SparseMatrix
from gkat.ops.walks import Roads, Sampling, Visits, visits

# Exact walks may store this many numbers, or this many for each node and edge if that is more.
MOST_EXACT = 1 << 25
MOST_EXACT_EACH = 16
_TRIAL_STARTS = 128


def sampling_of(steps: int, stop: float, walks: int | None, spread: bool, seed: int) -> Sampling:
    """The checked settings of a kernel's walks."""
    return Sampling(
        check_count("steps", steps, 0),
        # A compiler may make it a symbol, which cannot be checked.
        stop if torch.compiler.is_compiling() else check_number("stop", stop, "[0, 1)"),
        0 if walks is None else check_count("walks", walks, 1),
        bool(spread),
        0 if walks is None else seed,  # exact walks are shared whatever the seed
    )


def components_of(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Each node's connected component, and its place there: what its random numbers depend on.

    That is the same in any batch, even where the caller passes no `batch`.
    """

    def build() -> tuple[np.ndarray, np.ndarray]:
        ends = graph.edge_index
        if graph.edge_weight is not None and not graph.weights().all():
            ends = ends[:, graph.weights() != 0]
        return components([ends.cpu().numpy()], graph.num_nodes)

    return graph.prepared("components", build)


def walk(
    graph: Graph,
    adjacency: csr_array,
    coefficients: np.ndarray,
    sampling: Sampling,
) -> Visits:
    """The visits from every node. Exact walks that would fill the memory are refused first."""
    size, width = graph.num_nodes, coefficients.shape[1]
    most = max(MOST_EXACT // width, MOST_EXACT_EACH * (size + adjacency.nnz))
    if sampling.walks or graph.num_pairs <= most:
        most = np.iinfo(np.int64).max

    roads = Roads.of(adjacency, exact=not sampling.walks)

    def from_these(starts: np.ndarray) -> Visits | None:
        return visits(roads, starts, components_of(graph)[1], coefficients, sampling, most)

    if graph.num_pairs > most:
        trial = from_these(np.random.default_rng(0).integers(size, size=_TRIAL_STARTS))
        if trial is None or trial.counts.mean() * size > most:
            raise _too_large(sampling, most)
    found = from_these(np.arange(size))
    if found is None:
        raise _too_large(sampling, most)
    return found


def step_visits(graph: Graph, sampling: Sampling, by_start: bool) -> SparseMatrix:
    """The visits with a number for each step, from `as_rows` if `by_start` or else `as_factor`."""

    def build() -> SparseMatrix:
        found = walk(graph, adjacency_matrix(graph), np.eye(sampling.steps + 1), sampling)
        return (as_rows if by_start else as_factor)(found, graph.dtype)

    return graph.prepared(("walk steps", *sampling, by_start), build)


def as_rows(found: Visits, dtype: torch.dtype) -> SparseMatrix:
    """The visits as [N starts, N reached], with C numbers an entry."""
    if not found.values.max(initial=0) < torch.finfo(dtype).max ** 0.5:
        raise InputError(f"This kernel's entries overflow {dtype}. Lower its decay or its steps.")
    ptr = torch.from_numpy(np.concatenate([[0], found.counts.cumsum()]))
    pattern = Pattern.by_row(ptr, torch.from_numpy(found.nodes), len(found.counts))
    return SparseMatrix(pattern, torch.from_numpy(found.values).to(dtype))


def as_factor(found: Visits, dtype: torch.dtype) -> SparseMatrix:
    """The visits as [N reached, N starts]: ψᵀ."""
    (ptr, col, t_ptr, t_row, order), values = as_rows(found, dtype)
    back = torch.empty_like(order).index_copy_(0, order, torch.arange(len(order)))
    return SparseMatrix(Pattern(t_ptr, t_row, ptr, col, back), values.index_select(0, order))


def _too_large(sampling: Sampling, most: int) -> InputError:
    return InputError(
        f"Exact walks of {sampling.steps} steps (walks=None) join more than {most:,} pairs of "
        "nodes on this graph, too many to hold in memory. Sample them with walks=8, or take "
        "fewer steps."
    )
