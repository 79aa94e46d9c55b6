"""What a model's output columns mean for each kind of target, and how wrong they are."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl
import torch
from torch import Tensor

from gkat.data import Target
from gkat.tasks.bootstrap import Draws, Resamples

Scores = dict[str, Any]
FEWEST_TO_CALIBRATE = 100
"""Fewer validation rows than this would fit the temperature to noise."""


class Objective(ABC):
    """One target. Its `y` is a column of `Encoded.y` with no missing value, its `output` is
    [rows, width], and a prediction is a decoded output."""

    kind: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]
    temperatures: ClassVar[Sequence[float]] = (1.0,)
    """The factors of the output that calibration chooses among."""
    sharpening: ClassVar[float] = 1.0
    """The factor of a teacher's output."""
    column_dropout: ClassVar[float] = 0.0
    """The input dropout that it bears on few columns. A number computed from them would blur."""
    forest_share: ClassVar[float]
    """Of the columns, at which a forest's split looks."""
    sign_meaning: ClassVar[str]
    """What a positive and a negative move along `direction` say."""

    def __init__(self, target: Target, width: int, label_width: int) -> None:
        self.target, self.name = target, target.name
        self.width, self.label_width = width, label_width

    def describe(self) -> str:
        return self.kind

    # Training

    @abstractmethod
    def loss(self, output: Tensor, y: Tensor) -> Tensor:
        """One value a row."""

    @abstractmethod
    def expected(self, output: Tensor) -> Tensor:
        """What `output` expects `observed(y)` to be."""

    @abstractmethod
    def observed(self, y: Tensor) -> Tensor: ...

    @abstractmethod
    def as_input(self, y: Tensor) -> Tensor:
        """[rows, label_width] for a model that takes known labels. No row is all zeros."""

    @abstractmethod
    def prior(self, y: np.ndarray) -> np.ndarray:
        """The best output row that ignores the input."""

    @abstractmethod
    def variance(self, y: np.ndarray) -> float:
        """The mean squared error of the best constant guess."""

    @abstractmethod
    def homophily(self, pairs: np.ndarray) -> float:
        """How alike the [2, E] labels of linked nodes are: 0 if unrelated, and 1 if all equal."""

    def squared_error(self, output: Tensor, y: Tensor) -> Tensor:
        """One value a row. For classes it is the Brier score."""
        return self.misses(self.expected(output), y).square().sum(dim=1)

    def misses(self, expected: Tensor, y: Tensor) -> Tensor:
        """[rows, width]: how far above the truth each expectation is."""
        return expected - self.observed(y)

    # Trees and blends

    @abstractmethod
    def output_for(self, expected: Tensor) -> Tensor:
        """The reverse of `expected`."""

    @abstractmethod
    def derivatives(self, output: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The loss's first and second by each output, up to one factor."""

    @property
    def free_width(self) -> int:
        """How many of the last outputs say it all: one does of two classes."""
        return 1 if self.width == 2 else self.width

    # Prediction

    @abstractmethod
    def decode(self, output: Tensor) -> np.ndarray:
        """[rows, classes] probabilities, or [rows] values in the target's own units."""

    @abstractmethod
    def columns(self, predicted: np.ndarray) -> list[pl.Series]:
        """Its columns of predictions.csv, the point prediction first."""

    @abstractmethod
    def spread(self, predicted: np.ndarray) -> np.ndarray:
        """For each row, how far the [models, rows, ...] predictions differ."""

    @abstractmethod
    def direction(self, predicted: np.ndarray) -> Tensor:
        """The direction in the output that speaks for one row's prediction."""

    @abstractmethod
    def scores(self, predicted: np.ndarray, y: np.ndarray, train_y: np.ndarray) -> Scores:
        """The `metrics` that are defined on these rows, `rows`, and whatever qualifies them."""

    @abstractmethod
    def resampled(
        self, predicted: np.ndarray, y: np.ndarray, train_y: np.ndarray, resamples: Resamples
    ) -> Draws:
        """The `metrics` as `scores` would give them on each resample."""

    @abstractmethod
    def explained(self, predicted: np.ndarray, focus: int | None) -> np.ndarray:
        """For each row, the number that effects are measured on: the prediction, or the log-odds
        of the class `focus`."""

    # Baselines

    @abstractmethod
    def constant(self, y: np.ndarray) -> np.ndarray:
        """The prediction for one row that ignores the input."""

    @abstractmethod
    def merit(self, predicted: np.ndarray, y: np.ndarray) -> float:
        """What a baseline's variants compete on. Higher is better."""

    @abstractmethod
    def linear_model(self, strength: float, row_norm: float) -> Any:
        """A scikit-learn estimator with a penalty of `row_norm / strength`."""

    @abstractmethod
    def forest(self, **options: Any) -> Any: ...

    @abstractmethod
    def predict_with(self, estimator: Any, x: Any) -> np.ndarray: ...

    @abstractmethod
    def votes(self, y: np.ndarray) -> np.ndarray:
        """[rows, C] numbers for label propagation to add up."""

    @abstractmethod
    def tally(self, votes: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """Predictions from sums of votes, and `guess` where none arrived."""

    def sampling(self, y: np.ndarray, limit: int) -> np.ndarray:
        """Each row's probability of being in a sample of about `limit` rows."""
        return np.full(len(y), limit / len(y))

    def sample(
        self, rows: np.ndarray, y: np.ndarray, limit: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """About `limit` of the rows whose labels are `y`, and weights that undo any favour."""
        if len(rows) <= limit:
            return rows, np.ones(len(rows))
        probability = self.sampling(y, limit)
        kept = rng.random(len(rows)) < probability
        return rows[kept], limit / len(rows) / probability[kept]


class Objectives(Sequence[Objective]):
    """All the targets, whose outputs stand side by side. Here `y` is as `Encoded.y`."""

    def __init__(self, each: Sequence[Objective]) -> None:
        self._each = each
        self.width = sum(own.width for own in each)
        self.label_width = sum(own.label_width for own in each)

    def __getitem__(self, index: Any) -> Any:
        return self._each[index]

    def __len__(self) -> int:
        return len(self._each)

    def labelled(self, y: np.ndarray) -> Iterator[tuple[Objective, np.ndarray]]:
        """Each objective with its labels that are not missing."""
        return ((own, column[~np.isnan(column)]) for own, column in zip(self, y.T, strict=True))

    def prior(self, y: np.ndarray) -> Tensor:
        rows = [own.prior(labels) for own, labels in self.labelled(y)]
        return torch.tensor(np.concatenate(rows), dtype=torch.float32)

    def loss(self, output: Tensor, y: Tensor) -> Tensor:
        """The mean over the labels that are not missing."""
        cells = [own.loss(part, truth) for own, part, truth in self._zip(output, y)]
        known = ~y.isnan()
        return torch.stack(cells, dim=1).where(known, 0.0).sum() / known.sum().clamp(min=1)

    def squared_error(self, output: Tensor, y: Tensor) -> Tensor:
        """Each target's, summed over its labelled rows."""
        return self.squared_errors(output, y).sum(dim=0)

    def squared_errors(self, output: Tensor, y: Tensor) -> Tensor:
        """[rows, targets], with 0 for a missing label."""
        cells = [own.squared_error(part, truth) for own, part, truth in self._zip(output, y)]
        return torch.stack(cells, dim=1).where(~y.isnan(), 0.0)

    def consistency_loss(self, output: Tensor, teacher: Tensor) -> Tensor:
        """The mean squared distance to a teacher's sharpened predictions."""
        parts = zip(self, self.split(output), self.split(teacher), strict=True)
        cells = [own.expected(a) - own.expected(own.sharpening * b) for own, a, b in parts]
        return torch.cat(cells, dim=1).square().sum() / (len(output) * len(self))

    def calibrate(self, output: Tensor, y: Tensor) -> Tensor:
        """Temperature scaling (Guo et al. 2017): the [width] factors of least squared error."""
        factors: list[float] = []
        for (own, part, truth), known in zip(self._zip(output, y), ~y.isnan().T, strict=True):
            best = 1.0
            if len(own.temperatures) > 1 and known.sum() >= FEWEST_TO_CALIBRATE:
                tried = torch.stack([own.squared_error(part * t, truth) for t in own.temperatures])
                best = own.temperatures[int(tried.where(known, 0.0).sum(dim=1).argmin())]
            factors += [best] * own.width
        return torch.tensor(factors, device=output.device)

    def as_inputs(self, y: np.ndarray) -> Tensor:
        """[rows, label_width], with zeros for a missing label."""
        columns = zip(self, torch.tensor(y, dtype=torch.float32).T, strict=True)
        blocks = [own.as_input(c.nan_to_num(0.0)) * ~c.isnan()[:, None] for own, c in columns]
        return torch.cat(blocks, 1)

    def free_values(self, y: np.ndarray) -> np.ndarray:
        """[rows, Σ free_width] of what each target observes, with NaN for a missing label."""
        blocks = [
            own.observed(c.nan_to_num(0.0))[:, -own.free_width :].where(~c.isnan()[:, None], np.nan)
            for own, c in zip(self, torch.tensor(y).T, strict=True)
        ]
        return torch.cat([block.float() for block in blocks], 1).numpy()

    def decode(self, output: Tensor) -> list[np.ndarray]:
        return [own.decode(part) for own, part in zip(self, self.split(output.cpu()), strict=True)]

    def split(self, output: Tensor) -> Sequence[Tensor]:
        return output.float().split([own.width for own in self], dim=1)

    def _zip(self, output: Tensor, y: Tensor) -> Iterator[tuple[Objective, Tensor, Tensor]]:
        return zip(self, self.split(output), y.nan_to_num(0.0).T, strict=True)


def defined_mean(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None and np.isfinite(value)]
    return float(np.mean(defined)) if defined else None
