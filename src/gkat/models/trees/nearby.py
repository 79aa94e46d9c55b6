"""The trees' columns for a few nodes of a `LiveGraph`, from their neighbourhoods."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gkat.loaders.csr import CSR
from gkat.loaders.live import LiveGraph, Shown
from gkat.loaders.stages import Region
from gkat.models.trees.config import TreesConfig
from gkat.models.trees.of_nodes import NodeFeatures, extremes
from gkat.models.trees.ridge import Ridge
from gkat.models.trees.table import Block, Table


def tables_nearby(
    graph: LiveGraph, nodes: np.ndarray, config: TreesConfig, columns: np.ndarray, ridge: Ridge
) -> Iterator[tuple[np.ndarray, Table]]:
    """For each fold of the labels, where its nodes stand among these, and their rows."""
    labelled = config.tree_labels and bool(graph.fold_of(config.folds).any())
    with graph.region((id(ridge), "plain")) as region:
        plain = _rows(_Nearby(graph, config, region, nodes).plain(columns))
    for fold, own in graph.by_fold(nodes, config.folds * labelled):
        with graph.region((id(ridge), fold, labelled)) as region:
            features = _Nearby(graph, config, region, nodes[own])
            predicted = features.predicted(ridge, fold)
            linear = _rows(features.linear(predicted))
            shown: Any = Shown(graph, fold, config.folds)
            known = _rows(features.labelled(shown, predicted)) if labelled else []
        yield own, Table([*linear, *(block[own] for block in plain)], known)


def _rows(blocks: Iterable[Block]) -> list[np.ndarray]:
    return [np.array(block(slice(None)), np.float32) for block in blocks]


class _Nearby(NodeFeatures):
    """Its blocks have a row for each of the `nodes` alone."""

    def __init__(
        self, graph: LiveGraph, config: TreesConfig, region: Region, nodes: np.ndarray
    ) -> None:
        super().__init__(graph.task, config, graph.memory, graph.store)
        self.region, self.nodes = region, nodes

    def predicted(self, ridge: Ridge, model: int) -> np.ndarray:
        table, width = self._padded(lambda rows: ridge.predict(self.own(rows), model))
        return table[:, :width]

    def _asked(self, table: Any) -> Any:
        return table[self.nodes]

    def _padded(self, block: Block) -> tuple[np.ndarray, int]:
        width = block(slice(0, 1)).shape[1]
        return self.region.fill(width, block), width

    def _mean(self, side: int, values: np.ndarray) -> np.ndarray:
        return self.region.neighbour_mean(side, values)

    def _extremes(self, csr: CSR, values: np.ndarray, index: np.ndarray | None) -> np.ndarray:
        ptr, entries = csr.entries(self.nodes)
        return extremes(ptr, values, entries if index is None else index[entries])
