"""The pair kernel's reference implementation, in scipy's sparse products."""

from typing import Any

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from gkat.ops.pairs.rows import Meeting, Rows, Walks


def reach(steps: csr_array, walks: Walks, starts: ndarray, barred: csr_array) -> Rows:
    shape, edges = (len(starts), steps.shape[0]), np.diff(steps.indptr)
    powers = [csr_array((np.ones(len(starts)), (np.arange(len(starts)), starts)), shape)]
    for _ in walks.worth[1:]:
        going = powers[-1].copy()
        going.data *= going.data * walks.work >= edges[going.indices]
        powers.append(going @ steps)
    rank: Any = sum(worth * power for worth, power in zip(walks.worth, powers, strict=True))
    rank = csr_array(rank.multiply(walks.scale[None]), dtype=np.float32)
    rank = csr_array(rank - rank.multiply(barred[starts] != 0))
    rank.eliminate_zeros()
    row, node, value = _highest(rank, walks.width)
    values = np.column_stack([_at(power, row, node) for power in powers])
    return Rows.of(row.searchsorted(np.arange(len(starts) + 1)), node, value, values)


def meet(rows: Rows, pairs: ndarray, weights: ndarray, most: int) -> Meeting:
    (row, entry), shape = rows.entries(), (len(rows.start), len(weights))
    places = csr_array((entry + 1, (row, rows.node[entry])), shape)
    pair, node = places[pairs[0]].multiply(places[pairs[1]] != 0).nonzero()
    one, other = (_at(places, side[pair], node) - 1 for side in pairs)
    found = Meeting.blank(pairs.shape[1], weights.shape[1], rows.values.shape[1], most)
    terms = np.einsum("zw,za,zb->zwab", weights[node], rows.values[one], rows.values[other])
    np.add.at(found.sums, pair, terms)

    rank = rows.rank[one] * rows.rank[other] * (node != pairs[:, pair]).all(axis=0)
    rank = csr_array((rank, (pair, node)), (pairs.shape[1], len(weights)))
    rank.eliminate_zeros()
    pair, node, _ = _highest(rank, most)
    slot = np.arange(len(pair)) - pair.searchsorted(pair)
    found.nodes[pair, slot] = node
    for side in range(2):
        found.sides[pair, slot, side] = rows.values[_at(places, pairs[side, pair], node) - 1]
    return found


def _highest(matrix: csr_array, most: int) -> tuple[ndarray, ndarray, ndarray]:
    """The row, column and value of each row's `most` highest entries, in that order."""
    entries = matrix.tocoo()
    order = np.lexsort((entries.col, -entries.data, entries.row))
    row = entries.row[order]
    order = order[np.arange(len(row)) - row.searchsorted(row) < most]
    return entries.row[order], entries.col[order], entries.data[order]


def _at(matrix: csr_array, row: ndarray, column: ndarray) -> ndarray:
    return matrix[row, column] if len(row) else np.zeros(0, matrix.dtype)
