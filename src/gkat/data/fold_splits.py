"""The splits of cross-validation. They keep a group, a scaffold or a link's rows together."""

import numpy as np

from gkat.data.dataset import TEST, TRAIN, UNUSED, VAL, Dataset
from gkat.data.pairs import LINKS, pair_keys
from gkat.data.splits import group_numbers
from gkat.errors import InputError
from gkat.words import counted

_VALIDATED = 5  # One in so many of the rows that a fold does not test.


def fold_splits(
    data: Dataset, split: np.ndarray, strata: np.ndarray, count: int, seed: int
) -> list[np.ndarray]:
    """Of the rows that `split` uses, but for the test rows of the user's own split.

    By time, each fold tests on one period, validates on the one before, and trains on the rest.
    """
    rows = np.flatnonzero((split != UNUSED) & ((split != TEST) | (data.split is None)))
    rng, (units, noun) = np.random.default_rng([seed, count]), _units(data, rows)
    units, strata, needed = np.unique(units, return_inverse=True)[1], strata[rows], count + 2
    if (found := int(units.max()) + 1) < needed:
        raise InputError(
            f"--folds {count} needs {counted(needed, noun)} with labels, and "
            f"{data.row_origin.name} has {found:,}."
        )
    folds = _periods(units, needed) if data.timeline else _dealt(units, strata, count, rng)
    splits = []
    for fold in range(count):
        if data.timeline:
            parts = np.select([folds <= fold, folds <= fold + 2], [TRAIN, folds - fold], UNUSED)
        else:
            parts, rest = np.full(len(rows), TEST), folds != fold
            inner = _dealt(units[rest], strata[rest], _VALIDATED, rng)
            parts[rest] = np.where(inner == max(inner.max(), 1), VAL, TRAIN)
        splits.append(np.full(len(split), UNUSED))
        splits[-1][rows] = parts
    return splits


def _units(data: Dataset, rows: np.ndarray) -> tuple[np.ndarray, str]:
    """Equal for the rows that stay together."""
    if data.timeline is not None:
        return data.timeline.times[rows], "distinct time"
    if data.groups is not None:
        return group_numbers(data.groups.gather(rows)), "group"
    if data.pairs and data.schema.target.kind == LINKS:
        return pair_keys(data.pairs.edges.index[:, rows], data.num_nodes, data.directed), "link"
    return rows, "row"


def _dealt(
    units: np.ndarray, strata: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Each unit goes to the emptiest fold: the largest first, and of equal size by stratum."""
    _, first, unit, sizes = np.unique(units, True, True, True)
    order = np.lexsort((rng.random(len(sizes)), strata[first], -sizes))
    folds, loads = np.empty(len(sizes), np.int64), [0] * count
    for own, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        folds[own] = fold = loads.index(min(loads))
        loads[fold] += size
    return folds[unit]


def _periods(units: np.ndarray, count: int) -> np.ndarray:
    """Of about equally many rows. None is empty, and equal times stay together."""
    done, steps = np.bincount(units).cumsum() / len(units), np.arange(count - 1)
    ends = np.abs(done - (steps[:, None] + 1) / count).argmin(axis=1) - steps
    return (np.maximum.accumulate(ends.clip(0, len(done) - count)) + steps).searchsorted(units)
