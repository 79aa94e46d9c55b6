"""Runs the fused loops: a few heads at a time, through one workspace."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy import ndarray
from torch import Tensor

from gkat.ops import factored_loops as loops
from gkat.ops import factored_rows as rows
from gkat.ops.factored_threads import Output, schedule
from gkat.ops.runtime import round_up, run, threads_for, zeros
from gkat.ops.sparse import Side
from gkat.ops.vector import LANES, TILE

_LINE = 16  # floats in a cache line
_WORKSPACE = 1 << 21  # floats; heads go together while they fit


class _Plan:
    """What both passes share: the padded sizes, the arrays and the threads."""

    def __init__(
        self, q: Tensor, k: Tensor, v: Tensor, w: Tensor, curve: float, queries: Side, keys: Side
    ) -> None:
        self.heads, count = q.shape[1], w.shape[1] or q.shape[2]
        self.m, self.e = round_up(count, LANES), round_up(v.shape[2], TILE)
        self.q, self.k, self.v = _flat(q), _flat(k), _flat(v)
        projection, padding = (np.zeros((n, self.m), np.float32) for n in (len(w), 1))
        projection[:, : w.shape[1]], padding[:, count:] = w.numpy(), -np.inf
        self.query_map = projection, padding, np.float32(0)  # a query's own offset cancels
        self.key_map = projection, padding, np.float32(curve)
        self.sides = [
            (s.ptr.numpy(), s.index.numpy(), _flat(s.log_weight.T)) for s in (queries, keys)
        ]
        self.cost = self.sides[0][0] + self.sides[1][0]
        self.threads = threads_for(int(self.cost[-1]) * self.heads * self.m * self.e)

    def groups(self, query_width: int, key_width: int) -> Iterator[list[tuple]]:
        """For each group of heads, each head's number and its query and key rows."""
        shapes = [
            (len(self.q), round_up(query_width, _LINE)),
            (len(self.k), round_up(key_width, _LINE)),
        ]
        fit = _WORKSPACE // max(1, sum(nodes * width for nodes, width in shapes))
        size = min(self.heads, max(self.threads, fit - fit % self.threads))
        spaces = [zeros(size, *shape).numpy() for shape in shapes]
        for first in range(0, self.heads, size):
            yield list(zip(range(first, self.heads), *spaces, strict=False))

    def inputs(self, head: int, query_rows: ndarray, key_rows: ndarray) -> tuple:
        sides = [(ptr, index, logs[head % len(logs)]) for ptr, index, logs in self.sides]
        return query_rows, key_rows, *sides, self.m, self.e

    def by_nodes(self, step: Callable[..., None], group: list[tuple]) -> None:
        """Run `step(head, query rows, key rows, its queries, its keys)` over all nodes."""
        parts = -(-self.threads // len(group))
        cuts = [
            [(n * part // parts, n * (part + 1) // parts) for n in (len(self.q), len(self.k))]
            for part in range(parts)
        ]
        run(step, [(*member, *cut) for member in group for cut in cuts], self.threads)


def forward(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, curve: float, queries: Side, keys: Side
) -> list[Tensor]:
    plan = _Plan(q, k, v, w, curve, queries, keys)
    heads, m, e = plan.heads, plan.m, plan.e
    results = [q.new_empty(len(q), heads, *width) for width in (v.shape[2:], (), ())]
    arrays, nothing = [_flat(x) for x in results], np.empty((len(q), 0), np.float32)
    sums, blank = slice(m, m + e + 2), np.array([0] * (e + 1) + [loops.FLOOR], np.float32)

    def before(h: int, q_rows: ndarray, k_rows: ndarray, qs: tuple, ks: tuple) -> None:
        rows.pack(q_rows, h, heads, plan.q, plan.query_map, nothing, m + e + 1, *qs)
        rows.pack(k_rows, h, heads, plan.k, plan.key_map, plan.v, 0, *ks)

    def after(h: int, q_rows: ndarray, _k_rows: ndarray, qs: tuple, _ks: tuple) -> None:
        rows.normalise(q_rows[:, sums], h, *arrays, *qs)

    for group in plan.groups(m + e + 2, m + e):
        plan.by_nodes(before, group)
        output = Output([q_rows[:, sums] for _, q_rows, _ in group], *plan.sides[0][:2], blank)
        inputs = [plan.inputs(*member) for member in group]
        schedule(loops.forward, loops.merge, inputs, [output], plan.cost, plan.threads)
        plan.by_nodes(after, group)
    return results


def backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    w: Tensor,
    curve: float,
    queries: Side,
    keys: Side,
    results: list[Tensor],
    grad: Tensor,
    weights: bool,
) -> list[Tensor]:
    plan = _Plan(q, k, v, w, curve, queries, keys)
    heads, m, e = plan.heads, plan.m, plan.e
    gradients = [x.new_empty(x.shape) for x in (q, k, v)]
    d_q, d_k, d_v, d_out, *arrays = (_flat(x) for x in (*gradients, grad, *results))
    d_psi = [q.new_zeros(heads, len(side.index) if weights else 0) for side in (queries, keys)]
    nothing = np.empty((len(q), 0), np.float32)
    # A node's gradient lies beside its inputs: a gather then touches one run of cache lines.
    start = round_up(m + e + 2, _LINE)
    d_query, d_key = slice(start, start + m), slice(m + e, 2 * (m + e))

    def before(h: int, q_rows: ndarray, k_rows: ndarray, qs: tuple, ks: tuple) -> None:
        rows.pack(q_rows, h, heads, plan.q, plan.query_map, d_out, 0, *qs)
        rows.denormalise(q_rows[:, m : m + e + 2], h, *arrays, *qs)
        rows.pack(k_rows, h, heads, plan.k, plan.key_map, plan.v, 0, *ks)

    def after(h: int, q_rows: ndarray, k_rows: ndarray, qs: tuple, ks: tuple) -> None:
        rows.unpack(q_rows[:, d_query], h, heads, plan.q, plan.query_map, d_q, nothing, *qs)
        rows.unpack(k_rows[:, d_key], h, heads, plan.k, plan.key_map, d_k, d_v, *ks)

    for group in plan.groups(d_query.stop, d_key.stop):
        plan.by_nodes(before, group)
        outputs = [
            Output([member[1 + s][:, part] for member in group], *plan.sides[s][:2], blank)
            for s, part in enumerate((d_query, d_key))
            for blank in [np.zeros(part.stop - part.start, np.float32)]
        ]
        inputs = [(*plan.inputs(*one), *(d[one[0]].numpy() for d in d_psi)) for one in group]
        schedule(loops.backward, loops.drain, inputs, outputs, plan.cost, plan.threads)
        plan.by_nodes(after, group)
    return [*gradients, *d_psi]


def _flat(x: Tensor) -> ndarray:
    return x.detach().contiguous().flatten(1).numpy()
