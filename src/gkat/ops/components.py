"""Connected components, under [2, ·] lists of edges."""

from collections.abc import Iterable

import numpy as np
from numpy import ndarray

from gkat.ops.compiler import compiled, inlined
from gkat.ops.vector import at


def components(edges: Iterable[ndarray], nodes: int) -> tuple[ndarray, ndarray]:
    """[N] the first node of each node's component, and how many earlier nodes share it."""
    parent, places = np.arange(nodes), np.empty(nodes, np.int64)
    for edge_index in edges:
        _unite(*np.ascontiguousarray(edge_index), parent)
    _count(parent, np.zeros(nodes, np.int64), places)
    return parent, places


@inlined
def _root(parent: ndarray, node: int) -> int:
    while at(parent, node) != node:
        parent[node] = at(parent, at(parent, node))  # halves the path
        node = at(parent, node)
    return node


@compiled("void(i8[::1], i8[::1], i8[::1])")
def _unite(source: ndarray, target: ndarray, parent: ndarray) -> None:
    for p in range(len(source)):
        one, other = _root(parent, at(source, p)), _root(parent, at(target, p))
        if one != other:
            parent[max(one, other)] = min(one, other)


@compiled("void(i8[::1], i8[::1], i8[::1])")
def _count(parent: ndarray, sizes: ndarray, places: ndarray) -> None:
    for node in range(len(parent)):
        root = parent[node] = _root(parent, node)
        places[node] = sizes[root]
        sizes[root] += 1
