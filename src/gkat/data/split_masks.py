"""A split that a table gives as a column of true and false for each part, as DGL and PyG do."""

import numpy as np
import polars as pl

from gkat.data.dataset import TEST, TRAIN, UNUSED, VAL
from gkat.data.names import find_any, words
from gkat.data.origin import Origin
from gkat.data.parse.numbers import parse_booleans
from gkat.notes import note
from gkat.words import listed

_WORDS = {TRAIN: ["train", "training"], VAL: ["val", "valid", "validation"], TEST: ["test"]}
_NAMES = {
    part: [form.format(word) for form in ("{}_mask", "is_{}", "in_{}", "{}") for word in said]
    for part, said in _WORDS.items()
}


def find_masks(frame: pl.DataFrame) -> dict[int, str]:
    """Each part's column. One that is just called `test` or `valid` may well be an input."""
    named = {part: find_any(names, frame.columns) for part, names in _NAMES.items()}
    masks = {
        part: name
        for part, name in named.items()
        if name and not parse_booleans(frame[name], digits=True)[1].any()
    }
    explicit = TRAIN in masks and masks[TRAIN].casefold().endswith("mask")
    if explicit or TRAIN not in masks or len(masks) == 1:
        return masks if explicit else {}
    flags = pl.DataFrame([parse_booleans(frame[name], digits=True)[0] for name in masks.values()])
    bare = len(words(masks[TRAIN])) == 1
    return {} if bare and (flags.sum_horizontal() > 1).any() else masks


def split_from_mask_columns(
    frame: pl.DataFrame, masks: dict[int, str], origin: Origin
) -> np.ndarray:
    split = np.full(frame.height, UNUSED)
    for part, name in masks.items():
        rows = (parse_booleans(frame[name], digits=True)[0] == 1).arg_true().to_numpy()
        if len(taken := rows[split[rows] != UNUSED]):
            both = listed([masks[split[taken[0]]], name])
            raise origin.error(
                int(taken[0]),
                f"the row is in two parts of the split: {both}. Correct it, or pass "
                f"--ignore {masks[TRAIN]} to draw a new split.",
            )
        split[rows] = part
    note(
        f"The split is given by {listed(list(masks.values()))}. "
        f"Pass --ignore {masks[TRAIN]} to draw a new one."
    )
    return split
