"""The rows that a run has learnt from, so that they are not scored as new ones."""

from typing import NamedTuple

import numpy as np
import polars as pl

from gkat.data import TRAIN, UNUSED, VAL, Dataset, Target
from gkat.data.names import find
from gkat.models.known_labels import KnownLabels
from gkat.notes import collect_notes, note
from gkat.tasks import Task
from gkat.words import counted

_ALIKE = 0.5  # Cohen's kappa, between the labels of then and now
_ROUNDING, _CORRECTED = 0.1, 0.1  # of a standard deviation; of the rows


class Seen(NamedTuple):
    """The fields are stored."""

    keys: np.ndarray
    """As `Task.identities`."""
    parts: np.ndarray
    labels: np.ndarray
    """[rows, targets], as `Target.read` gives them."""

    @staticmethod
    def of(task: Task, split: np.ndarray, earlier: "Seen | None") -> "Seen":
        """With the rows of the run that this one started from. Of two parts, training counts."""
        rows, labels = np.isin(split, (TRAIN, VAL)), _labels(task.encoder.targets, task.data)
        own = task.identities()[rows], split[rows].astype(np.int8), labels[rows]
        keys, parts, labels = map(
            np.concatenate, zip(own, *[earlier] if earlier else [], strict=True)
        )
        order = np.argsort(parts != TRAIN, kind="stable")
        kept = order[np.unique(keys[order], return_index=True)[1]]
        return Seen(keys[kept], parts[kept], labels[kept])

    def parts_of(self, task: Task, targets: list[Target], known: KnownLabels | None) -> np.ndarray:
        """The part that each row was in, for the `targets` and the `known` labels of the run.

        Any two graphs may have the same ids, so the labels have to agree too.
        """
        keys, data = task.identities(), task.data
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        found, labels = self.keys[places] == keys, _labels(targets, data)
        both = found[:, None] & ~np.isnan(labels + self.labels[places])
        if not both.any():
            return np.full(len(keys), UNUSED)
        numbered = not data.node_keys.cast(pl.Int64, strict=False).has_nulls()
        if (
            numbered
            and known
            and not data.schema.knn
            and known.difference(data.node_keys, task.encoded)
        ):
            other = "another graph"
        elif not self._agree(targets, places, labels, both):
            other = "other labels"
        else:
            return np.where(found, self.parts[places], UNUSED)
        rows = counted(int(both.any(axis=1).sum()), "row")
        note(
            f"The model has learnt from {rows} like these, but with {other}, so they count as new. "
            "If they are the same, they flatter the scores."
        )
        return np.full(len(keys), UNUSED)

    def _agree(
        self, targets: list[Target], places: np.ndarray, labels: np.ndarray, both: np.ndarray
    ) -> bool:
        differing, allowed = 0, 0.0
        for i in np.flatnonzero(both.any(axis=0)):
            then, now = self.labels[places[both[:, i]], i], labels[both[:, i], i]
            slack = 0 if targets[i].classes else _ROUNDING * np.nanstd(self.labels[:, i])
            by_chance = np.sum(np.abs(then - np.random.default_rng(0).permutation(now)) > slack)
            differing += np.sum(np.abs(then - now) > slack)
            # Where only one class is labelled, chance would agree just as well.
            allowed += (
                (1 - _ALIKE) * by_chance if np.ptp(now) and np.ptp(then) else _CORRECTED * len(now)
            )
        return bool(differing <= allowed)


def _labels(targets: list[Target], data: Dataset) -> np.ndarray:
    labels = np.full((data.num_rows, len(targets)), np.nan)
    with collect_notes():  # They were made when the data was encoded.
        for i, target in enumerate(targets):
            if name := find(target.name, data.targets.columns):
                labels[:, i] = target.read(data.targets[name], data.row_origin)
    return labels
