"""The encoder that is fitted at training, stored with the model and reused at prediction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Discriminator, Field
from scipy.sparse import csr_array

from gkat.data.dataset import TRAIN, Dataset
from gkat.data.endpoints import find_endpoints, side
from gkat.data.memmap import chunks
from gkat.data.names import find, found, suggest
from gkat.data.origin import Origin
from gkat.data.preprocessing.by_time import earlier_rows, note_later_dates, note_periods, refitted
from gkat.data.preprocessing.choose import Chooser
from gkat.data.preprocessing.columns import Category, Column, Number
from gkat.data.preprocessing.labels import fit_targets
from gkat.data.preprocessing.matrices import FeatureIds, Flags, Matrix, side_by_side
from gkat.data.preprocessing.rare import RareCategories
from gkat.data.preprocessing.targets import Target
from gkat.data.preprocessing.texts import Sentences, Text
from gkat.data.preprocessing.untargeted import Untargeted
from gkat.data.schema import EdgeSpec, Schema, load, strict
from gkat.data.temporal.encoder import EncodedTable, TableEncoder, encode_tables, fit_tables
from gkat.errors import InputError
from gkat.notes import note
from gkat.words import listed, shown


@dataclass(frozen=True, eq=False)
class Encoded:
    """A `Dataset` as the arrays that a model takes."""

    x: np.ndarray | csr_array
    """[N, node_width] float32; sparse if the features were sparse in training."""
    edge_index: np.ndarray
    edge_weight: np.ndarray | None
    edge_attr: np.ndarray | None
    """For each edge or, where the rows are pairs, for each of those."""
    batch: np.ndarray | None
    num_nodes: int
    num_rows: int
    y: np.ndarray
    """[rows, targets] float64: the class number or the standardised value, NaN if unknown."""
    matrix_width: int = 0
    """How many of the first columns of `x` came as a matrix or as text."""
    rare: csr_array | None = None
    """[rows, categories] one-hot: those that `x` counts as one, which only trees are given."""
    tables: Sequence[EncodedTable] = ()
    """Of data in time."""


@strict
@dataclass(frozen=True)
class Encoder:
    """How inputs and targets become numbers. Its fields are stored: never rename one."""

    schema: Schema
    targets: Annotated[list[Target], Field(min_length=1)]
    matrix: Annotated[Matrix | FeatureIds | Flags, Discriminator("kind")] | None
    node_columns: list[Column]
    edge_columns: list[Column]
    edge_count: Number | None
    weighted: bool
    graph_columns: list[Column] = field(default_factory=list)
    edge_matrix_width: int = 0
    untargeted: list[Untargeted] = field(default_factory=list)
    rare: list[RareCategories] = field(default_factory=list)
    tables: list[TableEncoder] = field(default_factory=list)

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
        rows, since the model sees every node of a graph, except those later than training.
        """
        targets, split, labels, untargeted = fit_targets(data, seed)
        whole, data = data, data.as_of(split == TRAIN)
        note_periods(whole, data, split)
        nodes, count = data.nodes, data.edges.merged.count
        flags = Flags.fit(nodes, labels.values() if data.rows is nodes else ())
        matrix: Matrix | FeatureIds | Flags | None = flags
        if nodes.feature_ids is not None:
            matrix = FeatureIds(list(nodes.feature_ids)) if nodes.feature_ids else None
        elif nodes.matrix is not None and data.schema.molecules:
            matrix = Matrix(nodes.matrix.shape[1], sparse=False)
        elif nodes.matrix is not None:
            later = data.later
            matrix = Matrix.fit(
                nodes.matrix if later is None else earlier_rows(nodes.matrix, later)
            )
        choosers = Chooser.for_tables(flags.taken_from(data) if flags else data, labels)
        inputs = {own.table: refitted(own, own.choose_all(), data) for own in choosers}
        for own in choosers:
            note_later_dates(own, inputs[own.table], data, split == TRAIN)
        varies = count is not None and np.ptp(count) > 0
        encoder = cls(
            schema=_as_used(data, inputs["edge"]),
            targets=targets,
            matrix=matrix,
            node_columns=inputs["node"],
            edge_columns=inputs["edge"],
            edge_count=Number.fit("count", np.asarray(count, np.float64)) if varies else None,
            weighted=_is_weighted(data),
            graph_columns=inputs.get("graph", []),
            edge_matrix_width=0 if data.edges.matrix is None else data.edges.matrix.shape[1],
            untargeted=untargeted,
            rare=[] if data.pairs else list(_rare_categories(inputs, data, split == TRAIN)),
            tables=fit_tables(whole, split),
        )
        texts = any(table.texts for table in encoder.tables)
        if data.schema.text_model and encoder.without_text() == encoder and not texts:
            raise InputError(
                "--text-model is given, but no input is free text: a column of several words a "
                "cell, most of which differ. `gkat inspect` shows how each column is read."
            )
        return encoder, split

    def rescaled(self, data: Dataset, split: np.ndarray, logs: Sequence[bool]) -> "Encoder":
        """With each numeric target on a logarithmic or a linear scale, as `logs` says in turn."""
        targets, numeric = list(self.targets), iter(logs)
        for i, own in enumerate(self.targets):
            if own.classes is None:
                values = own.read(data.targets[own.name], data.row_origin)
                targets[i] = own.rescaled(values[split == TRAIN], next(numeric))
        return replace(self, targets=targets)

    def without_text(self) -> "Encoder":
        (_, nodes), (_, graphs) = map(texts_and_others, (self.node_columns, self.graph_columns))
        return replace(self, node_columns=nodes, graph_columns=graphs)

    def transform(self, data: Dataset) -> Encoded:
        """Encode the training data, or any data with the same columns, in any order."""
        _check_molecules(self.schema, data)
        if data.edge_index.size:
            _note_directions(self.schema, data.schema)
        x, matrix_width, rare = self.node_inputs(data)
        for own in self.untargeted:
            own.announce(data)
        return Encoded(
            x=x,
            edge_index=data.edge_index,
            edge_weight=self._edge_weight(data),
            edge_attr=self._edge_attr(data),
            batch=data.batch,
            num_nodes=data.num_nodes,
            num_rows=data.num_rows,
            y=self.labels(data),
            matrix_width=matrix_width,
            rare=rare,
            tables=encode_tables(self.tables, data),
        )

    def node_inputs(self, data: Dataset) -> tuple[Any, int, csr_array | None]:
        """`x`, `matrix_width` and `rare`."""
        blocks = [] if self.matrix is None else [self.matrix.encode(data.nodes)]
        tables = texts_and_others(self.node_columns), texts_and_others(self.graph_columns)
        (texts, of_nodes), (graph_texts, of_graphs) = tables
        blocks += _encode_texts(texts, data, "node")
        blocks += [block[data.batch] for block in _encode_texts(graph_texts, data, "graph")]
        matrix_width = sum(block.shape[1] for block in blocks)
        blocks += _encode(of_nodes, data, "node")
        blocks += [block[data.batch] for block in _encode(of_graphs, data, "graph")]
        rare = [_encode_rare(own, data) for own in self.rare]
        x = side_by_side(*blocks) if blocks else np.zeros((data.num_nodes, 0), np.float32)
        return x, matrix_width, side_by_side(*rare) if rare else None

    def labels(self, data: Dataset) -> np.ndarray:
        y = np.full((data.num_rows, len(self.targets)), np.nan)
        for i, target in enumerate(self.targets):
            if (name := find(target.name, data.targets.columns)) is not None:
                y[:, i] = target.encode(data.targets[name], data.row_origin)
        return y

    def with_edges(self, encoded: Encoded, data: Dataset) -> Encoded:
        """The same nodes, with the edges of `data`."""
        weight, attr = self._edge_weight(data), self._edge_attr(data)
        return replace(encoded, edge_index=data.edge_index, edge_weight=weight, edge_attr=attr)

    def _edge_weight(self, data: Dataset) -> np.ndarray | None:
        if not self.weighted:
            if _is_weighted(data):
                note("The edge weights are left out: the model was trained without any.")
            return None
        if data.edge_weight is None and data.edge_index.size:
            name = (self.schema.relation and self.schema.relation.weight) or "weight"
            raise InputError(
                f"The model was trained with edge weights, but {data.edge_origin.name} has none. "
                + (
                    "Give it weights, or train a model without them."
                    if data.schema.relation is None
                    else f"Add the column {name!r}, or name another with --edge-weight."
                )
            )
        return None if data.edge_weight is None else data.edge_weight.astype(np.float32, copy=False)

    def _edge_attr(self, data: Dataset) -> np.ndarray | None:
        num_edges, edges = len(data.edge_rows), data.edges
        if not self.edge_width:
            return None
        if not num_edges:
            return np.zeros((0, self.edge_width), np.float32)
        blocks = _encode(self.edge_columns, data, "edge")
        if self.edge_matrix_width:
            if edges.matrix is None or edges.matrix.shape[1] != self.edge_matrix_width:
                raise InputError(f"{data.edge_origin.name} lacks the edge features of training.")
            blocks.append(edges.matrix)
        if self.edge_count is not None:
            count = np.ones(num_edges) if edges.merged.count is None else edges.merged.count
            blocks.append(self.edge_count.encode(pl.Series(count), data.edge_origin))
        return np.hstack(blocks)

    def to_json(self) -> dict[str, Any]:
        """All but the schema, which is stored beside it."""
        state = {name: value for name, value in asdict(self).items() if name != "schema"}
        for target in state["targets"]:
            if not target["censored"]:  # so that other targets are stored as they always were
                del target["censored"]
        return state

    @classmethod
    def from_json(cls, state: Any, schema: Schema) -> "Encoder":
        if isinstance(state, dict):
            state = state | {"schema": schema.to_json()}
        return load(cls, state, "encoder")


def _as_used(data: Dataset, edge_inputs: Sequence[Column]) -> Schema:
    """The data's schema, without the roles that training had no use for."""
    schema, edges = data.schema, data.schema.edges
    if (spec := schema.relation) and not _is_weighted(data):
        spec = replace(spec, weight=None) if data.edge_index.size else EdgeSpec(spec.columns)
        edges = dict.fromkeys(edges, spec)
    return replace(schema, edges=edges, edge_inputs=[column.name for column in edge_inputs])


def _is_weighted(data: Dataset) -> bool:
    weight = data.edge_weight
    return weight is not None and any((weight[part] != 1).any() for part in chunks(weight))


def _check_molecules(schema: Schema, data: Dataset) -> None:
    name, trained, read = data.row_origin.name, schema.molecules, data.schema.molecules
    if trained and not read:
        raise InputError(f"The model was trained on molecules, but {name} is no table of SMILES.")
    if read and not trained:
        raise InputError(f"{name} is a table of SMILES, but the model was not trained on one.")
    if trained and read and trained.version != read.version:
        raise InputError(
            f"The model takes version {trained.version} of the atom and bond features, but this "
            f"release computes version {read.version}. Use the release that trained it."
        )


def _note_directions(trained: Schema, read: Schema) -> None:
    old, new = trained.relation, read.relation
    if old and new and read.directed and not {new.source, new.target} & set(new.named):
        before, now = ([spec.source or "", spec.target or ""] for spec in (old, new))
        if not (found(before, new.columns) or find_endpoints(now) or any(map(side, now))):
            note(
                f"The model's edges run from column {shown(old.source)} to column "
                f"{shown(old.target)}; these are taken to run from {shown(new.source)} to "
                f"{shown(new.target)}."
            )
    if read.directed and not trained.directed:
        note("The model was trained on an undirected graph, but this one is directed.")
    elif trained.directed and not read.directed:
        note("The model was trained on a directed graph, but this one is undirected.")


def _table(data: Dataset, noun: str) -> tuple[pl.DataFrame, Origin]:
    return {
        "node": (data.nodes.columns, data.nodes.origin),
        "edge": (data.edge_rows.columns, data.edge_rows.origin),
        "graph": (data.row_columns if data.graphs else pl.DataFrame(), data.row_origin),
    }[noun]


def _examples(data: Dataset, noun: str) -> np.ndarray:
    """The example that each row of a table belongs to."""
    return data.batch if noun == "node" and data.batch is not None else np.arange(data.num_rows)


def _rare_categories(
    inputs: Mapping[str, Sequence[Column]], data: Dataset, train: np.ndarray
) -> Iterator[RareCategories]:
    for noun in ("node", "graph"):
        for own in inputs.get(noun, ()):
            if isinstance(own, Category) and own.other:
                column = _table(data, noun)[0][own.name].filter(train[_examples(data, noun)])
                yield RareCategories.fit(own, noun, column)


def _encode_rare(rare: RareCategories, data: Dataset) -> csr_array:
    frame = _table(data, rare.table)[0]
    column = frame[find(rare.name, frame.columns) or rare.name]
    return rare.encode(column, _examples(data, rare.table), data.num_rows)


def texts_and_others(columns: Sequence[Column]) -> tuple[list[Column], list[Column]]:
    texts: list[Column] = [own for own in columns if isinstance(own, Text | Sentences)]
    return texts, [own for own in columns if own not in texts]


def _encode_texts(encoders: Sequence[Column], data: Dataset, noun: str) -> Iterator[Any]:
    """A table may lack one, as it could in the releases that left text out."""
    frame, origin = _table(data, noun)
    for own in encoders:
        if isinstance(own, Sentences) and data.schema.text_model:
            own = replace(own, model=data.schema.text_model)
        if name := find(own.name, frame.columns):
            yield own.encode(frame[name], origin)
            continue
        note(
            f"The model reads the text of column {shown(own.name)}, which {origin.name} lacks. "
            "It is taken to be empty, so the predictions may be far worse."
        )
        rows = data.num_nodes if noun == "node" else data.num_rows
        yield own.encode(pl.repeat(None, rows, dtype=pl.String, eager=True), origin)


def _encode(encoders: Sequence[Column], data: Dataset, noun: str) -> list[Any]:
    frame, origin = _table(data, noun)
    names = {encoder.name: find(encoder.name, frame.columns) for encoder in encoders}
    if missing := [name for name, column in names.items() if column is None]:
        spare = [name for name in frame.columns if name not in names.values()]
        hint = suggest(missing[0], spare)
        if noun == "graph":
            noun, kind, advice = "input", "column", "Give the table the columns of training."
            if data.schema.molecules is None and origin.lines is None:
                advice = "Pass the table of graphs with --graphs."
        elif not data.schema.tabular:
            kind, advice = "attribute", "Predict on data of the kind that it was trained on."
        elif noun == "node" and not frame.width and origin.lines is None:
            kind, advice = "column", "Pass a node table with --nodes."
        else:
            kind, advice = "column", f"Give the {noun} table the columns of training."
        plural = "s" if len(missing) > 1 else ""
        raise InputError(
            f"The model needs the {noun} {kind}{plural} {listed(missing)}, "
            f"which {origin.name} lacks. {hint if hint.endswith('?') else advice}"
        )
    return [e.encode(frame[names[e.name] or e.name], origin) for e in encoders]
