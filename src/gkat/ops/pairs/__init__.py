"""The pair kernel: where walks from each node go, and where those of two nodes meet."""

from types import ModuleType

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from gkat.ops.pairs import cpu, reference
from gkat.ops.pairs.rows import MOST_CHANNELS, Meeting, Rows, Walks
from gkat.ops.runtime import is_reference_forced

__all__ = ["MOST_CHANNELS", "Meeting", "Rows", "Walks", "meet", "reach"]


def reach(
    adjacency: csr_array, walks: Walks, starts: ndarray, barred: csr_array | None = None
) -> Rows:
    """For each start i, the nodes r of highest rank, with `f_i^a(r)` for a = 0 … steps.

    `f_i^a` is row i of `P^a`, but a walker ends at a node where it would leave less than
    `1 / walks.work` for each edge. So a step reads at most `work` edges, whatever the degrees.

    Args:
        adjacency: With positive entries.
        barred: Row i lists the nodes that may not be kept for start i.
    """
    steps = csr_array(adjacency, dtype=np.float64, copy=True)
    steps.data /= np.repeat(steps.sum(axis=1), np.diff(steps.indptr))
    barred = csr_array(adjacency.shape) if barred is None else barred
    return _way().reach(steps, walks, np.ascontiguousarray(starts, np.int64), barred)


def meet(rows: Rows, pairs: ndarray, weights: ndarray, most: int = 0) -> Meeting:
    """`Σ_r weights[r, w] · values_i(r)[a] · values_j(r)[b]` for each of [2, P] pairs (i, j), and
    the `most` nodes besides i and j with the highest product of ranks.

    A pair costs the lengths of its two rows.
    """
    pairs, weights = np.ascontiguousarray(pairs, np.int64), np.ascontiguousarray(weights, "f4")
    return _way().meet(rows, pairs, weights, most)


def _way() -> ModuleType:
    return reference if is_reference_forced() else cpu
