"""All that the network and the trees read of some pairs. It is made once for both."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from weakref import proxy

import numpy as np

from gkat.models.memo import Memo
from gkat.models.pairs.columns import GraphColumns
from gkat.models.pairs.records import Records
from gkat.models.trees.table import as_array
from gkat.tasks.pairs.base import PairTask, Shown, View
from gkat.tasks.pairs.graph import Domain, PairGraph

_KEPT = 1_500_000  # pairs
_NODE_COLUMNS = 48
_columns, _tables = Memo(), Memo()


class Table(NamedTuple):
    rows: np.ndarray
    """Of the task."""
    values: np.ndarray
    nodes: np.ndarray
    """[rows, 2 + SHARED]: the pair, the nodes that both reach, and -1, as rows of `structure`."""
    sides: np.ndarray
    """[rows, SHARED, 2, STEPS]."""
    structure: np.ndarray
    """[graphs · N, ·]: the nodes' own columns in each graph."""

    def take(self, places: np.ndarray | slice) -> "Table":
        return Table(*(own[places] for own in self[:-1]), self.structure)  # type: ignore[call-arg]


def tables(
    task: PairTask, known: np.ndarray | None, rows: np.ndarray | None = None
) -> Iterable[Table]:
    """In parts, of these sorted rows or of all."""
    every = np.arange(len(task.y))
    if len(every) > _KEPT:
        return _made(task, task.views(known, every if rows is None else rows))
    kept = _tables.get(task, lambda: list(_made(task, task.views(known, every))), known)
    return kept if rows is None else (own.take(np.isin(own.rows, rows)) for own in kept)


def joined(parts: Iterable[Table]) -> Table:
    parts = list(parts)
    graphs = {id(part.structure): part.structure for part in parts}
    starts = {key: number * len(own) for number, (key, own) in enumerate(graphs.items())}
    nodes = [np.where(p.nodes < 0, -1, p.nodes + starts[id(p.structure)]) for p in parts]
    rows, values, sides = (np.concatenate([part[i] for part in parts]) for i in (0, 1, 3))
    return Table(rows, values, np.vstack(nodes), sides, np.vstack(list(graphs.values())))


def columns_of(task: PairTask, graph: PairGraph) -> GraphColumns:
    context = len(task.encoder.schema.target.context)
    directed = task.labelled_edges or task.encoder.schema.directed
    return _columns.get(graph, lambda: GraphColumns(proxy(graph), directed, context))


def widths(task: Any, labels: bool) -> list[int]:
    """Of the structure and of the values, as a graph of two nodes shows them."""
    whole, pair = task.whole.graph, np.array([[0], [1]])
    weight = None if whole.weight is None else np.ones(1)
    graph = PairGraph(
        pair, weight, np.zeros(1), whole.x[[0, 0]], Domain(np.eye(2, dtype=bool), True)
    )
    (table,) = _made(
        task, [View(graph, pair[0], pair, Shown(pair, task.y[:1]) if labels else None)]
    )
    return [table.structure.shape[1], table.values.shape[1]]


def _made(task: PairTask, views: Iterable[View]) -> Iterator[Table]:
    x, attr, shown = task.whole.graph.x, task.encoded.edge_attr, None
    # Of many features the trees get those that came as columns, and the network has them all.
    first = 0 if x.shape[1] <= _NODE_COLUMNS else task.encoded.matrix_width
    narrow = as_array(x[:, first : first + _NODE_COLUMNS])
    for view in views:
        columns, blocks = columns_of(task, view.graph), list[np.ndarray]()
        if view.labels is not None:
            if view.labels is not shown:
                shown, records = view.labels, Records(view.graph, view.labels, task.objectives)
            blocks.append(records.of(view.pairs))
        one, other = narrow[view.pairs]
        blocks += [columns.of(view), one, other, np.abs(one - other)]
        blocks += [] if attr is None else [attr[view.rows]]
        nodes = np.hstack([view.pairs.T, view.walked.nodes], dtype=np.int32, casting="same_kind")
        sides = np.ascontiguousarray(view.walked.sides[..., 1:])
        yield Table(view.rows, rounded(np.hstack(blocks)), nodes, sides, columns.nodes)
        del view, columns  # before the next graph is prepared


def rounded(values: np.ndarray) -> np.ndarray:
    """To 13 bits. Equal values then stay equal on any processor, and no tree splits them."""
    bits = np.ascontiguousarray(values, np.float32).view(np.uint32)
    bits += np.uint32(1 << 10)
    bits &= ~np.uint32((1 << 11) - 1)
    return bits.view(np.float32)
