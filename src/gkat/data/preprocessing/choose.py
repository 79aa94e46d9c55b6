"""Deciding what each column is, and whether the model gets it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.names import ID_LIKE
from gkat.data.origin import Origin
from gkat.data.parse.dates import looks_like_dates, parse_dates
from gkat.data.parse.numbers import infer_numbers, parse_booleans
from gkat.data.parse.text import as_text
from gkat.data.preprocessing.columns import Boolean, Category, Column, Date, Number
from gkat.notes import note
from gkat.words import shown

# With fewer rows than this, a pattern in a column may be chance.
_ENOUGH = 20
# One-hot columns are dense, and a graph has many more edges than nodes.
_CATEGORIES, _EDGE_CATEGORIES = 128, 32


@dataclass(frozen=True, eq=False)
class Parsed:
    kind: Literal["number", "date", "boolean", "text"]
    values: pl.Series
    """Null where missing."""
    day_first: bool | None = None


def parse_column(column: pl.Series, origin: Origin) -> Parsed:
    """What a column holds, whatever the model will make of it."""
    if (values := infer_numbers(column, origin)) is not None:
        return Parsed("number", values)
    if looks_like_dates(column):
        values, day_first = parse_dates(column, origin)
        return Parsed("date" if values.null_count() < len(values) else "text", values, day_first)
    flags, bad = parse_booleans(column)
    # A column of only F, or of N and NA, is a category that looks like a boolean.
    if not bad.any() and flags.drop_nulls().n_unique() == 2:
        return Parsed("boolean", flags)
    return Parsed("text", as_text(column))


@dataclass(frozen=True, eq=False)
class Chooser:
    """Picks the inputs among the columns of the node, the edge or the graph table."""

    table: str
    frame: pl.DataFrame
    origin: Origin
    labels: Mapping[str, pl.Series] = field(default_factory=dict)
    """Each target as it was given, null outside the training rows."""
    copies: int = 1
    """How often each input row stands in a column: an undirected edge stands twice."""

    @classmethod
    def for_tables(cls, data: Dataset, labels: Mapping[str, pl.Series]) -> list["Chooser"]:
        nodes, edges, graphs = data.nodes, data.edges.merged, data.graphs
        choosers = [
            cls("node", nodes.columns, nodes.origin, labels if data.rows is nodes else {}),
            cls("edge", edges.columns, edges.origin, copies=1 if data.directed else 2),
        ]
        if graphs is not None and graphs.columns.width:
            rows = np.unique(graphs.batch)  # those that have nodes
            labels = {name: column.gather(rows) for name, column in labels.items()}
            choosers.append(cls("graph", graphs.columns[rows], graphs.origin.take(rows), labels))
        return choosers

    def choose_all(self) -> list[Column]:
        # By name, so that the order of a file's columns does not change the model.
        chosen = (self.choose(self.frame[n]) for n in sorted(self.frame.columns, key=str.casefold))
        return [column for column in chosen if column is not None]

    def choose(self, column: pl.Series) -> Column | None:
        name, parsed = column.name, parse_column(column, self.origin)
        subject = f"{'Edge column' if self.table == 'edge' else 'Column'} {shown(name)}"
        if reason := self.useless(column, parsed):
            note(f"{subject} is left out: {reason}.", table=self.table, column=name, reason=reason)
            return None
        if parsed.kind == "number" and not ID_LIKE.search(name):
            return Number.fit(name, parsed.values.to_numpy())
        if parsed.kind == "date":
            return Date.fit(name, parsed.values.to_numpy(), parsed.day_first)
        most = _EDGE_CATEGORIES if self.table == "edge" else _CATEGORIES
        return Boolean(name) if parsed.kind == "boolean" else Category.fit(column, subject, most)

    def useless(self, column: pl.Series, parsed: Parsed) -> str | None:
        """Why the model should not get the column."""
        values, numeric, text = parsed.values, parsed.kind == "number", parsed.kind == "text"
        known = values.drop_nulls()
        rows, distinct = len(known) / self.copies, known.n_unique()
        if distinct == 0:
            return "it is empty"
        # One value beside missing ones is a tick box, and says something.
        if distinct == 1 and len(known) == len(values):
            return "it has the same value in every row"
        for target, labels in self.labels.items():
            if _is_copy(column, values, labels):
                return f"it is a copy of the target {shown(target)} in the training rows"
        if column.dtype == pl.Categorical or distinct == 1:
            return None
        varied = distinct > max(_ENOUGH, rows / 2) or (distinct >= rows and distinct > 2)
        if varied and ID_LIKE.search(column.name) and (numeric or text):
            return "it looks like an id"
        if varied and text:
            return f"with {distinct:,} distinct values it looks like an id or free text"
        if numeric and distinct >= max(rows, _ENOUGH):
            numbers = known.to_numpy()
            consecutive = np.ptp(numbers) + 1 == distinct and not (numbers % 1).any()
            if consecutive and numbers.min() in (0, 1):
                return "it looks like a row number"
        return None


def _is_copy(column: pl.Series, values: pl.Series, labels: pl.Series) -> bool:
    """Whether a column is the target again: as it is, renamed class by class, or rescaled."""
    cells = {"given": as_text(column), "value": values, "label": as_text(labels)}
    pairs = pl.DataFrame(cells).drop_nulls()
    classes = pairs["label"].n_unique()
    if classes < 2 or 2 * pairs.height < len(labels) - labels.null_count():
        return False
    if (pairs["given"] == pairs["label"]).all():
        return True
    if pairs.height < _ENOUGH:
        return False
    if 4 * classes <= pairs.height:
        return pairs["value"].n_unique() == classes == pairs.select("value", "label").n_unique()
    numbers = pairs["label"].cast(pl.Float64, strict=False)
    if numbers.has_nulls() or not values.dtype.is_numeric():
        return False
    match = pairs.select(pl.corr("value", pl.lit(numbers))).item()
    return match is not None and abs(match) > 1 - 1e-9
