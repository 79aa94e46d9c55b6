"""The tables as lists of each node's events. They are made once, and read as of any time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from gkat.data.ids import by_id
from gkat.data.pairs import pair_keys
from gkat.data.schema import TableSpec
from gkat.data.temporal.encoder import EncodedTable
from gkat.data.temporal.tables import LINKED, NEVER, DatedTable
from gkat.ops.temporal import EventLists, distinct

LAGS = (1, 3, 9)
"""An event's spacing is the time since so many events before it."""
_SCANNED = 64  # events, among which a node's latest partners are sought


class Nodes(NamedTuple):
    table: int
    rows: np.ndarray
    """-1 for none."""


@dataclass(frozen=True, eq=False, repr=False)
class Relation:
    """The rows of a table, by the node that one of its keys names. It is a `Route`."""

    table: int
    owner: int
    lists: EventLists
    onward: Sequence[tuple[int, np.ndarray]]
    whole_days: bool
    instant: float
    """Added to a duration before its logarithm is taken."""

    def before(self, nodes: np.ndarray, until: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.lists.before(nodes, np.floor(until) if self.whole_days else until)

    def partners(self, end: int, nodes: np.ndarray, until: np.ndarray, most: int) -> np.ndarray:
        """[Q, most]: the latest nodes at one of the `onward` ends, then -1."""
        ends, counts = self.before(nodes, until)
        return distinct(self.onward[end][1], ends, counts.clip(max=_SCANNED), most)

    def log(self, durations: np.ndarray) -> np.ndarray:
        """NaN for one that is endless."""
        return np.log(np.where(np.isfinite(durations), durations, np.nan) + self.instant)

    @cached_property
    def spacing(self) -> np.ndarray:
        """[entries, LAGS] logarithms."""
        (ptr, time, _), out = self.lists, np.full((len(self.lists.time), len(LAGS)), np.nan, "f4")
        place = np.arange(len(time)) - ptr[:-1].repeat(np.diff(ptr))
        with np.errstate(invalid="ignore"):
            for column, lag in zip(out.T, LAGS, strict=True):
                column[lag:] = self.log(
                    np.where(place[lag:] < lag, np.nan, time[lag:] - time[:-lag])
                )
        return out

    @cached_property
    def firsts(self) -> list[np.ndarray]:
        """For each onward end, how many entries before each were a node's first with a partner."""
        ptr, sums = self.lists.ptr, []
        owners = np.arange(len(ptr) - 1).repeat(np.diff(ptr))
        for _, partners in self.onward:
            new = pl.Series(owners << 32 | partners + 1).is_first_distinct().to_numpy()
            sums.append(np.concatenate([[0], (new & (partners >= 0)).cumsum()]).astype(np.int32))
        return sums


@dataclass(frozen=True, eq=False, repr=False)
class History:
    tables: Sequence[DatedTable]
    orders: Sequence[np.ndarray]
    """Each table's rows by time. Those that are left out are not among them."""
    dated: bool

    @staticmethod
    def of(tables: Sequence[DatedTable], encoded: Sequence[EncodedTable], dated: bool) -> "History":
        """Rows of one time go by their nodes and values, so the file's order does not count."""
        ranks = [
            _fingerprints(x) if table.ids is None else np.argsort(by_id(table.ids))
            for table, (x, *_) in zip(tables, encoded, strict=True)
        ]
        orders = []
        for table, rank in zip(tables, ranks, strict=True):
            keys = zip(table.spec.keys, table.keys, strict=True)
            by = [table.time, *(np.append(ranks[key.table], -1)[rows] for key, rows in keys), rank]
            frame = pl.DataFrame({str(i): own for i, own in enumerate(by)})
            order = frame.select(pl.arg_sort_by(frame.columns)).to_numpy()[:, 0].astype(np.int32)
            orders.append(order[table.time[order] < NEVER])
        return History(tables, orders, dated)

    @cached_property
    def relations(self) -> list[Relation]:
        """One for each key, in the order of `relations_in`."""
        specs, relations = [table.spec for table in self.tables], []
        for table, key, ends in relations_in(specs):
            own, owner = self.tables[table], specs[table].keys[key].table
            lists = EventLists.of(
                own.keys[key], own.time, self.orders[table], len(self.tables[owner])
            )
            onward = [
                (kind, lists.event if end is None else own.keys[end][lists.event].astype(np.int32))
                for kind, end in ends
            ]
            relations.append(self._relation(table, owner, lists, onward))
        return relations

    def around(self, table: int) -> list[Relation]:
        return [own for own in self.relations if own.owner == table]

    def of_pairs(self, ends: np.ndarray) -> tuple[Relation, np.ndarray]:
        """The links by their source and target together, and these pairs as its nodes."""
        relation, known = self._pairs
        keys = pair_keys(ends, len(self.tables[0]), ordered=True)
        places = known.searchsorted(keys)
        return relation, np.where(np.append(known, -1)[places] == keys, places, -1)

    def without(self, table: int, rows: np.ndarray) -> "History":
        orders = list(self.orders)
        orders[table] = orders[table][~np.isin(orders[table], rows)]
        return replace(self, orders=orders)

    @cached_property
    def _pairs(self) -> tuple[Relation, np.ndarray]:
        links = self.tables[LINKED]
        keys = pair_keys(np.stack(links.keys), len(self.tables[0]), ordered=True)
        known, pair = np.unique(keys, return_inverse=True)
        lists = EventLists.of(pair, links.time, self.orders[LINKED], max(len(known), 1))
        return self._relation(LINKED, -1, lists, []), known

    def _relation(
        self, table: int, owner: int, lists: EventLists, onward: list[tuple[int, np.ndarray]]
    ) -> Relation:
        whole_days = self.tables[table].spec.whole_days
        return Relation(table, owner, lists, onward, whole_days, instant(self.dated))


def instant(dated: bool) -> float:
    return 1 / 86_400 if dated else 1e-3


def relations_in(specs: Sequence[TableSpec]) -> list[tuple[int, int, list[tuple[int, int | None]]]]:
    """Each key's table and place, and the other ends of its rows as a node type and a key. A row
    that is itself referred to is an end too, with None for a key. Stored models need the order."""
    referred, found = {key.table for spec in specs for key in spec.keys}, []
    for table, spec in enumerate(specs):
        for place in range(len(spec.keys)):
            ends: list[tuple[int, int | None]] = [(k.table, i) for i, k in enumerate(spec.keys)]
            del ends[place]
            found.append((table, place, ends + [(table, None)] * (table in referred)))
    return found


def _fingerprints(x: np.ndarray) -> np.ndarray:
    out = np.zeros(len(x))
    for place, column in enumerate(x.T):
        out += column * np.sqrt(place + np.pi)
    return out
