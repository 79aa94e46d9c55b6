"""Some rows of a mask, found without the others: what mini-batches need of a kernel.

A kernel gives them by defining `rows(store: Store, nodes: ndarray) -> Rows`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy import ndarray
from torch import Tensor

from gkat.ops.walks import Sampling


class Rows(NamedTuple):
    """Some rows of a sparse matrix whose columns are all the nodes."""

    ptr: ndarray
    nodes: ndarray
    values: ndarray
    """[Z, C] float32."""
    weigh: Callable[[Tensor], Tensor] | None = None
    """For learned weights: turns `values` into [Z, 1 or H] entries, in the forward pass."""


class Store(NamedTuple):
    """What a kernel may ask of a graph that need not fit in memory, for some nodes."""

    neighbours: Callable[[ndarray], Rows]
    """Rows of `A + I`, each starting with its entry of `I`. In training they are a sample,
    weighted to be right on average."""
    walks: Callable[[ndarray, Sampling], Rows]
    """The visits by step, [Z, steps + 1]: the very walks that the whole graph would take."""
    cells: Callable[[Any, ndarray], Rows]
    """For a `MultiScale` kernel, a sample of the nodes' cells, with each one's share and level."""


def gives_rows(kernel: Any) -> bool:
    return getattr(kernel, "gives_rows", callable(getattr(kernel, "rows", None)))
