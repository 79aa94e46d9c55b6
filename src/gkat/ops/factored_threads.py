"""Shares the fused loops among threads without a race.

Columns add to the rows of their nodes, so two threads may not work on one head's columns freely.
Heads go to threads whole while there is one for each. The columns of the remaining heads are
shared out in waves: each entry writes a staging row of its own, then each thread collects the
rows of the nodes that it owns. Neither way has a copy for each thread, a lock or an atomic, so a
result repeats exactly at a given thread count.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from gkat.ops.runtime import run, shares

_WAVE = 1 << 17  # entries of both sides staged at a time, at the least


class Output(NamedTuple):
    rows: list[ndarray]  # [N, width] for each head
    ptr: ndarray
    nodes: ndarray  # the row of each entry
    blank: ndarray  # [width], a row that holds nothing


def schedule(
    loop: Callable[..., None],
    collect: Callable[..., None],
    inputs: list[tuple],
    outputs: list[Output],
    cost: ndarray,
    threads: int,
) -> None:
    """Run `loop` over all columns for each head's `inputs`. `cost` is the columns' running cost."""
    heads, columns = len(inputs), len(cost) - 1
    # Staging costs about half as much again, so it pays only if half the threads would idle.
    spare = heads % threads
    whole = heads - spare if 2 * spare <= threads and columns > 1 else heads
    direct = [[(out.rows[h], out.nodes, 0) for out in outputs] for h in range(whole)]
    run(loop, [(*inputs[h], *direct[h], 0, columns) for h in range(whole)], threads)
    if whole < heads:
        outputs = [out._replace(rows=out.rows[whole:]) for out in outputs]
        _in_waves(loop, collect, inputs[whole:], outputs, cost, threads)


def _in_waves(
    loop: Callable[..., None],
    collect: Callable[..., None],
    inputs: list[tuple],
    outputs: list[Output],
    cost: ndarray,
    threads: int,
) -> None:
    heads, wave = len(inputs), max(_WAVE, len(outputs[0].rows[0]) // 4)
    parts = -(-threads // heads)
    waves = shares(cost, 0, len(cost) - 1, -(-int(cost[-1]) // wave))
    sizes = [max(1, *(out.ptr[last] - out.ptr[first] for first, last in waves)) for out in outputs]
    stages = [np.tile(out.blank, (heads, n, 1)) for out, n in zip(outputs, sizes, strict=True)]
    slots = [np.arange(size) for size in sizes]

    for first, last in waves:
        computing: list[tuple] = []
        collecting: list[tuple] = []
        for head in range(heads):
            staged = []
            for out, stage, slot in zip(outputs, stages, slots, strict=True):
                staged.append((stage[head], slot, out.ptr[first]))
                rows, nodes = out.rows[head], out.nodes[out.ptr[first] : out.ptr[last]]
                owned = [len(rows) * part // parts for part in range(parts + 1)]
                collecting += [(rows, stage[head], nodes, *owned[i : i + 2]) for i in range(parts)]
            cuts = shares(cost, first, last, parts)
            computing += [(*inputs[head], *staged, *cut) for cut in cuts]
        run(loop, computing, threads)
        run(collect, collecting, threads)
