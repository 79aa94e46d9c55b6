"""The `Task` interface: what an example is, what it may see, and how its result is laid out."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
import torch

from gkat.data import Dataset, Encoded, Encoder, Target
from gkat.data.digests import id_digests, row_digests
from gkat.data.names import unused
from gkat.data.preprocessing.by_time import blank_later
from gkat.data.preprocessing.inputs import Input
from gkat.errors import InputError
from gkat.notes import collect_notes
from gkat.tasks.baselines import Baseline, Features, feature_models
from gkat.tasks.censored import CensoredRegression
from gkat.tasks.classification import Classification
from gkat.tasks.objective import Objective, Objectives
from gkat.tasks.regression import Regression
from gkat.words import counted, shown

ONE_GRAPH, MANY_GRAPHS, PAIRS, IN_TIME = "one graph", "many graphs", "pairs", "data in time"
"""The layouts: an example is a node of one graph, a graph of its own, two nodes of one, or nodes as
of a time."""
PART_NAMES = [None, "train", "val", "test"]
"""From UNUSED on."""
Rows = slice | np.ndarray
OBJECTIVES = {kind.kind: kind for kind in (Classification, Regression)}


def objectives_of(targets: Sequence[Target]) -> Objectives:
    return Objectives(
        [(CensoredRegression if t.censored else OBJECTIVES[t.kind])(t) for t in targets]
    )


class Scope(NamedTuple):
    """The part of the data that one example's prediction rests on."""

    task: "Task"
    row: int
    """The example's row in that task."""
    names: pl.DataFrame
    """What each of its nodes is called."""
    centre: int | None
    """The node from which distances are counted, if the example has one."""
    subject: str
    """What the example is, such as a molecule."""


@dataclass(frozen=True, eq=False, repr=False)
class Task(ABC):
    """Data with the examples to predict in it. A row is an example's number."""

    level: ClassVar[str]
    layout: ClassVar[str]
    """Loaders and default hyperparameters follow this, so a new level needs no new ones."""
    pooled: ClassVar[bool]
    """Whether a network's head reads whole graphs."""
    other_level: ClassVar[str]
    """The error for data of another level."""
    size_noun: ClassVar[str] = "neighbour"

    data: Dataset
    encoder: Encoder
    encoded: Encoded

    @classmethod
    def of(cls, data: Dataset, encoder: Encoder) -> Self:
        # The encoder has better advice where only one of the two is of molecules.
        alike = bool(data.schema.molecules) == bool(encoder.schema.molecules)
        if alike and data.schema.target.level != cls.level:
            raise InputError(cls.other_level)
        return cls(data, encoder, encoder.transform(data))

    @cached_property
    def objectives(self) -> Objectives:
        return objectives_of(self.encoder.targets)

    @property
    def y(self) -> np.ndarray:
        return self.encoded.y

    def for_training(self, split: np.ndarray, seed: int) -> tuple[Self, np.ndarray]:
        """The examples to learn from and their split, given the split of the data's rows."""
        return self, split

    def describe(self, objective: Objective) -> str:
        return f"{objective.name}: {self.level} {objective.describe()}"

    def describe_inputs(self) -> str:
        encoder = self.encoder
        return f"{counted(encoder.node_width, 'value')} a node, {encoder.edge_width:,} an edge"

    def part_sizes(self, split: np.ndarray) -> list[int]:
        """How much there is to train, validate and test on, given the split of the data's rows."""
        return np.bincount(
            split[(split >= 0) & ~np.isnan(self.y).all(axis=1)], minlength=3
        ).tolist()

    def row_ids(self, rows: Rows = slice(None)) -> list[pl.Series]:
        """The first columns of a table of predictions."""
        return [self.data.ids[rows]]

    def row_names(self, rows: np.ndarray) -> pl.Series:
        """For a person to read."""
        return self.data.keys.gather(rows)

    def label_keys(self) -> pl.Series:
        """What finds each row again in other data."""
        return self.data.keys

    def identities(self) -> np.ndarray:
        """A number for each row, by which a run knows that it has learnt from it."""
        if (knn := self.encoder.schema.knn) and knn.numbered:
            return row_digests(self.encoded.x)
        return id_digests(self.label_keys())

    @property
    @abstractmethod
    def sizes(self) -> np.ndarray:
        """What `size_noun` counts, for each row."""

    def own_inputs(self, rows: np.ndarray) -> np.ndarray:
        """A few encoded inputs of these rows themselves, if they have any."""
        return np.zeros((len(rows), 0))

    @property
    def extent(self) -> int:
        """The nodes and edges that a few rows may rest on."""
        data = self.encoded
        return data.num_nodes + data.edge_index.shape[1] if data.batch is None else 0

    def holders(self, column: Input, rows: np.ndarray | None = None) -> np.ndarray:
        """The nodes or edges that have an input. Given `rows`, those that belong to these if any
        do, and of a graph's own input one node each."""
        holders, batch = column.holders(self.data, self.encoded), self.encoded.batch
        if rows is None:
            return holders
        chosen = np.zeros(len(self.y), bool)
        chosen[rows] = True
        if column.table == self.encoder.schema.target.table and batch is None:
            return holders[chosen[holders]] if chosen[holders].any() else holders
        if batch is not None and column.table != "edge":
            holders = holders[chosen[batch[holders]]]
            if column.table == "graph":
                return holders[np.unique(batch[holders], return_index=True)[1]]
        return holders

    def with_inputs(self, encoded: Encoded) -> Self:
        return replace(self, encoded=encoded)

    def part_for(self, rows: np.ndarray, known: np.ndarray | None) -> tuple[Self, np.ndarray]:
        """A task that gives these sorted rows the same answers for less work, and their rows."""
        return self, rows

    def split_table(self, split: np.ndarray) -> pl.DataFrame:
        """split.csv."""
        columns = [*self.row_ids(), *self.data.targets]
        names = pl.Series(unused("split", [own.name for own in columns]), PART_NAMES, pl.String)
        columns.insert(len(self.row_ids()), names.gather(split + 1))
        types = self.data.row_tables
        return pl.DataFrame(columns if types is None else [*columns, types])

    def examples(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where in the encoded data a model answers for these rows, and their labels."""
        return rows, self.y[rows]

    def graph_for(self, rows: np.ndarray) -> Self:
        """The task as these rows may see it: under a split by time, without anything later."""
        earlier = self.data.as_of(rows)
        # No graph affects another, so there only later edges matter.
        if earlier is self.data or (self.data.graphs and earlier.edges is self.data.edges):
            return self
        with collect_notes():  # They were made for the whole data already.
            encoded = self.encoder.with_edges(self.encoded, earlier)
        if earlier.later is not None:
            encoded = replace(encoded, x=blank_later(encoded.x, earlier.later))
        return replace(self, encoded=encoded)

    def prediction_table(
        self,
        predictions: Sequence[np.ndarray],
        spreads: Sequence[np.ndarray] | None = None,
        rows: Rows = slice(None),
        more: Sequence[Sequence[pl.Series]] = (),
    ) -> pl.DataFrame:
        """predictions.csv, for predictions of these `rows`. An unreadable row has only its id,
        and a node has nothing for a target that its type lacks.

        `more` has each target's further columns, which replace any of the same name.
        """
        data, columns = self.data, []
        for i, objective in enumerate(self.objectives):
            own = objective.columns(predictions[i])
            if spreads is not None:
                own.append(pl.Series(f"{objective.name}_std", spreads[i]))
            own = list({c.name: c for c in (*own, *(more[i] if more else ()))}.values())
            columns += self.where_targeted(objective.name, own, rows)
        columns = [*self.row_ids(rows), *self._blanked(columns, rows)]
        name, uses = Counter(column.name for column in columns).most_common(1)[0]
        if uses > 1:
            raise InputError(
                f"Two columns of the predictions would be called {name!r}. "
                "Rename the id column or the target."
            )
        table = pl.DataFrame(columns)
        return table if data.row_tables is None else table.with_columns(data.row_tables[rows])

    def targeted(self, rows: Rows = slice(None)) -> np.ndarray:
        """Whether each row is of a type that has any target."""
        lacking = np.zeros((len(self.objectives), self.data.num_rows), bool)[:, rows]
        names = [objective.name for objective in self.objectives]
        for own in self.encoder.untargeted:
            lacking[names.index(own.target)] |= own.rows(self.data)[rows]
        return np.asarray(~lacking.all(axis=0))

    def where_targeted(
        self, target: str, columns: list[pl.Series], rows: Rows = slice(None)
    ) -> list[pl.Series]:
        """The columns, empty for the node types that do not have this target."""
        for own in self.encoder.untargeted:
            if own.target == target:
                empty = pl.Series(own.rows(self.data)[rows])
                columns = [column.set(empty, None) for column in columns]
        return columns

    def check_columns(self, spread: bool) -> None:
        """A clash of names in the predictions should not wait for the end of training."""
        none = self.objectives.decode(torch.zeros(0, self.objectives.width))
        self.prediction_table(none, [np.zeros(0)] * len(none) if spread else None, slice(0))

    def embedding_table(
        self, embed: Callable[[bool], np.ndarray], level: str | None
    ) -> pl.DataFrame:
        """`embed(pool)` gives the hidden states of the examples or, without `pool`, the nodes."""
        if level not in (None, "node", "graph"):
            raise InputError(f"level is node or graph, not {level!r}.")
        if level in (None, self.level):
            rows, table = slice(None), pl.DataFrame(self._blanked(embedding_columns(embed(True))))
        else:
            rows, table = self._other_embeddings(embed)
        if (keys := self.data.keys).name in table.columns:
            raise InputError(
                f"Two columns of the embeddings would be called {shown(keys.name)}. "
                "Rename the id column."
            )
        return pl.DataFrame([keys[rows], *table])

    @abstractmethod
    def _other_embeddings(self, embed: Callable[[bool], np.ndarray]) -> tuple[Any, pl.DataFrame]:
        """At the level that is not the task's: each line's row, and the table but for the ids."""

    @abstractmethod
    def features(self) -> Features:
        """A row for each example, for a model that sees no edges."""

    def baselines(self, adjacency: Any = None) -> dict[str, Baseline]:
        """Those that suit it. A graph on disk brings its own `normalised_adjacency`."""
        if not self.encoded.x.shape[1]:
            return {}
        return {"features": partial(feature_models, self.features())}

    @abstractmethod
    def scope(self, row: int, smiles: str | None) -> Scope:
        """For an explanation. A molecule's atoms are numbered as `smiles` spells it."""

    def _blanked(self, columns: Iterable[pl.Series], rows: Rows = slice(None)) -> list[pl.Series]:
        if self.data.unreadable is None:
            return list(columns)
        return [column.set(pl.Series(self.data.unreadable[rows]), None) for column in columns]


def embedding_columns(states: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(states, [f"embedding_{i}" for i in range(states.shape[1])], orient="row")
