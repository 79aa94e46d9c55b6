"""The graph's counts, in time linear in its edges."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from gkat.data.dataset import Dataset


def describe_shape(data: Dataset) -> dict[str, Any]:
    """Degrees and components ignore direction, weights and self-loops."""
    source, target = data.edge_index
    size = data.num_nodes
    links = source != target if data.directed else source < target
    ends = source[links], target[links]
    # Booleans add up to True, so the two directions of a pair become one entry.
    entries = np.ones(len(ends[0]), bool), (np.minimum(*ends), np.maximum(*ends))
    pairs = csr_array(entries, shape=(size, size))
    degrees = np.diff(pairs.indptr) + np.bincount(pairs.indices, minlength=size)
    components = np.bincount(connected_components(pairs, directed=False)[1])
    repeats = 0 if data.edge_count is None else (data.edge_count[listed_once(data)] > 1).sum()
    readable = np.ones(data.num_rows, bool) if data.unreadable is None else ~data.unreadable
    sizes = None if data.batch is None else np.bincount(data.batch, minlength=data.num_rows)
    return {
        "graphs": data.num_rows if data.graph_level else 1,
        "nodes": size,
        "edges": int(pairs.nnz),
        "directed_edges": data.num_edges if data.directed else None,
        "self_loops": int((source == target).sum()),
        "repeated_pairs": int(repeats),
        "isolated_nodes": int((degrees == 0).sum()),
        "components": len(components),
        "largest_component": int(components.max(initial=0)),
        "degrees": spread(degrees),
        "graph_sizes": None if sizes is None else spread(sizes[readable]),
        "level": "graph" if data.graph_level else "node",
        "unreadable_rows": int((~readable).sum()),
    }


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
