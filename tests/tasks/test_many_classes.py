"""The areas under each class's curves are scikit-learn's, without a call of it for each class."""

import numpy as np
import pytest
from sklearn import metrics

from gkat.data import Target
from gkat.tasks import classification
from gkat.tasks.classification import Classification


@pytest.mark.parametrize("digits", [0, 1, 7])
def test_the_areas_are_those_of_scikit_learn_whatever_the_ties(digits):
    rng, classes = np.random.default_rng(0), range(12)
    y = np.concatenate([classes, rng.integers(11, size=150)])
    scores = (rng.random((len(y), 12)) + 0.3 * np.eye(12)[y]).round(digits).astype(np.float32)
    found = Classification(Target("y", list(classes))).scores(scores, y, y)
    for name, area in ("auc", metrics.roc_auc_score), ("pr_auc", metrics.average_precision_score):
        assert found[name] == pytest.approx(np.mean([area(y == c, scores[:, c]) for c in classes]))


def test_scikit_learn_is_called_as_often_for_many_classes_as_for_few(monkeypatch):
    class Counted:
        calls = 0

        def __getattr__(self, name):
            self.calls += 1
            return getattr(metrics, name)

    def calls(classes):
        monkeypatch.setattr(classification, "metrics", counted := Counted())
        y = np.arange(3 * classes) % classes
        scores = Classification(Target("y", list(range(classes)))).scores(np.eye(classes)[y], y, y)
        assert scores["auc"] == 1
        return counted.calls

    assert calls(1000) == calls(3)
