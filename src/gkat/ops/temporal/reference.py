"""The reference implementation of the loops in `cpu`."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

_STATISTICS: tuple[Callable[..., ndarray], ...] = np.nanmean, np.nanmin, np.nanmax, np.nansum


def before(ptr: ndarray, time: ndarray, nodes: ndarray, until: ndarray) -> tuple[ndarray, ndarray]:
    counts = np.zeros(len(nodes), np.int64)
    for i in np.flatnonzero(nodes >= 0):
        counts[i] = time[ptr[nodes[i]] : ptr[nodes[i] + 1]].searchsorted(until[i])
    return ptr[nodes.clip(0)] + counts, counts


def latest(ends: ndarray, counts: ndarray) -> tuple[ndarray, ndarray]:
    owner = np.arange(len(ends)).repeat(counts)
    rank = np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
    return owner, ends[owner] - 1 - rank


def distinct(values: ndarray, ends: ndarray, counts: ndarray, most: int) -> ndarray:
    out = np.full((len(ends), most), -1, np.int64)
    for row, end, count in zip(out, ends, counts, strict=True):
        found = [own for own in dict.fromkeys(values[end - count : end][::-1]) if own >= 0][:most]
        row[: len(found)] = found
    return out


def statistics(x: ndarray, rows: ndarray, ends: ndarray, counts: ndarray, width: int) -> ndarray:
    out = np.full((*counts.shape, 4, width), np.nan, np.float32)
    for i, window in zip(*counts.nonzero(), strict=True):
        entries = np.arange(ends[i] - counts[i, window], ends[i])
        own = x[rows[entries] if len(rows) else entries, :width].astype(np.float64)
        some = ~np.isnan(own).all(axis=0)
        for place, statistic in enumerate(_STATISTICS):
            out[i, window, place, some] = statistic(own[:, some], axis=0)
    return out
