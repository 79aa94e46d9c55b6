"""Packs tensors for the fused loops, and shares the work among threads without a race.

Columns add to the rows of their nodes, so two threads may not work on one head's columns freely.
Heads go to threads whole while there is one for each. The columns of the remaining heads are
shared out in waves: each entry writes a staging row of its own, then each thread collects the
rows of the nodes that it owns. Neither way has a copy for each thread, a lock or an atomic, so a
result repeats exactly at a given thread count.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gkat.ops import factored_loops as loops
from gkat.ops.runtime import round_up, run, shares, threads_for, zeros
from gkat.ops.sparse import Side
from gkat.ops.vector import LANES, TILE

_WAVE = 1 << 16  # entries staged at a time, at the least
_LINE = 16  # floats in a cache line


class _Output(NamedTuple):
    rows: Tensor  # [H, N, width]
    side: Side
    blank: Tensor  # [width], a row that holds nothing
    collect: Callable[..., None]


def forward(a: Tensor, b: Tensor, v: Tensor, queries: Side, keys: Side) -> list[Tensor]:
    m, e = round_up(a.shape[2], LANES), round_up(v.shape[2], TILE)
    query_rows, key_rows = _pack(a, m, e + 2), _pack(b, m, e)
    key_rows[..., m : m + v.shape[2]] = v.transpose(0, 1)
    blank = a.new_tensor([0.0] * (e + 1) + [loops.FLOOR])
    sums = query_rows[..., m : m + e + 2]
    sums[..., -1] = blank[-1]

    inputs = _inputs(query_rows, key_rows, queries, keys, m, e)
    _schedule(loops.forward, inputs, [_Output(sums, queries, blank, loops.merge)], keys, m * e)

    sums = sums.transpose(0, 1)
    denominator, shift = _fresh(sums[..., e]), _fresh(sums[..., e + 1])
    out = zeros(len(a), *v.shape[1:])
    torch.div(sums[..., : v.shape[2]], denominator.clamp(min=0.5)[..., None], out=out)
    return [out, denominator, shift]


def backward(
    a: Tensor,
    b: Tensor,
    v: Tensor,
    queries: Side,
    keys: Side,
    d_numerator: Tensor,
    d_denominator: Tensor,
    shift: Tensor,
    weights: bool,
) -> list[Tensor]:
    heads, count, width = *a.shape[1:], v.shape[2]
    m, e = round_up(count, LANES), round_up(width, TILE)
    split = round_up(m + e + 2, _LINE)
    # A node's gradient lies beside its inputs: a gather then touches one run of cache lines.
    query_rows, key_rows = _pack(a, m, split), _pack(b, m, m + 2 * e)
    query_rows[..., m : m + width] = d_numerator.transpose(0, 1)
    query_rows[..., m + e] = d_denominator.T
    query_rows[..., m + e + 1] = shift.T
    key_rows[..., m : m + width] = v.transpose(0, 1)
    d_queries, d_keys = query_rows[..., split : split + m], key_rows[..., m + e : 2 * (m + e)]
    d_psi = [zeros(heads, len(side.index) if weights else 0) for side in (queries, keys)]

    inputs = [
        (*shared, d_psi[0][head].numpy(), d_psi[1][head].numpy())
        for head, shared in enumerate(_inputs(query_rows, key_rows, queries, keys, m, e))
    ]
    outputs = [
        _Output(rows, side, a.new_zeros(rows.shape[2]), loops.drain)
        for rows, side in ((d_queries, queries), (d_keys, keys))
    ]
    _schedule(loops.backward, inputs, outputs, keys, 3 * m * e)

    gradients = (d_queries[..., :count], d_keys[..., :count], d_keys[..., m : m + width], *d_psi)
    return [_fresh(gradient.transpose(0, 1)) for gradient in gradients]


def _pack(logs: Tensor, m: int, more: int) -> Tensor:
    """[H, N, ·] rows that start with the log-features, padded with features of zero."""
    nodes, heads, count = logs.shape
    rows = zeros(heads, nodes, round_up(m + more, _LINE))
    rows[..., :count] = logs.transpose(0, 1)
    rows[..., count:m] = -torch.inf
    return rows


def _fresh(view: Tensor) -> Tensor:
    return zeros(*view.shape).copy_(view)


def _inputs(
    query_rows: Tensor, key_rows: Tensor, queries: Side, keys: Side, m: int, e: int
) -> list[tuple]:
    """The leading arguments of a loop, for each head."""
    heads = len(query_rows)
    sides = []
    for ptr, index, log_psi in (queries, keys):
        by_head = log_psi.detach().T.contiguous().numpy()
        sides.append(
            [(ptr.numpy(), index.numpy(), by_head[h % len(by_head)]) for h in range(heads)]
        )
    return [
        (query_rows[h].numpy(), key_rows[h].numpy(), sides[0][h], sides[1][h], m, e)
        for h in range(heads)
    ]


def _schedule(
    loop: Callable[..., None], inputs: list[tuple], outputs: list[_Output], keys: Side, work: int
) -> None:
    cost = outputs[0].side.ptr.numpy() + keys.ptr.numpy()
    heads, columns = len(inputs), len(cost) - 1
    threads = threads_for(int(cost[-1]) * heads * work)
    # Staging costs about half as much again, so it pays only if most threads would stand idle.
    spare = heads % threads
    whole = heads - spare if 2 * spare <= threads and columns > 1 else heads

    def own_rows(head: int) -> list[tuple]:
        return [(out.rows[head].numpy(), out.side.index.numpy(), 0) for out in outputs]

    run(loop, [(*inputs[h], *own_rows(h), 0, columns) for h in range(whole)], threads)
    if whole < heads:
        _in_waves(loop, inputs[whole:], [o._replace(rows=o.rows[whole:]) for o in outputs], cost)


def _in_waves(
    loop: Callable[..., None], inputs: list[tuple], outputs: list[_Output], cost: np.ndarray
) -> None:
    threads, heads = torch.get_num_threads(), len(inputs)
    parts = -(-threads // heads)
    wave = 2 * max(_WAVE, outputs[0].rows.shape[1] // 8)
    waves = shares(cost, 0, len(cost) - 1, -(-int(cost[-1]) // wave))
    ptrs = [out.side.ptr.numpy() for out in outputs]
    stages = []
    for out, ptr in zip(outputs, ptrs, strict=True):
        size = max(1, *(ptr[last] - ptr[first] for first, last in waves))
        stage = zeros(heads, size, len(out.blank)).copy_(out.blank)
        stages.append((stage.numpy(), np.arange(size)))

    for first, last in waves:
        computing: list[tuple] = []
        collecting: list[Any] = []
        for head in range(heads):
            staged = []
            for out, ptr, (stage, slots) in zip(outputs, ptrs, stages, strict=True):
                staged.append((stage[head], slots, ptr[first]))
                rows, index = out.rows[head].numpy(), out.side.index.numpy()[ptr[first] : ptr[last]]
                owned = np.linspace(0, len(rows), parts + 1).astype(np.int64)
                collecting += [(rows, stage[head], index, *owned[i : i + 2]) for i in range(parts)]
            computing += [
                (*inputs[head], *staged, *cut) for cut in shares(cost, first, last, parts)
            ]
        run(loop, computing, threads)
        run(outputs[0].collect, collecting, threads)
