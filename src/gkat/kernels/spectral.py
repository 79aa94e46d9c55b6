"""Kernels that are power series of `W = D^-½ A D^-½`: exact, or as graph random features."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array

from gkat.errors import InputError
from gkat.graph import Graph, check_count
from gkat.kernels.base import SeededKernel, check_graph, check_number, symmetric_matrix
from gkat.kernels.walking import as_factor, sampling_of, walk
from gkat.masks import FactoredMask, Mask
from gkat.masks.series import SeriesMask
from gkat.ops.blocks.slices import Slices
from gkat.ops.sparse import Pattern, SparseMatrix

MOST_TERMS = 500
_TAIL = {torch.float32: 1e-8, torch.float64: 1e-16}  # of the sum, where a series is cut


class _PowerSeries(SeededKernel):
    """`T = g(W)`. With `walks`, `T ≈ Φ Φ'ᵀ` for two independent, unbiased estimates of `√g(W)`.

    That is graph random features (Reid et al., arXiv 2410.03462). Their walks move to a uniform
    neighbour and carry the edge weights in a load. Ours move by the weights, which has the same
    mean and needs no load, since `W^t = D^½ P^t D^-½`.
    """

    def __init__(
        self, walks: int | None, stop: float | None, seed: int | None, spread: bool, **shape: float
    ) -> None:
        super().__init__(seed)
        sampling_of(0, stop or 0.0, walks, spread, 0)
        self._shape, self.walks, self.stop, self.spread = shape, walks, stop, spread
        self._coefficients(1.0, torch.float32)

    def _ratios(self, t: np.ndarray, power: float) -> np.ndarray:
        """`c_t / c_(t−1)` for the Taylor coefficients c of `g^power`, which start at 1."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        return self._shape | super().settings()

    def forward(self, graph: Graph) -> Mask:
        check_graph(graph)
        key = type(self).__name__, *self.settings().values()
        if self.walks is None:
            series = graph.prepared(
                key, lambda: tuple(self._coefficients(1.0, graph.dtype).tolist())
            )
            w = graph.prepared("W", lambda: _w(graph))
            return SeriesMask(
                graph, w, series, lambda: graph.prepared("slices of W", lambda: _slices(graph, w))
            )
        seed = self.current_seed()
        return FactoredMask(
            graph,
            *graph.prepared(
                (*key, seed), lambda: (self._phi(graph, 2 * seed), self._phi(graph, 2 * seed + 1))
            ),
        )

    def _coefficients(self, power: float, dtype: torch.dtype) -> np.ndarray:
        with np.errstate(over="ignore"):
            series = np.cumprod([1.0, *self._ratios(np.arange(1.0, 4 * MOST_TERMS), power)])
        tails = series[::-1].cumsum()[::-1]
        # The norm of W is at most 1, so the tail bounds the error.
        if tails[0] > 1e18 or (tails > _TAIL[torch.float32] * tails[0]).sum() > MOST_TERMS:
            raise InputError(
                f"{self} spreads too far: its series needs over {MOST_TERMS} terms, or overflows. "
                f"Lower {' or '.join(self._shape)}."
            )
        if series[-1] == 0 and self._ratios(np.array([4.0 * MOST_TERMS]), power)[0] == 0:
            return series[series > 0]  # a polynomial is kept whole
        return series[tails > _TAIL.get(dtype, 1e-8) * tails[0]]

    def _phi(self, graph: Graph, seed: int) -> SparseMatrix:
        f = self._coefficients(0.5, graph.dtype)
        t, stop = np.arange(len(f)), self.stop
        if stop is None:  # walks about as long as the series is heavy
            stop = 0.0 if len(f) <= 4 else 1 / (2 + t @ f / f.sum())
        sampling = sampling_of(len(f) - 1, stop, self.walks, self.spread, seed % 2**63)
        matrix = symmetric_matrix(graph)
        found = walk(graph, matrix, (f / (1 - stop) ** t)[:, None], sampling)
        root = _root_degrees(matrix)
        scale = np.repeat(root, found.counts) / root[found.nodes]
        return as_factor(found._replace(values=found.values * scale[:, None]), graph.dtype)


class Diffusion(_PowerSeries):
    """The heat kernel, `T = exp(t W)` with `W = D^-½ A D^-½` of the symmetrised A.

    Args:
        t: The diffusion time: about how many hops a node sees.
        walks: None for the power series, cut at rounding. Otherwise the walks from each node,
            on each side, of an unbiased estimate that runs on the fused kernel.
        stop: The probability that a walk ends before each move; by default it follows the series.
        seed: Fixes the walks.
        spread: Walkers on one node share its neighbours out evenly.
    """

    def __init__(
        self,
        t: float = 1.0,
        *,
        walks: int | None = None,
        stop: float | None = None,
        seed: int | None = None,
        spread: bool = True,
    ) -> None:
        super().__init__(walks, stop, seed, spread, t=check_number("t", t, "(0, inf)"))

    def _ratios(self, t: np.ndarray, power: float) -> np.ndarray:
        return self._shape["t"] * power / t


class RegularizedLaplacian(_PowerSeries):
    """`T = (I − s W)^-n` for `0 < s < 1`: a longer tail than `Diffusion`, and its options."""

    def __init__(
        self,
        s: float = 0.5,
        n: float = 1,
        *,
        walks: int | None = None,
        stop: float | None = None,
        seed: int | None = None,
        spread: bool = True,
    ) -> None:
        s, n = check_number("s", s, "(0, 1)"), check_number("n", n, "(0, inf)")
        super().__init__(walks, stop, seed, spread, s=s, n=n)

    def _ratios(self, t: np.ndarray, power: float) -> np.ndarray:
        return self._shape["s"] * (self._shape["n"] * power + t - 1) / t


class PStepWalk(_PowerSeries):
    """`T = (I + s W)^p` for `0 < s ≤ 1`: p hops and no more. It takes `Diffusion`'s options."""

    def __init__(
        self,
        s: float = 1.0,
        p: int = 4,
        *,
        walks: int | None = None,
        stop: float | None = None,
        seed: int | None = None,
        spread: bool = True,
    ) -> None:
        s, p = check_number("s", s, "(0, 1]"), check_count("p", p, 0)
        if walks is not None and p % 2:
            raise InputError(f"Random features need an even p, not {p}. Leave walks=None.")
        super().__init__(walks, stop, seed, spread, s=s, p=p)

    def _ratios(self, t: np.ndarray, power: float) -> np.ndarray:
        return self._shape["s"] * np.maximum(self._shape["p"] * power - t + 1, 0) / t


def _root_degrees(matrix: csr_array) -> np.ndarray:
    degree = matrix.sum(1)
    return np.sqrt(np.where(degree > 0, degree, 1))


def _w(graph: Graph) -> SparseMatrix:
    matrix = symmetric_matrix(graph)
    root = _root_degrees(matrix)
    weight = matrix.data / np.repeat(root, np.diff(matrix.indptr)) / root[matrix.indices]
    ptr, col = (torch.from_numpy(x).long() for x in (matrix.indptr, matrix.indices))
    pattern = Pattern.by_row(ptr, col, graph.num_nodes)
    return SparseMatrix(pattern, torch.from_numpy(weight).to(graph.dtype)[:, None])


def _slices(graph: Graph, w: SparseMatrix) -> Slices:
    matrix = symmetric_matrix(graph)
    if graph.edge_weight is None and matrix.nnz:  # most entries of A are then equal
        matrix = matrix / np.median(matrix.data)
        return Slices.of(matrix, 1 / _root_degrees(matrix))
    parts = w.weight[:, 0].numpy(), matrix.indices, matrix.indptr
    return Slices.of(csr_array(parts, matrix.shape), np.ones(graph.num_nodes))
