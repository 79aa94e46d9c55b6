"""Recognising a column that holds the user's split, by its name and its values."""

import numpy as np
import polars as pl

from gkat.data.dataset import TEST, TRAIN, UNUSED, VAL
from gkat.data.names import find, fold, words
from gkat.data.origin import Origin, first
from gkat.data.parse.numbers import parse_booleans
from gkat.data.parse.text import is_missing, spell
from gkat.notes import note
from gkat.words import shown

_WORDS = {
    **dict.fromkeys(("train", "training", "trn", "tr"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "validate", "va", "dev", "development"), VAL),
    **dict.fromkeys(("test", "testing", "tst", "te"), TEST),
    **dict.fromkeys(("", "unused", "unlabeled", "unlabelled"), UNUSED),
}
# Beside `test`, a holdout may be either part.
_LOOSE = {"holdout": TEST, "heldout": TEST, "eval": VAL, "evaluation": VAL}
_SPLITS = {"split", "splits", "fold", "kfold"}
_MAYBE = {"set", "subset", "dataset", "partition", "part"}
_MOST_VALUES = 20


def find_split_column(frame: pl.DataFrame) -> str | None:
    """The column that names the parts, whatever it is called, or a lone flag such as `is_train`."""
    named = find("split", frame.columns)
    likeliest = sorted(frame.columns, key=lambda n: (n != named, not _says(n, _SPLITS), n))
    name = next((name for name in likeliest if _names_parts(frame[name])), None)
    flags = [column.name for column in frame if _flagged(column) is not None]
    if name is not None:
        note(f"Column {shown(name)} gives the split. Pass --ignore {name} to draw a new one.")
    elif len(flags) == 1:
        name = flags[0]
        others = "are the test set" if _flagged(frame[name]) == TRAIN else "train"
        note(
            f"Column {shown(name)} gives the split, and the rows where it is false {others}. "
            f"Pass --ignore {name} to draw a new one, or rename it to make it an input."
        )
    return name


def split_from_column(column: pl.Series, origin: Origin) -> np.ndarray:
    if (part := _flagged(column, named=True)) is not None:
        flags = parse_booleans(column, digits=True)[0]
        # The others are tested or, beside a flag for a held-out part, trained on.
        parts = {1.0: part, 0.0: TEST if part == TRAIN else TRAIN}
        return flags.replace_strict(parts, default=UNUSED, return_dtype=pl.Int64).to_numpy()
    found = _parts(column)
    if (row := first(found.is_null())) is not None:
        raise origin.error(
            row,
            f"the split column {shown(column.name)} holds {shown(column[row])}. "
            "Write train, val or test, or leave the cell empty.",
        )
    return found.to_numpy()


def part_of_name(name: str) -> str | None:
    """The part that a file such as `ratings_test` is named for."""
    parts = {_WORDS[word] for word in words(name) if len(word) > 2 and word in _WORDS}
    return {TRAIN: "train", VAL: "val", TEST: "test"}.get(parts.pop()) if len(parts) == 1 else None


def resembles_split(column: pl.Series) -> str | None:
    """Why a column that is not the split must not be an input either."""
    if _names_parts(column):
        return "it holds a split. To split by it, make it the column that is called 'split'"
    numbered = _says(column.name, _SPLITS) and _is_numbered(column, 10)
    partial = _says(column.name, _SPLITS | _MAYBE) and _parts(column).is_in([VAL, TEST]).any()
    if numbered or partial or _flagged(column) is not None:
        return (
            "it looks like a split. Write train, val and test in one column to split by it, or "
            "rename it to make it an input"
        )
    return None


def may_be_split(column: pl.Series) -> bool:
    """A `partition` of 0, 1 and 2 may as well be of communities, and a `test` a medical one."""
    flag = _flagged(column, named=True) is not None
    return flag or (_says(column.name, _MAYBE) and _is_numbered(column, 3))


def _says(name: str, names: set[str]) -> bool:
    """`cv_fold` and `split_0` do; `split_ratio` does not."""
    return "".join([word for word in words(name) if not word.isdigit()][-1:]) in names


def _is_numbered(column: pl.Series, most: int) -> bool:
    """Whether the values number up to so many parts, from 0 or 1. -1 may stand for none."""
    values = set(spell(column).drop_nulls().unique().head(_MOST_VALUES)) - {"-1"}
    runs = ({str(start + i) for i in range(len(values))} for start in (0, 1))
    return 2 <= len(values) <= most and values in runs


def _names_parts(column: pl.Series) -> bool:
    if column.dtype not in (pl.String, pl.Categorical):
        return False
    called = _says(column.name, _SPLITS | _MAYBE)
    # Under another name, TR and VA are places, and `train` may be a vehicle.
    if not (called or spell(column).str.contains(r"(?i)^train").any()):
        return False
    parts = _parts(column, _LOOSE)
    if not (parts == TRAIN).any():
        return False
    if fold(column.name) == "split":
        return True
    clear = 9 * parts.null_count() <= (parts >= 0).sum()
    return bool(parts.is_in([VAL, TEST]).any() and (called or clear))


def _flagged(column: pl.Series, named: bool = False) -> int | None:
    """The part that a column such as `is_train` marks. A bare `train` has to be `named`."""
    said = words(column.name)
    rest = [word for word in said if word not in ("is", "in", "set", "split", "flag", "mask")]
    # `is_valid` and `is_dev` are ordinary features.
    if len(rest) != 1 or rest[0] not in ("train", "training", "val", "validation", "test"):
        return None
    flags, bad = parse_booleans(column, digits=True)
    if bad.any() or flags.drop_nulls().n_unique() < 2 or not (named or len(said) > 1):
        return None
    return _WORDS[rest[0]]


def _parts(column: pl.Series, loose: dict[str, int] | None = None) -> pl.Series:
    """Null where a cell names no part."""
    cells = spell(column).fill_null("")
    values = cells.unique()
    text = _plain(values)
    if loose is None:
        taken = {_WORDS.get(word) for word in text}
        loose = {word: part for word, part in _LOOSE.items() if part not in taken}
    parts = text.replace_strict(_WORDS | loose, default=None, return_dtype=pl.Int64)
    return cells.replace_strict(values, parts.set(is_missing(values), UNUSED))


def _plain(values: pl.Series) -> pl.Series:
    """`Training set` and `TRAIN.` as the bare word."""
    text = spell(values).str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s_.-]", "")
    return text.str.replace(r"^(.+)(?:set|data|split)$", "${1}")
