"""Fitting the targets, and drawing the split that their labels allow."""

import numpy as np
import polars as pl

from gkat.data.dataset import TRAIN, Dataset
from gkat.data.link_splits import split_links
from gkat.data.names import blanked
from gkat.data.pairs import LINK, LINKS
from gkat.data.preprocessing.bounds import split_bounds
from gkat.data.preprocessing.target_checks import note_unused
from gkat.data.preprocessing.targets import Target, describe_target
from gkat.data.preprocessing.untargeted import Untargeted, find_untargeted
from gkat.data.splits import assign_split
from gkat.data.temporal.periods import without_late_labels
from gkat.errors import InputError
from gkat.notes import collect_notes
from gkat.words import listed


def fit_targets(
    data: Dataset, seed: int
) -> tuple[list[Target], np.ndarray, dict[str, pl.Series], list[Untargeted]]:
    """The targets, the split, each target's column with only its training labels, and the node
    types that lack a target."""
    origin = data.row_origin
    if data.schema.target.kind == LINKS:
        return [Target(LINK, [False, True])], split_links(data, seed), {}, []
    if not data.targets.width:
        raise InputError(
            f"There is nothing to learn. Name a column of {origin.name} with --target: "
            f"it has {listed(data.row_columns.columns)}."
            if data.row_columns.width
            else f"There is nothing to learn: {origin.name} has no labels. "
            + (
                "Add a column of them, and name it with --target."
                if data.schema.molecules
                else "With tables, pass --nodes and name one of its columns with --target. To "
                "predict links, pass --task links."
            )
        )
    targets = [describe_target(column, data) for column in data.targets]
    with collect_notes():
        y = np.stack([t.read(data.targets[t.name], origin) for t in targets], axis=1)
    if data.unreadable is not None:
        y[data.unreadable] = np.nan
    split = assign_split(data, y, [t.kind == "classification" for t in targets], seed)
    split = without_late_labels(data, split)
    hidden = (split != TRAIN)[:, None] | np.isnan(y)
    for i, target in enumerate(targets):
        if target.censored:  # A copy of the target may have a bound's sign or lack it.
            hidden[:, i] |= split_bounds(data.targets[target.name])[1] != 0
    labels = {c.name: blanked(c, hidden[:, i]) for i, c in enumerate(data.targets)}
    targets, known = [t.scaled(y[split == TRAIN, i]) for i, t in enumerate(targets)], ~np.isnan(y)
    note_unused(data, split, known.any(axis=1))
    each = zip(targets, known.T, strict=True)
    untargeted = [own for t, rows in each for own in find_untargeted(data, t.name, rows)]
    for own in untargeted:
        own.announce(data)
    return targets, split, labels, untargeted
