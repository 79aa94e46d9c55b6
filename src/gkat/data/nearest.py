"""The edges of points: each is linked to those nearest to it."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from gkat.data.edges import Edges, EdgeTable
from gkat.data.ids import by_id
from gkat.data.schema import KnnSpec

EARTH = 6371.0  # km
_JITTER = 1e-9


def on_sphere(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """[N, 3] in km. The nearest in space are also the nearest along the surface."""
    up, around = np.radians(latitude), np.radians(longitude)
    return EARTH * np.stack(
        [np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], 1
    )


def nearest_edges(
    places: np.ndarray, ids: pl.Series, spec: KnnSpec, batch: np.ndarray | None = None
) -> Edges:
    """Undirected, within each graph, with the distance as a column. A NaN place has none."""
    nodes = by_id(ids)  # so that the order of the rows breaks no tie
    nodes = nodes[~np.isnan(places[nodes]).any(axis=1)]
    groups = [nodes]
    if batch is not None:
        groups = np.split(nodes, np.flatnonzero(np.diff(batch[nodes])) + 1)
    pairs = np.hstack([own[_pairs(places[own], spec.neighbours)] for own in groups])
    return edges_between(pairs, places, spec)


def edges_between(pairs: np.ndarray, places: np.ndarray, spec: KnnSpec) -> Edges:
    size = len(places)
    low, high = np.divmod(np.unique(pairs.min(axis=0) * size + pairs.max(axis=0)), size)
    distance = np.linalg.norm(places[low] - places[high], axis=1)
    if spec.spherical:
        distance = 2 * EARTH * np.arcsin((distance / (2 * EARTH)).clip(max=1))
    index, columns = (
        np.stack([np.r_[low, high], np.r_[high, low]]),
        {"distance": np.tile(distance, 2)},
    )
    return Edges([EdgeTable(index, columns=pl.DataFrame(columns))], repeats="absent")


def _pairs(points: np.ndarray, count: int) -> np.ndarray:
    if (count := min(count, len(points) - 1)) < 1:
        return np.zeros((2, 0), np.int64)
    # Rows at one address would all choose the same few, and the search would be quadratic in them.
    points = points - np.median(points, axis=0)
    size = np.median(np.abs(points).max(axis=1)) or np.abs(points).max() or 1.0
    points = points + _JITTER * size * np.random.default_rng(0).random(points.shape)
    found = KDTree(points).query(points, count + 1)[1]
    pairs = np.stack([np.arange(len(points)).repeat(count + 1), found.ravel()])
    return pairs[:, pairs[0] != pairs[1]]
