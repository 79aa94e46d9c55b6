"""Deciding what each column is, and whether the model gets it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.edges import has_several
from gkat.data.names import ID_LIKE
from gkat.data.origin import Origin
from gkat.data.parse.dates import is_one_date, looks_like_dates, parse_dates
from gkat.data.parse.numbers import ENOUGH, infer_numbers, parse_booleans
from gkat.data.parse.odd_dates import may_be_serials, serial_date
from gkat.data.parse.text import as_text
from gkat.data.parse.vectors import parse_vectors, vector_width
from gkat.data.preprocessing.columns import (
    Boolean,
    Category,
    Column,
    Date,
    Number,
    Relations,
    Vector,
)
from gkat.data.preprocessing.texts import Sentences, Text, usual_words
from gkat.data.split_columns import may_be_split, resembles_split
from gkat.errors import InputError
from gkat.notes import note
from gkat.words import shown

# One-hot columns are dense, and a graph has many more edges than nodes.
_CATEGORIES, _EDGE_CATEGORIES = 128, 32
_FREE_TEXT = "it looks like an id or free text"


@dataclass(frozen=True, eq=False)
class Parsed:
    kind: Literal["number", "date", "boolean", "text"]
    values: pl.Series
    """Null where missing."""
    day_first: bool | None = None
    fault: InputError | None = None
    """Why a cell cannot be read, which matters only if the column is used."""


def parse_column(column: pl.Series, origin: Origin) -> Parsed:
    """What a column holds, whatever the model will make of it."""
    try:
        return _parse(column, origin)
    except InputError as fault:
        if not looks_like_dates(column):
            return Parsed("number", column.cast(pl.Float64, strict=False), fault=fault)
        harmless = ID_LIKE.search(column.name) or is_one_date(column)
        return Parsed("text", as_text(column), fault=None if harmless else fault)


def _parse(column: pl.Series, origin: Origin) -> Parsed:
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
    text_model: str | None = None
    rare: bool = True
    """Whether trees are given the categories that a network counts as one."""

    @classmethod
    def for_tables(cls, data: Dataset, labels: Mapping[str, pl.Series]) -> list["Chooser"]:
        nodes, edges, graphs = data.nodes, data.edge_rows, data.graphs
        copies = 1 if data.directed or data.pairs else 2
        choosers = [
            cls("node", nodes.columns, nodes.origin, labels if data.rows is nodes else {}),
            cls("edge", edges.columns, edges.origin, labels if data.pairs else {}, copies),
        ]
        if graphs is not None and graphs.columns.width:
            rows = np.unique(graphs.batch)  # those that have nodes
            labels = {name: column.gather(rows) for name, column in labels.items()}
            choosers.append(cls("graph", graphs.columns[rows], graphs.origin.take(rows), labels))
        return [replace(own, text_model=data.schema.text_model) for own in choosers]

    def choose_all(self) -> list[Column]:
        # By name, so that the order of a file's columns does not change the model.
        chosen = (self.choose(self.frame[n]) for n in sorted(self.frame.columns, key=str.casefold))
        inputs = list(filter(None, chosen))
        # Many categories that are phrases are text as well.
        many = [own.name for own in inputs if isinstance(own, Category) and own.other]
        return [*inputs, *filter(None, (self._text(self.frame[name], 4) for name in many))]

    def choose(self, column: pl.Series) -> Column | None:
        name, parsed = column.name, parse_column(column, self.origin)
        subject = f"{'Edge column' if self.table == 'edge' else 'Column'} {shown(name)}"
        if has_several(column):
            return Relations.fit(column, subject, _EDGE_CATEGORIES)
        reason = self.useless(column, parsed)
        if reason and reason.endswith(_FREE_TEXT) and (width := vector_width(column)):
            note(f"{subject} is read as {width:,} numbers a cell.")
            return Vector.fit(name, parse_vectors(column, width, self.origin))
        if (
            reason
            and reason.endswith(_FREE_TEXT)
            and not parsed.fault
            and (text := self._text(column, 2))
        ):
            return text
        if reason:
            note(f"{subject} is left out: {reason}.", table=self.table, column=name, reason=reason)
            return None
        if parsed.fault is not None:
            raise parsed.fault
        if may_be_split(column):
            note(
                f"{subject} is an input, but it may be a split. If it is, write train, val and "
                "test in it."
            )
        if parsed.kind == "number" and not ID_LIKE.search(name):
            _note_serials(subject, name, parsed.values)
            return Number.fit(name, parsed.values.to_numpy())
        if parsed.kind == "date":
            return Date.fit(name, parsed.values.to_numpy(), parsed.day_first, subject)
        most = _EDGE_CATEGORIES if self.table == "edge" else _CATEGORIES
        if parsed.kind == "boolean":
            return Boolean(name)
        return Category.fit(column, subject, most, rare=self.rare and self.table != "edge")

    def _text(self, column: pl.Series, words: int) -> Column | None:
        """If the usual cell has at least so many words."""
        if self.table == "edge" or usual_words(column) < words:
            return None
        name, model = column.name, self.text_model
        if text := Sentences.fit(name, model) if model else Text.fit(column):
            how = f"by {shown(model)}" if model else "as words and pairs of words"
            note(f"Column {shown(name)} is free text, and is read {how}.")
        return text

    def useless(self, column: pl.Series, parsed: Parsed) -> str | None:
        """Why the model should not get the column."""
        values, numeric, text = parsed.values, parsed.kind == "number", parsed.kind == "text"
        if parsed.fault is not None:  # Too little is known of its values to say more.
            return self._copied(column, values)
        known = values.drop_nulls()
        rows, distinct = len(known) / self.copies, known.n_unique()
        if distinct == 0:
            return "it is empty"
        # One value beside missing ones is a tick box, and says something.
        if distinct == 1 and len(known) == len(values):
            return "it has the same value in every row"
        if reason := self._copied(column, values) or resembles_split(column):
            return reason
        if column.dtype == pl.Categorical or distinct == 1:
            return None
        varied = distinct > max(ENOUGH, rows / 2) or (distinct >= rows and distinct > 2)
        if varied and ID_LIKE.search(column.name) and (numeric or text):
            return "it looks like an id"
        if varied and text:
            return f"with {distinct:,} distinct values {_FREE_TEXT}"
        if numeric and distinct >= max(rows, ENOUGH):
            numbers = known.to_numpy()
            consecutive = np.ptp(numbers) + 1 == distinct and not (numbers % 1).any()
            if consecutive and numbers.min() in (0, 1):
                return "it looks like a row number"
        return None

    def _copied(self, column: pl.Series, values: pl.Series) -> str | None:
        for target, labels in self.labels.items():
            if _is_copy(column, values, labels):
                return f"it is a copy of the target {shown(target)} in the training rows"
        return None


def _note_serials(subject: str, name: str, values: pl.Series) -> None:
    if may_be_serials(name, values):
        number = values.drop_nulls().sort()[values.count() // 2]
        note(
            f"{subject} is read as numbers, but they may be a spreadsheet's serial numbers for "
            f"dates: {number:.10g} would be {serial_date(number)}. If so, write them as YYYY-MM-DD."
        )


def _is_copy(column: pl.Series, values: pl.Series, labels: pl.Series) -> bool:
    """Whether a column is the target again: as it is, renamed class by class, or rescaled."""
    cells = {"given": as_text(column), "value": values, "label": as_text(labels)}
    pairs = pl.DataFrame(cells).drop_nulls().with_columns(pl.col(pl.String).str.normalize("NFKC"))
    classes = pairs["label"].n_unique()
    if classes < 2 or 2 * pairs.height < len(labels) - labels.null_count():
        return False
    if (pairs["given"] == pairs["label"]).all():
        return True
    if pairs.height < ENOUGH:
        return False
    if 4 * classes <= pairs.height:
        return pairs["value"].n_unique() == classes == pairs.select("value", "label").n_unique()
    numbers = pairs["label"].cast(pl.Float64, strict=False)
    if numbers.has_nulls() or not values.dtype.is_numeric():
        return False
    match = pairs.select(pl.corr("value", pl.lit(numbers))).item()
    return match is not None and abs(match) > 1 - 1e-9
