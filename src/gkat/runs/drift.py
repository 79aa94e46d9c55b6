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
    """The largest difference between the two distribution functions (Kolmogorov and Smirnov)."""
    way: str
    drifted: bool


class Profile(NamedTuple):
    """A row for each encoded value, the sizes first. The fields are stored."""

    cuts: np.ndarray
    below: np.ndarray
    """The share of training's rows up to each cut."""
    rows: np.ndarray

    @staticmethod
    def of(task: Task, rows: np.ndarray) -> "Profile":
        each = [values for *_, own in _samples(task, rows) for values in own.T]
        cuts = np.array([np.quantile(v if len(v) else [0], _SHARES, method="lower") for v in each])
        below = np.array([_below(values, own) for values, own in zip(each, cuts, strict=True)])
        return Profile(cuts.astype(np.float64), below, np.array(list(map(len, each))))

    def drift(self, task: Task, rows: np.ndarray) -> list[Drift]:
        """The farthest first."""
        found, last = [], 0
        for key, name, values in _samples(task, rows):
            first, last = last, last + values.shape[1]
            if len(values) and self.rows[first]:
                now = np.array(list(map(_below, values.T, self.cuts[first:last])))
                gaps = self.below[first:last] - now
                slot, cut = np.unravel_index(np.abs(gaps).argmax(), gaps.shape)
                gap, noise = float(gaps[slot, cut]), (1 / len(values) + 1 / self.rows[first]) ** 0.5
                ordered = slot == 0 and len(np.unique(self.cuts[first])) > 2
                way = "not as" if not ordered else "higher than" if gap > 0 else "lower than"
                found.append(
                    Drift(key, name, abs(gap), way, bool(abs(gap) > max(FAR, _CHANCE * noise)))
                )
        return sorted(found, key=lambda own: -own.distance)

    def note_lonely(self, names: pl.Series, sizes: np.ndarray, usual: float = 0.0) -> None:
        """Of the nodes with under half the neighbours that 95% had in training, if they are more
        than the `usual` share."""
        few = np.flatnonzero(sizes < (least := self.cuts[0, 0]) / 2)
        if len(few) > usual * len(sizes):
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
    rest = len(far) - len(said)
    return said + [f"So {'has' if rest == 1 else 'have'} {counted(rest, 'more input')}."] * bool(
        rest
    )


def _below(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    return np.sort(values).searchsorted(cuts + _NUDGE, "right") / max(len(values), 1)


def _samples(task: Task, rows: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each input's [sample, slots] values, where these rows have it, and else wherever it is.
    Dates are left out, as they always move on. Stored profiles depend on the order."""
    data, rng, batch = task.encoded, np.random.default_rng(0), task.encoded.batch

    def some(among: np.ndarray) -> np.ndarray:
        return (
            among if len(among) <= _SAMPLE else np.sort(rng.choice(among, _SAMPLE, replace=False))
        )

    yield SIZES, f"the number of {task.size_noun}s", task.sizes[some(rows)][:, None]
    chosen = np.zeros(len(task.y), bool)
    chosen[rows] = True
    for own in [own for own in inputs_of(task.encoder) if not own.dated][:_MOST_INPUTS]:
        holders = own.holders(task.data, data)
        if own.table == task.encoder.schema.target.table and batch is None:
            holders = holders[chosen[holders]] if chosen[holders].any() else holders
        elif batch is not None and own.table != "edge":
            holders = holders[chosen[batch[holders]]]
            if own.table == "graph":
                holders = holders[np.unique(batch[holders], return_index=True)[1]]
        values = own.values(data, some(holders))
        if len(own.slots) > _WIDEST:
            values = np.column_stack([values.sum(axis=1), (values * values).sum(axis=1)])
        yield own.name, f"column {shown(own.name)}" if own.is_column else own.name, as_array(values)
