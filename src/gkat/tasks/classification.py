"""A target of classes: one logit for each."""

from typing import Any, ClassVar

import numpy as np
import polars as pl
import torch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional as F

from gkat.data import Target
from gkat.tasks.bootstrap import Draws, Ranking, Resamples, mean_of_defined, ratio
from gkat.tasks.objective import Objective, Scores, defined_mean
from gkat.words import counted

_LEAST, _MOST_RESAMPLED = 1e-30, 50
_YES = ("1", "true", "yes")
RARE = 0.5
"""A class is rare with less than this much of an even share of the training rows."""


class Classification(Objective):
    kind = "classification"
    metrics: ClassVar[tuple[str, ...]] = ("accuracy", "auc", "pr_auc", "balanced_accuracy", "f1")
    temperatures = tuple(2 ** (step / 3) for step in range(-6, 4))
    sharpening, column_dropout, forest_share = 2.0, 0.1, 0.05
    sign_meaning = "A positive one speaks for the predicted class, and a negative one against it."

    def __init__(self, target: Target) -> None:
        self.classes = list(target.classes or ())
        super().__init__(target, len(self.classes), len(self.classes))

    def describe(self) -> str:
        return f"classification, {counted(self.width, 'class')}"

    def loss(self, output: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(output, y.long(), reduction="none")

    def expected(self, output: Tensor) -> Tensor:
        return output.softmax(dim=1)

    def observed(self, y: Tensor) -> Tensor:
        return (y[:, None] == torch.arange(self.width, device=y.device)).float()

    as_input = observed

    def output_for(self, expected: Tensor) -> Tensor:
        return expected.clamp(min=_LEAST).log()

    def derivatives(self, output: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        probabilities = self.expected(output)
        return self.misses(probabilities, y), probabilities * (1 - probabilities)

    def prior(self, y: np.ndarray) -> np.ndarray:
        sizes = self._sizes(y) + 1  # so that an absent class stays finite
        return np.log(sizes / sizes.sum())

    def variance(self, y: np.ndarray) -> float:
        return float(1 - np.square(self.constant(y)).sum())

    def homophily(self, pairs: np.ndarray) -> float:
        """The adjusted homophily of Platonov et al. (2023)."""
        return 1 - (pairs[0] != pairs[1]).mean() / self.variance(pairs.ravel())

    def decode(self, output: Tensor) -> np.ndarray:
        return output.softmax(dim=1).numpy()

    def columns(self, predicted: np.ndarray) -> list[pl.Series]:
        likeliest = pl.Series(f"{self.name}_pred", self.classes).gather(predicted.argmax(axis=1))
        names = (f"{self.name}_prob_{value}" for value in self.classes)
        return [likeliest, *map(pl.Series, names, predicted.T)]

    def spread(self, predicted: np.ndarray) -> np.ndarray:
        """The standard deviation of the predicted class's probability."""
        chosen = predicted.mean(axis=0).argmax(axis=1)
        return predicted.std(axis=0)[range(len(chosen)), chosen]

    def direction(self, predicted: np.ndarray) -> Tensor:
        """The predicted class's lead over the mean logit."""
        return torch.arange(self.width).eq(int(predicted.argmax())).float() - 1 / self.width

    def scores(self, predicted: np.ndarray, y: np.ndarray, train_y: np.ndarray) -> Scores:
        # Training rows say which class is rare, so that val and test speak of the same one.
        sizes = self._sizes(train_y if len(train_y) else y)
        rarest = _rarest(sizes)
        rare = self.classes[rarest] if sizes.min() < RARE * sizes.mean() else None
        about = {"rows": len(y), "classes": self.width, "rare_class": rare}
        return (_scores(predicted, y.astype(np.int64), rarest) if len(y) else {}) | about

    def resampled(
        self, predicted: np.ndarray, y: np.ndarray, train_y: np.ndarray, resamples: Resamples
    ) -> Draws:
        sizes, chosen, hits = self.tallies(predicted.argmax(axis=1), y, resamples)
        rarest = _rarest(self._sizes(train_y if len(train_y) else y))
        ranked, sought = _with_curves(np.unique(y).astype(np.int64), self.width, rarest)
        # Of very many classes a sample stands for the rest, and varies more than their mean does.
        step = len(ranked) // _MOST_RESAMPLED + 1
        ranked, sought, areas = ranked[::step], sought[::step], {}
        for c in {*ranked, *sought}:
            ranking = Ranking.of(y == c, predicted[:, c], resamples)
            areas[c] = ranking.auc(), ranking.average_precision()
        found = {"accuracy": ratio(hits.sum(axis=0), sizes.sum(axis=0))}
        for place, (name, classes) in enumerate((("auc", ranked), ("pr_auc", sought))):
            if len(classes):
                mean = mean_of_defined(np.stack([areas[c][place] for c in classes]))
                found[name] = mean[0] + (mean - mean[0]) / step**0.5
        found["balanced_accuracy"] = mean_of_defined(ratio(hits, sizes))
        return found | {"f1": mean_of_defined(ratio(2 * hits, (sizes + chosen) * (sizes > 0)))}

    def tallies(self, chosen: np.ndarray, y: np.ndarray, resamples: Resamples) -> list[np.ndarray]:
        """[classes, resamples] each: the rows of a class, those that are given it, and the hits."""
        truth = y.astype(np.int64)
        each = (1, truth), (1, chosen), (truth == chosen, truth)
        return [resamples.sums(values, bins, self.width) for values, bins in each]

    def positive(self, y: np.ndarray) -> int | None:
        """Of two classes, the one that a decision is about: 1, true or yes, or else the rarer."""
        if self.width != 2:
            return None
        names = [str(name).casefold().removesuffix(".0") for name in self.classes]
        rarer = _rarest(self._sizes(y)) if len(y) else None
        return next((i for i in (0, 1) if names[i] in _YES), rarer)

    def explained(self, predicted: np.ndarray, focus: int | None) -> np.ndarray:
        own = np.arange(self.width) == focus
        one, rest = (predicted[:, side].sum(axis=1, dtype=np.float64) for side in (own, ~own))
        return np.log(one.clip(_LEAST) / rest.clip(_LEAST))

    def constant(self, y: np.ndarray) -> np.ndarray:
        return self._sizes(y) / max(len(y), 1)

    def merit(self, predicted: np.ndarray, y: np.ndarray) -> float:
        accuracy = float((predicted.argmax(axis=1) == y).mean())
        # Under a rare class every candidate has the same accuracy, and only the ranking differs.
        ranked = self.width == 2 and y.min() < y.max()
        return accuracy + (areas(y == 1, predicted[:, 1])[0] if ranked else 0.0)

    def linear_model(self, strength: float, row_norm: float) -> Any:
        return LogisticRegression(C=strength / row_norm, max_iter=50)

    def forest(self, **options: Any) -> Any:
        return ExtraTreesClassifier(**options)

    def predict_with(self, estimator: Any, x: Any) -> np.ndarray:
        probabilities = np.zeros((x.shape[0], self.width), np.float32)
        probabilities[:, estimator.classes_.astype(np.int64)] = estimator.predict_proba(x)
        return probabilities

    def votes(self, y: np.ndarray) -> np.ndarray:
        return y[:, None] == np.arange(self.width)

    def tally(self, votes: np.ndarray, guess: np.ndarray) -> np.ndarray:
        mass = votes.sum(axis=1, keepdims=True)
        return np.where(mass > 0, votes / np.where(mass > 0, mass, 1), guess)

    def sampling(self, y: np.ndarray, limit: int) -> np.ndarray:
        """Rare classes are spared."""
        least = limit / (4 * self.width) / self._sizes(y)[y.astype(np.int64)]
        return super().sampling(y, limit).clip(least).clip(max=1)

    def _sizes(self, y: np.ndarray) -> np.ndarray:
        return np.bincount(y.astype(np.int64), minlength=self.width)


def _rarest(sizes: np.ndarray) -> int:
    return len(sizes) - 1 - int(sizes[::-1].argmin())


def _with_curves(present: np.ndarray, width: int, rarest: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes whose AUC counts, and those whose average precision does."""
    own = present if len(present) > 1 else present[:0]
    # One curve serves two classes, and float32 resolves the second's small values best.
    return (own[1:], own[own == rarest]) if width == 2 else (own, own)


def _scores(probabilities: np.ndarray, y: np.ndarray, rarest: int) -> Scores:
    """Means over classes cover those that occur in `y`: a rare one is often absent."""
    chosen, present = probabilities.argmax(axis=1), np.unique(y)
    ranked, sought = _with_curves(present, probabilities.shape[1], rarest)
    each = (y, chosen, y[y == chosen])
    sizes, given, hits = (np.bincount(own, None, probabilities.shape[1])[present] for own in each)
    curves = {c: areas(y == c, probabilities[:, c]) for c in {*ranked, *sought}}
    return {
        "accuracy": float(hits.sum() / len(y)),
        "auc": defined_mean([curves[c][0] for c in ranked]),
        "pr_auc": defined_mean([curves[c][1] for c in sought]),
        "balanced_accuracy": float((hits / sizes).mean()),
        "f1": float((2 * hits / (sizes + given)).mean()),
    }


def areas(positive: np.ndarray, score: np.ndarray) -> tuple[float, float]:
    """One class's ROC AUC and average precision, with ties as scikit-learn counts them.

    Its own functions check their inputs at every call, which takes minutes for 1,000 classes.
    """
    own, others = np.sort(score[positive]), np.sort(score[~positive])
    below, up_to = others.searchsorted(own, "left"), others.searchsorted(own, "right")
    hits = len(own) - own.searchsorted(own, "left")
    precision = hits / (hits + len(others) - below)
    return float((below + up_to).mean() / (2 * len(others))), float(precision.mean())
