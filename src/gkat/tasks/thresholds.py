"""From a class's probability to a decision: thresholds, their goals and their scores."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gkat.data.preprocessing.columns import meaning
from gkat.errors import InputError
from gkat.notes import note
from gkat.tasks.bootstrap import Draws, Resamples, ratio
from gkat.tasks.classification import Classification
from gkat.tasks.objective import Objective
from gkat.words import counted, listed, shown

TOP = (10, 20, 50, 100, 200, 500, 1000)
_SHARES, _FEW = ("precision", "recall", "flagged"), 20


class Curve(NamedTuple):
    """What flagging gives at each distinct score, from the highest down."""

    score: np.ndarray
    flagged: np.ndarray
    hits: np.ndarray

    @staticmethod
    def of(positive: np.ndarray, score: np.ndarray) -> "Curve":
        levels, place = np.unique(-score.astype(np.float64), return_inverse=True)
        return Curve(-levels, np.bincount(place).cumsum(), np.bincount(place, positive).cumsum())

    @property
    def precision(self) -> np.ndarray:
        return self.hits / self.flagged

    @property
    def recall(self) -> np.ndarray:
        return self.hits / max(self.hits[-1], 1)


class Threshold(NamedTuple):
    """The fields are stored."""

    positive: int
    """The number of the class that is given from a probability of `value` on."""
    value: float
    goal: str | None = None

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Any other row gets the likeliest of the other classes."""
        own = np.arange(probabilities.shape[1]) == self.positive
        flagged = probabilities[:, self.positive].astype(np.float64) >= self.value
        return np.where(flagged, self.positive, np.where(own, -1, probabilities).argmax(axis=1))

    def scores(self, probabilities: np.ndarray, y: np.ndarray, resamples: Resamples) -> Draws:
        flagged, positive = self.decide(probabilities) == self.positive, y == self.positive
        hits = resamples.total(flagged & positive)
        return {
            "precision": ratio(hits, resamples.total(flagged)),
            "recall": ratio(hits, resamples.total(positive)),
            "flagged": resamples.mean(flagged),
        }


class Goal(NamedTuple):
    """What `--threshold` says."""

    name: str | None
    """None for a plain number."""
    value: float
    of_class: str | None = None

    @staticmethod
    def parse(given: Any) -> "Goal":
        of_class, colon, rest = str(given).rpartition(":")
        name, equals, number = (part.strip().casefold() for part in rest.rpartition("="))
        named = of_class.strip() if colon else None
        if (equals, number) == ("", "f1"):
            return Goal("f1", 1.0, named)
        with suppress(ValueError):
            value = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
            if (name in _SHARES and 0 < value <= 1) or (not equals and 0 <= value <= 1):
                return Goal(name or None, value, named)
        raise InputError(
            "--threshold is a probability such as 0.3, or a goal: precision=0.9, recall=0.8, "
            f"flagged=0.01 or f1. A class may go before it, as in fraud:0.3. It is {shown(given)}."
        )

    def __str__(self) -> str:
        own = "f1" if self.name == "f1" else f"{self.name}=" * bool(self.name) + f"{self.value:g}"
        return own if self.of_class is None else f"{self.of_class}:{own}"

    def targets(self, objectives: Sequence[Objective]) -> dict[int, int | None]:
        """The numbers of those that it applies to, each with the class that it names."""
        each = {i: own for i, own in enumerate(objectives) if isinstance(own, Classification)}
        if not each:
            raise InputError("--threshold needs a target of classes. For numbers, see --interval.")
        found: dict[int, int | None] = {i: None for i, own in each.items() if own.width == 2}
        if self.of_class is not None:
            wanted = meaning(self.of_class)
            pairs = ((i, c) for i, own in each.items() for c in range(own.width))
            found = {i: c for i, c in pairs if meaning(str(each[i].classes[c])) == wanted}
        if not found:
            classes = next(iter(each.values())).classes
            example = shown(self._replace(of_class=str(classes[-1])))
            raise InputError(f"--threshold needs one of the classes {listed(classes)}: {example}.")
        return found

    def choose(self, name: str, positive: int, score: np.ndarray, y: np.ndarray) -> Threshold:
        """For the target of this name, from validation rows of which one at least is positive."""
        curve = Curve.of(y == positive, score)
        precision, recall = curve.precision, curve.recall
        if self.name == "f1":
            place = (curve.hits / (curve.flagged + curve.hits[-1])).argmax()
        elif self.name == "recall":
            place = (recall >= self.value - 1e-12).argmax()
        elif self.name == "flagged":
            place = np.abs(curve.flagged - self.value * len(y)).argmin()
        else:  # Of the thresholds with the most hits, the highest.
            place = np.where(precision >= min(self.value, precision.max()), curve.hits, -1).argmax()
            if precision[place] < self.value:
                note(
                    f"No threshold for {shown(name)} has a precision of {self.value:g} on "
                    f"validation. The most precise is used, which has {precision[place]:.2f}."
                )
        if curve.hits[place] < _FEW:
            hits = counted(int(curve.hits[place]), "hit")
            note(f"The threshold for {shown(name)} rests on only {hits} in validation.")
        between = np.append(curve.score, 0)[place : place + 2].mean()
        return Threshold(positive, float(between), str(self._replace(of_class=None)))


def precision_at(positive: np.ndarray, score: np.ndarray, resamples: Resamples) -> Draws:
    """Among the k highest scores, for each k of TOP that is at most half of the rows."""
    each = [k for k in TOP if 2 * k <= len(score)]
    shuffled = np.random.default_rng(0).permutation(len(score))  # which breaks ties fairly
    top = shuffled[np.argsort(-score[shuffled], kind="stable")[: 3 * max(each, default=0) + 50]]
    seen, found = resamples.counts[resamples.block[top]].cumsum(axis=0), {}
    for k in each:
        weights = np.diff(seen.clip(max=k), axis=0, prepend=0)
        found[str(k)] = ratio(positive[top] @ weights, weights.sum(axis=0))
    return found
