import numpy as np
import pytest
import torch

from gkat.data import Target
from gkat.data.preprocessing.bounds import pack
from gkat.models.trees.boosting import Boosting, LinearBoosting
from gkat.models.trees.committee import Committee
from gkat.models.trees.config import TreesConfig
from gkat.models.trees.forest import Forest, flattened
from gkat.models.trees.learners import Lesson
from gkat.tasks import objectives_of

X = np.random.default_rng(0).normal(size=(600, 4)).astype(np.float32)
KINDS = {
    "number": (Target("y", None, 0.0, 1.0), X[:, 1].astype(float) ** 2),
    "two classes": (Target("y", ("a", "b"), 0.0, 1.0), (X[:, 1] * X[:, 2] > 0).astype(float)),
    "an absent class": (
        Target("y", tuple("abcd"), 0.0, 1.0),
        np.digitize(X[:, 1], [-1, 0, 0]) * 1.0,
    ),
}
CONFIG = TreesConfig(leaves=8, leaf_rows=3, column_share=0.9, tree_lr=0.2, forest=20)


def lesson(y):
    return Lesson(X[:400], y[:400], np.ones(400), X[400:], y[400:], 1.0, len(X), 0, 0)


@pytest.fixture(params=KINDS)
def case(request):
    target, y = KINDS[request.param]
    return objectives_of([target])[0], y


def test_the_stored_forest_predicts_as_scikit_learn_does(case):
    objective, y = case
    forest = objective.forest(n_estimators=7, random_state=0).fit(X[:400], y[:400])
    found = Forest(objective, flattened(forest, objective.width)).outputs(X)
    np.testing.assert_allclose(
        objective.decode(found), objective.predict_with(forest, X), atol=1e-5
    )


def test_the_derivatives_are_those_of_the_loss(case):
    objective, y = case[0], torch.tensor(case[1][:5])
    output = torch.linspace(-1, 2, 5 * objective.width).view(5, -1).double()

    def loss(output):
        return objective.loss(output, y).sum() / (2 if objective.width == 1 else 1)

    first, second = objective.derivatives(output, y)
    torch.testing.assert_close(first, torch.func.grad(loss)(output))
    exact = torch.autograd.functional.hessian(loss, output).view(output.numel(), -1).diag()
    torch.testing.assert_close(second.ravel(), exact)


@pytest.mark.parametrize("learner", [Boosting, Forest, Committee])
def test_it_learns_what_no_linear_model_can(case, learner):
    objective, y = case
    output = learner.fit(objective, lesson(y), CONFIG).outputs(X[400:])
    error = objective.squared_error(output, torch.tensor(y[400:])).mean()
    assert error < 0.6 * objective.variance(y)


def test_boosting_on_the_linear_model_follows_a_trend_beyond_the_data():
    objective, y = objectives_of([KINDS["number"][0]])[0], X[:, 0].astype(float)
    far = np.float32([[50, 0, 0, 0]])
    found = [
        kind.fit(objective, lesson(y), CONFIG).outputs(far) for kind in (LinearBoosting, Boosting)
    ]
    assert abs(found[0] - 50) < 0.1 and found[1] < 5


def test_a_bound_that_is_met_does_not_pull():
    (objective,) = objectives_of([Target("y", None, 0.0, 1.0, censored=True)])
    bounded = np.arange(len(X)) % 2 == 0
    y = pack(np.where(bounded, -5.0, X[:, 1]), bounded * 1.0)  # "above -5" says nothing
    output = Boosting.fit(objective, lesson(y), CONFIG).outputs(X[400:])
    assert np.abs(output[:, 0].numpy() - X[400:, 1]).mean() < 0.2
