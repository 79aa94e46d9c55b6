"""The graph's counts, in time linear in its edges."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from gkat.data import memmap
from gkat.data.dataset import Dataset


def describe_shape(data: Dataset) -> dict[str, Any]:
    """Degrees and components ignore direction, weights and self-loops."""
    size, index = data.num_nodes, data.edge_index
    degrees, component = np.zeros(size, np.int64), np.arange(size)
    for pairs in _pairs(data):
        degrees += np.bincount(pairs.ravel(), minlength=size)
        pairs = component[pairs]
        joined = _matrix(pairs[:, pairs[0] != pairs[1]], size)
        component = connected_components(joined, directed=False)[1][component]
    components = np.bincount(component)
    loops = sum(int(np.equal(*index[:, part]).sum()) for part in memmap.chunks(index.T))
    count = data.edges.merged.count
    repeats = 0 if count is None else (count[listed_once(data)] > 1).sum()
    readable = np.ones(data.num_rows, bool) if data.unreadable is None else ~data.unreadable
    sizes = None if data.batch is None else np.bincount(data.batch, minlength=data.num_rows)
    return {
        "graphs": data.num_rows if data.graphs else 1,
        "nodes": size,
        "edges": int(degrees.sum()) // 2,
        "directed_edges": data.num_edges if data.directed else None,
        "self_loops": loops,
        "repeated_pairs": int(repeats),
        "isolated_nodes": int((degrees == 0).sum()),
        "components": int(np.count_nonzero(components)),
        "largest_component": int(components.max(initial=0)),
        "degrees": spread(degrees),
        "graph_sizes": None if sizes is None else spread(sizes[readable]),
        "level": data.schema.target.level,
        "unreadable_rows": int((~readable).sum()),
    }


def _pairs(data: Dataset) -> Iterator[np.ndarray]:
    """Every linked pair of two nodes once, in buckets of a few for each node."""
    index = data.edge_index
    buckets = -(-index.shape[1] // (2 * max(data.num_nodes, memmap.PIECE)))
    if not data.directed:
        for pairs in np.array_split(index, buckets, axis=1) if buckets else ():
            yield pairs[:, pairs[0] < pairs[1]]
            memmap.release(index)
        return
    for bucket in range(buckets):  # The two directions of a pair have to meet.
        parts = (index[:, part] for part in memmap.chunks(index.T))
        pairs = np.hstack([e[:, (e[0] != e[1]) & (e.sum(0) % buckets == bucket)] for e in parts])
        yield np.stack(_matrix(np.sort(pairs, axis=0), data.num_nodes).nonzero())


def _matrix(pairs: np.ndarray, size: int) -> csr_array:
    """Booleans add up to True, so a repeated pair becomes one entry."""
    return csr_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(size, size))


def listed_once(data: Dataset) -> np.ndarray:
    """[E] bool: one of the two copies of each undirected edge."""
    source, target = data.edge_index
    return (source <= target) | data.directed


def spread(values: np.ndarray) -> dict[str, float] | None:
    if not len(values):
        return None
    # A power of two, which divides exactly, keeps sums of huge values finite.
    unit = 2.0**600 if np.abs(values).max() > 1e150 else 1.0
    scaled = values / unit
    return {
        "min": values.min().item(),
        "median": float(np.median(scaled) * unit),
        "mean": float(scaled.mean() * unit),
        "max": values.max().item(),
        "std": float(scaled.std() * unit),
    }
