"""Which nodes may be a source, and which a target."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from gkat.data.dataset import Dataset
from gkat.data.pairs import pair_keys
from gkat.data.schema import TargetSpec
from gkat.errors import InputError
from gkat.notes import note
from gkat.words import counted, shown

_CYCLES = 20  # So many are not all of even length by chance.


class Sides(NamedTuple):
    nodes: np.ndarray
    """[2, N] bool."""
    two_sets: bool = False
    either_way: bool = False
    """Whether the two sets are found by colouring, so that neither is the sources."""


def find_sides(data: Dataset, index: np.ndarray, trained: TargetSpec | None, colour: bool) -> Sides:
    """With `colour`, two sets are also sought where rows name them in either order."""
    seen = np.zeros((2, data.num_nodes), bool)
    seen[0, index[0]] = seen[1, index[1]] = True
    kinds, typed = _kinds(data), by_type(data, index).nodes
    may_be_two = trained is None or trained.two_sets
    if may_be_two and not seen.all(axis=0).any():
        apart = _noted(seen) if typed.all(axis=0).any() else typed
        return Sides(apart, True, bool(trained and trained.either_way))
    if may_be_two and (trained.either_way if trained else colour):
        of_types = _colours(kinds[index], kinds.max() + 1, 0)
        found = (
            _colours(index, data.num_nodes, 0 if trained else _CYCLES)
            if of_types is None
            else of_types[:, kinds]
        )
        if found is not None:
            if not trained:
                note("Every link is between two sets of nodes, so only such pairs are considered.")
            return Sides(_noted(found) if of_types is None else found, True, True)
    if trained and trained.two_sets:
        node = data.keys[int(seen.all(axis=0).argmax())]
        advice = (
            "" if trained.either_way else f": {shown(node)} is in both. Keep each to its column"
        )
        raise InputError(
            f"The model's links are between two sets of nodes, and these are not{advice}."
        )
    return Sides(typed if data.directed else np.stack([typed.any(axis=0)] * 2))


def by_type(data: Dataset, index: np.ndarray) -> Sides:
    kinds = _kinds(data)
    return Sides(np.stack([np.isin(kinds, kinds[side]) for side in index]))


def _kinds(data: Dataset) -> np.ndarray:
    if data.nodes.types is None:
        return np.zeros(data.num_nodes, np.int64)
    return data.nodes.types.fill_null("").rank("dense").to_numpy().astype(np.int64)


def _colours(index: np.ndarray, size: int, cycles: int) -> np.ndarray | None:
    """[2, size], if the graph is bipartite and has so many cycles. Its double cover then has two
    components for each."""
    ends = np.hstack([index, index + size])[0], np.hstack([index + size, index])[1]
    cover = csr_array((np.ones(len(ends[0]), bool), ends), (2 * size, 2 * size))
    count, components = connected_components(cover, directed=False)
    one, other = components.reshape(2, size)
    if (one == other).any():
        return None
    if len(np.unique(pair_keys(index, size, ordered=False))) - size + count // 2 < cycles:
        return None
    return np.stack([one < other, one > other]) & (np.bincount(index.ravel(), minlength=size) > 0)


def _noted(sides: np.ndarray) -> np.ndarray:
    if neither := int((~sides.any(axis=0)).sum()):
        note(
            f"No edge shows the set of {counted(neither, 'node')}, which --top therefore passes "
            "over. To include such nodes, give each set its own node table."
        )
    return sides
