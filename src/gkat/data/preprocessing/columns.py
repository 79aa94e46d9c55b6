"""One encoder for each type of column. Their fields are stored with a model: never rename one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import polars as pl
from pydantic import Discriminator, PositiveFloat, Tag

from gkat.data.edges import AND, has_several
from gkat.data.names import natural
from gkat.data.origin import Origin
from gkat.data.parse.dates import looks_like_dates, parse_dates
from gkat.data.parse.numbers import input_numbers, require_booleans
from gkat.data.parse.odd_dates import placeholders, placeholders_in_words
from gkat.data.parse.spellings import lookalike, plain
from gkat.data.parse.spellings import note_lookalikes as note_lookalikes
from gkat.data.parse.text import as_text
from gkat.data.parse.vectors import parse_vectors
from gkat.data.preprocessing.texts import Sentences, Text
from gkat.notes import note
from gkat.words import counted, shown

# In standard deviations. One wild value must not swamp its node's neighbours.
CLIP = 10.0
_NUMBER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?")
_NOT_DATES = (
    "If training had a spreadsheet's serial numbers for dates, give those here too, or write "
    "them as YYYY-MM-DD and train again."
)


def _stack(standardised: np.ndarray, others: list[np.ndarray], gaps: bool) -> np.ndarray:
    """A missing value is 0, which is the mean, with a flag beside it if training saw any."""
    columns = [standardised.clip(-CLIP, CLIP), *others, *([np.isnan(standardised)] if gaps else [])]
    return np.nan_to_num(np.stack(columns, axis=1)).astype(np.float32)


@dataclass(frozen=True)
class Number:
    """Standardised; with heavy tails, after asinh((x - centre) / spread), a signed logarithm."""

    name: str
    mean: float
    scale: PositiveFloat
    gaps: bool
    centre: float = 0.0
    spread: PositiveFloat | None = None
    kind: Literal["number"] = "number"

    @classmethod
    def fit(cls, name: str, values: np.ndarray) -> "Number":
        known = values[~np.isnan(values)].clip(-1e150, 1e150)
        centre, spread = float(np.median(known)), None
        distance = np.abs(known - centre)
        typical = float(np.median(distance[distance > 0])) if distance.any() else 0.0
        if typical > 1e-150 and distance.max() > 20 * typical:
            spread = typical
            known = np.arcsinh((known - centre) / spread)
        scale = float(known.std()) if typical else 0.0
        gaps = len(known) < len(values)
        return cls(name, float(known.mean()), scale or 1.0, gaps, centre, spread)

    @property
    def width(self) -> int:
        return 1 + self.gaps

    def encode(self, column: pl.Series, origin: Origin) -> np.ndarray:
        advice = _NOT_DATES if looks_like_dates(column.head(100)) else ""
        values = input_numbers(column, origin, advice).to_numpy()
        with np.errstate(over="ignore"):
            if self.spread is not None:
                values = np.arcsinh((values - self.centre) / self.spread)
            values = (values - self.mean) / self.scale
        if 2 * (np.abs(values) > CLIP).sum() > (~np.isnan(values)).sum():
            note(
                f"Most values of column {shown(self.name)} lie far outside those of training, and "
                "are clipped. Check that they are in the same unit."
            )
        return _stack(values, [], self.gaps)


@dataclass(frozen=True)
class Boolean:
    """1 for true, -1 for false and 0 for a missing value."""

    name: str
    kind: Literal["boolean"] = "boolean"
    width: ClassVar[int] = 1

    def encode(self, column: pl.Series, origin: Origin) -> np.ndarray:
        values = 2 * require_booleans(column, origin) - 1
        return values.fill_null(0).to_numpy().astype(np.float32)[:, None]


@dataclass(frozen=True)
class Category:
    """One-hot. A missing value is all zeros, as is an unlisted one unless `other` is its slot."""

    name: str
    values: list[str]
    other: bool
    kind: Literal["category"] = "category"

    @classmethod
    def fit(cls, column: pl.Series, subject: str, most: int, rare: bool = False) -> "Category":
        """With `rare`, the others are kept as `RareCategories`."""
        spelling: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for value, count in by_frequency(as_text(column)):
            counts[spelling.setdefault(plain(value), value)] += count
        values = [value for value, _ in counts.most_common()]
        if other := len(values) > most:
            note(
                f"{subject} has {len(values):,} categories. The {most} most "
                "frequent are told apart, and the rest count as one"
                + (" for a network. Trees tell those apart too." if rare else ".")
            )
        note_lookalikes(values, subject)
        return cls(column.name, in_natural_order(values[:most]), other)

    @property
    def width(self) -> int:
        return len(self.values) + self.other

    def encode(self, column: pl.Series, origin: Origin) -> np.ndarray:
        if has_several(column):
            note(
                f"Some pairs of nodes have several values of {shown(self.name)}. The model was "
                "trained with one a pair, and gets the first."
            )
            column = column.str.split(AND).list.first()
        slots = positions(column, self.values)
        unseen = slots == -1
        if self.other:
            slots = np.where(unseen, len(self.values), slots)
            listed = {lookalike(value): value for value in self.values}
            others = as_text(column).filter(unseen).unique().sort()
            if alike := next((value for value in others if lookalike(value) in listed), None):
                note_lookalikes([listed[lookalike(alike)], alike], f"Column {shown(self.name)}")
        elif unseen.any():
            note(
                f"Column {shown(self.name)} has values that training did not see, such as "
                f"{shown(column[int(unseen.argmax())])}, in {counted(int(unseen.sum()), 'row')}. "
                "They are treated as empty."
            )
        return (slots[:, None] == np.arange(self.width)).astype(np.float32)


@dataclass(frozen=True)
class Relations:
    """Multi-hot: the relations of all the rows that one edge merges."""

    name: str
    each: Category
    kind: Literal["relations"] = "relations"

    @classmethod
    def fit(cls, column: pl.Series, subject: str, most: int) -> "Relations":
        return cls(column.name, Category.fit(column.str.split(AND).explode(), subject, most))

    @property
    def width(self) -> int:
        return self.each.width

    def encode(self, column: pl.Series, origin: Origin) -> np.ndarray:
        lists = as_text(column).str.split(AND)
        counts = lists.list.len().fill_null(1).to_numpy().astype(np.int64)
        return np.maximum.reduceat(
            self.each.encode(lists.explode(), origin), counts.cumsum() - counts
        )


@dataclass(frozen=True)
class Vector:
    """Several numbers in a cell of text."""

    name: str
    parts: list[Number]
    kind: Literal["vector"] = "vector"

    @classmethod
    def fit(cls, name: str, values: np.ndarray) -> "Vector":
        filled = np.where(np.isnan(values).all(axis=0), 0, values)
        return cls(name, [Number.fit(name, part) for part in filled.T])

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    def encode(self, column: pl.Series, origin: Origin) -> np.ndarray:
        values = map(pl.Series, parse_vectors(column, len(self.parts), origin).T)
        return np.hstack([p.encode(v, origin) for p, v in zip(self.parts, values, strict=True)])


@dataclass(frozen=True)
class Date:
    """The standardised day, and its sine and cosine over each period, in days."""

    name: str
    mean: float
    scale: PositiveFloat
    gaps: bool
    periods: list[PositiveFloat]
    day_first: bool | None = None
    kind: Literal["date"] = "date"

    @classmethod
    def fit(cls, name: str, days: np.ndarray, day_first: bool | None, subject: str) -> "Date":
        if len(far := placeholders(days)):
            note(
                f"{subject} holds {placeholders_in_words(days, far)}. Such a date is taken for a "
                "placeholder, and treated as a missing value."
            )
            rest = cls._of(name, _blanked(days, far), day_first)
            return DateWithPlaceholders(**asdict(rest), placeholders=far.tolist())
        return cls._of(name, days, day_first)

    @classmethod
    def _of(cls, name: str, days: np.ndarray, day_first: bool | None) -> "Date":
        known = days[~np.isnan(days)]
        cycles = [1.0, 7.0, 365.2425] if (known % 1).any() else [7.0, 365.2425]
        periods = [period for period in cycles if np.ptp(known) >= period]
        gaps = len(known) < len(days)
        return cls(name, float(known.mean()), float(known.std()) or 1.0, gaps, periods, day_first)

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.periods) + self.gaps

    def encode(self, column: pl.Series, origin: Origin) -> np.ndarray:
        days = self.days(column, origin)
        waves = [f(2 * np.pi * days / period) for period in self.periods for f in (np.sin, np.cos)]
        return _stack((days - self.mean) / self.scale, waves, self.gaps)

    def days(self, column: pl.Series, origin: Origin) -> np.ndarray:
        return parse_dates(column, origin, self.day_first)[0].to_numpy()


@dataclass(frozen=True)
class DateWithPlaceholders(Date):
    """Dates among which some whole days, such as 9999-12-31, stand for a missing value."""

    placeholders: list[float] = field(default_factory=list)

    def days(self, column: pl.Series, origin: Origin) -> np.ndarray:
        return _blanked(super().days(column, origin), self.placeholders)


def _blanked(days: np.ndarray, far: np.ndarray | list[float]) -> np.ndarray:
    return np.where(np.isin(np.floor(days), far), np.nan, days)


def _tag(stored: Any) -> str | None:
    fields = stored if isinstance(stored, dict) else {}
    return "placeholders" if "placeholders" in fields else fields.get("kind")


Column = Annotated[
    Annotated[Number, Tag("number")]
    | Annotated[Boolean, Tag("boolean")]
    | Annotated[Category, Tag("category")]
    | Annotated[Relations, Tag("relations")]
    | Annotated[Vector, Tag("vector")]
    | Annotated[Date, Tag("date")]
    | Annotated[Text, Tag("text")]
    | Annotated[Sentences, Tag("sentences")]
    | Annotated[DateWithPlaceholders, Tag("placeholders")],
    Discriminator(_tag),
]


def meaning(text: str) -> str | float:
    """One key for the spellings of a value: `1` and `1.0`, `True` and `TRUE`. `01` is apart."""
    text = plain(text)
    if _NUMBER.fullmatch(text):
        return float(text)
    return text.lower() if text.lower() in ("true", "false") else text


def in_natural_order(values: Sequence[str]) -> list[str]:
    if all(_NUMBER.fullmatch(value) for value in values):
        return sorted(values, key=float)
    return sorted(values, key=natural)


def by_frequency(text: pl.Series) -> list[tuple[str, int]]:
    """Each value and its count, the most frequent first, whatever the order of the rows."""
    counts = text.drop_nulls().rename("value").value_counts()
    return counts.sort("count", "value", descending=[True, False]).rows()


def positions(column: pl.Series, known: Sequence[object]) -> np.ndarray:
    """The position of each cell in `known`: NaN if it is missing, and -1 if it is not there."""
    text = as_text(column)
    exact = {str(value): i for i, value in enumerate(known)}
    loose = {meaning(value): i for value, i in reversed(exact.items())}
    values = text.drop_nulls().unique()
    if values.is_empty():
        return np.full(len(column), np.nan)
    found = [float(exact.get(value, loose.get(meaning(value), -1))) for value in values]
    return text.replace_strict(values, found, return_dtype=pl.Float64).to_numpy()
