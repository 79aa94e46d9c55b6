"""The pair kernel's compiled loops. Each thread has a workspace of a few numbers a node."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from gkat.ops.compiler import compiled, inlined
from gkat.ops.pairs.rows import MOST_CHANNELS, Meeting, Rows, Walks
from gkat.ops.runtime import by_rows
from gkat.ops.vector import add_to, at, load_short, row

_ROWS = "Tuple((i8[::1], i8[::1], i4[::1], f4[::1], f4[:, ::1]))"
_LIST = "Tuple((i8[::1], i4[::1]))"
_LEAST = 1e-30  # so that a node which a walker has come to never holds 0
_NODE = 2**31 - 1


def reach(steps: csr_array, walks: Walks, starts: ndarray, barred: csr_array) -> Rows:
    width = min(walks.width, steps.shape[0])
    room, (start, count) = len(starts) * width, np.zeros((2, len(starts)), np.int64)
    # Pages that no row is written to take no memory.
    values = np.zeros((room + MOST_CHANNELS, len(walks.worth)), np.float32)
    rows = Rows(start, count, np.empty(room, np.int32), np.empty(room, np.float32), values)
    lists = ((m.indptr.astype(np.int64), m.indices.astype(np.int32)) for m in (steps, barred))
    ranking = (np.ascontiguousarray(own, np.float64) for own in (walks.worth, walks.scale))
    given = *lists, steps.data.clip(_LEAST), starts, *ranking, width, walks.work, tuple(rows)
    work = 8 * len(starts) * len(walks.worth) * min(walks.work, steps.nnz)
    by_rows(_reach, np.arange(len(starts) + 1), work, *given)
    return rows


def meet(rows: Rows, pairs: ndarray, weights: ndarray, most: int) -> Meeting:
    found = Meeting.blank(pairs.shape[1], weights.shape[1], rows.values.shape[1], most)
    cost = np.concatenate([[0], (rows.length[pairs].sum(axis=0) + 16).cumsum()])
    by_rows(_meet, cost, 16 * int(cost[-1]), tuple(rows), pairs, weights, *found)
    return found


@compiled(
    f"void(i8[::1], {_LIST}, {_LIST}, f8[::1], i8[::1], f8[::1], f8[::1], i8, i8, {_ROWS}, i8, i8)",
    allocates=True,
)
def _reach(
    _: ndarray,
    edges: tuple,
    barred: tuple,
    probability: ndarray,
    starts: ndarray,
    worth: ndarray,
    scale: ndarray,
    width: int,
    work: int,
    rows: tuple,
    first: int,
    last: int,
) -> None:
    (ptr, col), (start, count, node, rank, values), size = edges, rows, len(scale)
    there, total, table = np.zeros(size), np.zeros(size), np.zeros((size, len(worth)), np.float32)
    front, mass, seen = np.empty(size + 1, np.int32), np.empty(size), np.zeros(size, np.bool_)
    arrived, reached, keys = np.empty_like(front), np.empty_like(front), np.empty(size, np.int64)
    filled = first * width
    for number in range(first, last):
        i, found, going = starts[number], 0, 1
        arrived[0], there[i] = i, 1.0
        for step in range(len(worth)):
            for place in range(going):
                r = front[place] = arrived[place]
                mass[place] = table[r, step] = there[r]
                total[r] += worth[step] * there[r]
                reached[found] = r
                found += not seen[r]
                seen[r], there[r] = True, 0.0
            if step + 1 < len(worth):
                going = _step(ptr, col, probability, work, front[:going], mass, there, arrived)
        for r in barred[1][barred[0][i] : barred[0][i + 1]]:
            total[r] = 0.0
        ranked = 0
        for r in reached[:found]:  # One key orders by rank and then by node.
            own = np.float32(total[r] * scale[r])
            keys[ranked] = np.int64(own.view(np.int32)) << 32 | _NODE - r
            ranked += int(own > 0)
        _select(keys, ranked, width)
        start[number], count[number] = filled, min(ranked, width)
        for key in keys[: count[number]]:
            r = node[filled] = _NODE - (key & _NODE)
            rank[filled] = total[r] * scale[r]
            for step in range(len(worth)):
                values[filled, step] = table[r, step]
            filled += 1
        for r in reached[:found]:
            seen[r], total[r] = False, 0.0
            for step in range(len(worth)):
                table[r, step] = 0.0


@inlined
def _select(keys: ndarray, count: int, most: int) -> None:
    """Moves the `most` highest of `count` distinct keys to the front. `np.partition` would take
    numba ten seconds to compile."""
    low, high = 0, count
    while low < most < high:
        middle, cut = (low + high) // 2, low
        pivot, keys[middle] = keys[middle], keys[high - 1]
        for place in range(low, high - 1):
            key = at(keys, place)
            keys[np.uint32(place)], keys[np.uint32(cut)] = at(keys, cut), key
            cut += key > pivot
        keys[high - 1], keys[cut] = keys[cut], pivot
        low, high = (cut + 1, high) if cut < most else (low, cut)


@inlined
def _step(
    ptr: ndarray,
    col: ndarray,
    probability: ndarray,
    work: int,
    front: ndarray,
    mass: ndarray,
    there: ndarray,
    arrived: ndarray,
) -> int:
    """Moves the walkers of `front` to `there`, and lists and counts the nodes that they come to."""
    count = 0
    for place in range(len(front)):
        begin, end, share = ptr[front[place]], ptr[front[place] + 1], mass[place]
        if share * work >= end - begin:
            for entry in range(begin, end):
                r = np.uint32(at(col, entry))
                arrived[np.uint32(count)] = r
                count += there[r] == 0
                there[r] += share * at(probability, entry)
    return count


@compiled(
    f"void(i8[::1], {_ROWS}, i8[:, ::1], f4[:, ::1], f4[:, :, :, ::1], i4[:, ::1], "
    "f4[:, :, :, ::1], i8, i8)",
    allocates=True,
)
def _meet(
    _: ndarray,
    rows: tuple,
    pairs: ndarray,
    weights: ndarray,
    sums: ndarray,
    nodes: ndarray,
    sides: ndarray,
    first: int,
    last: int,
) -> None:
    (start, count, node, rank, values), (kinds, channels), most = (
        rows,
        sums.shape[1:3],
        nodes.shape[1],
    )
    place, hits = np.zeros(len(weights), np.int32), np.empty(len(weights) + 1, np.int64)
    tile = np.empty((kinds * channels, MOST_CHANNELS), np.float32)
    best, entries = np.empty(most + 1, np.float32), np.empty(most + 1, np.int64)
    marked = pairs[0, first]
    for pair in range(first, last):
        i, j = pairs[0, pair], pairs[1, pair]
        if i != marked or pair == first:
            for entry in range(start[marked], start[marked] + count[marked]):
                place[np.uint32(at(node, entry))] = 0
            for offset in range(count[i]):
                place[np.uint32(at(node, start[i] + offset))] = offset + 1
            marked = i
        met, kept, before, tile[:] = 0, 0, start[i] - 1, 0
        for entry in range(start[j], start[j] + count[j]):
            hits[np.uint32(met)] = entry
            met += place[np.uint32(at(node, entry))] > 0
        for other in hits[:met]:
            r = np.uint32(at(node, other))
            one, theirs = before + place[r], load_short(row(values, other, 0))
            for kind in range(kinds):
                weighted = theirs * weights[r, kind]
                for a in range(channels):
                    add_to(row(tile, kind * channels + a, 0), weighted * values[np.uint64(one), a])
            product = at(rank, one) * at(rank, other)
            if most and (kept < most or product >= best[most - 1]) and i != r != j and product > 0:
                _insert(best, entries, node, kept, product, other)
                kept = min(kept + 1, most)
        for kind in range(kinds):
            for a in range(channels):
                for b in range(channels):
                    sums[pair, kind, a, b] = tile[kind * channels + a, b]
        for slot in range(kept):
            nodes[pair, slot] = node[entries[slot]]
            for a in range(channels):
                sides[pair, slot, 0, a] = values[before + place[nodes[pair, slot]], a]
                sides[pair, slot, 1, a] = values[entries[slot], a]


@inlined
def _insert(
    best: ndarray, entries: ndarray, node: ndarray, slot: int, product: float, entry: int
) -> None:
    while slot and (best[slot - 1], node[entry]) < (product, node[entries[slot - 1]]):
        best[slot], entries[slot] = best[slot - 1], entries[slot - 1]
        slot -= 1
    best[slot], entries[slot] = product, entry
