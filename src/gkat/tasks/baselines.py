"""Cheap predictions on the model's own split, so that a user sees what the graph bought."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from gkat.data import TEST, TRAIN, VAL, Encoded
from gkat.tasks.objective import Objective, Objectives

Features: TypeAlias = np.ndarray | sparse.csr_array
Predictor = Callable[[np.ndarray], np.ndarray]
"""From row numbers to predictions."""
Baseline = Callable[["Labels"], Iterable[Predictor]]
"""It gives its variants, which compete on the validation rows."""

# In each list the first wins a tie, and serves where there are no validation rows.
DAMPINGS = (0.9, 0.99, 0.6, 0.2)
STRENGTHS = (10.0, 1.0, 0.1, 100.0, 1000.0)  # 1 / penalty, for rows of unit length

# Work is bounded by counts, never by time, so that a run can be repeated.
MAX_ROWS = 20_000
MIN_ROWS = 1_000
_LINEAR_WORK = 10_000_000  # stored values × classes × targets, in one step of the solver
_LINEAR_WEIGHTS = 500_000
_FOREST_WIDTH = 512
_FOREST_WORK = 2_000_000  # rows × (columns + classes) × targets
_SPREAD_WORK = 2_000_000_000  # edges × classes × steps
_STEPS = (4, 40)
_CHUNK = 16_384


def predict_baselines(
    baselines: Mapping[str, Baseline],
    objectives: Objectives,
    y: np.ndarray,
    split: np.ndarray,
    seed: int,
) -> Iterator[tuple[str, list[np.ndarray]]]:
    """Each baseline's name and predictions, in which only validation and test rows count."""
    rng, share = np.random.default_rng(seed), 1 / len(objectives)
    held_out, each = np.flatnonzero((split == VAL) | (split == TEST)), []
    for objective, own in zip(objectives, y.T, strict=True):
        train, val = (np.flatnonzero((split == part) & ~np.isnan(own)) for part in (TRAIN, VAL))
        seen = np.where(split == TEST, np.nan, own)
        labels = Labels(objective, seen, train, val, held_out, share, rng)
        each.append(replace(labels, val=labels.sample(val, MAX_ROWS)[0]))
    yield "constant", [labels.constant() for labels in each]
    for name, baseline in baselines.items():
        yield name, [labels.predict(baseline) for labels in each]


@dataclass(frozen=True, eq=False)
class Labels:
    """One target as a baseline may see it: without its test labels."""

    objective: Objective
    y: np.ndarray
    train: np.ndarray
    val: np.ndarray
    """The labelled rows on which variants compete."""
    held_out: np.ndarray
    share: float
    """Of the work that is allowed for all targets."""
    rng: np.random.Generator

    def sample(self, rows: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
        return self.objective.sample(rows, self.y[rows], limit, self.rng)

    def affordable(self, work: float) -> tuple[np.ndarray, np.ndarray]:
        """A sample of the training rows, where all targets together may take `work` rows."""
        return self.sample(self.train, int(np.clip(self.share * work, MIN_ROWS, MAX_ROWS)))

    def constant(self) -> np.ndarray:
        guess = self.objective.constant(self.y[self.train])
        return np.broadcast_to(guess, (len(self.y), *np.shape(guess)))

    def predict(self, baseline: Baseline) -> np.ndarray:
        """The predictions of the variant that is best on validation."""
        guess, known = self.constant(), self.y[self.train]
        if not len(known) or known.min() == known.max() or not len(self.held_out):
            return guess
        variants = iter(baseline(self))
        best = max(variants, key=self._merit) if len(self.val) else next(variants)
        predictions = np.zeros(guess.shape, np.float64 if guess.ndim == 1 else np.float32)
        for start in range(0, len(self.held_out), _CHUNK):
            rows = self.held_out[start : start + _CHUNK]
            predictions[rows] = best(rows)
        return predictions

    def _merit(self, predictor: Predictor) -> float:
        return self.objective.merit(predictor(self.val), self.y[self.val])


def feature_models(x: Features, labels: Labels) -> Iterator[Predictor]:
    """Linear models, and a forest where the columns are few."""
    objective, stored = labels.objective, max(x.size / x.shape[0], 1)
    rows, weight = labels.affordable(_LINEAR_WORK / (stored * objective.width))
    columns = _commonest(x[rows], _LINEAR_WEIGHTS // objective.width)
    inputs = x[rows][:, columns]
    norm = float(np.square(inputs.data if sparse.issparse(x) else inputs).sum()) / len(rows) or 1
    for strength in STRENGTHS:
        yield _fitted(objective.linear_model(strength, norm), x, columns, rows, weight, labels)

    if x.shape[1] <= _FOREST_WIDTH:
        rows, weight = labels.affordable(_FOREST_WORK / (x.shape[1] + objective.width))
        seed = labels.rng.integers(2**31)
        forest = objective.forest(n_estimators=50, min_samples_leaf=3, random_state=seed)
        yield _fitted(forest, x, slice(None), rows, weight, labels)


def _commonest(x: Features, count: int) -> np.ndarray | slice:
    """The `count` columns with the fewest zeros."""
    if x.shape[1] <= count:
        return slice(None)
    return np.sort(np.argsort(-(x != 0).sum(axis=0), kind="stable")[:count])


def _fitted(
    model: Any,
    x: Features,
    columns: np.ndarray | slice,
    rows: np.ndarray,
    weight: np.ndarray,
    labels: Labels,
) -> Predictor:
    def inputs(rows: np.ndarray) -> Features:
        part = x[rows][:, columns]
        if not isinstance(part, np.ndarray):  # Trees take no 64-bit indices.
            part.indices, part.indptr = part.indices.astype(np.int32), part.indptr.astype(np.int32)
        return part

    with warnings.catch_warnings():
        # The steps are capped on purpose, and the encoder has already judged the classes.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        model.fit(inputs(rows), labels.y[rows], sample_weight=weight)
    return lambda rows: labels.objective.predict_with(model, inputs(rows))


def normalised_adjacency(data: Encoded) -> sparse.csr_array:
    """D^-½ A D^-½, with each edge both ways and no self-loops."""
    source, target = data.edge_index
    weight = (source != target).astype(np.float32)
    if data.edge_weight is not None and data.edge_weight.any():
        weight *= data.edge_weight / data.edge_weight.max()
    matrix = sparse.csr_array((weight, (source, target)), (data.num_nodes, data.num_nodes))
    matrix = matrix + matrix.T
    degree = matrix.sum(axis=1)
    scale = 1 / np.sqrt(np.where(degree > 0, degree, 1))
    matrix.data *= np.repeat(scale, np.diff(matrix.indptr))
    matrix.data *= scale[matrix.indices]
    return matrix


def label_propagation(adjacency: sparse.csr_array, labels: Labels) -> Iterator[Predictor]:
    """Σ (damping · S)^k Y over the training labels Y, divided by the weight that arrived."""
    votes, held_out = labels.objective.votes(labels.y[labels.train]), labels.held_out
    signal = np.zeros((len(labels.y), votes.shape[1]), np.float32)
    signal[labels.train] = votes
    # The powers of S are the cost, and all the dampings share them.
    sums = np.zeros((len(DAMPINGS), len(held_out), signal.shape[1]), np.float32)
    work = (adjacency.nnz + sums[..., 0].size) * signal.shape[1]
    for step in range(int(np.clip(_SPREAD_WORK // work, *_STEPS))):
        signal = adjacency @ signal
        arrived = signal[held_out]
        for total, damping in zip(sums, DAMPINGS, strict=True):
            total += damping**step * arrived
    guess = labels.constant()[0]

    def predict(total: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return labels.objective.tally(total[np.searchsorted(held_out, rows)], guess)

    return (partial(predict, total) for total in sums)
