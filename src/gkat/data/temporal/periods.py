"""The periods of training, validation and test, where labels take time to become known."""

import numpy as np

from gkat.data.dataset import TEST, TRAIN, UNUSED, VAL, Dataset
from gkat.data.temporal.tables import on_ticks
from gkat.errors import InputError
from gkat.notes import note
from gkat.words import counted

_NAMES = {TRAIN: "training", VAL: "validation", TEST: "test"}


def is_in_order(split: np.ndarray, times: np.ndarray) -> bool:
    """Whether no part begins before an earlier one has ended."""
    ends = (times[split == part].max(initial=-np.inf) for part in (TRAIN, VAL))
    return all(end <= times[split > part].min(initial=np.inf) for part, end in enumerate(ends))


def without_late_labels(data: Dataset, split: np.ndarray) -> np.ndarray:
    """A model for a later part cannot have learnt from labels that came only within that part."""
    spec, timeline = data.schema.temporal, data.timeline
    if not (spec and timeline and spec.label_delay and is_in_order(split, timeline.times)):
        return split
    if len(np.unique(timeline.times[split >= TRAIN])) == 1:  # No part is later than another.
        return split
    known, kept = on_ticks(timeline.times + spec.label_delay), split.copy()
    for part in (TRAIN, VAL):
        start = timeline.times[split > part].min(initial=np.inf)
        if not (late := (split == part) & (known > start)).any():
            continue
        if late.sum() == (split == part).sum():
            raise InputError(
                f"With this --label-delay, no {_NAMES[part]} label is known by "
                f"{timeline.shown(start)}, when the next part begins. Give the examples a column "
                "'split' whose parts lie further apart, or a longer period."
            )
        kept[late] = UNUSED
        note(
            f"Left out {counted(int(late.sum()), f'{_NAMES[part]} example')} whose label is known "
            f"only after {timeline.shown(start)}, when the next part begins.",
            part=part,
            late=int(late.sum()),
        )
    return kept
