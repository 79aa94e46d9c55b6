"""The training labels, kept by node id for a model that takes them as inputs.

Ids alone do not identify a graph: any two may number their nodes from 0. So a sample of the
graph is kept too, and the labels apply only where it is found again.
"""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from gkat.data import Encoded
from gkat.data.ids import locate
from gkat.data.memmap import chunks, thinned
from gkat.words import counted

SAMPLE = 500
FEWEST = 20
"""Fewer sampled edges than this could match by chance."""
SAME = 0.9
"""The share of a sample that must be found again. Graphs from one generator share much."""


@dataclass(frozen=True, eq=False, repr=False)
class KnownLabels:
    ids: pl.Series
    labels: np.ndarray
    """[ids, targets] as `Encoded.y`."""
    edges: tuple[pl.Series, pl.Series]
    """The sources and targets of some edges that touch labelled nodes."""
    inputs: dict[str, int]
    """A digest of some labelled nodes' inputs, if the ids merely count the rows."""

    @staticmethod
    def of(
        ids: pl.Series, data: Encoded, known: np.ndarray, of_edges: pl.Series | None = None
    ) -> "KnownLabels":
        """`known` is [rows, targets], NaN wherever a label may not be used. Its rows are the nodes
        with these `ids`, or else the edges with the keys `of_edges`."""
        ids, labelled = ids.cast(pl.String), ~np.isnan(known).all(axis=1)
        rows, (source, target) = np.flatnonzero(labelled), thinned(data.edge_index)
        if of_edges is not None:
            near = _sample(np.flatnonzero(source != target))
            edges = ids.gather(source[near]), ids.gather(target[near])
            return KnownLabels(of_edges.gather(rows), known[rows], edges, {})
        # One labelled node is enough: accounts may link only to merchants, which have no label.
        near = _sample(np.flatnonzero((labelled[source] | labelled[target]) & (source != target)))
        # Two grids have the same edges, and numbers say nothing of what a node stands for.
        witnesses = _sample(rows).tolist() if _count_rows(ids) else []
        return KnownLabels(
            ids.gather(rows),
            known[rows],
            (ids.gather(source[near]), ids.gather(target[near])),
            {ids[row]: _digest(data, row) for row in witnesses},
        )

    def place(self, ids: pl.Series, labels: np.ndarray) -> int:
        """Write the labels into the rows of `labels` that `ids` gives them. Returns how many."""
        rows = _rows(self.ids, ids)
        labels[rows[rows >= 0]] = self.labels[rows >= 0]
        return int((rows >= 0).sum())

    def difference(self, ids: pl.Series, data: Encoded) -> str | None:
        """Why this is not the graph of training, perhaps grown; None if it is."""
        edges = np.stack([_rows(side, ids) for side in self.edges])
        sampled, edges = edges.shape[1], edges[:, (edges >= 0).all(axis=0)]
        if edges.shape[1] < min(sampled, FEWEST):
            return "it has too few of that graph's ids"
        if (found := int(_linked(edges, data).sum())) < SAME * edges.shape[1]:
            return f"it has {found:,} of {counted(edges.shape[1], 'edge')} sampled from that graph"
        rows = _rows(pl.Series(list(self.inputs), dtype=pl.String), ids)
        pairs = zip(rows, self.inputs.values(), strict=True)
        same = [_digest(data, row) == digest for row, digest in pairs if row >= 0]
        if sum(same) < SAME * len(same):
            return "its ids only count the rows, and the nodes have other features"
        return None

    def to_json(self) -> dict[str, Any]:
        return {
            "ids": self.ids.to_list(),
            "labels": [pl.Series(column).fill_nan(None).to_list() for column in self.labels.T],
            "edges": [side.to_list() for side in self.edges],
            "inputs": self.inputs,
        }

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "KnownLabels":
        ids, *edges = (pl.Series(x, dtype=pl.String) for x in (stored["ids"], *stored["edges"]))
        labels = np.array(stored["labels"], dtype=np.float64).T
        return KnownLabels(ids, labels, (edges[0], edges[1]), stored["inputs"])


def _sample(items: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).choice(items, min(len(items), SAMPLE), replace=False)


def _count_rows(ids: pl.Series) -> bool:
    numbers = ids.cast(pl.Int64, strict=False)
    return bool(numbers.is_between(0, len(ids)).fill_null(False).all())


def _rows(wanted: pl.Series, ids: pl.Series) -> np.ndarray:
    """The row of each wanted id, or -1."""
    return locate(wanted, ids.cast(pl.String)).fill_null(-1).to_numpy()


def _linked(pairs: np.ndarray, data: Encoded) -> np.ndarray:
    """Which pairs of nodes an edge joins, in either direction."""

    def keys(edges: np.ndarray) -> np.ndarray:
        return np.minimum(*edges) * data.num_nodes + np.maximum(*edges)

    named = np.zeros(data.num_nodes, dtype=bool)
    named[pairs] = True
    found = np.zeros(pairs.shape[1], dtype=bool)
    for part in chunks(data.edge_index.T):
        edges = data.edge_index[:, part]
        found |= np.isin(keys(pairs), keys(edges[:, named[edges].all(axis=0)]))
    return found


def _digest(data: Encoded, row: int) -> int:
    values = data.x[[row]]
    values = values if isinstance(values, np.ndarray) else values.toarray()
    # Rounded, since another machine's logarithm may differ in the last bit. Adding 0 clears -0.
    return zlib.crc32((values.astype("<f8").round(3) + 0.0).tobytes())
