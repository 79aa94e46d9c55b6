"""Which rows train, validate and test: stored, drawn, or by time or group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import TEST, TRAIN, UNUSED, VAL, Dataset, Timeline
from gkat.data.ids import by_id
from gkat.data.names import says_time
from gkat.data.origin import Origin
from gkat.data.parse.dates import looks_like_dates, parse_dates
from gkat.data.parse.numbers import infer_numbers, require_numbers
from gkat.data.parse.odd_dates import placeholders, placeholders_in_words
from gkat.data.parse.spellings import note_lookalikes
from gkat.data.parse.text import as_text, is_missing
from gkat.errors import InputError
from gkat.notes import note
from gkat.words import counted, shown

MASKS = {TRAIN: "train_mask", VAL: "val_mask", TEST: "test_mask"}
_SHARES = {TRAIN: 0.6, VAL: 0.2, TEST: 0.2}
_MOST_GROUPS = 0.5
"""Numbers that are distinct in a larger share of the rows are hardly the names of groups."""


def assign_split(
    data: Dataset,
    targets: np.ndarray,
    classification: bool | Sequence[bool],
    seed: int,
) -> np.ndarray:
    """One of UNUSED, TRAIN, VAL or TEST a row: the data's own split, or a seeded 60/20/20.

    `targets` is [rows] or [rows, targets], NaN where unknown; a row with no known target is
    UNUSED. `classification` says which targets are classes. The draw is stratified by the first
    target, and never takes a class's last training row, even if that leaves none to validate on.
    Data with `groups` is drawn group by group instead, and data with a `timeline` is cut in order
    of time, whatever that does to the classes.
    """
    targets = np.asarray(targets, dtype=np.float64).reshape(data.num_rows, -1)
    labelled: np.ndarray = np.asarray(~np.isnan(targets).all(axis=1))
    classes = np.broadcast_to(classification, targets.shape[1])
    strata = targets[:, 0] if classes[0] else np.zeros(data.num_rows)
    rng = np.random.default_rng(seed % 2**64)
    if data.examples and data.timeline and len(np.unique(data.timeline.times[labelled])) == 1:
        data = replace(data, timeline=None)  # No example can see another's future.
    if data.timeline is not None and data.split is None:
        data = replace(data, split=by_time(data.timeline, labelled, data.row_origin))
    if data.split is None:
        split = np.where(labelled, TRAIN, UNUSED)
        hand = [TRAIN, VAL, TRAIN, TEST, TRAIN] if labelled.sum() > 3 else [TRAIN, VAL, TEST]
    else:
        split = np.where(labelled, data.split, UNUSED).astype(np.int64)
        hand = [TRAIN, VAL, TRAIN, TRAIN, TRAIN]
    rows = np.flatnonzero(split == TRAIN)
    if len(rows) and (split == VAL).any():
        return split
    if len(rows) < 2:
        part = "" if data.split is None else " in the train part of its split"
        raise InputError(
            f"{data.row_origin.name} has {counted(len(rows), 'labelled row')}{part}. "
            "Training needs at least two."
        )
    if data.split is None and data.groups is not None:
        split[rows] = _deal_groups(data.groups.gather(rows), data.row_origin, rng)
        return split
    if data.split is not None and not data.graphs:  # So that the order of rows does not count.
        rows = rows[by_id(data.keys.gather(rows))]
    split[rows] = _deal(strata[rows], hand, rng)
    for labels in targets[rows].T[classes]:
        values, firsts = np.unique(labels, return_index=True)
        lost = ~np.isin(values, labels[split[rows] == TRAIN]) & ~np.isnan(values)
        split[rows[firsts[lost]]] = TRAIN
    if not (split == VAL).any():
        note(
            "There are no validation rows, since the classes cannot spare a training row. "
            "Training stops on the training error."
        )
    elif data.split is not None:
        note(
            "The split has no labelled validation rows, so "
            f"{counted(int((split == VAL).sum()), 'training row')} became the validation set."
        )
    return split


def _deal(strata: np.ndarray, hand: list[int], rng: np.random.Generator) -> np.ndarray:
    """Deal the shuffled rows like cards, one stratum after another.

    scikit-learn's stratified splits refuse classes of one member and very small data.
    """
    _, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.random(len(strata)), strata))
    parts = np.resize(hand, len(strata))
    starts = np.cumsum(sizes) - sizes
    parts[starts[~np.logical_or.reduceat(parts == TRAIN, starts)]] = TRAIN
    if not (parts == VAL).any() and sizes.max() > 1:
        spare = np.flatnonzero(parts == TEST)
        parts[spare[0] if len(spare) else starts[sizes.argmax()]] = VAL
    return parts[np.argsort(order)]


def group_numbers(groups: pl.Series) -> np.ndarray:
    """By value, so that the order of the rows does not count. A row without a group has its own."""
    alone = -pl.int_range(len(groups), eager=True)
    return groups.rank("dense").cast(pl.Int64).fill_null(alone).to_numpy()


def _deal_groups(groups: pl.Series, origin: Origin, rng: np.random.Generator) -> np.ndarray:
    """Each group goes to the first part with room for it, as in chemprop's `scaffold_balanced`.

    Groups that would fill over half of the test part go first, so that they land in training.
    """
    _, group, sizes = np.unique(group_numbers(groups), return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError(
            f"{origin.name}: every labelled row has the same {groups.name}, so they cannot be "
            "split by it. Leave out --split-by."
        )
    room = {part: share * len(group) for part, share in _SHARES.items()}
    parts = np.empty(len(sizes), np.int64)
    for i in np.lexsort((rng.random(len(sizes)), sizes <= room[TEST] / 2)):
        fits = [part for part in room if sizes[i] <= room[part]]
        parts[i] = part = fits[0] if fits else max(room, key=lambda part: room[part])
        room[part] -= sizes[i]
    for part in (TRAIN, VAL, TEST):
        spare = np.flatnonzero(np.bincount(parts)[parts] > 1)
        if part not in parts and len(spare):
            parts[spare[sizes[spare].argmin()]] = part
    train, val, test = np.bincount(parts, minlength=3)
    note(f"Split by {groups.name}: {train:,} train, {val:,} val and {test:,} test groups.")
    return parts[group]


def by_time(
    timeline: Timeline, labelled: np.ndarray, origin: Origin, shares: Mapping[int, float] = _SHARES
) -> np.ndarray:
    """The cuts nearest to the `shares` that keep equal times together and leave no part empty."""
    name, timed = shown(timeline.name), labelled & ~np.isnan(timeline.times)
    if missing := int((labelled & ~timed).sum()):
        note(f"{counted(missing, 'labelled row')} with no {name} cannot train or be scored.")
    if timeline.dated and len(far := placeholders(timeline.times[timed])):
        note(
            f"Column {name} holds {placeholders_in_words(timeline.times[timed], far)}. The split "
            "takes such a date as it stands. If it is a placeholder, empty those cells."
        )
    times, sizes = np.unique(timeline.times[timed], return_counts=True)
    if len(times) < 2:
        raise InputError(
            f"{origin.name}: the labelled rows have {counted(len(times), 'time')} in column "
            f"{name}, so they cannot be split by it. Leave out --split-by."
        )
    done = np.cumsum(sizes[:-1]) / sizes.sum()
    train = int(np.abs(done[: max(len(done) - 1, 1)] - shares[TRAIN]).argmin())
    later = np.abs(done[train + 1 :] - (1 - shares[TEST]))
    val = train + 1 + int(later.argmin()) if len(later) else train
    span = f", val up to {timeline.shown(times[val])}" if val > train else ""
    note(f"Split by {name}: train up to {timeline.shown(times[train])}{span}, and test after that.")
    parts = np.where(timeline.times <= times[train], TRAIN, VAL)
    return np.where(timed, np.where(timeline.times > times[val], TEST, parts), UNUSED)


def split_from_masks(
    masks: dict[int, np.ndarray], rows: int, number: int | None, where: str
) -> np.ndarray | None:
    """Pick one stored split. A mask is [rows], [splits, rows] or [rows, splits], or row numbers."""
    if not masks:
        if number is not None:
            raise InputError(f"{where} stores no splits. Leave out --split.")
        return None
    split = np.full(rows, UNUSED)
    for part, mask in masks.items():
        if mask.ndim == 2:
            mask = mask.T if mask.shape[1] != rows and mask.shape[0] == rows else mask
            # Some sets share one test mask between their splits, so only 2-D masks are counted.
            stored = len(mask)
        else:
            stored = max(min(m.shape) if m.ndim == 2 else 1 for m in masks.values())
        if not 0 <= (number or 0) < stored:
            raise InputError(
                f"{where} stores {counted(stored, 'split')}, numbered from 0, "
                f"so --split {number or 0} names none."
            )
        mask = mask[number or 0] if mask.ndim == 2 else mask
        if mask.shape == (rows,) and np.isin(mask, (0, 1)).all():
            mask = np.flatnonzero(mask)
        elif mask.ndim != 1 or mask.dtype.kind not in "iu" or ((mask < 0) | (mask >= rows)).any():
            raise InputError(f"{where}: a split mask must hold true or false for all {rows} rows.")
        if len(taken := mask[split[mask] != UNUSED]):
            raise InputError(f"{where}: row {taken[0]} is in two of the train, val and test masks.")
        split[mask] = part
    return split


@dataclass(frozen=True)
class SplitBy:
    column: str
    kind: str | None = None
    """`time` or `group`; None leaves it to the column's values and name."""

    @staticmethod
    def parse(text: str) -> "SplitBy":
        kind, colon, column = str(text).partition(":")
        if colon and kind.strip().casefold() in ("time", "group"):
            return SplitBy(column, kind.strip().casefold())
        return SplitBy(str(text))

    @property
    def scaffold(self) -> bool:
        return self.kind is None and self.column.strip().casefold() == "scaffold"

    def fields(self, column: pl.Series, origin: Origin) -> dict[str, Any]:
        """The `Dataset`'s `timeline` or `groups`, from a column with a value for each row."""
        if column.null_count() == len(column):
            raise InputError(f"{origin.name}: column {shown(column.name)} of --split-by is empty.")
        if (self.kind or _kind(column, origin)) == "time":
            return {"timeline": read_times(column, origin)}
        text = as_text(column)
        note_lookalikes(text.drop_nulls().unique().sort(), f"Column {shown(column.name)}")
        return {"groups": text.set(text.is_in(["NA", "N/A", "NaN", "NULL", "null"]), None)}


def read_times(column: pl.Series, origin: Origin) -> Timeline:
    if looks_like_dates(column):
        return Timeline(column.name, parse_dates(column, origin)[0].to_numpy(), dated=True)
    text = as_text(column)
    if text.filter(~is_missing(text)).str.contains(r"^\d{4}[-/]\d\d?$").all():  # months
        first_days = text.str.replace(r"^(\d{4})[-/](\d\d?)$", "${1}-${2}-01")
        return Timeline(column.name, parse_dates(first_days, origin)[0].to_numpy(), dated=True)
    advice = "A time is a date, such as 2024-01-31, or a number."
    values = require_numbers(column, origin, advice).to_numpy()
    days = _unix_days(values)
    return Timeline(column.name, values if days is None else days, dated=days is not None)


def _unix_days(values: np.ndarray) -> np.ndarray | None:
    """Counts of seconds, or of their thousandths and so on, that fall in 1990 to 2060."""
    known = values[~np.isnan(values)]
    if len(known) and known.min() >= 1.9e13 and known.max() < 2.1e13:
        return None  # 20240131235959
    for unit in (1, 1e3, 1e6, 1e9):
        if len(known) and known.min() >= 6.3e8 * unit and known.max() < 2.85e9 * unit:
            return values / unit / 86_400
    return None


def _kind(column: pl.Series, origin: Origin) -> str:
    name = column.name
    if looks_like_dates(column) or says_time(name):
        return "time"
    numbers = infer_numbers(column, origin)
    if numbers is not None and numbers.n_unique() > _MOST_GROUPS * len(numbers.drop_nulls()):
        raise InputError(
            f"{origin.name}: the numbers in column {shown(name)} may be times or groups. "
            f"Pass --split-by time:{name} or --split-by group:{name}."
        )
    return "group"
