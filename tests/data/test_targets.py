from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

from gkat.data import TEST, TRAIN, VAL, Encoder
from gkat.errors import InputError
from tests.datasets import from_arrays, through_json
from tests.noting import noted

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(0)
X = RNG.normal(size=(1000, 1))
SKEWED = np.exp(1.5 * X[:, 0] + 0.3 * RNG.normal(size=1000))
SPLIT = np.repeat([TRAIN, VAL, TEST], [500, 100, 400])


def dataset(y):
    targets = pl.DataFrame({"y": y})
    edges, ids = np.zeros((2, 0), np.int64), pl.Series("id", range(len(y)))
    return from_arrays(len(y), edges, ids, targets, split=SPLIT, task="regression")


def fit(y):
    (encoder, _), notes = noted(Encoder.fit, dataset(y), 0)
    return encoder, encoder.transform(dataset(y)).y[:, 0], " ".join(notes)


@pytest.mark.parametrize("y", [SKEWED, 7 - SKEWED, SKEWED * 1e140, np.floor(SKEWED)])
def test_a_heavy_tail_is_squeezed_reversibly_and_stored(y):
    encoder, encoded, notes = fit(y)
    assert "heavy tail" in notes
    assert np.abs(encoded).max() < 7 < np.abs(y - y.mean()).max() / y.std()
    assert (np.diff(encoded[np.argsort(y)]) >= 0).all()
    stored = through_json(encoder)
    assert stored.targets[0].values(encoded) == pytest.approx(y, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    "y",
    [
        X[:, 0],
        RNG.exponential(size=1000),
        (X[:, 0] > 2.2) * 5.0,
        np.where(X[:, 0] > 0.5, 1000, 0) + X[:, 0],
        np.where(SPLIT == TRAIN, X[:, 0], SKEWED * 100),
    ],
    ids=["normal", "exponential", "two values", "two clusters", "a tail in held-out rows only"],
)
def test_other_numbers_are_only_standardised(y):
    encoder, _, notes = fit(y)
    assert encoder.targets[0].tail is None
    assert "tail" not in notes


def test_squeezing_lowers_the_error_in_the_targets_own_units():
    encoder, encoded, _ = fit(SKEWED)
    inputs = np.hstack([X, np.abs(X)])
    plain, squeezed = (
        LinearRegression().fit(inputs[:500], y[:500]).predict(inputs[500:])
        for y in (SKEWED, encoded)
    )
    before, after = plain - SKEWED[500:], encoder.targets[0].predictions(squeezed) - SKEWED[500:]
    assert np.abs(after).mean() < 0.8 * np.abs(before).mean()
    assert np.square(after).mean() < np.square(before).mean()


def test_wild_outputs_stay_in_the_training_range():
    values = fit(SKEWED)[0].targets[0].predictions(np.float32([-3e38, -50, 50, 3e38]))
    assert values.tolist() == [SKEWED[:500].min()] * 2 + [SKEWED[:500].max()] * 2


def test_missing_and_huge_held_out_values_survive():
    encoder = fit(SKEWED / 1e20)[0]
    later = replace(dataset(SKEWED), targets=pl.DataFrame({"y": [None, 1e300] * 500}))
    gap, huge = encoder.transform(later).y[:2, 0]
    assert np.isnan(gap) and np.isfinite(huge)


def test_a_damaged_tail_is_refused():
    encoder = fit(SKEWED)[0]
    state = encoder.to_json()
    state["targets"][0]["tail"]["spread"] = 0
    with pytest.raises(InputError, match=r"tail\.spread"):
        Encoder.from_json(state, encoder.schema)
