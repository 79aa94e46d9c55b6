"""The scores of many classes are scikit-learn's, though it is not called."""

import numpy as np
import pytest
from sklearn import metrics

from gkat.data import Target
from gkat.tasks.classification import Classification


@pytest.mark.parametrize("digits", [0, 1, 7])
def test_the_scores_are_those_of_scikit_learn_whatever_the_ties(digits):
    rng, classes = np.random.default_rng(0), range(12)
    y = np.concatenate([classes, rng.integers(11, size=150)])
    scores = (rng.random((len(y), 12)) + 0.3 * np.eye(12)[y]).round(digits).astype(np.float32)
    found = Classification(Target("y", list(classes))).scores(scores, y, y)
    for name, area in ("auc", metrics.roc_auc_score), ("pr_auc", metrics.average_precision_score):
        assert found[name] == pytest.approx(np.mean([area(y == c, scores[:, c]) for c in classes]))
    chosen = scores.argmax(axis=1)
    assert found["f1"] == pytest.approx(metrics.f1_score(y, chosen, average="macro"))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, chosen))
