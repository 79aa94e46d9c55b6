"""A target for a node as of a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
import polars as pl

from gkat.data import Dataset, Encoded, Encoder
from gkat.data.dataset import Timeline
from gkat.data.digests import id_digests
from gkat.data.parse.text import spell
from gkat.data.preprocessing.inputs import Input, first_columns
from gkat.data.preprocessing.matrices import side_by_side
from gkat.data.temporal.encoder import rows_until
from gkat.data.temporal.tables import EXAMPLE, Examples
from gkat.errors import InputError
from gkat.tasks.base import IN_TIME, Rows, Task, embedding_columns
from gkat.tasks.baselines import Baseline, Features, feature_models
from gkat.tasks.objective import Objective
from gkat.tasks.temporal.history import History, Nodes


@dataclass(frozen=True, eq=False, repr=False)
class ExampleTask(Task):
    """Every row reads the same `history`, each up to its own time."""

    level, layout, pooled, size_noun = EXAMPLE, IN_TIME, False, "earlier event"
    other_level = "The model predicts for a node as of a time, so it needs --examples."

    history: History
    ends: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, data: Dataset, encoder: Encoder) -> Self:
        if data.schema.target.level != cls.level or not (data.examples and data.timeline):
            raise InputError(cls.other_level)
        encoded = encoder.transform(data)
        history = History.of(data.examples.tables, encoded.tables, data.timeline.dated)
        return cls(data, encoder, encoded, history, data.examples.ends, data.timeline.times)

    @property
    def asked(self) -> Examples:
        assert self.data.examples is not None
        return self.data.examples

    @property
    def timeline(self) -> Timeline:
        assert self.data.timeline is not None
        return self.data.timeline

    def anchors(self, rows: np.ndarray) -> list[Nodes]:
        """The nodes that these rows are about, and then those that they refer to."""
        table, ends = self.history.tables[self.asked.asked], self.ends[:, rows]
        keys = zip(table.spec.keys, table.keys, strict=True)
        parents = [Nodes(key.table, own[ends[0]].astype(np.int64)) for key, own in keys]
        return [*(Nodes(self.asked.asked, own.astype(np.int64)) for own in ends), *parents]

    def graph_for(self, rows: np.ndarray) -> Self:
        return self

    def part_for(self, rows: np.ndarray, known: np.ndarray | None) -> tuple[Self, np.ndarray]:
        own = self.encoded
        encoded = replace(
            own, x=own.x[rows], y=own.y[rows], num_rows=len(rows), num_nodes=len(rows)
        )
        part = replace(self, encoded=encoded, ends=self.ends[:, rows], times=self.times[rows])
        return part, np.arange(len(rows))

    def holders(self, column: Input, rows: np.ndarray | None = None) -> np.ndarray:
        if column.place is None:
            return np.arange(len(self.y)) if rows is None else rows
        if rows is None:
            return np.arange(len(self.history.tables[column.place]))
        seen = rows_until(replace(self.asked, ends=self.ends), rows, self.times[rows].max())
        return seen[column.place]

    @property
    def extent(self) -> int:
        return sum(map(len, self.history.tables))

    def describe(self, objective: Objective) -> str:
        nodes = self.asked.tables[self.asked.asked].spec.name
        return f"{objective.name}: {objective.describe()}, for {nodes} as of a time"

    def describe_inputs(self) -> str:
        each = zip(self.asked.tables, self.encoder.tables, strict=True)
        return ", ".join(f"{len(own.all):,} of {table.spec.name}" for table, own in each)

    def row_ids(self, rows: Rows = slice(None)) -> list[pl.Series]:
        return [own[rows] for own in self.asked.names]

    def row_names(self, rows: np.ndarray) -> pl.Series:
        return self.data.ids.gather(rows) + " at " + spell(self.asked.names[-1].gather(rows))

    def identities(self) -> np.ndarray:
        return id_digests(self.data.ids) ^ self.times.view(np.int64)

    @cached_property
    def sizes(self) -> np.ndarray:
        """Of a link's two nodes, that which has fewer."""
        around, none = self.history.around(self.asked.asked), np.zeros(len(self.times), np.int64)
        each = (sum((r.before(own, self.times)[1] for r in around), none) for own in self.ends)
        return np.min(list(each), axis=0)

    def own_inputs(self, rows: np.ndarray) -> np.ndarray:
        return first_columns(self._features(rows), 0)

    def features(self) -> Features:
        return self._features(np.arange(len(self.y)))

    def baselines(self, adjacency: Any = None) -> dict[str, Baseline]:
        if not self._features(np.arange(1)).shape[1]:
            return {}
        return {"features": lambda labels: feature_models(self.features(), labels)}

    def embedding_table(
        self, embed: Callable[[bool], np.ndarray], level: str | None
    ) -> pl.DataFrame:
        if level not in (None, "node"):
            self._other_embeddings(embed)
        return pl.DataFrame([*self.row_ids(), *embedding_columns(embed(True))])

    def scope(self, row: int, smiles: str | None) -> NoReturn:
        raise InputError("An example is explained by its events, and has no graph of its own.")

    def _features(self, rows: np.ndarray) -> Features:
        encoded: Encoded = self.encoded
        x = encoded.tables[self.asked.asked].x
        return side_by_side(encoded.x[rows], *(x[own] for own in self.ends[:, rows]))

    def _other_embeddings(self, embed: Any) -> NoReturn:
        raise InputError("This model embeds each example. Leave out --level (level in Python).")
