"""What the values of a table without a header say about which of its columns hold ids."""

from collections.abc import Sequence

import polars as pl

from gkat.data.ids import coverage
from gkat.data.parse.dates import looks_like_dates
from gkat.io.tables.comments import outline

_ENOUGH = 20
"""With fewer rows or values, numbers may look like ids by chance."""


class Places:
    """Three columns or more. The first two are the `usual` pair."""

    def __init__(self, frame: pl.DataFrame, names: list[str]) -> None:
        self.frame, self.names, self.usual = frame, names, names[:2]
        self.values = {name: frame[name].drop_nulls().unique() for name in names}
        self.whole = [name for name in names if not frame[name].has_nulls()]
        self.worded = {name: v.str.contains(r"^\D*\pL").all() for name, v in self.values.items()}

    def overlap(self, pair: Sequence[str]) -> float:
        a, b = (self.values[name] for name in pair)
        return int(a.is_in(b.implode()).sum()) / max(len(a), len(b), 1)

    def surely(self, pair: list[str]) -> bool:
        """Whether the pair has a relation between its columns, or a date before them."""
        (one, two), shared = self.usual, self.overlap(pair)
        if self.overlap(self.usual) or not shared or (one in pair) == (two in pair):
            return False
        if two in pair:
            return looks_like_dates(self.frame[one])
        # Ratings may be among the ids by chance, and words cannot.
        clear = shared >= 0.25 or all(map(self.worded.get, pair))
        return clear and self.worded[two] and len(self.values[two]) <= self._fewer(pair)

    def rivals(self, pair: list[str]) -> bool:
        """Whether the pair shares so many more ids than the usual one that it may be meant."""
        first, shared, usual = self.frame[self.names[0]], *map(self.overlap, (pair, self.usual))
        worded = all(map(self.worded.get, pair))
        if worded and shared and not usual and self.names[1] in pair:
            return True
        if self._fewer(pair) < _ENOUGH or shared < max(0.5, 2 * usual) or self._numbered_on():
            return False
        # Two scores or two dates after the nodes share their values too.
        apart = set(pair).isdisjoint(self.usual)
        return not apart or worded or looks_like_dates(first) or first.is_unique().all()

    def may_be_relation(self) -> bool:
        """Whether the second column has a few words, and the third may hold the targets."""
        _, two, three = self.names[:3]
        if self.overlap(self.usual) or not self.worded[two] or three not in self.whole:
            return False
        third = self.values[three]
        ids = self.worded[three] or not third.cast(pl.Int64, strict=False).has_nulls()
        few = len(self.values[two]) < len(third) and (self.worded[three] or self._few_seconds())
        return ids and few and not looks_like_dates(third)

    def ends_are_alike(self) -> bool:
        """Whether the first and third columns are more like each other than like the second."""
        a, b, c = (set(map(outline, self.values[name].head(50))) for name in self.names[:3])
        return bool(a & c and not a & b) or (self.worded[self.names[2]] and self._few_seconds())

    def list_neighbours(self) -> bool:
        """Whether each row has a node of its own, and every column most of those nodes."""
        one, rows = self.names[0], self.frame.height
        return len(self.values[one]) == rows >= _ENOUGH and all(
            self.overlap([one, name]) >= 0.5 and coverage(self.values[one], values) == 1
            for name, values in self.values.items()
        )

    def _fewer(self, pair: Sequence[str]) -> int:
        return min(len(self.values[name]) for name in pair)

    def _few_seconds(self) -> bool:
        one, two, three = self.names[:3]
        return 2 * len(self.values[two]) <= self._fewer([one, three])

    def _numbered_on(self) -> bool:
        """Whether one of the usual columns counts on from where the other ends."""
        if self.overlap(self.usual) or self._fewer(self.usual) < _ENOUGH:
            return False
        ids = pl.concat(self.values[name] for name in self.usual).cast(pl.Int64, strict=False)
        return not ids.has_nulls() and len(ids) >= 0.5 * ids.to_numpy().max()
