"""A target for each node of one graph."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np

from gkat.data.memmap import chunks
from gkat.data.preprocessing.inputs import first_columns
from gkat.errors import InputError
from gkat.tasks.base import ONE_GRAPH, Scope, Task
from gkat.tasks.baselines import Baseline, Features, label_propagation, normalised_adjacency


class NodeTask(Task):
    level, layout, pooled = "node", ONE_GRAPH, False
    other_level = (
        "The model predicts for nodes, but this data has a row for each graph. "
        "Pass one graph: tables, an .npz, or a PyG or networkx graph."
    )

    @cached_property
    def sizes(self) -> np.ndarray:
        edges, counts = self.encoded.edge_index, np.zeros(self.encoded.num_nodes, np.int64)
        for part in chunks(edges.T):
            ends = edges[0 if self.encoder.schema.directed else 1 :, part]
            counts += np.bincount(ends.ravel(), minlength=len(counts))
        return counts

    def own_inputs(self, rows: np.ndarray) -> np.ndarray:
        return first_columns(self.encoded.x[rows], self.encoded.matrix_width)

    def features(self) -> Features:
        return self.encoded.x

    def baselines(self, adjacency: Any = None) -> dict[str, Baseline]:
        propagation = partial(label_propagation, adjacency or normalised_adjacency(self.encoded))
        return super().baselines() | {"label_propagation": propagation}

    def scope(self, row: int, smiles: str | None) -> Scope:
        return Scope(self, row, self.data.keys.alias("node").to_frame(), row, "node")

    def _other_embeddings(self, embed: Callable[[bool], np.ndarray]) -> NoReturn:
        raise InputError(
            "The model predicts for nodes, so it has no embedding of a whole graph. "
            "Leave out --level (level in Python)."
        )
