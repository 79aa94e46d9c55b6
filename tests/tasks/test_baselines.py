import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array, issparse
from sklearn.linear_model import LogisticRegression

from gkat.data import TEST, TRAIN, VAL, Target
from gkat.data.preprocessing.targets import Tail
from gkat.tasks import baselines, objectives_of
from gkat.tasks.metrics import evaluate
from tests.builders import encoded, task_of

pytestmark = pytest.mark.filterwarnings("error")
SIGN = Target("sign", ["minus", "plus"])
THREE = Target("three", ["a", "b", "c"])
SIZE = Target("size", None, 100.0, 10.0)
X = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
SPLIT = np.resize([TRAIN, TRAIN, VAL, TEST], 300)
NOTHING = X[:, :0]
PATH = np.stack([np.arange(299), np.arange(1, 300)])


@pytest.fixture
def fits(monkeypatch):
    """What each logistic regression was fitted on."""
    seen, fit = [], LogisticRegression.fit

    def spy(self, x, y, sample_weight):
        seen.append((x, y, sample_weight))
        return fit(self, x, y, sample_weight)

    monkeypatch.setattr(LogisticRegression, "fit", spy)
    return seen


def predict_baselines(data, split, targets, seed):
    task = task_of(data, targets)
    return baselines.predict_baselines(task.baselines(), task.objectives, task.y, split, seed)


def score_baselines(data, split, targets, seed):
    each = predict_baselines(data, split, targets, seed)
    return {name: evaluate(own, data.y, split, objectives_of(targets)) for name, own in each}


def held_out(data, targets, name, split=SPLIT):
    return score_baselines(data, split, targets, 0)[name]["test"]


def test_the_constant_comes_from_training_rows_alone():
    data = encoded(NOTHING[:5], [[1, 0], [1, 1], [0, np.nan], [0, 9], [0, 9]])
    scores = held_out(data, [SIGN, SIZE], "constant", np.repeat([TRAIN, TEST], [3, 2]))
    assert (scores["accuracy"], scores["mae"]) == (0, 190 - 105)


def test_the_constant_of_a_squeezed_target_is_its_own_mean():
    data = encoded(NOTHING[:3], np.arcsinh([0, 100, 0]))
    target = Target("sales", None, tail=Tail(0.0, 1.0, 0.0, 100.0))
    scores = held_out(data, [target], "constant", np.array([TRAIN, TRAIN, TEST]))
    assert scores["mae"] == pytest.approx(50)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_features_learn_several_targets_with_missing_labels(form):
    y = np.stack([X[:, 0] > 0, X[:, 1], np.abs(X[:, 2]) > 0.7], axis=1)
    y[::3, 0] = y[1::3, 1] = np.nan
    targets = [SIGN, SIZE, replace(SIGN, name="bent")]
    scores = held_out(encoded(form(X), y), targets, "features")["targets"]
    assert scores["sign"]["accuracy"] > 0.9 and scores["sign"]["rows"] == 50
    assert scores["size"]["rmse"] < 0.5
    assert scores["bent"]["auc"] > 0.9


def test_wide_sparse_features_stay_sparse(fits):
    y = np.arange(300) % 3
    x = csr_array((np.ones(300, np.float32), (np.arange(300), y * 400_000)), (300, 1_000_000))
    assert held_out(encoded(x, y), [THREE], "features")["accuracy"] == 1
    inputs = fits[0][0]
    assert issparse(inputs) and inputs.shape[1] < 200_000


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_graphs_are_pooled_even_if_one_is_empty(form):
    sizes = np.arange(300) % 7
    batch = np.repeat(np.arange(300), sizes)
    x = np.repeat(X[:, :1], sizes, axis=0)
    y = np.where(sizes[:, None] > 0, np.stack([X[:, 0] > 0, sizes > 3], axis=1), np.nan)
    data = encoded(form(x), y, batch=batch)
    scores = score_baselines(data, SPLIT, [SIGN, replace(SIGN, name="large")], 0)
    assert list(scores) == ["constant", "features"]
    assert scores["features"]["test"]["accuracy"] > 0.95


def test_labels_spread_both_ways_along_edges():
    y = np.stack([np.arange(300) // 100, np.linspace(-2, 2, 300)], axis=1)
    split = np.resize([TRAIN, VAL, VAL, TEST, TEST], 300)
    scores = score_baselines(encoded(NOTHING, y, edge_index=PATH), split, [THREE, SIZE], 0)
    assert list(scores) == ["constant", "label_propagation"]
    spread = scores["label_propagation"]["test"]
    assert spread["accuracy"] > 0.96 and spread["mae"] < 0.2


@pytest.mark.parametrize(("weights", "right"), [([9, 1], 0), ([1, 9], 1), ([0, 3e38], 1)])
def test_labels_follow_the_heavier_edge(weights, right):
    edges = {"edge_index": np.array([[0, 2], [2, 1]]), "edge_weight": np.float32(weights)}
    data = encoded(NOTHING[:3], [0, 1, right], **edges)
    split = np.array([TRAIN, TRAIN, TEST])
    assert held_out(data, [SIGN], "label_propagation", split)["accuracy"] == 1


def test_a_node_that_no_training_label_reaches_gets_the_constant():
    data = encoded(NOTHING[:5], [[1, 1], [1, 1], [0, 4], [0, 9], [0, 9]], edge_index=PATH[:, 3:4])
    split = np.array([TRAIN, TRAIN, TRAIN, VAL, TEST])
    shares, size = dict(predict_baselines(data, split, [SIGN, SIZE], 0))["label_propagation"]
    assert shares[4] == pytest.approx([1 / 3, 2 / 3])
    assert size[4] == pytest.approx(120)


def test_validation_chooses_the_damping():
    # Nodes 0 and 8 each have one neighbour of class 0, and six of class 1 two steps away.
    star = np.array([[0, *[1] * 6], range(1, 8)])
    edges = np.hstack([star, star + 8, [[0, 8], [16, 17]]])
    split = np.full(18, TRAIN)
    split[[0, 8, 1, 9]] = VAL, TEST, -1, -1
    for answer in (0, 1):
        y = np.ones(18)
        y[[16, 17]], y[[0, 8]] = 0, answer
        data = encoded(NOTHING[:18], y, edge_index=edges)
        assert held_out(data, [SIGN], "label_propagation", split)["accuracy"] == 1


def test_test_labels_change_no_prediction_and_runs_repeat():
    y = np.stack([X[:, 0] * X[:, 1] > 0, X[:, 2] ** 2], axis=1)
    other = np.where(SPLIT[:, None] == TEST, [np.nan, 5], y)
    first, second = (
        dict(predict_baselines(encoded(X, labels, edge_index=PATH), SPLIT, [SIGN, SIZE], 3))
        for labels in (y, other)
    )
    assert len(first) == 3
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize(
    ("y", "split"),
    [
        ([0, 0, 0, 1, 2, 0], [TRAIN, TRAIN, TRAIN, VAL, TEST, TEST]),
        ([0, 2, 0, 1, 2, 0], [TRAIN, TRAIN, TRAIN, TEST, TEST, TEST]),
        ([0, 2, 0, 1, 2, 0], [TRAIN] * 6),
        ([np.nan, 2, 0, 1, 2, 0], [TRAIN, VAL, VAL, VAL, TEST, TEST]),
    ],
    ids=["one class", "a lone member and no val", "nothing held out", "no training label"],
)
def test_odd_splits_give_finite_scores(y, split):
    data = encoded(np.ones((6, 1), np.float32), np.transpose([y, y]), edge_index=PATH[:, :5])
    scores = score_baselines(data, np.array(split), [THREE, SIZE], 0)
    json.dumps(scores, allow_nan=False)
    for own in scores.values():
        for name, part in (("val", VAL), ("test", TEST)):
            assert (own[name] is not None and own[name]["rmse"] > 0) == (part in split)


def test_a_sample_of_many_rows_keeps_the_rare_class_and_its_share(fits, monkeypatch):
    monkeypatch.setattr(baselines, "MAX_ROWS", 1000)
    y = np.arange(20_000) % 501 == 0
    data = encoded(np.float32(y[:, None]), y)
    assert held_out(data, [SIGN], "features", np.resize(SPLIT, 20_000))["pr_auc"] == 1
    _, labels, weights = fits[0]
    assert len(labels) < 1200 and labels.sum() == 20
    assert np.average(labels, weights=weights) == pytest.approx(0.002, rel=0.2)
