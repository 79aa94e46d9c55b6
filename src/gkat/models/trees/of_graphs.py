"""A graph's row: its nodes and edges pooled, and the counts of its substructures."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from gkat.data import Encoded
from gkat.data.preprocessing.matrices import side_by_side
from gkat.loaders.memory import Memory
from gkat.models.traits import links_of
from gkat.models.trees.config import TreesConfig
from gkat.models.trees.table import Block, Features, Matrix, Rows, as_array
from gkat.ops.returns import return_probabilities
from gkat.tasks import Task

_BUCKETS, _DEPTH = 1 << 16, 3
_COUNTED, _POOLED, _RWSE_STEPS = 256, 64, 12


class GraphFeatures(Features):
    def __init__(self, task: Task, config: TreesConfig, memory: Memory) -> None:
        super().__init__(task, config, memory)
        counts = subtree_counts(self.data).log1p()
        self._own = side_by_side(graph_means(self.data, self.data.x), counts, self.data.rare)

    def own(self, rows: Rows) -> Matrix:
        return self._own[rows]

    def choose(self, sample: Matrix, importance: np.ndarray) -> np.ndarray:
        width, filled = self.data.x.shape[1], (sample != 0).sum(axis=0)
        pooled = np.argsort(-importance[:width], kind="stable")[:_POOLED]
        return np.concatenate([pooled, width + commonest(filled[width:], _COUNTED)])

    def plain(self, columns: np.ndarray) -> Iterator[Block]:
        data, links = self.data, links_of(self.data)
        assert data.batch is not None
        yield lambda rows: as_array(self.own(rows)[:, columns])
        degree = links.sum(axis=0)
        near = links.T @ degree / degree.clip(1)
        returns = return_probabilities(csr_array(links + links.T), _RWSE_STEPS)
        x = as_array(data.x[:, columns[columns < data.x.shape[1]]])
        yield _pooled(np.column_stack([x, degree, near, returns]), data.batch, data).__getitem__
        none = np.zeros((data.edge_index.shape[1], int(self.weighted and data.edge_weight is None)))
        edges = [own for own in (data.edge_weight, data.edge_attr) if own is not None]
        owner = data.batch[data.edge_index[0]]
        yield _pooled(np.column_stack([none, *edges]), owner, data).__getitem__


def commonest(filled: np.ndarray, most: int) -> np.ndarray:
    """The columns that are filled in most rows, and in two at least."""
    columns = np.argsort(-filled, kind="stable")[:most]
    return columns[filled[columns] > 1]


def graph_means(data: Encoded, values: Matrix) -> Matrix:
    assert data.batch is not None
    shares = (1 / np.bincount(data.batch).clip(1)[data.batch]).astype(np.float32)
    places = data.batch, np.arange(data.num_nodes)
    return csr_array((shares, places), (data.num_rows, data.num_nodes)) @ values


def subtree_counts(data: Encoded) -> csr_array:
    """[graphs, buckets] hashed Weisfeiler-Lehman colours, from the inputs that are flags."""
    flags, (source, target) = csr_array(data.x == 1), data.edge_index
    colour = np.zeros(data.num_nodes, np.uint64)
    np.add.at(colour, flags.nonzero()[0], _hashed(flags.nonzero()[1].astype(np.uint64)))
    buckets = []
    for _ in range(_DEPTH):
        sent, colour = _hashed(colour), _hashed(~colour)
        np.add.at(colour, target, sent[source])
        buckets.append(_hashed(colour) % _BUCKETS)
    assert data.batch is not None
    places = np.tile(data.batch, _DEPTH), np.concatenate(buckets).astype(np.int64)
    return csr_array((np.ones(len(places[0]), np.float32), places), (data.num_rows, _BUCKETS))


def _hashed(values: np.ndarray) -> np.ndarray:
    """Stored models depend on it."""
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        values = (values + np.uint64(1)) * np.uint64(factor)
        values ^= values >> np.uint64(31)
    return values


def _pooled(values: np.ndarray, owner: np.ndarray, data: Encoded) -> np.ndarray:
    """Each graph's count, and each column's sum, mean, standard deviation and extremes."""
    sizes = np.bincount(owner, minlength=data.num_rows)
    filled, size = sizes > 0, sizes[sizes > 0, None]
    out = np.zeros((data.num_rows, 1 + 5 * values.shape[1]), np.float32)
    if filled.any():
        values, starts = values[np.argsort(owner, kind="stable")], (sizes.cumsum() - sizes)[filled]
        total, least, most = (f.reduceat(values, starts) for f in (np.add, np.minimum, np.maximum))
        squares = np.add.reduceat((values - (total / size).repeat(size[:, 0], 0)) ** 2, starts)
        # Rounded, since the order of a graph's nodes decides the last bits of a sum.
        found = np.hstack([size, total, total / size, np.sqrt(squares / size), least, most])
        out[filled] = found.round(9)
    return out
