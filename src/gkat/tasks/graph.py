"""A target for each of many graphs, such as molecules."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from gkat.data.digests import arbitrary, row_digests
from gkat.errors import InputError
from gkat.tasks.base import MANY_GRAPHS, Scope, Task, embedding_columns
from gkat.tasks.baselines import Baseline, Features, Labels, Predictor, feature_models
from gkat.words import shown


class GraphTask(Task):
    level, layout, pooled = "graph", MANY_GRAPHS, True
    size_noun = "node"
    other_level = (
        "The model predicts for whole graphs, but this data has a row for each node. "
        "Pass tables with --graphs, a TU set, or PyG or networkx graphs."
    )

    @property
    def batch(self) -> np.ndarray:
        assert self.encoded.batch is not None
        return self.encoded.batch

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.batch, minlength=len(self.y))

    def identities(self) -> np.ndarray:
        """Of its nodes and edges, whatever its name. Atoms are in canonical order."""
        data, most = self.encoded, int(self.sizes.max(initial=0))
        place = np.arange(len(self.batch)) - np.searchsorted(self.batch, self.batch)
        nodes, (source, target) = row_digests(data.x) + 1, data.edge_index
        edges = 1 if data.edge_attr is None else row_digests(data.edge_attr) + 1
        np.add.at(nodes, target, edges * arbitrary(most, "source")[place[source]])
        graphs = np.zeros(len(self.y), np.int64)
        np.add.at(graphs, self.batch, nodes * arbitrary(most, "node")[place])
        return graphs

    def scope(self, row: int, smiles: str | None) -> Scope:
        first, last = np.searchsorted(self.batch, [row, row + 1]).tolist()
        if first == last:
            raise InputError(f"The graph {shown(self.data.keys[row])} has no nodes to list.")
        names = _atom_names([smiles]) if smiles else self._node_names()[first:last]
        task, _ = self.part_for(np.array([row]), None)
        return Scope(task, 0, names, None, "molecule" if smiles else "graph")

    def part_for(self, rows: np.ndarray, known: np.ndarray | None) -> tuple[Self, np.ndarray]:
        """No graph affects another, so the others need not be predicted."""
        nodes = np.flatnonzero(np.isin(self.batch, rows))
        return self.of_nodes(nodes, rows.searchsorted(self.batch[nodes]), rows), np.arange(
            len(rows)
        )

    def of_nodes(self, nodes: np.ndarray, batch: np.ndarray, rows: np.ndarray) -> Self:
        """New graphs, each of some nodes of the graph that `rows` names, in their order."""
        data, size, graphs = self.encoded, self.encoded.num_nodes, self.data.graphs
        numbers = np.arange(1, data.edge_index.shape[1] + 1)
        leaving = sparse.csr_array((numbers, tuple(data.edge_index)), (size, size))[nodes].tocoo()
        keys, wanted = batch * size + nodes, batch[leaving.row] * size + leaving.col
        target = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        kept = np.flatnonzero(keys[target] == wanted)
        kept = kept[np.lexsort((leaving.data[kept], batch[target[kept]]))]
        edges = leaving.data[kept] - 1
        encoded = replace(
            data,
            x=data.x[nodes],
            edge_index=np.stack([leaving.row[kept], target[kept]]).astype(np.int64),
            edge_weight=None if data.edge_weight is None else data.edge_weight[edges],
            edge_attr=None if data.edge_attr is None else data.edge_attr[edges],
            batch=batch,
            num_nodes=len(nodes),
            num_rows=len(rows),
            y=data.y[rows],
            rare=None if data.rare is None else data.rare[rows],
        )
        named = replace(self.data.nodes, ids=self.data.nodes.ids.gather(nodes))  # for their order
        if graphs is not None and graphs.smiles is not None:
            graphs = replace(graphs, smiles=graphs.smiles.gather(rows))
        return replace(self, data=replace(self.data, nodes=named, graphs=graphs), encoded=encoded)

    def _other_embeddings(self, embed: Callable[[bool], np.ndarray]) -> tuple[Any, pl.DataFrame]:
        """A graph's nodes together, atoms as they were written. One with no nodes keeps a row."""
        filled, smiles = self.sizes > 0, self.data.smiles
        if smiles is None:
            names, within = self._node_names(), np.arange(len(self.batch))
        else:
            names = _atom_names(smiles.filter(filled).to_list())
            within = names["atom"].to_numpy()
        empty = np.flatnonzero(~filled)
        rows = np.concatenate([self.batch, empty])
        order = np.lexsort([np.pad(within, (0, len(empty))), rows])
        table = names.hstack(embedding_columns(embed(False)))
        return rows[order], table.vstack(table.clear(len(empty)))[order]

    def _node_names(self) -> pl.DataFrame:
        """Each node's name in the input, or else its number in its graph."""
        if self.data.schema.graph_column:
            return self.data.nodes.ids.alias("node").to_frame()
        numbers = np.arange(len(self.batch)) - np.searchsorted(self.batch, self.batch)
        return pl.DataFrame({"node": numbers})

    def baselines(self, adjacency: Any = None) -> dict[str, Baseline]:
        if not self.encoded.x.shape[1]:
            return {}
        pooled = self.features()

        def features(labels: Labels) -> Iterator[Predictor]:
            later = self.data.as_of(labels.train) is not self.data  # They must not set the scale.
            return feature_models(self.features(labels.train) if later else pooled, labels)

        return {"features": features}

    def features(self, typical: np.ndarray | slice = slice(None)) -> Features:
        """The mean of a graph's nodes' features, their sum, and its size, scaled by `typical`."""
        x, batch, graphs = self.encoded.x, self.batch, len(self.y)
        ones, nodes = np.ones(len(batch), np.float32), np.arange(len(batch))
        total = sparse.csr_array((ones, (batch, nodes)), (graphs, len(batch))) @ x
        size = self.sizes.astype(np.float32)
        mean = sparse.diags_array(1 / size.clip(1)) @ total
        if sparse.issparse(x):
            return sparse.hstack([mean, total.arcsinh(), np.log1p(size)[:, None]], format="csr")
        pooled = np.hstack([mean, np.arcsinh(total), np.log1p(size)[:, None]])
        return (pooled - pooled[typical].mean(axis=0)) / pooled[typical].std(axis=0).clip(1e-3)


def _atom_names(spellings: list[str]) -> pl.DataFrame:
    """For each atom of these molecules, in the model's order: its place and its element."""
    from gkat.data.chem.smiles import written_atoms

    atoms = [atom for text in spellings for atom in zip(*written_atoms(text), strict=True)]
    return pl.DataFrame(atoms, {"atom": pl.Int64, "element": pl.String}, orient="row")
