"""Reference implementations, in numpy, of the loops that only run on the CPU."""

import numpy as np

from gkat.ops.cover import AGAIN
from gkat.ops.sampling import LOOP
from gkat.ops.walks import mixed


def neighbours(roads, rows, fanout, seed):
    lists = []
    for place, row in enumerate(rows):
        low, high = roads.ptr[row : row + 2]
        own = np.arange(low, high)
        if high - low > fanout:
            with np.errstate(over="ignore"):
                bits = mixed.py_func(mixed.py_func(np.uint64(0), seed), place)
            positions = (np.arange(fanout) + float(bits >> np.uint64(11)) * 2.0**-53) / fanout
            sums = roads.running[own] if len(roads.running) else (own - low + 1) / len(own)
            own = own[np.searchsorted(sums, positions, side="right").clip(max=len(own) - 1)]
        lists.append(np.array([[row, *roads.col[own]], [LOOP, *own]]))
    return np.cumsum([0, *(found.shape[1] for found in lists)]), *np.hstack(lists)


def renumber(known, wanted):
    places = {node: place for place, node in enumerate(dict.fromkeys([*known, *wanted]))}
    return np.array(list(places), np.int64), np.array([places[n] for n in wanted], np.int64)


def cover(covers, quota):
    """For one group, from a dense [sets, nodes] matrix of 0 and 1."""
    chosen = np.zeros(len(covers), bool)
    for _ in range(min(quota, len(covers))):
        gains = covers @ AGAIN ** covers[chosen].sum(0)
        chosen[np.where(chosen, -1, gains).argmax()] = True
    return chosen
