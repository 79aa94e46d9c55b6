"""Where a trained model errs, reduced to what a report shows: small however many rows there are."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from gkat.data import TEST, TRAIN, VAL, Target
from gkat.data.summary import Summary, summarise_fitted
from gkat.report.file_names import short_names
from gkat.runs.decisions import Decisions
from gkat.runs.job import Job
from gkat.runs.scoring import Sheet
from gkat.tasks import objectives_of
from gkat.tasks.classification import Classification
from gkat.tasks.regression import Regression
from gkat.tasks.thresholds import Curve

MOST_TARGETS = 24
MOST_CLASSES = 20
"""In the confusion matrix."""
BINS, WORST, POINTS = 10, 10, 500
_CURVE, _FEW_DRAWN = 200, 3  # points; molecules for each of several targets


@dataclass(frozen=True)
class Bin:
    rows: int
    predicted: float
    observed: float


@dataclass(frozen=True, eq=False)
class ClassErrors:
    target: str
    part: str
    rows: int
    wrong: int
    classes: list[str]
    """Those that the matrix shows: all, or the commonest."""
    hidden: int
    confusion: list[list[int]]
    """A row for each true class. Hidden classes share a last column."""
    mistakes: list[tuple[str, str, int]]
    """The commonest: the true class, the predicted one, and how often."""
    calibrated: str | None
    """Of two classes, the one whose probability `bins` check; of more, they check the likeliest."""
    bins: list[Bin]
    worst: list[tuple[str, str, str, float]]
    """The id, the true class, the predicted one, and the probability given to the true one."""
    worst_rows: np.ndarray
    """Their places among the rows."""

    @property
    def miscalibration(self) -> float:
        """The expected calibration error."""
        return sum(own.rows * abs(own.predicted - own.observed) for own in self.bins) / self.rows


@dataclass(frozen=True, eq=False)
class NumberErrors:
    target: str
    part: str
    rows: int
    points: list[tuple[float, float]]
    """Predictions with their residuals: a sample that includes the worst."""
    bins: list[Bin]
    worst: list[tuple[str, float, float]]
    """The id, the true value and the predicted one."""
    worst_rows: np.ndarray


@dataclass(frozen=True)
class Tradeoff:
    """One class's precision-recall curve."""

    positive: str
    points: list[tuple[float, float]]
    """Recall and precision."""
    share: float
    """Of the class among the rows."""


@dataclass(frozen=True, eq=False, repr=False)
class ErrorAnalysis:
    files: list[str]
    fixed: Mapping[str, Any]
    """The settings that the user chose."""
    summary: Summary
    errors: list[ClassErrors | NumberErrors]
    curves: Mapping[str, Tradeoff]
    """By target, as is the next."""
    smiles: Mapping[str, list[str]]
    """Of the worst errors."""

    @staticmethod
    def of(job: Job, sheet: Sheet, decisions: Decisions) -> "ErrorAnalysis":
        (task, split, predictions), errors, curves, smiles = sheet, [], {}, {}
        data, objectives = task.data, task.objectives[:MOST_TARGETS]
        points = POINTS if len(objectives) == 1 else POINTS // 2
        by_kind: Any = {
            Classification.kind: class_errors,
            Regression.kind: partial(number_errors, points=points),
        }
        for i, (objective, y, predicted) in enumerate(
            zip(objectives, task.y.T, predictions, strict=False)
        ):
            part, rows = _fairest_rows(y, split)
            ids = task.row_names(rows).cast(pl.String).fill_null("")
            analyse = by_kind[objective.kind]
            errors.append(analyse(objective.target, part, ids, y[rows], predicted[rows]))
            positive = decisions.positive(i)
            if positive is not None and (y[rows] == positive).any():
                name = str(objective.classes[positive])
                curves[objective.name] = tradeoff(
                    name, y[rows] == positive, predicted[rows, positive]
                )
            if data.smiles is not None:
                drawn = errors[-1].worst_rows[: WORST if len(objectives) == 1 else _FEW_DRAWN]
                smiles[objective.name] = data.smiles.gather(rows[drawn]).to_list()
        named = list(short_names(data.paths).values())
        summary = summarise_fitted(data, job.problem.task.encoder, job.split, job.notes)
        return ErrorAnalysis(named, job.options.settings, summary, errors, curves, smiles)


def tradeoff(name: str, positive: np.ndarray, score: np.ndarray) -> Tradeoff:
    curve = Curve.of(positive, score)
    places = np.flatnonzero(np.diff(curve.hits, prepend=0))
    places = places[np.unique(np.linspace(0, len(places) - 1, _CURVE).round().astype(int))]
    points = zip(curve.recall[places].tolist(), curve.precision[places].tolist(), strict=True)
    return Tradeoff(name, list(points), float(positive.mean()))


def class_errors(
    target: Target, part: str, ids: pl.Series, y: np.ndarray, probabilities: np.ndarray
) -> ClassErrors:
    names = [str(value) for value in target.classes or ()]
    truth, chosen = y.astype(np.int64), probabilities.argmax(axis=1)
    sizes = np.bincount(truth, minlength=len(names))
    shown = np.sort(_largest(sizes, MOST_CLASSES))
    slot = np.full(len(names), len(shown))
    slot[shown] = np.arange(len(shown))
    width = int(slot.max()) + 1
    confusion = np.bincount(slot[truth] * width + slot[chosen], minlength=width**2)

    wrong = np.flatnonzero(truth != chosen)
    pairs, counts = np.unique(truth[wrong] * len(names) + chosen[wrong], return_counts=True)
    given = probabilities[np.arange(len(truth)), truth]
    worst = wrong[_largest(-given[wrong], WORST)]
    rarer = int(sizes[1] <= sizes[0]) if len(names) == 2 else None
    claimed = probabilities.max(axis=1) if rarer is None else probabilities[:, rarer]
    happened = truth == (chosen if rarer is None else rarer)
    return ClassErrors(
        target.name,
        part,
        rows=len(truth),
        wrong=len(wrong),
        classes=[names[i] for i in shown],
        hidden=len(names) - len(shown),
        confusion=confusion.reshape(width, width)[: len(shown)].tolist(),
        mistakes=[
            (names[pairs[i] // len(names)], names[pairs[i] % len(names)], int(counts[i]))
            for i in _largest(counts, WORST)
        ],
        calibrated=None if rarer is None else names[rarer],
        bins=_bins(np.minimum(claimed * BINS, BINS - 1).astype(np.int64), claimed, happened),
        worst=[
            (ids[int(row)], names[truth[row]], names[chosen[row]], float(given[row]))
            for row in worst
        ],
        worst_rows=worst,
    )


def number_errors(
    target: Target, part: str, ids: pl.Series, y: np.ndarray, predicted: np.ndarray, points: int
) -> NumberErrors:
    truth, rows = objectives_of([target])[0].truth(predicted, y).clip(-1e300, 1e300), len(y)
    residuals, order = truth - predicted, np.argsort(predicted, kind="stable")
    worst = _largest(np.abs(residuals), WORST)
    sample = order[np.linspace(0, rows - 1, min(points, rows)).round().astype(np.int64)]
    groups = np.arange(rows) * min(BINS, max(rows // 5, 1)) // rows
    return NumberErrors(
        target.name,
        part,
        rows,
        points=[(float(predicted[i]), float(residuals[i])) for i in np.union1d(sample, worst)],
        bins=_bins(groups, predicted[order], truth[order]),
        worst=[(ids[int(row)], float(truth[row]), float(predicted[row])) for row in worst],
        worst_rows=worst,
    )


def _fairest_rows(y: np.ndarray, split: np.ndarray) -> tuple[str, np.ndarray]:
    """The labelled rows that had the least say in training."""
    for name, part in (("test", TEST), ("validation", VAL)):
        if len(rows := np.flatnonzero((split == part) & ~np.isnan(y))):
            return name, rows
    return "training", np.flatnonzero((split == TRAIN) & ~np.isnan(y))


def _bins(groups: np.ndarray, predicted: np.ndarray, observed: np.ndarray) -> list[Bin]:
    sums = (np.bincount(groups, weights) for weights in (None, predicted, observed))
    return [Bin(int(n), float(p / n), float(o / n)) for n, p, o in zip(*sums, strict=True) if n]


def _largest(values: np.ndarray, most: int) -> np.ndarray:
    return np.argsort(-values, kind="stable")[:most]
