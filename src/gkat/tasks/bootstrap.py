"""Percentile bootstrap intervals. All models are scored on the same resamples, so that their
differences are paired."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

RESAMPLES, CONFIDENCE = 500, 0.95
DRAWS: Any = object()
"""The key of the `Draws` in scores that `add_intervals` has yet to see. No target has that name."""
Draws = dict[str, np.ndarray]
"""Each score on the rows as they are, and then on each resample. NaN where it is undefined."""
_BLOCKS, _FEWEST_GROUPS, _LEVELS = 2000, 20, 250


class Resamples(NamedTuple):
    """Whole groups are drawn, if there are enough. Many rows are dealt into random blocks first,
    which leaves the variance of a sum as it is."""

    block: np.ndarray
    """Of each row."""
    counts: np.ndarray
    """[blocks, 1 + RESAMPLES]. The first column has each block once."""

    @staticmethod
    def of(rows: int, seed: int, groups: np.ndarray | None = None) -> "Resamples":
        rng, unit = np.random.default_rng([seed, rows]), np.arange(rows)
        if groups is not None and len(np.unique(groups)) >= _FEWEST_GROUPS:
            unit = np.unique(groups, return_inverse=True)[1]
        units = int(unit.max(initial=0)) + 1
        blocks = min(units, _BLOCKS)
        drawn = rng.integers(blocks, size=(blocks, RESAMPLES)) * RESAMPLES + np.arange(RESAMPLES)
        counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        block = rng.permutation(units)[unit] % blocks
        return Resamples(block, np.column_stack([np.ones(blocks), counts]))

    def take(self, rows: np.ndarray | slice) -> "Resamples":
        return Resamples(self.block[rows], self.counts)

    def sums(self, values: Any, bins: np.ndarray, size: int) -> np.ndarray:
        """[size, 1 + RESAMPLES]: of the values in each bin."""
        values = np.broadcast_to(values, bins.shape).astype(np.float64)
        used = values != 0
        where = bins[used], self.block[used]
        return csr_array((values[used], where), (size, len(self.counts))) @ self.counts

    def total(self, values: Any) -> np.ndarray:
        values = np.broadcast_to(values, self.block.shape)
        return np.bincount(self.block, values, len(self.counts)) @ self.counts

    def mean(self, values: np.ndarray) -> np.ndarray:
        return ratio(self.total(values), self.total(1))


class Ranking(NamedTuple):
    """The positives and the negatives in each band of scores, from the top, for each resample.

    A band is a positive's score, or what lies between two. Of very many, neighbours are merged.
    """

    positives: np.ndarray
    negatives: np.ndarray
    above: np.ndarray
    """The negatives of the higher bands."""

    @staticmethod
    def of(positive: np.ndarray, score: np.ndarray, resamples: Resamples) -> "Ranking":
        levels = np.unique(-score[positive])
        if (size := len(levels)) > 2 * _LEVELS:
            kept = np.geomspace(1, size, _LEVELS), np.linspace(1, size, _LEVELS)
            levels = levels[np.unique(np.concatenate(kept).round().astype(int)) - 1]
        band = levels.searchsorted(-score, "left") + levels.searchsorted(-score, "right")
        each = [resamples.sums(own, band, 2 * len(levels) + 1) for own in (positive, ~positive)]
        return Ranking(each[0], each[1], each[1].cumsum(axis=0) - each[1])

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Over the positives, of a value for each band."""
        return ratio((self.positives * values).sum(axis=0), self.positives.sum(axis=0))

    def auc(self) -> np.ndarray:
        return 1 - ratio(self.mean(self.above + self.negatives / 2), self.negatives.sum(axis=0))

    def average_precision(self) -> np.ndarray:
        hits = self.positives.cumsum(axis=0)
        return self.mean(hits / (hits + self.above + self.negatives).clip(1))


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.where(below > 0, above / below, np.nan)


def mean_of_defined(draws: Any) -> np.ndarray:
    """Along the first axis."""
    defined = np.isfinite(draws)
    return ratio(np.where(defined, draws, 0).sum(axis=0), defined.sum(axis=0))


def stated(draws: Draws) -> dict[str, Any]:
    """Scores whose values are their first draws."""
    values = {name: float(own[0]) if np.isfinite(own[0]) else None for name, own in draws.items()}
    return values | {DRAWS: draws}


def interval(value: float | None, draws: np.ndarray) -> list[float] | None:
    """Moved to `value`, from which merged bands may set the first draw a little apart."""
    defined = draws[1:][np.isfinite(draws[1:])]
    if value is None or 2 * len(defined) < RESAMPLES or not np.isfinite(draws[0]):
        return None
    ends = np.quantile(defined, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]) + (value - draws[0])
    return ends.clip(min(value, defined.min()), max(value, defined.max())).tolist()


def add_intervals(ours: Any, *rivals: Any) -> None:
    """Turn the draws in nested scores into `intervals`. A rival also gains `difference`: those of
    our scores less its own."""
    for rival in rivals:
        for own, theirs in _side_by_side(ours, rival):
            theirs["difference"] = {
                name: interval(own[name] - theirs[name], own[DRAWS][name] - draws)
                for name, draws in theirs[DRAWS].items()
                if own[name] is not None and theirs[name] is not None
            }
    for scores in (ours, *rivals):
        for own, _ in list(_side_by_side(scores, scores)):
            own["intervals"] = {name: interval(own[name], d) for name, d in own.pop(DRAWS).items()}


def _side_by_side(one: Any, other: Any) -> Iterator[tuple[Any, Any]]:
    """The parts with draws that stand at the same place in both."""
    if isinstance(one, list) and isinstance(other, list):
        one, other = dict(enumerate(one)), dict(enumerate(other))
    if not (isinstance(one, Mapping) and isinstance(other, Mapping)):
        return
    for key in [key for key in one if key in other]:
        yield from _side_by_side(one[key], other[key])
    if DRAWS in one and DRAWS in other:
        yield one, other
