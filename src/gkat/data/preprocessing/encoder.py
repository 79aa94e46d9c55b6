"""The encoder that is fitted at training, stored with the model and reused at prediction."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack, issparse

from gkat.data.dataset import TRAIN, Dataset, EdgeRoles, Molecules, Tables
from gkat.data.memmap import chunks
from gkat.data.names import find, listed, suggest
from gkat.data.origin import counted
from gkat.data.preprocessing import stored
from gkat.data.preprocessing.choose import Chooser
from gkat.data.preprocessing.columns import Column, Number
from gkat.data.preprocessing.flags import Flags
from gkat.data.preprocessing.matrix import FeatureIds, Matrix
from gkat.data.preprocessing.roles import align
from gkat.data.preprocessing.targets import Target, describe_target
from gkat.data.splits import assign_split
from gkat.errors import InputError
from gkat.notes import collect_notes, note

# Raise this when a stored encoder would mean something else to an earlier release.
VERSION = 1
# One-hot columns are dense, and a graph has many more edges than nodes.
_NODE_CATEGORIES, _EDGE_CATEGORIES = 128, 32


@dataclass(frozen=True, eq=False)
class Encoded:
    """A `Dataset` as the arrays that a model takes."""

    x: np.ndarray | csr_array
    """[N, node_width] float32; sparse if the features were sparse in training."""
    edge_index: np.ndarray
    edge_weight: np.ndarray | None
    edge_attr: np.ndarray | None
    batch: np.ndarray | None
    num_nodes: int
    num_rows: int
    y: np.ndarray
    """[rows, targets] float64: the class number or the standardised value, NaN if unknown."""
    matrix_width: int = 0
    """How many of the first columns of `x` came as a matrix, and not as columns of a table."""


@dataclass(frozen=True)
class Encoder:
    """How inputs and targets become numbers. Its fields are stored: never rename one."""

    id_name: str
    graph_level: bool
    directed: bool
    targets: list[Target]
    matrix: Matrix | FeatureIds | Flags | None
    node_columns: list[Column]
    edge_columns: list[Column]
    edge_count: Number | None
    weighted: bool
    edge_roles: EdgeRoles | None = None
    graph_columns: list[Column] = field(default_factory=list)
    edge_matrix_width: int = 0
    molecules: Molecules | None = None
    tables: Tables | None = None

    @property
    def node_width(self) -> int:
        columns = [*self.node_columns, *self.graph_columns]
        return sum(c.width for c in columns) + (self.matrix.width if self.matrix else 0)

    @property
    def edge_width(self) -> int:
        columns = sum(c.width for c in self.edge_columns)
        return self.edge_matrix_width + columns + (self.edge_count is not None)

    @classmethod
    def fit(cls, data: Dataset, seed: int) -> tuple["Encoder", np.ndarray]:
        """The encoder and the split.

        Held-out labels give only the task and the names of the classes. Inputs are scaled over all
        rows, since the model sees every node of a graph.
        """
        origin = data.row_origin
        if not data.targets.width:
            raise InputError(
                f"There is nothing to learn. Name a column of {origin.name} with --target: "
                f"it has {listed(data.columns)}."
                if data.columns
                else f"There is nothing to learn: {origin.name} has no labels. "
                + (
                    "With tables, pass --nodes and name one of its columns with --target."
                    if data.molecules is None
                    else "Add a column of them, and name it with --target."
                )
            )
        targets = [describe_target(column, data.task, origin) for column in data.targets]
        with collect_notes():
            y = np.stack([t.encode(data.targets[t.name], origin) for t in targets], axis=1)
        if data.unreadable is not None:
            y[data.unreadable] = np.nan
        split = assign_split(data, y, [t.classes is not None for t in targets], seed)
        targets = [t.scaled(y[split == TRAIN, i]) for i, t in enumerate(targets)]
        whole, data = data, data.as_of(split == TRAIN)
        if data is not whole:
            note(
                f"Training sees the {data.num_edges:,} of {counted(whole.num_edges, 'edge')} that "
                "are no later than its last row."
            )

        labels = {}
        for i, column in enumerate(data.targets):
            hidden = (split != TRAIN) | np.isnan(y[:, i])
            labels[column.name] = column.clone().scatter(np.flatnonzero(hidden), None)
        node_labels = {} if data.graph_level else labels
        nodes = Chooser("node", data.node_origin, _NODE_CATEGORIES, node_labels)
        copies = 1 if data.directed else 2
        edges = Chooser("edge", data.edge_origin, _EDGE_CATEGORIES, {}, copies)
        flags = Flags.fit(data, node_labels.values())
        columns = flags.others(data.node_columns) if flags else data.node_columns
        matrix: Matrix | FeatureIds | Flags | None = flags
        if data.feature_ids is not None:
            matrix = FeatureIds(list(data.feature_ids)) if data.feature_ids else None
        elif data.node_matrix is not None:
            fixed = Matrix(data.node_matrix.shape[1], sparse=False)
            matrix = fixed if data.molecules else Matrix.fit(data.node_matrix)
        count = None
        if data.edge_count is not None and np.ptp(data.edge_count) > 0:
            count = Number.fit("count", data.edge_count.astype(np.float64))
        roles = data.edge_roles if data.edge_index.size else None
        if roles is not None and not _is_weighted(data):
            roles = replace(roles, weight=None)
        encoder = cls(
            id_name=data.ids.name,
            graph_level=data.graph_level,
            directed=data.directed,
            targets=targets,
            matrix=matrix,
            node_columns=nodes.choose_all(columns),
            edge_columns=edges.choose_all(data.edge_columns),
            edge_count=count,
            weighted=_is_weighted(data),
            edge_roles=roles,
            graph_columns=_choose_for_graphs(data, labels),
            edge_matrix_width=0 if data.edge_matrix is None else data.edge_matrix.shape[1],
            molecules=data.molecules,
            tables=data.tables,
        )
        return encoder, split

    def transform(self, data: Dataset) -> Encoded:
        """Encode the training data, or any data with the same columns, in any order."""
        _check_molecules(self.molecules, data)
        if data.graph_level != self.graph_level:
            raise InputError(
                "The model predicts for whole graphs, but this data has a row for each node. "
                "Pass tables with --graphs, a TU set, or PyG or networkx graphs."
                if self.graph_level
                else "The model predicts for nodes, but this data has a row for each graph. "
                "Pass one graph: tables, an .npz, or a PyG or networkx graph."
            )
        data = align(data, self.edge_roles)
        num_edges = data.edge_index.shape[1]
        if data.directed != self.directed and num_edges:
            kinds = ("an undirected", "directed") if data.directed else ("a directed", "undirected")
            note("The model was trained on {} graph, but this one is {}.".format(*kinds))
        blocks = [] if self.matrix is None else [self.matrix.encode(data)]
        blocks += _encode(self.node_columns, data, "node")
        blocks += [block[data.batch] for block in _encode(self.graph_columns, data, "graph")]

        y = np.full((data.num_rows, len(self.targets)), np.nan)
        for i, target in enumerate(self.targets):
            if (name := find(target.name, data.targets.columns)) is not None:
                y[:, i] = target.encode(data.targets[name], data.row_origin)
        return Encoded(
            x=_side_by_side(blocks, data.num_nodes),
            edge_index=data.edge_index,
            edge_weight=self._edge_weight(data),
            edge_attr=self._edge_attr(data),
            batch=data.batch,
            num_nodes=data.num_nodes,
            num_rows=data.num_rows,
            y=y,
            matrix_width=self.matrix.width if self.matrix else 0,
        )

    def _edge_weight(self, data: Dataset) -> np.ndarray | None:
        if not self.weighted:
            if _is_weighted(data):
                note("The edge weights are left out: the model was trained without any.")
            return None
        if data.edge_weight is None and data.edge_index.size:
            name = (self.edge_roles and self.edge_roles.weight) or "weight"
            raise InputError(
                f"The model was trained with edge weights, but {data.edge_origin.name} has none. "
                + (
                    "Give it weights, or train a model without them."
                    if data.edge_roles is None
                    else f"Add the column {name!r}, or name another with --edge-weight."
                )
            )
        return None if data.edge_weight is None else data.edge_weight.astype(np.float32, copy=False)

    def _edge_attr(self, data: Dataset) -> np.ndarray | None:
        num_edges = data.edge_index.shape[1]
        if not self.edge_width:
            return None
        if not num_edges:
            return np.zeros((0, self.edge_width), np.float32)
        blocks = _encode(self.edge_columns, data, "edge")
        if self.edge_matrix_width:
            if data.edge_matrix is None or data.edge_matrix.shape[1] != self.edge_matrix_width:
                raise InputError(f"{data.edge_origin.name} lacks the edge features of training.")
            blocks.append(data.edge_matrix)
        if self.edge_count is not None:
            count = np.ones(num_edges) if data.edge_count is None else data.edge_count
            blocks.append(self.edge_count.encode(pl.Series(count), data.edge_origin))
        return np.hstack(blocks)

    def to_json(self) -> dict[str, Any]:
        return {"version": VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> "Encoder":
        try:
            version = state.get("version") if isinstance(state, dict) else None
            if stored.load(int, version, "encoder.version") <= VERSION:
                encoder: Encoder = stored.load(cls, state, "encoder")
                if not encoder.targets:
                    raise ValueError("encoder.targets is empty")
                return encoder
        except ValueError as error:
            raise InputError(
                f"The stored encoder is damaged: {error}. Restore config.json, or train again."
            ) from None
        raise InputError("The model was saved by a later release of gkat. Upgrade gkat to use it.")


def _is_weighted(data: Dataset) -> bool:
    weight = data.edge_weight
    return weight is not None and any((weight[part] != 1).any() for part in chunks(weight))


def _check_molecules(trained: Molecules | None, data: Dataset) -> None:
    name, read = data.row_origin.name, data.molecules
    if trained and not read:
        raise InputError(f"The model was trained on molecules, but {name} is no table of SMILES.")
    if read and not trained:
        raise InputError(f"{name} is a table of SMILES, but the model was not trained on one.")
    if trained and read and trained.version != read.version:
        raise InputError(
            f"The model takes version {trained.version} of the atom and bond features, but this "
            f"release computes version {read.version}. Use the release that trained it."
        )


def _choose_for_graphs(data: Dataset, labels: dict[str, pl.Series]) -> list[Column]:
    if not data.graph_columns.width:
        return []
    rows = np.arange(data.num_rows) if data.unreadable is None else np.flatnonzero(~data.unreadable)
    labels = {name: column.gather(rows) for name, column in labels.items()}
    chooser = Chooser("graph", data.row_origin.take(rows), _NODE_CATEGORIES, labels)
    return chooser.choose_all(data.graph_columns[rows])


def _encode(encoders: Sequence[Column], data: Dataset, noun: str) -> list[np.ndarray]:
    frame, origin = {
        "node": (data.node_columns, data.node_origin),
        "edge": (data.edge_columns, data.edge_origin),
        "graph": (pl.DataFrame([*data.graph_columns, *data.spare_columns]), data.row_origin),
    }[noun]
    names = {encoder.name: find(encoder.name, frame.columns) for encoder in encoders}
    if missing := [name for name, found in names.items() if found is None]:
        spare = [name for name in frame.columns if name not in names.values()]
        hint = suggest(missing[0], spare)
        if noun == "graph":
            noun, kind, advice = "input", "column", "Give the table the columns of training."
            if data.molecules is None and origin.lines is None:
                advice = "Pass the table of graphs with --graphs."
        elif data.tables is None:
            kind, advice = "attribute", "Predict on data of the kind that it was trained on."
        elif noun == "node" and not frame.width and origin.lines is None:
            kind, advice = "column", "Pass a node table with --nodes."
        else:
            kind, advice = "column", f"Give the {noun} table the columns of training."
        raise InputError(
            f"The model needs the {noun} {kind}{'s' * (len(missing) > 1)} {listed(missing)}, "
            f"which {origin.name} lacks. {hint if hint.endswith('?') else advice}"
        )
    return [e.encode(frame[names[e.name] or e.name], origin) for e in encoders]


def _side_by_side(blocks: list[Any], rows: int) -> np.ndarray | csr_array:
    if len(blocks) == 1:
        return blocks[0]
    if any(map(issparse, blocks)):
        return csr_array(hstack([csr_array(block) for block in blocks], format="csr"))
    return np.hstack([np.zeros((rows, 0), np.float32), *blocks])
