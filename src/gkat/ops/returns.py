"""Return probabilities of random walks, which make the random-walk structural encoding (RWSE)."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from gkat.ops.compiler import compiled
from gkat.ops.runtime import by_rows

LEAST = 1e-4
"""Walkers that would spread thinner than this are dropped, which bounds the work of a step."""


def return_probabilities(
    adjacency: csr_array, steps: int, least: float = LEAST, nodes: ndarray | None = None
) -> ndarray:
    """[N, steps] the diagonals of P¹ … P^steps, for a symmetric adjacency; or the rows of `nodes`.

    Half the steps suffice: `P^(a+b)[i, i] = Σ_j P^a[i, j] · P^b[i, j] · d_i / d_j`.
    """
    out = np.zeros((adjacency.shape[0] if nodes is None else len(nodes), steps))
    ptr, col = (np.asarray(own, np.int64) for own in (adjacency.indptr, adjacency.indices))
    weight, degree = (np.asarray(own, np.float64) for own in (adjacency.data, adjacency.sum(1)))
    return fill_returns(ptr, col, weight, degree, out, least, nodes)


def fill_returns(
    ptr: ndarray,
    col: ndarray,
    weight: ndarray,
    degree: ndarray,
    out: ndarray,
    least: float = LEAST,
    nodes: ndarray | None = None,
) -> ndarray:
    nodes = np.arange(len(out)) if nodes is None else np.ascontiguousarray(nodes, np.int64)
    ends = np.concatenate([[0], np.cumsum(ptr[nodes + 1] - ptr[nodes])])
    work = 256 * out.shape[1] * int(ends[-1])
    by_rows(_loop, ends, work, nodes, ptr, col, weight, degree, np.array([least]), out)
    return out


@compiled(
    "void(i8[::1], i8[::1], i8[::1], i8[::1], f8[::1], f8[::1], f8[::1], f8[:, ::1], i8, i8)",
    allocates=True,
)
def _loop(
    _: ndarray,
    nodes: ndarray,
    ptr: ndarray,
    col: ndarray,
    weight: ndarray,
    degree: ndarray,
    least: ndarray,
    out: ndarray,
    first: int,
    last: int,
) -> None:
    here, there = np.zeros(len(degree)), np.zeros(len(degree))
    seen, reached = np.zeros(len(degree), np.bool_), np.empty(len(degree), np.int64)
    for row in range(first, last):
        i = nodes[row]
        here[i], seen[i], reached[0], count = 1.0, True, i, 1
        for step in range(0, out.shape[1] if degree[i] > 0 else 0, 2):
            for j in reached[:count]:
                if here[j] < least[0] * (ptr[j + 1] - ptr[j]):
                    continue
                share = here[j] / degree[j]
                for k in range(ptr[j], ptr[j + 1]):
                    there[col[k]] += share * weight[k]
                    if not seen[col[k]]:
                        seen[col[k]], reached[count] = True, col[k]
                        count += 1
            odd = even = 0.0
            for j in reached[:count]:
                back = there[j] * degree[i] / degree[j]
                odd, even = odd + here[j] * back, even + there[j] * back
                here[j], there[j] = there[j], 0.0
            out[row, step] = odd
            if step + 1 < out.shape[1]:
                out[row, step + 1] = even
        for j in reached[:count]:
            here[j], seen[j] = 0.0, False
