"""What the tasks about pairs share: each pair is answered on a view that does not give it away."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np
import polars as pl

from gkat.data import Dataset, Encoded, Encoder
from gkat.data.ids import by_id
from gkat.data.pairs import PairTable
from gkat.data.preprocessing.inputs import first_columns
from gkat.data.preprocessing.matrices import side_by_side
from gkat.errors import InputError
from gkat.ops.pairs import Meeting
from gkat.tasks.base import PAIRS, Rows, Task, embedding_columns
from gkat.tasks.baselines import Features
from gkat.tasks.pairs.embeddings import dots
from gkat.tasks.pairs.graph import Domain, PairGraph, by_steps

CHUNK = 100_000
"""The most pairs of a view."""


@dataclass(frozen=True, eq=False, repr=False)
class View:
    graph: PairGraph
    rows: np.ndarray
    pairs: np.ndarray
    labels: "Shown | None" = None

    @cached_property
    def walked(self) -> Meeting:
        return self.graph.walked(self.pairs)

    @cached_property
    def by_steps(self) -> np.ndarray:
        return by_steps(self.walked)

    @cached_property
    def spectral(self) -> np.ndarray:
        """The two nodes' product under each of the spectrum's filters."""
        spectrum = self.graph.spectrum
        return dots(spectrum.vectors, spectrum.vectors, self.pairs, spectrum.filters())


class Shown(NamedTuple):
    """The labelled edges that a view is shown."""

    pairs: np.ndarray
    y: np.ndarray


class Whole(NamedTuple):
    """All the data, with the nodes in the order of their ids. The task's own rows come first."""

    graph: PairGraph
    time: np.ndarray
    """[rows], NaN for one that has always been there."""
    nodes: np.ndarray
    """The row of the node table that stands at each place."""
    places: np.ndarray

    @staticmethod
    def of(data: Dataset, encoder: Encoder, encoded: Encoded, ordered: bool) -> "Whole":
        assert data.pairs is not None
        tables, context = [data.pairs.edges, *data.pairs.others], encoder.schema.target.context
        nodes = by_id(data.node_keys)
        places, sizes = np.argsort(nodes), list(map(len, tables))
        numbers = {name: number for number, name in enumerate(context, 1)}
        kinds = [0, *(numbers.get(table.relation, len(context) + 1) for table in tables[1:])]

        def joined(name: str, default: float) -> np.ndarray:
            each = (getattr(table, name) for table in tables)
            parts = zip(each, sizes, strict=True)
            return np.concatenate([np.full(n, default) if own is None else own for own, n in parts])

        graph = PairGraph(
            places[np.hstack([table.index for table in tables])],
            joined("weight", 1.0) if encoder.weighted else None,
            np.repeat(kinds, sizes).astype(np.int8),
            encoded.x[nodes],
            Domain(data.pairs.sides[:, nodes], ordered, encoder.schema.target.either_way),
        )
        return Whole(graph, joined("time", np.nan), nodes, places)

    def seen(self, own: np.ndarray, until: float = np.inf) -> PairGraph:
        """With these of the task's own rows, and without any row that is later than `until`."""
        rows = np.pad(own, (0, len(self.time) - len(own)), constant_values=True)
        return self.graph.only(rows & ~(self.time > until))


@dataclass(frozen=True, eq=False, repr=False)
class PairTask(Task):
    layout, pooled = PAIRS, False
    other_level = "The model predicts for pairs of nodes, so it needs one graph and its edges."
    labelled_edges: ClassVar[bool] = False
    """Whether a model may be shown the labels of other edges."""

    whole: Whole
    given: Sequence[View] | None = None
    """The views of a task that has no other rows than theirs."""

    @classmethod
    def of(cls, data: Dataset, encoder: Encoder) -> Self:
        if data.schema.target.level != cls.level:
            raise InputError(cls.other_level)
        encoded, schema = encoder.transform(data), encoder.schema
        ordered = cls.labelled_edges or schema.directed or schema.target.two_sets
        return cls(data, encoder, encoded, Whole.of(data, encoder, encoded, ordered))

    @property
    def table(self) -> PairTable:
        assert self.data.pairs is not None
        return self.data.pairs

    @property
    @abstractmethod
    def pairs(self) -> np.ndarray:
        """[2, rows], by the nodes' places."""

    def views(self, known: np.ndarray | None, rows: np.ndarray) -> Iterator[View]:
        """Each of the `rows` is in one. Those of a graph follow each other."""
        return self._views(known, rows) if self.given is None else iter(self.given)

    @abstractmethod
    def _views(self, known: np.ndarray | None, rows: np.ndarray) -> Iterator[View]: ...

    def part_for(self, rows: np.ndarray, known: np.ndarray | None) -> tuple[Self, np.ndarray]:
        views = [replace(v, rows=rows.searchsorted(v.rows)) for v in self.views(known, rows)]
        attr = None if self.encoded.edge_attr is None else self.encoded.edge_attr[rows]
        encoded = replace(self.encoded, y=self.y[rows], edge_attr=attr, num_rows=len(rows))
        return replace(self, encoded=encoded, given=views), np.arange(len(rows))

    def with_inputs(self, encoded: Encoded) -> Self:
        """For a task that `part_for` gave."""
        if encoded.x is self.encoded.x:
            return replace(self, encoded=encoded)
        x = encoded.x[self.whole.nodes]
        views = [replace(view, graph=view.graph.with_features(x)) for view in self.given or ()]
        whole = self.whole._replace(graph=replace(self.whole.graph, x=x))
        return replace(self, encoded=encoded, whole=whole, given=views)

    @abstractmethod
    def about(self, pair: np.ndarray) -> tuple[Self, int, list[str]]:
        """For an explanation of a [2, 1] pair: a task, its row there, and any remarks."""

    @cached_property
    def graph(self) -> PairGraph:
        """With every edge."""
        return self.whole.seen(self.table.linked)

    def graph_for(self, rows: np.ndarray) -> Self:
        return self

    def row_ids(self, rows: Rows = slice(None)) -> list[pl.Series]:
        ids = (self.data.nodes.ids.gather(self.whole.nodes[own]) for own in self.pairs[:, rows])
        return list(map(pl.Series.alias, ids, self.table.names))

    @cached_property
    def sizes(self) -> np.ndarray:
        """Of the node that has fewer."""
        return self.graph.degree[self.pairs].min(axis=0)

    def own_inputs(self, rows: np.ndarray) -> np.ndarray:
        attr = self.encoded.edge_attr
        return super().own_inputs(rows) if attr is None else first_columns(attr[rows], 0)

    def features(self) -> Features:
        x, attr = self.whole.graph.x, self.encoded.edge_attr
        return side_by_side(*(x[side] for side in self.pairs), *([] if attr is None else [attr]))

    def embedding_table(
        self, embed: Callable[[bool], np.ndarray], level: str | None
    ) -> pl.DataFrame:
        if level not in (None, "node"):
            self._other_embeddings(embed)
        return pl.DataFrame([self.table.nodes, *embedding_columns(embed(False)[self.whole.places])])

    def scope(self, row: int, smiles: str | None) -> NoReturn:
        raise InputError("The model predicts for pairs. Name two nodes with --pair.")

    def _other_embeddings(self, embed: Any) -> NoReturn:
        raise InputError("A model of pairs embeds nodes. Leave out --level (level in Python).")


def in_chunks(rows: np.ndarray, size: int = CHUNK) -> Iterator[np.ndarray]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
