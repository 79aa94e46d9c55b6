"""Vectors for the nodes that need no training. Only their dot products mean anything."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_range_finder

from gkat.tasks.baselines import Features

BANDS = (4, 16, 64, 256)
HOPS = 2
_NUMBERS, _LEAST_RANK = 2e7, 32  # in all nodes' vectors
_NOISE = 1e-3  # of a product of two eigenvectors, whose usual size is 1 / N
_CACHED = 512  # pairs whose vectors are gathered at a time
_FEATURE_RANK, _WIDE = 128, 32


class Spectrum(NamedTuple):
    """The leading eigenvectors of `D^-½ A D^-½`."""

    vectors: np.ndarray  # [N, rank]
    values: np.ndarray  # [rank]

    def filters(self) -> np.ndarray:
        """[rank, 1 + 2 · bands]: the eigenvalues with the small ones damped, as in a Wiener
        filter; each band's share of them; and its share of their squares.

        A band ends softly, since the vectors of equal eigenvalues are arbitrary.
        """
        values, size = self.values[:, None], np.sort(np.abs(self.values))[::-1]
        damped = values**3 / (values**2 + size[len(size) * 3 // 4] ** 2 + 1e-8)
        size = np.pad(size, (0, BANDS[-1] + 1))
        ends, halves = size[list(BANDS)], size[[band // 2 for band in BANDS]]
        kept = expit((np.abs(values) - ends) / ((halves - ends) / 4 + 1e-3))
        return np.hstack([damped, kept * values, kept * values**2], dtype=np.float32)


def spectrum(adjacency: sparse.csr_array, strength: np.ndarray, sides: np.ndarray) -> Spectrum:
    scale = sparse.diags_array(strength**-0.5)
    matrix, size = sparse.csr_array(scale @ adjacency @ scale, dtype=np.float32), len(strength)
    rank = int(np.clip(_NUMBERS / size, _LEAST_RANK, BANDS[-1]))
    across = matrix[sides[0]][:, sides[1]]
    if 2 * across.nnz != matrix.nnz or sides.all(axis=0).any() or not across.nnz:
        basis = _basis(matrix, min(rank, size // 4 + 1))
        values, turn = _eigh(basis.T @ (matrix @ basis))
        return Spectrum(basis @ turn, values)
    # In a bipartite graph half of the eigenvalues only mirror the others.
    left, values, right = truncated_svd(across, min(rank, min(across.shape) // 4 + 1))
    vectors = np.zeros((size, len(values)), np.float32)
    vectors[sides[0]], vectors[sides[1]] = left, right
    return Spectrum(vectors, values)


def dots(one: np.ndarray, other: np.ndarray, pairs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[P, W]: `Σ_c one[i, c] · other[j, c] · weights[c, w]`. What is mere rounding becomes 0."""
    parts = np.array_split(pairs, pairs.shape[1] // _CACHED + 1, axis=1)
    products = np.vstack([(one[i] * other[j]) @ weights for i, j in parts])
    return products * (np.abs(products) > _NOISE / len(one))


def unit_features(x: Features) -> Features:
    """Rows of length 1. Of many counts, the rare ones weigh more."""
    if x.shape[1] > _WIDE and x.min() >= 0:
        return sparse.csr_array(TfidfTransformer().fit_transform(x), dtype=np.float32)
    return normalize(x)


def smoothed_features(x: Features, adjacency: sparse.csr_array) -> list[np.ndarray]:
    """The features' main directions after 0 … HOPS means over the neighbours, at length 1."""
    if not x.shape[1]:
        return []
    own, rank = unit_features(x), int(np.clip(_NUMBERS / x.shape[0], _LEAST_RANK, _FEATURE_RANK))
    if min(own.shape) > rank:
        left, values, _ = truncated_svd(own, rank)
        own = left * values
    each = [own if isinstance(own, np.ndarray) else own.toarray()]
    looped = adjacency + sparse.eye_array(x.shape[0])
    scale = sparse.diags_array(looped.sum(axis=1) ** -0.5)
    for _ in range(HOPS):
        each.append(scale @ (looped @ (scale @ each[-1])))
    return [normalize(own).astype(np.float32) for own in each]


def truncated_svd(matrix: Features, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The left vectors, the values and the right vectors, the largest last.

    It goes through the Gram matrix, as LAPACK's SVD may not converge where many values are equal.
    """
    image = matrix.T @ (basis := _basis(matrix, rank))
    squares, turn = _eigh(image.T @ image)
    values = np.sqrt(squares.clip(1e-8))
    return basis @ turn, values, image @ turn / values


def _basis(matrix: Features, rank: int) -> np.ndarray:
    return randomized_range_finder(matrix, size=rank, n_iter=4, random_state=0)


def _eigh(matrix: np.ndarray) -> list[np.ndarray]:
    return [own.astype(np.float32) for own in np.linalg.eigh(matrix.astype(np.float64))]
