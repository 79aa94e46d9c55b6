"""`Σ_t c_t W^t` for blocks, by Horner's rule."""

import numpy as np
import torch
from numpy import ndarray
from scipy.sparse import csr_array
from torch import Tensor

from gkat.ops.blocks.sums import Product, sums_operation
from gkat.ops.compiler import compiled
from gkat.ops.runtime import by_rows, empty
from gkat.ops.sparse import SparseMatrix
from gkat.ops.vector import LANES, at, fill, load, prefetch, row, store

_AHEAD = 192  # entries between a prefetch and its use
_WINDOW = 4096  # nodes that are sorted together


def by_degree(matrix: SparseMatrix) -> tuple[Tensor, ...]:
    """The structure for `series_sums`: an order of the nodes, and W in that order as CSR.

    Among rows of equal length the CPU foresees where each ends. Nodes move only within a window,
    which keeps what locality their order has.
    """
    ptr, col, weight = (x.numpy() for x in (*matrix.pattern[:2], matrix.weight[:, 0].float()))
    nodes = np.lexsort((np.diff(ptr), np.arange(len(ptr) - 1) // _WINDOW))
    w = csr_array((weight, nodes.argsort()[col], ptr), matrix.pattern.shape)[nodes]
    parts = (
        nodes,
        w.indptr.astype(np.int64),
        np.pad(w.indices.astype(np.int32), (0, _AHEAD)),
        w.data,
    )
    return tuple(map(torch.from_numpy, parts))


class _Horner(Product):
    """The weight is the fixed coefficients c, and W is symmetric."""

    def __init__(self, weight: Tensor, structure: list[Tensor]) -> None:
        self.c, self.nodes = weight, structure[0]
        self.ptr, self.col, self.w = (x.numpy() for x in structure[1:])
        self.blocks = [empty(len(self.nodes), LANES) for _ in range(3)]

    def forward(self, head: int, x: ndarray) -> ndarray:
        return self._multiply(x, self.blocks[0], self.blocks[1])

    def backward(self, head: int, x: ndarray, grad: ndarray) -> tuple[ndarray, ndarray]:
        return self.forward(head, x), self._multiply(grad, self.blocks[2], self.blocks[1])

    def weight_gradient(self) -> Tensor:
        return torch.zeros_like(self.c)

    def _multiply(self, x: ndarray, out: ndarray, spare: ndarray) -> ndarray:
        *c, factor = self.c.tolist()
        if not c:
            return np.multiply(x, factor, out)
        y, work = x, 4 * LANES * len(self.col)
        for t in reversed(range(len(c))):
            target = spare if t % 2 else out
            by_rows(_step, self.ptr, work, self.col, self.w, factor, y, c[t], x, target)
            y, factor = target, 1.0
        return out


series_sums = sums_operation("series_sums", _Horner)


@compiled("void(i8[::1], i4[::1], f4[::1], f4, f4[:, ::1], f4, f4[:, ::1], f4[:, ::1], i8, i8)")
def _step(
    ptr: ndarray,
    col: ndarray,
    w: ndarray,
    factor: float,
    y: ndarray,
    c: float,
    x: ndarray,
    out: ndarray,
    first: int,
    last: int,
) -> None:
    """`out = factor · W y + c · x`."""
    for i in range(first, last):
        summed = fill(0.0)
        for p in range(at(ptr, i), at(ptr, i + 1)):
            prefetch(row(y, at(col, p + _AHEAD), 0))
            summed = summed + load(row(y, at(col, p), 0)) * at(w, p)
        store(row(out, i, 0), summed * factor + load(row(x, i, 0)) * c)
