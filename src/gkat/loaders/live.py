"""One graph that stays loaded: for answers about a few of its nodes, while it changes."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy import ndarray
from torch import Tensor

from gkat.data import Dataset, Encoded
from gkat.loaders.id_order import Order
from gkat.loaders.live_store import EdgeList, LiveStore
from gkat.loaders.masked_labels import folds, labelled_rows
from gkat.loaders.memory import Memory
from gkat.loaders.stages import Region, nodes_near
from gkat.tasks import Task

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class LiveGraph:
    """A change gives a new one, which shares what models have `kept` for the old.

    Nodes are numbered by their places: in the order of their ids, and later ones as they came.
    """

    task: Task
    """Its encoded inputs are by place, and its `data` by row. The edges are the store's."""
    store: LiveStore
    known: ndarray | None
    memory: Memory
    places: ndarray
    """Of each row."""
    touched_at: ndarray
    """The `version` that last changed each node's inputs, label or edges."""
    first_labelled: ndarray
    ready: bool = False
    """Whether models keep their work for every fold of the labels, and not only when asked."""
    tentative: bool = False
    """Whether the changes are a trial, of which nothing is kept."""
    version: int = 0
    kept: dict[Hashable, Any] = field(default_factory=dict)

    @staticmethod
    def of(task: Task, known: ndarray | None, memory: Memory) -> "LiveGraph":
        order, size = Order.of_ids(task), task.encoded.num_nodes
        task, known = order.task(task, memory), order.taken(known)
        data = task.encoded
        if task.encoder.weighted and data.edge_weight is None:  # It has no edges yet.
            data = replace(data, edge_weight=np.zeros(0, np.float32))
        store = LiveStore(data, task.encoder.schema.directed, memory)
        task = replace(task, encoded=replace(data, edge_index=np.zeros((2, 0), np.int64)))
        labelled = np.zeros(0, np.int64) if known is None else labelled_rows(known)
        places, never = order.places(np.arange(size)), np.zeros(size, np.int32)
        return LiveGraph(task, store, known, memory, places, never, labelled)

    @property
    def is_local(self) -> bool:
        """Whether the store lists each node's edges both ways, as changes have to be followed."""
        return len(self.store.sides) > 1 or not self.task.data.directed

    # Changes

    def trial(self) -> "LiveGraph":
        return replace(self, tentative=True)

    def with_inputs(self, encoded: Encoded, touched: ndarray) -> "LiveGraph":
        return self._changed(touched, task=replace(self.task, encoded=encoded))

    def with_labels(self, nodes: ndarray, labels: ndarray) -> "LiveGraph":
        assert self.known is not None
        known = self.known.copy()
        known[nodes] = np.where(np.isnan(labels), known[nodes], labels)
        return self._changed(nodes, known=known)

    def with_nodes(self, data: Dataset, encoded: Encoded, order: ndarray) -> "LiveGraph":
        """The new ones are the last of `data` and of `encoded`, and `order` is as the store's."""
        new = np.arange(self.store.size, len(order))
        more = (0, len(new)), (0, 0)
        known = None if self.known is None else np.pad(self.known, more, constant_values=np.nan)
        task, places = replace(self.task, data=data, encoded=encoded), np.append(self.places, new)
        store = self.store.with_nodes(order)
        return self._changed(new, task=task, store=store, known=known, places=places)

    def with_edges(self, dropped: ndarray, added: EdgeList) -> "LiveGraph":
        store = self.store.with_edges(dropped, added, same_walks=self.tentative)
        task = replace(self.task, encoded=replace(self.task.encoded, edge_attr=store.edge_attr))
        return self._changed(np.append(dropped, added.pairs), task=task, store=store)

    def _changed(self, touched: ndarray, **fields: Any) -> "LiveGraph":
        size, version = fields.get("store", self.store).size, self.version + 1
        touched_at = np.pad(self.touched_at, (0, size - self.store.size))
        touched_at[touched] = version
        return replace(self, touched_at=touched_at, version=version, **fields)

    # For models

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Until the next change."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def whole(self, owner: Hashable, outputs: Callable[[Task, Any], Tensor]) -> Tensor:
        """By place: what a model gives for all nodes, shown the task and the labels by row."""

        def make() -> Tensor:
            (pairs, weight, attr), by_row = self.store.edges(), Order(self.places)
            data = replace(self.task.encoded, edge_index=pairs, edge_weight=weight, edge_attr=attr)
            task = replace(self.task, encoded=data)
            return by_row.restored(
                outputs(by_row.task(task, self.memory), by_row.taken(self.known))
            )

        return self.once((owner, "whole"), make)

    @contextmanager
    def region(self, key: Hashable) -> Iterator[Region]:
        """Around what has changed since the tables of this key were last filled."""
        version, tables = self.kept.get(key, (None, []))
        nodes = np.arange(self.store.size if version is None else 0)
        if version is not None and version != self.version:
            touched = np.flatnonzero(self.touched_at > version)
            nodes = self.once(("near", version), lambda: nodes_near(self.store, touched))
        if not self.tentative:
            yield Region(self.store, nodes, tables)
            self.kept[key] = self.version, tables
        elif len(nodes) == self.store.size:
            yield Region(self.store, nodes, [])
        else:
            with Region(self.store, nodes, tables).undone() as region:
                yield region

    def by_fold(self, nodes: ndarray, count: int) -> Iterator[tuple[int, ndarray]]:
        """Each fold of the labels, and where its nodes stand among these. Fold 0 has the nodes
        with no label. Asked about no node, a graph that is `ready` gives every fold."""
        own = self.fold_of(count)[nodes]
        for fold in range(count + 1) if self.ready and not len(nodes) else np.unique(own).tolist():
            yield fold, np.flatnonzero(own == fold)

    def fold_of(self, count: int) -> ndarray:
        def make() -> ndarray:
            fold = np.zeros(self.store.size, np.int8)
            if count and self.known is not None:
                labelled = labelled_rows(self.known)
                fold[labelled] = 1 + labelled % count  # for the labels that came later
                fold[self.first_labelled] = self._first_folds(count)
            return fold

        return self.once(("folds", count), make)

    def _first_folds(self, count: int) -> ndarray:
        if (key := ("folds", count)) not in self.kept:
            self.kept[key] = own = np.zeros(len(self.first_labelled), np.int8)
            for number, part in enumerate(folds(np.arange(len(own)), count), 1):
                own[part] = number
        return self.kept[key]

    @cached_property
    def _made(self) -> dict[Hashable, Any]:
        return {}


class Shown:
    """The known labels without those of one fold, for any nodes."""

    def __init__(self, graph: LiveGraph, fold: int, count: int) -> None:
        self.known: Any = graph.known
        self.fold, self.folds = fold or -1, graph.fold_of(count)

    def __getitem__(self, nodes: ndarray | slice) -> ndarray:
        return np.where(self.folds[nodes, None] == self.fold, np.nan, self.known[nodes])
