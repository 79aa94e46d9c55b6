"""The compiled loops over lists of events."""

import numpy as np
from numpy import ndarray

from gkat.ops.compiler import compiled
from gkat.ops.runtime import by_rows


def before(ptr: ndarray, time: ndarray, nodes: ndarray, until: ndarray) -> tuple[ndarray, ndarray]:
    ends, counts = np.empty((2, len(nodes)), np.int64)
    _search(ptr, time, nodes, until, ends, counts)
    return ends, counts


def latest(ends: ndarray, counts: ndarray) -> tuple[ndarray, ndarray]:
    owner, entry = np.empty((2, counts.sum()), np.int64)
    _list(ends, counts, owner, entry)
    return owner, entry


def distinct(values: ndarray, ends: ndarray, counts: ndarray, most: int) -> ndarray:
    out = np.full((len(ends), most), -1, np.int64)
    _distinct(values, ends, counts, out)
    return out


def statistics(x: ndarray, rows: ndarray, ends: ndarray, counts: ndarray, width: int) -> ndarray:
    out = np.full((*counts.shape, 4, width), np.nan, np.float32)
    ptr = np.concatenate([[0], counts.max(axis=1, initial=0).cumsum()])
    by_rows(_scan, ptr, 8 * width * int(ptr[-1]), x, rows, ends, counts, out)
    return out


@compiled("void(i8[::1], f8[::1], i8[::1], f8[::1], i8[::1], i8[::1])")
def _search(
    ptr: ndarray, time: ndarray, nodes: ndarray, until: ndarray, ends: ndarray, counts: ndarray
) -> None:
    for i in range(len(nodes)):
        first = low = ptr[max(nodes[i], 0)]
        high = ptr[nodes[i] + 1] if nodes[i] >= 0 else low
        while low < high:
            middle = (low + high) >> 1
            if time[middle] < until[i]:
                low = middle + 1
            else:
                high = middle
        ends[i], counts[i] = low, low - first


@compiled("void(i8[::1], i8[::1], i8[::1], i8[::1])")
def _list(ends: ndarray, counts: ndarray, owner: ndarray, entry: ndarray) -> None:
    place = 0
    for i in range(len(ends)):
        for rank in range(counts[i]):
            owner[place], entry[place] = i, ends[i] - 1 - rank
            place += 1


@compiled("void(i4[::1], i8[::1], i8[::1], i8[:, ::1])")
def _distinct(values: ndarray, ends: ndarray, counts: ndarray, out: ndarray) -> None:
    for i in range(len(ends)):
        found = 0
        for rank in range(counts[i]):
            value = values[ends[i] - 1 - rank]
            new = value >= 0
            for place in range(found):
                new &= out[i, place] != value
            if new:
                out[i, found] = value
                found += 1
                if found == out.shape[1]:
                    break


@compiled(
    "void(i8[::1], f4[:, ::1], i4[::1], i8[::1], i8[:, ::1], f4[:, :, :, ::1], i8, i8)",
    allocates=True,
)
def _scan(
    ptr: ndarray,
    x: ndarray,
    rows: ndarray,
    ends: ndarray,
    counts: ndarray,
    out: ndarray,
    first: int,
    last: int,
) -> None:
    """One pass back in time serves all the windows."""
    width = out.shape[3]
    seen, low, high, total = np.empty(width), np.empty(width), np.empty(width), np.empty(width)
    for i in range(first, last):
        for c in range(width):
            seen[c], low[c], high[c], total[c] = 0, np.inf, -np.inf, 0
        for depth in range(1, ptr[i + 1] - ptr[i] + 1):
            row = rows[ends[i] - depth] if len(rows) else ends[i] - depth
            for c in range(width):
                value = x[row, c]
                if value == value:
                    seen[c] += 1
                    total[c] += value
                    low[c], high[c] = min(low[c], value), max(high[c], value)
            for window in range(counts.shape[1]):
                for c in range(width if counts[i, window] == depth else 0):
                    if seen[c]:
                        out[i, window, 0, c], out[i, window, 1, c] = total[c] / seen[c], low[c]
                        out[i, window, 2, c], out[i, window, 3, c] = high[c], total[c]
