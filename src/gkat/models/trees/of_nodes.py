"""A node's row: its own columns, and what walks of several lengths gather for it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from gkat.data.memmap import chunks, release
from gkat.data.preprocessing.matrices import side_by_side
from gkat.loaders.csr import CSR
from gkat.loaders.graph_store import GraphStore, store_of
from gkat.loaders.memory import Memory
from gkat.models import traits
from gkat.models.trees.config import TreesConfig
from gkat.models.trees.table import Block, Features, Matrix, Rows, as_array
from gkat.tasks import Task

_MOST_COLUMNS, _MOST_WORDS = 256, 16
_EDGE_COLUMNS = 16
_RWSE_STEPS = 4
_SCALES = (1, 2, 4, 16, 64, 256)  # Each averages the steps since the last, which evens out parity.


class NodeFeatures(Features):
    def __init__(
        self, task: Task, config: TreesConfig, memory: Memory, store: GraphStore | None = None
    ) -> None:
        super().__init__(task, config, memory)
        self.store = store or store_of(self.data, task.encoder.schema.directed, memory)

    def own(self, rows: Rows) -> Matrix:
        return side_by_side(
            self.data.x[rows], None if self.data.rare is None else self.data.rare[rows]
        )

    def choose(self, sample: Matrix, importance: np.ndarray) -> np.ndarray:
        """Numbers come first, since a linear model cannot tell which of them trees will need."""
        data, importance = self.data, importance[: self.data.x.shape[1]]
        words = data.matrix_width if data.matrix_width >= traits.WIDE else 0
        best = np.argsort(-importance, kind="stable")
        columns = best[best >= words][:_MOST_COLUMNS]
        varied = np.array([len(np.unique(own)) > 2 for own in as_array(sample[:, columns]).T], bool)
        of_matrix = best[best < words][: _MOST_WORDS * (4 if isinstance(data.x, np.ndarray) else 1)]
        return np.concatenate([columns[varied], columns[~varied], of_matrix])

    def plain(self, columns: np.ndarray) -> Iterator[Block]:
        store, data, count = self.store, self.data, self.config.gathered
        x, nodes = self._asked(data.x), self._asked(np.arange(data.num_nodes))
        yield lambda rows: as_array(x[rows][:, columns])
        steps = _RWSE_STEPS if self.config.tree_steps > 4 else 1
        yield lambda rows: store.structure(nodes[rows], steps)

        def near(rows: Rows) -> np.ndarray:
            degree = np.log1p(sum(side.counts[rows] for side in store.sides))
            return np.column_stack([as_array(data.x[rows][:, columns[:count]]), degree])

        own, width = self._padded(near)
        for side, csr in enumerate(store.sides):
            for scale, mean in self._walked(own, side, min(self.config.tree_steps, 4)):
                yield mean[:, :width].__getitem__
                if scale == 1:
                    yield partial(_difference, self._asked(own)[:, :width], mean[:, :width])
            yield self._extremes(csr, own[:, :width], csr.roads.col).__getitem__
            if data.edge_attr is not None:
                yield self._extremes(csr, data.edge_attr[:, :_EDGE_COLUMNS], csr.edge).__getitem__
            if self.weighted:
                yield self._extremes(csr, csr.weight[:, None], None).__getitem__

    def linear(self, predicted: np.ndarray) -> Iterator[Block]:
        yield from super().linear(self._asked(predicted))
        if self.data.x.shape[1] > self.config.gathered:  # Else they have the means of them all.
            own, width = self._padded(predicted.__getitem__)
            for side in range(len(self.store.sides)):
                for _, mean in self._walked(own, side, min(self.config.tree_steps, 4)):
                    yield mean[:, :width].__getitem__

    def labelled(self, known: np.ndarray, predicted: np.ndarray) -> Iterator[Block]:
        """At each scale: the share of labelled nodes, their mean label, and the linear model's
        mean error on them, unless that would take a column for each of many classes."""
        widths = [objective.free_width for objective in self.objectives]
        owner = np.arange(len(widths)).repeat(widths)
        single = np.flatnonzero(np.take(widths, owner) == 1)

        def signal(rows: Rows) -> np.ndarray:
            labels = self.objectives.free_values(known[rows])
            errors = (labels - predicted[rows])[:, single]
            return np.nan_to_num(np.hstack([~np.isnan(known[rows]), labels, errors]))

        def means(sums: np.ndarray, rows: Rows) -> np.ndarray:
            share, rest = np.split(sums[rows, :width], [len(widths)], axis=1)
            arrived = share[:, np.concatenate([owner, owner[single]])]
            found = np.divide(rest, arrived, out=np.zeros_like(rest), where=arrived > 0)
            found[:, : len(owner)] += (arrived[:, : len(owner)] == 0) * fallback[rows]
            return np.hstack([share, found])

        (start, width), fallback = self._padded(signal), self._asked(predicted)
        reached = np.zeros((len(fallback), 1), np.float32)
        for side in range(len(self.store.sides)):
            for _, sums in self._walked(start, side, self.config.tree_steps):
                reached += sums[:, : len(widths)].sum(axis=1, keepdims=True)
                yield partial(means, sums)
        yield reached.__getitem__

    def _asked(self, table: Any) -> Any:
        """Of a table of all nodes, the rows that blocks are about."""
        return table

    def _mean(self, side: int, values: np.ndarray) -> np.ndarray:
        return self.store.neighbour_mean(side, values)

    def _padded(self, block: Block) -> tuple[np.ndarray, int]:
        width = block(slice(0, 1)).shape[1]
        out = self.store.padded(width)
        for part in chunks(out, self.data.x):
            out[part, :width] = block(part)
        return out, width

    def _walked(
        self, values: np.ndarray, side: int, steps: int
    ) -> Iterator[tuple[int, np.ndarray]]:
        """The mean of `values` over where a node's random walks are, at each scale."""
        done = 0
        for scale in (*(own for own in _SCALES if own < steps), steps):
            total = self._asked(values := self._mean(side, values))
            for _ in range(done + 1, scale):
                total += self._asked(values := self._mean(side, values))
            if scale > done + 1:
                total /= scale - done
            yield (done := scale), total
            release(total, values)

    def _extremes(self, csr: CSR, values: np.ndarray, index: np.ndarray | None) -> np.ndarray:
        ptr, out = csr.roads.ptr, self.space.table((self.data.num_nodes, 2 * values.shape[1]))
        for first, last in csr.runs:
            starts, part = ptr[first : last + 1] - ptr[first], slice(ptr[first], ptr[last])
            out[first:last] = extremes(starts, values, part if index is None else index[part])
            release(out, index)
        return out


def extremes(ptr: np.ndarray, values: np.ndarray, entries: Rows) -> np.ndarray:
    """The least and the greatest of `values[entries]` in each row, or 0 for an empty one."""
    out = np.zeros((len(ptr) - 1, 2 * values.shape[1]), np.float32)
    rows = np.flatnonzero(np.diff(ptr))
    for i, column in enumerate(values.T if len(rows) else ()):
        own = column[entries]
        for place, extreme in enumerate((np.minimum, np.maximum), 2 * i):
            out[rows, place] = extreme.reduceat(own, ptr[rows])
    return out


def _difference(own: np.ndarray, others: np.ndarray, rows: Rows) -> np.ndarray:
    return own[rows] - others[rows]
