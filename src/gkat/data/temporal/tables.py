"""Tables whose rows each have a time, and refer to each other by foreign keys."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from gkat.data.ids import rows_of
from gkat.data.origin import Origin
from gkat.data.schema import TableSpec
from gkat.words import counted

EXAMPLE, INTERACTION = "example", "interaction"
"""The levels: a node as of a time, and a link at a time."""
ALWAYS, NEVER = -np.inf, np.inf
LINKED = 1
"""For links in time, the table of the links. It follows that of the nodes."""

_TICKS = 8.64e9  # a day's; float64 resolves little more


@dataclass(frozen=True, eq=False)
class DatedTable:
    spec: TableSpec
    time: np.ndarray
    """When each row came: ALWAYS if it is undated, and NEVER if it is left out."""
    keys: Sequence[np.ndarray] = ()
    """For each of the spec's: the row that each row refers to, or -1."""
    ids: pl.Series | None = None
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The spec's inputs, each named `table.column`."""
    origin: Origin = field(default_factory=Origin)

    def __len__(self) -> int:
        return len(self.time)


@dataclass(frozen=True, eq=False)
class Examples:
    tables: Sequence[DatedTable]
    asked: int
    """The table of the nodes that the rows are about."""
    ends: np.ndarray
    """[1 or 2, rows]: the node that each row is about, or a link's source and target."""
    names: Sequence[pl.Series]
    """The first columns of a table of predictions: the ids and the time, as they were given."""
    labels: pl.DataFrame | None = None
    """Those that the last table holds, as `dated_labels` gives them."""

    def describe(self) -> str:
        nodes, events = nodes_and_events(self.tables)
        rows = f", {counted(self.ends.shape[1], 'example')}" if len(self.ends) == 1 else ""
        return f"{counted(nodes, 'node')}, {counted(events, 'event')}{rows}"

    def with_labels(self, labels: pl.DataFrame, delay: float) -> "Examples":
        """Each becomes an event of its node, at the time from which it is known."""
        *others, old = self.tables
        ids = others[self.asked].ids
        assert ids is not None
        nodes = rows_of([labels.to_series(0)], ids)[0]
        time = np.where(nodes < 0, NEVER, on_ticks(labels.to_series(1).to_numpy() + delay))
        columns = qualified(old.spec.name, labels.get_columns()[2:])
        table = DatedTable(old.spec, time, [nodes], None, columns, Origin("the known labels"))
        return replace(self, tables=[*others, table], labels=labels)


def nodes_and_events(tables: Sequence[DatedTable]) -> tuple[int, int]:
    """How many there are. Labels are neither."""
    nodes = sum(len(own) for own in tables if own.spec.role in ("nodes", "ids"))
    return nodes, sum(len(own) for own in tables if own.spec.role == "edges")


def dated_labels(ids: pl.Series, times: np.ndarray, targets: Sequence[pl.Series]) -> pl.DataFrame:
    """The id, the time, and the targets as text."""
    values = [own.alias(f" {own.name}") for own in targets]  # A target may have any name.
    return pl.DataFrame([ids.alias("id"), pl.Series("time", times), *values])


def qualified(table: str, columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([own.alias(f"{table}.{own.name.strip()}") for own in columns])


def on_ticks(days: np.ndarray) -> np.ndarray:
    """So that one moment is one number, whether it came as text, as Unix time or as a sum."""
    return np.where(np.abs(days) < 2**53 / _TICKS, np.round(days * _TICKS) / _TICKS, days)
