"""The vectors with the highest dot products, sought in a few k-means cells (an inverted file)."""

import warnings

import numpy as np
import torch
from sklearn.cluster import MiniBatchKMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

_PROBES, _FULLEST = 6, 4
_SAMPLE = 30  # vectors for each cell


class Cells:
    """There are √N cells of at most 4√N vectors, the longest. A query is compared with six."""

    def __init__(self, vectors: np.ndarray, nodes: np.ndarray) -> None:
        lengths = np.linalg.norm(vectors, axis=1)[nodes]
        nodes = nodes[np.argsort(-lengths, kind="stable")[: (lengths > 1e-6).sum()]]
        self.vectors, self.members, count = vectors, list[np.ndarray](), int(len(nodes) ** 0.5)
        if not count:
            return
        sample = np.random.default_rng(0).permutation(nodes)[: _SAMPLE * count]
        means = MiniBatchKMeans(count, init="random", n_init=1, max_iter=5, random_state=0)
        with warnings.catch_warnings():  # Equal vectors leave some cells empty.
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.centres = normalize(means.fit(normalize(vectors[sample])).cluster_centers_)
        parts = np.array_split(nodes, len(nodes) // 16_384 + 1)
        cell = np.concatenate([(vectors[part] @ self.centres.T).argmax(axis=1) for part in parts])
        self.members = [own[: _FULLEST * count] for own in _grouped(nodes, cell, count)]

    def nearest(self, queries: np.ndarray, count: int) -> np.ndarray:
        """[queries, count] nodes, the best first, and -1 where no more have a positive product."""
        probes = min(_PROBES, len(self.members))
        scores = torch.zeros(len(queries) * probes, count)
        nodes = np.zeros(scores.shape, np.int32)
        if not probes:
            return np.full((len(queries), count), -1)
        cells = torch.from_numpy(queries @ self.centres.T).topk(probes).indices.numpy().ravel()
        asking = _grouped(np.arange(len(cells)), cells, len(self.members))
        for members, slots in zip(self.members, asking, strict=True):
            products = torch.from_numpy(queries[slots // probes] @ self.vectors[members].T)
            best, places = products.topk(most := min(count, len(members)), sorted=False)
            scores[slots, :most], nodes[slots, :most] = best, members[places.numpy()]
        best, places = scores.view(len(queries), -1).topk(count)
        found = np.take_along_axis(nodes.reshape(len(queries), -1), places.numpy(), 1)
        return np.where(best.numpy() > 1e-6, found, -1)


def _grouped(items: np.ndarray, groups: np.ndarray, count: int) -> list[np.ndarray]:
    sizes = np.bincount(groups, minlength=count)
    return np.split(items[np.argsort(groups, kind="stable")], sizes.cumsum()[:-1])
