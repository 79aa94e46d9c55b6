"""What the inputs were like in training, and how far other data has moved from that."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from gkat.data.preprocessing.inputs import inputs_of
from gkat.models.trees.table import as_array
from gkat.notes import note
from gkat.tasks import Task
from gkat.words import counted, shown

SIZES = "(size)"
FAR = 0.2
"""The distance from which a column has drifted, if chance would not explain it either."""
_SHARES = np.arange(1, 20) / 20
_CHANCE = 2.0  # Kolmogorov's statistic passes this in 0.07% of samples
_SAMPLE, _WIDEST, _MOST_INPUTS, _NAMED = 20_000, 64, 256, 5
_NUDGE = 1e-4  # Another processor may encode a value with other last bits.


class Drift(NamedTuple):
    key: str
    """A column's name, or SIZES."""
    name: str
    """In a sentence."""
    distance: float
    """The largest difference between the two distribution functions (Kolmogorov and Smirnov).
    For categories, the share of the rows that would have to change theirs."""
    way: str
    drifted: bool


class _Sample(NamedTuple):
    key: str
    name: str
    values: np.ndarray
    """[rows, slots]."""
    one_hot: bool = False


class Profile(NamedTuple):
    """A row for each encoded value, the sizes first. The fields are stored."""

    cuts: np.ndarray
    below: np.ndarray
    """The share of training's rows up to each cut, and then short of each."""
    rows: np.ndarray
    lonely: np.ndarray
    """[1]: the share of training's rows that `note_lonely` would name."""

    @staticmethod
    def of(task: Task, rows: np.ndarray) -> "Profile":
        each = [(values, own.one_hot) for own in _samples(task, rows) for values in own.values.T]
        cuts = np.array([_cuts(values, one_hot) for values, one_hot in each], np.float64)
        below = np.array([_below(values, own) for (values, _), own in zip(each, cuts, strict=True)])
        lonely = np.mean(each[0][0] < cuts[0, 0] / 2, keepdims=True)
        return Profile(cuts, below, np.array([len(values) for values, _ in each]), lonely)

    def drift(self, task: Task, rows: np.ndarray) -> list[Drift]:
        """The farthest first."""
        found, last = [], 0
        for key, name, values, one_hot in _samples(task, rows):
            first, last = last, last + values.shape[1]
            if len(values) and self.rows[first]:
                now = np.array(list(map(_below, values.T, self.cuts[first:last])))
                gaps = self.below[first:last] - now
                slot, cut = np.unravel_index(np.abs(gaps).argmax(), gaps.shape)
                gap, chance, way = float(gaps[slot, cut]), _CHANCE, "not as"
                if one_hot:  # What has left all the slots is missing or unseen.
                    gap = float(np.abs(gaps[:, 0]).sum() + abs(gaps[:, 0].sum())) / 2
                    chance = 0.4 * len(gaps) ** 0.5 + _CHANCE / 2  # its mean, and a margin
                elif slot == 0 and len(np.unique(self.cuts[first])) > 2:
                    way = "higher than" if gap > 0 else "lower than"
                noise = (1 / len(values) + 1 / self.rows[first]) ** 0.5
                found.append(
                    Drift(key, name, abs(gap), way, bool(abs(gap) > max(FAR, chance * noise)))
                )
        return sorted(found, key=lambda own: -own.distance)

    def note_lonely(self, names: pl.Series, sizes: np.ndarray, among_others: bool = False) -> None:
        """Of the nodes with under half the neighbours that 95% had in training. Among others,
        only if they are twice as common as they were then."""
        few = np.flatnonzero(sizes < (least := self.cuts[0, 0]) / 2)
        if len(few) > (2 * self.lonely[0] * len(sizes) if among_others else 0):
            others = f", and {counted(len(few) - 1, 'more node')} far too few" * (len(few) > 1)
            note(
                f"Node {shown(names[int(few[0])])} has {counted(int(sizes[few[0]]), 'neighbour')}"
                f"{others}. In training 95% had {least:,.0f} or more, so such a prediction is "
                "unreliable. Check that all the edges are given."
            )


def drift_warnings(found: list[Drift]) -> list[str]:
    far = [own for own in found if own.drifted]
    said = [
        f"{own.name[0].upper()}{own.name[1:]} has drifted: it is {own.way} in training "
        f"(distance {own.distance:.2f})."
        for own in far[:_NAMED]
    ]
    if rest := len(far) - len(said):
        said.append(f"So {'has' if rest == 1 else 'have'} {counted(rest, 'more input')}.")
    return said


def _cuts(values: np.ndarray, one_hot: bool) -> np.ndarray:
    if one_hot or not len(values):
        return np.zeros(len(_SHARES))
    return np.quantile(values, _SHARES, method="lower")


def _below(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    both = np.concatenate([cuts + _NUDGE, cuts - _NUDGE])
    return np.sort(values).searchsorted(both) / max(len(values), 1)


def _samples(task: Task, rows: np.ndarray) -> Iterator[_Sample]:
    """Each input's values, where these rows have it, and else wherever it is.
    Dates are left out, as they always move on. Stored profiles depend on the order."""
    data, rng = task.encoded, np.random.default_rng(0)

    def some(among: np.ndarray) -> np.ndarray:
        return (
            among if len(among) <= _SAMPLE else np.sort(rng.choice(among, _SAMPLE, replace=False))
        )

    yield _Sample(SIZES, f"the number of {task.size_noun}s", task.sizes[some(rows)][:, None])
    for own in [own for own in inputs_of(task.encoder) if not own.dated][:_MOST_INPUTS]:
        values = own.values(data, some(task.holders(own, rows)))
        if len(own.slots) > _WIDEST and not own.one_hot:
            values = np.column_stack([values.sum(axis=1), (values * values).sum(axis=1)])
        name = f"column {shown(own.name)}" if own.is_column else own.name
        yield _Sample(own.name, name, as_array(values), own.one_hot)
