"""Finding the rows of millions of ids.

A join on strings waits for memory at every row. Here whole blocks of hashes are looked up at
once, which is several times faster, and takes little memory beside the result.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gkat.data.parse.text import spell

BLOCK = 1 << 18
_SLOTS_AN_ID = 4


class IdIndex:
    """An open-addressing hash table. Where an id repeats, its first row counts."""

    def __init__(self, ids: pl.Series) -> None:
        self.ids = ids.rechunk()
        self._hashes = ids.hash().to_numpy()
        self._slots = np.full(1 << (_SLOTS_AN_ID * len(ids)).bit_length(), -1, np.int32)
        # The last write to a slot stays, so the first rows are written last.
        rows = np.flatnonzero(ids.is_not_null().to_numpy())[::-1]
        slots = self._start(self._hashes[rows])
        while len(rows):
            free = self._slots[slots] < 0
            self._slots[slots[free]] = rows[free]
            waiting = self._hashes[self._slots[slots]] != self._hashes[rows]
            rows, slots = rows[waiting], self._next(slots[waiting])

    def find(self, wanted: pl.Series) -> np.ndarray:
        """The row of each wanted id, or -1."""
        rows = np.full(len(wanted), -1, np.int32)
        for start in range(0, len(wanted) if len(self.ids) else 0, BLOCK):
            rows[start : start + BLOCK] = self._find_block(wanted.slice(start, BLOCK))
        return rows

    def _find_block(self, wanted: pl.Series) -> np.ndarray:
        hashes = wanted.hash().to_numpy()
        slots = self._start(hashes)
        rows = self._slots[slots]
        going = np.flatnonzero((rows >= 0) & (self._hashes[rows] != hashes))
        while len(going):
            slots[going] = self._next(slots[going])
            rows[going] = found = self._slots[slots[going]]
            going = going[(found >= 0) & (self._hashes[found] != hashes[going])]
        # Two ids may share a hash, and only the first has a slot.
        same = (self.ids.gather(rows.clip(0)) == wanted).fill_null(False).to_numpy()
        for place in np.flatnonzero(~same & (rows >= 0)).tolist():
            row = None if wanted[place] is None else self.ids.index_of(wanted[place])
            rows[place] = -1 if row is None else row
        return rows

    def _start(self, hashes: np.ndarray) -> np.ndarray:
        return hashes.view(np.int64) & (len(self._slots) - 1)

    def _next(self, slots: np.ndarray) -> np.ndarray:
        return (slots + 1) & (len(self._slots) - 1)


def locate(wanted: pl.Series, ids: pl.Series) -> pl.Series:
    """The row of `ids` for each wanted id, or null."""
    (rows,) = rows_of([wanted], ids)
    return pl.Series(rows, dtype=pl.Int64).replace(-1, None)


def coverage(column: pl.Series, named: pl.Series) -> float:
    """The share of the named ids that a column holds."""
    column, named = spell(column), spell(named)
    held = column.filter(column.is_in(named.implode())) if len(column) > len(named) else column
    return float(named.is_in(held.implode()).sum() / len(named) if len(named) else 1.0)


def as_seen(ids: pl.Series) -> pl.Series:
    """With one spelling of each accent and of a space, and without invisible marks."""
    spaced = ids.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ")
    return spaced.str.replace_all("[\u00ad\u200b\u2060]", "")


def rows_of(sides: Sequence[pl.Series], ids: pl.Series) -> list[np.ndarray]:
    """The row of `ids` for each id of each side, or -1. Ids that look the same match."""
    index = IdIndex(ids)
    found = [index.find(side) for side in sides]
    if any((rows < 0).any() for rows in found):
        index = IdIndex(as_seen(ids))
        for side, rows in zip(sides, found, strict=True):
            missed = np.flatnonzero(rows < 0)
            rows[missed] = index.find(as_seen(side.gather(missed)))
    return found


def in_order_of_appearance(source: pl.Series, target: pl.Series) -> pl.Series:
    """The distinct ids, reading each edge's source and then its target."""
    seen, start = source.clear().alias("id"), 0
    while start < len(source):
        size = max(len(seen), BLOCK)  # so that indexing what was seen costs no more than the block
        index, parts = IdIndex(seen), []
        for i, side in enumerate((source.slice(start, size), target.slice(start, size))):
            new = np.flatnonzero(index.find(side) < 0)
            parts.append(pl.DataFrame({"id": side.gather(new), "place": 2 * new + i}))
        ids = pl.concat(parts).sort("place")["id"].drop_nulls().unique(maintain_order=True)
        # A copy, which lets go of the memory of the whole columns.
        seen, start = pl.concat([seen, ids + ""]), start + size
    return seen.rechunk()


class SortedIds:
    """Ids in the order of `by_id`, to which more can be added. They are numbered as they came."""

    def __init__(self, keys: pl.Series, order: np.ndarray) -> None:
        self._keys, self.order = keys, order

    @staticmethod
    def of(ordered: pl.Series) -> "SortedIds":
        return SortedIds(_sort_keys(ordered), np.arange(len(ordered)))

    def find(self, ids: pl.Series) -> np.ndarray:
        """The number of each, or -1."""
        keys = _sort_keys(ids)
        found = self.order[self._places(keys).clip(max=len(self.order) - 1)]
        return np.where((self._keys.gather(found) == keys).to_numpy(), found, -1)

    def extended(self, ids: pl.Series) -> "SortedIds":
        keys, turn = _sort_keys(ids), by_id(ids)
        order = np.insert(self.order, self._places(keys)[turn], len(self.order) + turn)
        return SortedIds(pl.concat([self._keys, keys], rechunk=True), order)

    def _places(self, keys: pl.Series) -> np.ndarray:
        """A binary search for all at once."""
        low, size = np.zeros(len(keys), np.int64), len(self.order)
        for step in 1 << np.arange(size.bit_length())[::-1]:
            before = self._keys.gather(self.order[(low + step).clip(max=size) - 1]) < keys
            low += step * (before.to_numpy() & (low + step <= size))
        return low


def _sort_keys(ids: pl.Series) -> pl.Series:
    text = ids.cast(pl.String).str.normalize("NFC")
    return (text.str.len_bytes().cast(pl.String).str.zfill(7) + text).rechunk()


def by_id(ids: pl.Series) -> np.ndarray:
    """The rows by the length of their id and then its text, so that 9 precedes 10 in any type."""
    if ids.dtype.is_integer() and (ids >= 0).all():
        return ids.arg_sort().to_numpy().astype(np.int64)
    text = ids.cast(pl.String).str.normalize("NFC")
    keys = pl.DataFrame({"size": text.str.len_bytes(), "text": text}).with_row_index()
    return keys.sort("size", "text", maintain_order=True)["index"].to_numpy().astype(np.int64)
