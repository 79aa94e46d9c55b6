"""What a run keeps of its validation rows to turn predictions into decisions, and their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from gkat.data import Schema
from gkat.errors import InputError
from gkat.models.ensemble import Forecast
from gkat.notes import note
from gkat.tasks import Objectives
from gkat.tasks.bootstrap import Resamples, ratio, stated
from gkat.tasks.classification import Classification
from gkat.tasks.conformal import CONFORMAL, Conformal, Predicted, rows_needed
from gkat.tasks.objective import Scores
from gkat.tasks.thresholds import Goal, Threshold, precision_at
from gkat.training.state import prefixed
from gkat.words import counted, shown

LEVEL = 0.9
"""Of the intervals and sets whose coverage is reported."""
_KEPT_VALUES, _FEWEST_KEPT, _MOST_CLASSES = 400_000, 2_000, 100
_EARLIER = "This run keeps no validation predictions, as an earlier release or a stop left it."


def level_for(schema: Schema) -> float | None:
    """At which coverage is checked. Links have no intervals."""
    return None if schema.about_links else LEVEL


def predicted_of(forecast: Forecast, sizes: np.ndarray, inputs: np.ndarray) -> list[Predicted]:
    """For each target. All three are about the same rows."""
    spreads, members = forecast.spreads, forecast.members.values()
    return [
        Predicted(mean, [own[i] for own in members], spreads[i] if spreads else None, sizes, inputs)
        for i, mean in enumerate(forecast.means)
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Decisions:
    objectives: Objectives
    conformal: Sequence[Conformal] = ()
    """One for each target, or none."""
    thresholds: Mapping[str, Threshold] = field(default_factory=dict)
    level: float | None = None
    """Of the intervals and sets that are asked for. It is not stored."""

    @staticmethod
    def fit(objectives: Objectives, predicted: Sequence[Predicted], y: np.ndarray) -> "Decisions":
        """From the validation rows."""
        each, most = [], max(_KEPT_VALUES // objectives.width, _FEWEST_KEPT)
        for objective, own, labels in zip(objectives, predicted, y.T, strict=True):
            rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(labels)))[:most]
            each.append(CONFORMAL[objective.kind].fit(objective, own.take(rows), labels[rows]))
        return Decisions(objectives, each)

    def state(self) -> dict[str, np.ndarray]:
        return {
            f"{i}.{k}": v for i, own in enumerate(self.conformal) for k, v in own.arrays.items()
        }

    @staticmethod
    def from_state(
        objectives: Objectives, state: Mapping[str, np.ndarray], thresholds: Mapping[str, Any]
    ) -> "Decisions":
        each = [CONFORMAL[o.kind](o, prefixed(state, f"{i}.")) for i, o in enumerate(objectives)]
        stored = {name: Threshold(**own) for name, own in thresholds.items()}
        return Decisions(objectives, each if state else (), stored)

    def positive(self, target: int) -> int | None:
        """The class that a decision about this target turns on, if one does."""
        if not isinstance(objective := self.objectives[target], Classification):
            return None
        if objective.name in self.thresholds:
            return self.thresholds[objective.name].positive
        return objective.positive(self._validation(target))

    def asked(self, interval: Any = None, threshold: Any = None) -> "Decisions":
        """Under the arguments of `predict`."""
        decisions = self if threshold is None else self.under(Goal.parse(threshold))
        if interval is None:
            return decisions
        if not (isinstance(interval, Real) and 0 < float(interval) < 1):
            raise InputError(f"--interval lies between 0 and 1, such as 0.9, not {interval!r}.")
        if not self.conformal:
            raise InputError(f"{_EARLIER} Train again to get intervals.")
        level = float(interval)
        lacking = [own for own in self.conformal if not own.allows(level)]
        for own in lacking:
            cause = (
                f"--interval {level:g} needs {counted(rows_needed(level), 'validation row')}, and "
                f"{shown(own.objective.name)} had {len(own.arrays['y']):,}."
            )
            if len(lacking) == len(self.conformal):
                raise InputError(f"{cause} Ask for less, or train on more rows.")
            note(f"{cause} It gets none.")
        return replace(decisions, level=level)

    def under(self, goal: Goal, required: bool = True) -> "Decisions":
        """Unless it is `required`, a goal that cannot be tried is noted and left out."""
        thresholds = {}
        for i, named in goal.targets(self.objectives).items():
            objective, y = self.objectives[i], self._validation(i)
            name, positive = objective.name, self.positive(i) if named is None else named
            if positive is not None and goal.name is None:
                thresholds[name] = Threshold(positive, goal.value)
            elif positive is not None and (y == positive).any():
                score = self.conformal[i].arrays["probabilities"][:, positive]
                thresholds[name] = goal.choose(name, positive, score, y)
            else:
                example = shown(f"{objective.classes[positive or 0]}:0.5")
                cause = f"{shown(name)} has too few validation rows to choose a threshold on."
                cause = cause if self.conformal else _EARLIER
                cause += f" Give a class and a number, such as {example}."
                if required:
                    raise InputError(cause)
                note(cause)
        return replace(self, thresholds={**self.thresholds, **thresholds})

    def columns(self, predicted: Sequence[Predicted]) -> list[list[pl.Series]]:
        """For each target, those that a threshold changes and a level adds."""
        found: list[list[pl.Series]] = [[] for _ in predicted]
        for i, (objective, own) in enumerate(zip(self.objectives, predicted, strict=True)):
            if threshold := self.thresholds.get(objective.name):
                classes = pl.Series(f"{objective.name}_pred", objective.target.classes)
                found[i].append(classes.gather(threshold.decide(own.values)))
            if self.level and self.conformal[i].allows(self.level):
                found[i] += self.conformal[i].columns(own, self.level)
        return found

    def assess(
        self,
        scores: Scores | None,
        predicted: Sequence[Predicted],
        y: np.ndarray,
        resamples: Resamples,
    ) -> None:
        """Add to each target's `scores` on these rows, with draws."""
        for i, objective in enumerate(self.objectives if scores else ()):
            if scores is None or not (known := ~np.isnan(y[:, i])).any():
                continue
            own, labels, drawn = predicted[i].take(known), y[known, i], resamples.take(known)
            found = scores["targets"][objective.name]
            if self.level and self.conformal and self.conformal[i].allows(self.level):
                checked = self.conformal[i].check(own, labels, self.level, drawn)
                found["conformal"] = {"level": self.level, **stated(checked)}
            if isinstance(objective, Classification):
                found |= self._of_classes(i, own.values, labels, drawn)

    def _of_classes(self, i: int, given: np.ndarray, y: np.ndarray, resamples: Resamples) -> Scores:
        objective, positive = self.objectives[i], self.positive(i)
        sizes, chosen, hits = objective.tallies(given.argmax(axis=1), y, resamples)
        found: Scores = {"by_class": []}
        for c in np.sort(np.argsort(-sizes[:, 0], kind="stable")[:_MOST_CLASSES]):
            draws = {"precision": ratio(hits[c], chosen[c]), "recall": ratio(hits[c], sizes[c])}
            about = {"class": objective.classes[c], "rows": int(sizes[c, 0])}
            found["by_class"].append(about | stated(draws))
        if positive is not None:
            found["positive_class"] = objective.classes[positive]
            found["precision_at"] = stated(
                precision_at(y == positive, given[:, positive], resamples)
            )
        if threshold := self.thresholds.get(objective.name):
            about = {"threshold": threshold.value, "goal": threshold.goal}
            found["decision"] = about | stated(threshold.scores(given, y, resamples))
        return found

    def _validation(self, target: int) -> np.ndarray:
        return self.conformal[target].arrays["y"] if self.conformal else np.zeros(0)
