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
    masks, flags = {}, []
    for part, names in _NAMES.items():
        if name := find_any(names, frame.columns):
            values, bad = parse_booleans(frame[name], digits=True)
            if not bad.any():
                masks[part] = name
                flags.append(values)
    if TRAIN not in masks:
        return {}
    if masks[TRAIN].casefold().endswith("mask"):
        return masks
    bare = len(words(masks[TRAIN])) == 1
    overlap = bare and (pl.DataFrame(flags).sum_horizontal() > 1).any()
    return masks if len(masks) > 1 and not overlap else {}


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
