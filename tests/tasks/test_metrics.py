import json

import numpy as np
import pytest

from gkat.data import TEST, TRAIN, VAL, Target
from gkat.data.preprocessing.targets import Tail
from gkat.tasks import objectives_of
from gkat.tasks.metrics import evaluate

BINARY = Target("binary", ("no", "yes"), 0.0, 1.0)
THREE = Target("three", ("a", "b", "c"), 0.0, 1.0)
NUMBER = Target("number", None, 100.0, 10.0)


def val_scores(predictions, columns, targets):
    y = np.array(columns, float).T
    scores = evaluate(
        [np.array(p) for p in predictions], y, np.full(len(y), VAL), objectives_of(targets)
    )
    assert scores["test"] is None
    return json.loads(json.dumps(scores["val"], allow_nan=False))


def binary(*yes):
    return [[1 - p, p] for p in yes]


def test_classes():
    scores = val_scores([binary(0.1, 0.4, 0.35, 0.8, 0.9)], [[0, 0, 1, 1, np.nan]], [BINARY])
    assert (scores["accuracy"], scores["auc"], scores["rows"]) == (0.75, 0.75, 4)
    assert "rmse" not in scores


def test_numbers_are_scored_in_their_own_units():
    scores = val_scores([[103.0, 106.0]], [[0, 1]], [NUMBER])
    assert scores["mae"] == 3.5
    assert scores["rmse"] == pytest.approx(12.5**0.5)


def test_a_class_absent_from_the_rows_leaves_auc_defined():
    scores = val_scores([[[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]]], [[0, 2]], [THREE])
    assert scores["auc"] == scores["balanced_accuracy"] == scores["f1"] == 1


def test_undefined_scores_are_null_and_left_out_of_the_mean():
    other = Target("other", ("no", "yes"), 0.0, 1.0)
    scores = val_scores(
        [binary(0.1, 0.9), binary(0.1, 0.9), [0.0, 0.0]],
        [[0, 1], [1, 1], [np.nan, np.nan]],
        [BINARY, other, NUMBER],
    )
    assert (scores["accuracy"], scores["auc"], scores["rmse"]) == (0.75, 1, None)
    assert scores["targets"]["other"]["auc"] is None
    assert scores["targets"]["number"] == {"rmse": None, "mae": None, "r2": None, "rows": 0}


def test_pr_auc_seeks_the_class_that_is_rare_in_training():
    predictions = [np.array(binary(*[0.5] * 9, 0.1, 0.3, 0.2, 0.9))]
    split = np.array([TRAIN] * 9 + [TEST] * 4)

    def scores(train):
        y = np.array([*train, 0, 0, 1, 1], float)[:, None]
        own = evaluate(predictions, y, split, objectives_of([BINARY]))["test"]["targets"]["binary"]
        return own["rare_class"], own["pr_auc"]

    assert scores([0] * 8 + [1]) == ("yes", pytest.approx((1 + 2 / 3) / 2))
    predictions[0][-1] = [0.85, 0.15]
    assert scores([0] * 8 + [1]) == ("yes", pytest.approx((1 / 2 + 2 / 3) / 2))
    assert scores([1] * 8 + [0]) == ("no", pytest.approx((1 + 2 / 4) / 2))
    assert scores([0] * 5 + [1] * 4)[0] is None


def test_pr_auc_of_more_classes_is_their_mean():
    scores = val_scores([[[0.5, 0.3, 0.2]] * 4], [[0, 0, 1, 2]], [THREE])
    assert scores["pr_auc"] == pytest.approx((1 / 2 + 1 / 4 + 1 / 4) / 3)


@pytest.mark.filterwarnings("error")
def test_a_squeezed_target_is_scored_in_its_own_units_beyond_the_training_range():
    target = Target("sales", None, tail=Tail(0.0, 1.0, 0.0, 10.0))
    assert val_scores([[10.0]], [[np.arcsinh(1000)]], [target])["mae"] == pytest.approx(990)
    assert val_scores([[1.0, 1.0]], [[0, 800]], [target])["rmse"] is None
