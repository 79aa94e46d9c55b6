"""Cheap predictions on the model's own split, so that a user sees what the graph bought."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from gkat.data import TEST, TRAIN, VAL, Encoded, Target
from gkat.training.metrics import Scores, evaluate

Features: TypeAlias = np.ndarray | sparse.csr_array
Predictor = Callable[[np.ndarray], np.ndarray]
"""From row numbers to class probabilities, or to values in the target's own units."""

# In each list the first wins a tie, and serves where there are no validation rows.
DAMPINGS = (0.9, 0.99, 0.6, 0.2)
FREEDOMS = (10.0, 1.0, 0.1, 100.0, 1000.0)  # 1 / penalty, for rows of unit length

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


def score_baselines(
    data: Encoded, split: np.ndarray, targets: Sequence[Target], seed: int, spreader: Any = None
) -> dict[str, dict[str, Scores | None]]:
    """For each baseline that suits the data, its scores as `evaluate` gives them."""
    return {
        name: evaluate(predictions, data.y, split, targets)
        for name, predictions in predict_baselines(data, split, targets, seed, spreader)
    }


def predict_baselines(
    data: Encoded, split: np.ndarray, targets: Sequence[Target], seed: int, spreader: Any = None
) -> Iterator[tuple[str, list[np.ndarray]]]:
    """Each baseline's name and predictions, in which only validation and test rows count.

    A large graph brings a `spreader` of its own, to stand for the matrix of label propagation.
    """
    rng = np.random.default_rng(seed)
    tasks = [_Task.of(target, y, split, rng) for target, y in zip(targets, data.y.T, strict=True)]
    yield "constant", [task.constant() for task in tasks]
    methods: dict[str, Callable[[_Task], Iterable[Predictor]]] = {}
    if data.x.shape[1]:
        x = data.x if data.batch is None else _pooled(data.x, data.batch, data.num_rows)
        methods["features"] = partial(_feature_models, x, share=1 / len(tasks), rng=rng)
    if data.batch is None:
        methods["label_propagation"] = partial(_propagations, spreader or _spreader(data))
    for name, candidates in methods.items():
        yield name, [task.predict(candidates) for task in tasks]


@dataclass(frozen=True, eq=False)
class _Task:
    """One target as a baseline may see it: without its test labels."""

    target: Target
    y: np.ndarray
    train: np.ndarray
    val: np.ndarray
    """The labelled rows on which candidates compete."""
    held_out: np.ndarray

    @classmethod
    def of(
        cls, target: Target, y: np.ndarray, split: np.ndarray, rng: np.random.Generator
    ) -> "_Task":
        train, val = (np.flatnonzero((split == part) & ~np.isnan(y)) for part in (TRAIN, VAL))
        held_out = np.flatnonzero((split == VAL) | (split == TEST))
        task = cls(target, np.where(split == TEST, np.nan, y), train, val, held_out)
        return replace(task, val=task.sample(val, MAX_ROWS, rng)[0])

    @property
    def width(self) -> int:
        return 1 if self.target.classes is None else len(self.target.classes)

    def sample(
        self, rows: np.ndarray, limit: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """About `limit` rows that spare the rare classes, and weights that undo that favour."""
        if len(rows) <= limit:
            return rows, np.ones(len(rows))
        chance = np.full(len(rows), limit / len(rows))
        if self.target.classes is not None:
            labels = self.y[rows].astype(np.int64)
            chance = chance.clip(limit / (4 * self.width) / np.bincount(labels)[labels]).clip(max=1)
        kept = rng.random(len(rows)) < chance
        return rows[kept], limit / len(rows) / chance[kept]

    def constant(self) -> np.ndarray:
        """The training rows' class shares, or their mean in the target's own units."""
        known = self.y[self.train]
        if self.target.classes is None:
            guess = self.target.values(known if len(known) else np.zeros(1)).mean()
        else:
            guess = np.bincount(known.astype(np.int64), minlength=self.width) / max(len(known), 1)
        return np.broadcast_to(guess, (len(self.y), *np.shape(guess)))

    def predict(self, candidates: Callable[["_Task"], Iterable[Predictor]]) -> np.ndarray:
        """The predictions of the candidate that is best on validation."""
        guess, known = self.constant(), self.y[self.train]
        if not len(known) or known.min() == known.max() or not len(self.held_out):
            return guess
        options = iter(candidates(self))
        best = max(options, key=self._merit) if len(self.val) else next(options)
        predictions = np.zeros(guess.shape, np.float64 if guess.ndim == 1 else np.float32)
        for start in range(0, len(self.held_out), _CHUNK):
            rows = self.held_out[start : start + _CHUNK]
            predictions[rows] = best(rows)
        return predictions

    def _merit(self, predictor: Predictor) -> float:
        predicted, truth = predictor(self.val), self.y[self.val]
        if self.target.classes is None:
            with np.errstate(over="ignore"):
                return -float(np.square(predicted - self.target.values(truth)).mean())
        accuracy = float((predicted.argmax(axis=1) == truth).mean())
        # Under a rare class every candidate has the same accuracy, and only the ranking differs.
        ranked = self.width == 2 and truth.min() < truth.max()
        return accuracy + (roc_auc_score(truth, predicted[:, 1]) if ranked else 0.0)


def _pooled(x: Features, batch: np.ndarray, graphs: int) -> Features:
    """A row for each graph: the mean of its nodes' features, their sum, and its size."""
    ones = np.ones(len(batch), np.float32)
    total = sparse.csr_array((ones, (batch, np.arange(len(batch)))), (graphs, len(batch))) @ x
    size = np.bincount(batch, minlength=graphs).astype(np.float32)
    mean = sparse.diags_array(1 / size.clip(1)) @ total
    if sparse.issparse(x):
        return sparse.hstack([mean, total.arcsinh(), np.log1p(size)[:, None]], format="csr")
    pooled = np.hstack([mean, np.arcsinh(total), np.log1p(size)[:, None]])
    return (pooled - pooled.mean(axis=0)) / pooled.std(axis=0).clip(1e-3)


def _feature_models(
    x: Features, task: _Task, share: float, rng: np.random.Generator
) -> Iterator[Predictor]:
    """Linear models, and a forest where the columns are few. `share` is of the work allowed."""
    stored = max(x.size / x.shape[0], 1)
    limit = int(np.clip(share * _LINEAR_WORK / (stored * task.width), MIN_ROWS, MAX_ROWS))
    rows, weight = task.sample(task.train, limit, rng)
    columns = _commonest(x[rows], _LINEAR_WEIGHTS // task.width)
    inputs = x[rows][:, columns]
    length = float(np.square(inputs.data if sparse.issparse(x) else inputs).sum()) / len(rows) or 1
    for freedom in FREEDOMS:
        if task.target.classes is None:
            model = Ridge(alpha=length / freedom, solver="lsqr", max_iter=100)
        else:
            model = LogisticRegression(C=freedom / length, max_iter=50)
        yield _fitted(model, x, columns, rows, weight, task)

    if x.shape[1] <= _FOREST_WIDTH:
        limit = int(np.clip(share * _FOREST_WORK / (x.shape[1] + task.width), MIN_ROWS, MAX_ROWS))
        rows, weight = task.sample(task.train, limit, rng)
        options = {"n_estimators": 50, "min_samples_leaf": 3, "random_state": rng.integers(2**31)}
        if task.target.classes is None:
            model = ExtraTreesRegressor(max_features=0.33, **options)
        else:
            model = ExtraTreesClassifier(**options)
        yield _fitted(model, x, slice(None), rows, weight, task)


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
    task: _Task,
) -> Predictor:
    def inputs(rows: np.ndarray) -> Features:
        part = x[rows][:, columns]
        if not isinstance(part, np.ndarray):  # Trees take no 64-bit indices.
            part.indices, part.indptr = part.indices.astype(np.int32), part.indptr.astype(np.int32)
        return part

    def predict(rows: np.ndarray) -> np.ndarray:
        if task.target.classes is None:
            return task.target.predictions(model.predict(inputs(rows)))
        probabilities = np.zeros((len(rows), task.width), np.float32)
        probabilities[:, model.classes_.astype(np.int64)] = model.predict_proba(inputs(rows))
        return probabilities

    with warnings.catch_warnings():
        # The steps are capped on purpose, and the encoder has already judged the classes.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        model.fit(inputs(rows), task.y[rows], sample_weight=weight)
    return predict


def _spreader(data: Encoded) -> sparse.csr_array:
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


def _propagations(spreader: sparse.csr_array, task: _Task) -> Iterator[Predictor]:
    """Σ (damping · S)^k Y over the training labels Y, divided by the weight that arrived."""
    known, numeric = task.y[task.train], task.target.classes is None
    signal = np.zeros((len(task.y), task.width + numeric), np.float32)
    if numeric:
        signal[task.train] = np.stack([known, np.ones(len(known))], axis=1)
    else:
        signal[task.train, known.astype(np.int64)] = 1
    # The powers of S are the cost, and all the dampings share them.
    sums = np.zeros((len(DAMPINGS), len(task.held_out), signal.shape[1]), np.float32)
    work = (spreader.nnz + sums[..., 0].size) * signal.shape[1]
    for step in range(int(np.clip(_SPREAD_WORK // work, *_STEPS))):
        signal = spreader @ signal
        arrived = signal[task.held_out]
        for total, damping in zip(sums, DAMPINGS, strict=True):
            total += damping**step * arrived
    guess = task.constant()[0]

    def predict(total: np.ndarray, rows: np.ndarray) -> np.ndarray:
        found = total[np.searchsorted(task.held_out, rows)]
        mass = found[:, 1:] if numeric else found.sum(axis=1, keepdims=True)
        mean = found / np.where(mass > 0, mass, 1)
        if numeric:
            return np.where(mass[:, 0] > 0, task.target.predictions(mean[:, 0]), guess)
        return np.where(mass > 0, mean, guess)

    return (partial(predict, total) for total in sums)
