"""An encoder for each table in time, fitted on the training period alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gkat.data.dataset import TRAIN, Dataset
from gkat.data.names import words
from gkat.data.origin import Origin
from gkat.data.preprocessing.choose import Chooser, parse_column
from gkat.data.preprocessing.columns import Category, Column, Date
from gkat.data.preprocessing.matrices import side_by_side
from gkat.data.preprocessing.texts import Sentences, Text
from gkat.data.temporal.tables import ALWAYS, DatedTable, Examples
from gkat.errors import InputError
from gkat.notes import note
from gkat.words import shown

_SAMPLE = 200_000  # rows
_ONE_HOT_CELLS, _FEWEST_CATEGORIES = 32_000_000, 8


class EncodedTable(NamedTuple):
    x: np.ndarray
    dates: np.ndarray
    """[rows, dates] in days. A model reads one only once it has passed."""
    text: Any = None


@dataclass(frozen=True)
class TableEncoder:
    """Its fields are stored."""

    columns: list[Column]
    dates: list[Column]
    texts: list[Column]

    @property
    def width(self) -> int:
        return sum(own.width for own in self.columns)

    @property
    def all(self) -> list[Column]:
        return [*self.columns, *self.dates, *self.texts]

    @staticmethod
    def fit(table: DatedTable, rows: np.ndarray, text_model: str | None) -> "TableEncoder":
        if not (table.columns.width and len(rows)):
            return TableEncoder([], [], [])
        most = max(_ONE_HOT_CELLS // len(rows), _FEWEST_CATEGORIES)
        rows = rows[table.time[rows].argsort(kind="stable")][:: len(rows) // _SAMPLE + 1]
        frame, noun = table.columns[rows], "edge" if table.ids is None else "node"
        origin = table.origin.take(rows)
        frame = frame.with_columns(own.cast(pl.Categorical) for own in frame if _is_code(own))
        chosen = Chooser(noun, frame, origin, text_model=text_model, rare=False).choose_all()
        for place, own in enumerate(chosen):
            if isinstance(own, Category) and len(own.values) > most:
                chosen[place] = Category.fit(frame[own.name], f"Column {shown(own.name)}", most)
        dates: list[Column] = [own for own in chosen if isinstance(own, Date)]
        texts: list[Column] = [own for own in chosen if isinstance(own, Text | Sentences)]
        return TableEncoder([own for own in chosen if own not in dates + texts], dates, texts)

    def encode(self, table: DatedTable, text_model: str | None) -> EncodedTable:
        frame, origin, first = table.columns, table.origin, 0
        x, dates = np.zeros((len(table), self.width), np.float32), []
        if not len(table):
            return EncodedTable(x, np.zeros((0, len(self.dates))))
        if missing := [own.name for own in self.all if own.name not in frame.columns]:
            name = shown(missing[0].removeprefix(f"{table.spec.name}."))
            raise InputError(f"The model needs the column {name}, which {origin.name} lacks.")
        for own in self.columns:
            x[:, first : (first := first + own.width)] = own.encode(frame[own.name], origin)
        for date in self.dates:
            assert isinstance(date, Date)
            dates.append(date.days(frame[date.name], origin))
        models = (
            replace(own, model=text_model) if isinstance(own, Sentences) and text_model else own
            for own in self.texts
        )
        texts = [own.encode(frame[own.name], origin) for own in models]
        days = np.array(dates).reshape(len(dates), len(table)).T
        return EncodedTable(x, days, side_by_side(*texts) if texts else None)


def _is_code(column: pl.Series) -> bool:
    """Numbers in a column such as `position_text`, which may hold an `R` too."""
    named = words(column.name)[-1] == "text" and column.dtype == pl.String
    return named and parse_column(column, Origin()).kind == "number"


def fit_tables(data: Dataset, split: np.ndarray) -> list[TableEncoder]:
    if data.examples is None or data.timeline is None:
        return []
    each = rows_until(data.examples, split == TRAIN, data.timeline.end(split == TRAIN))
    for table, rows in zip(data.examples.tables, each, strict=True):
        if len(table) and not len(rows):
            note(
                f"No row of {table.origin.name} is earlier than the last training example, so "
                "nothing is learnt from it."
            )
    model, tables = data.schema.text_model, data.examples.tables
    return [TableEncoder.fit(table, rows, model) for table, rows in zip(tables, each, strict=True)]


def encode_tables(encoders: Sequence[TableEncoder], data: Dataset) -> list[EncodedTable]:
    tables = data.examples.tables if data.examples else ()
    each = zip(encoders, tables, strict=True)
    return [own.encode(table, data.schema.text_model) for own, table in each]


def rows_until(examples: Examples, chosen: np.ndarray, end: float) -> list[np.ndarray]:
    """Each table's rows from before `end`, and the nodes of the `chosen` examples. An undated node
    counts only if one of those refers to it, since it may as well have come later."""
    tables = examples.tables
    seen = [(own.time < end) & (own.time > ALWAYS) for own in tables]
    seen[examples.asked][examples.ends[:, chosen]] = True
    for _ in range(2):
        for table, own in zip(tables, seen, strict=True):
            for key, rows in zip(table.spec.keys, table.keys, strict=True):
                seen[key.table][rows[own & (rows >= 0)]] = True
                own |= (
                    (table.time == ALWAYS) & (rows >= 0) & np.append(seen[key.table], False)[rows]
                )
    return list(map(np.flatnonzero, seen))
