"""Which of the thousands of summaries to keep, by what quick trees gain from each."""

from typing import Any, NamedTuple

import numpy as np

_SIZES = 256, 64, 24, 8
_TARGETS, _ROUNDS, _FEWEST_VALIDATED = 4, 150, 20


class Sample(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    """As `Objectives.free_values`."""

    def of(self, columns: np.ndarray) -> "Sample":
        return Sample(self.x[:, columns], self.y)


def widest(train: Sample, seed: int) -> np.ndarray:
    """The columns that vary and are no copies, or the best of too many. They are sorted."""
    filled = np.nan_to_num(train.x, nan=-1.2345e30)
    varied = np.flatnonzero(np.ptp(filled, axis=0) > 0)
    firsts = {filled[:, own].tobytes(): own for own in varied[::-1]}
    if len(distinct := np.sort(list(firsts.values()) or [0])) <= _SIZES[0]:
        return distinct
    return _best(distinct, _tried(train.of(distinct), None, seed)[0], _SIZES[0])


def narrowed(train: Sample, val: Sample, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """By recursive elimination: the set that is next wider than the one that validates best, and
    the next narrower than that."""
    sets, errors = [np.arange(train.x.shape[1])], list[float]()
    if len(val.y) < _FEWEST_VALIDATED or len(sets[0]) <= _SIZES[-1]:
        return sets[0], sets[0][:0]
    for size in [*(own for own in _SIZES if own < len(sets[0])), 0]:
        gains, error = _tried(train.of(sets[-1]), val.of(sets[-1]), seed)
        sets, errors = [*sets, _best(sets[-1], gains, size)], [*errors, error]
    wider = max(int(np.argmin(errors)) - 1, 0)
    return sets[wider], sets[wider + 1]


def _best(columns: np.ndarray, gains: np.ndarray, most: int) -> np.ndarray:
    return np.sort(columns[np.argsort(-gains, kind="stable")[:most]])


def _tried(train: Sample, val: Sample | None, seed: int) -> tuple[np.ndarray, float]:
    """Each column's share of the gain, and the lowest squared error on validation."""
    import lightgbm

    rows, width = train.x.shape
    options: dict[str, Any] = {
        "metric": "l2",
        "learning_rate": 0.05,
        "num_leaves": 15 if rows > 10_000 else 7,
        "min_data_in_leaf": int(np.clip(rows // 100, 2, 20)),
        "feature_fraction": min(max(0.05, 100 / width), 0.5),
        "max_bin": 63,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "seed": seed % 2**31,
        "verbosity": -1,
    }
    gains, error = np.zeros(width), 0.0
    for target in _most_varied(train.y):
        known = [
            (own.x, own.y[:, target], ~np.isnan(own.y[:, target])) for own in (train, val) if own
        ]
        data, *held_out = (lightgbm.Dataset(x[rows], y[rows]) for x, y, rows in known if rows.any())
        curves: dict[str, Any] = {}
        recording = [lightgbm.record_evaluation(curves)]
        booster = lightgbm.train(options, data, _ROUNDS, held_out, callbacks=recording)
        errors = curves["valid_0"]["l2"] if held_out else [0.0]
        gain = booster.feature_importance("gain", int(np.argmin(errors)) + 1 if held_out else None)
        gains, error = gains + gain / max(gain.sum(), 1e-30), error + min(errors)
    return gains, error


def _most_varied(targets: np.ndarray) -> np.ndarray:
    """Of many targets or classes, a few that have the most labels and vary most."""
    known = np.ma.masked_invalid(targets)
    spread = (known.var(axis=0) * known.count(axis=0)).filled(0)
    best = np.argsort(-spread, kind="stable")[:_TARGETS]
    return best[spread[best] > 0]
