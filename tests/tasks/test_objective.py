"""What every objective must do. A new kind of target is one line in TARGETS."""

import json

import numpy as np
import pytest
import torch

from gkat.data import Target
from gkat.tasks import objectives_of
from gkat.tasks.base import OBJECTIVES
from gkat.tasks.objective import FEWEST_TO_CALIBRATE

RNG = np.random.default_rng(0)
TARGETS = {
    "classification": (Target("kind", ["a", "b", "c"]), RNG.choice(3, 90, p=[0.6, 0.3, 0.1]) * 1.0),
    "regression": (Target("size", None, 100.0, 10.0), RNG.normal(0.5, 1, 90)),
}
BOTH = objectives_of([target for target, _ in TARGETS.values()])


@pytest.fixture(params=OBJECTIVES)
def case(request):
    target, y = TARGETS[request.param]
    (objective,) = objectives_of([target])
    assert objective.kind == request.param
    return objective, y


def perfect(objective, y):
    """The outputs that minimise each row's loss, found by descent."""
    output = torch.zeros(len(y), objective.width, requires_grad=True)
    for _ in range(200):
        (slope,) = torch.autograd.grad(objective.loss(output, torch.tensor(y)).sum(), output)
        output.data -= 0.4 * slope
    return output.detach()


def test_the_least_loss_gives_the_least_error_and_the_best_scores(case):
    objective, y = case
    outputs = perfect(objective, y), torch.tensor(objective.prior(y)).float().expand(len(y), -1)
    errors = [float(objective.squared_error(own, torch.tensor(y)).mean()) for own in outputs]
    assert errors == pytest.approx([0, objective.variance(y)], abs=0.002)
    best, constant = map(objective.decode, outputs)
    assert objective.merit(best, y) > objective.merit(constant, y)
    assert constant[0] == pytest.approx(objective.constant(y), abs=0.01)
    scores = objective.scores(best, y, y)
    assert json.loads(json.dumps(scores, allow_nan=False))["rows"] == len(y)
    assert all(min(abs(scores[name]), abs(scores[name] - 1)) < 1e-3 for name in objective.metrics)


def test_it_copes_with_no_labels(case):
    objective, y = case
    nothing = objective.decode(torch.zeros(0, objective.width))
    assert objective.scores(nothing, y[:0], y[:0])["rows"] == 0
    assert np.isfinite(objective.prior(y[:0])).all()


def test_a_label_as_an_input_differs_from_a_missing_one_and_from_other_labels(case):
    objective, y = case
    inputs = objective.as_input(torch.tensor([0.0, *y], dtype=torch.float32))
    assert inputs.shape[1] == objective.label_width and inputs.any(1).all()
    assert len(inputs.unique(dim=0)) == len({0.0, *y})


def test_its_columns_and_its_spread_have_a_row_for_each_prediction(case):
    objective, y = case
    output = perfect(objective, y)
    predicted, other = objective.decode(output), objective.decode(output / 2)
    columns = objective.columns(predicted)
    assert columns[0].name == f"{objective.name}_pred" and set(map(len, columns)) == {len(y)}
    assert objective.spread(np.stack([predicted, predicted])).tolist() == [0] * len(y)
    assert (objective.spread(np.stack([predicted, other])) > 0).all()
    assert objective.direction(predicted[:1]).shape == (objective.width,)


def test_homophily_is_one_for_equal_labels_and_zero_for_unrelated_ones(case):
    objective, y = case
    assert objective.homophily(np.stack([y, y])) == pytest.approx(1)
    assert objective.homophily(np.stack([y.repeat(90), np.tile(y, 90)])) == pytest.approx(
        0, abs=1e-9
    )


def test_baselines_get_a_label_back(case):
    objective, y = case
    x, wanted = objective.as_input(torch.tensor(y)).numpy(), objective.decode(perfect(objective, y))
    guess = objective.constant(y)
    votes = objective.votes(y) * 1.0
    found = [objective.tally(votes, guess)]
    for model in objective.linear_model(1000.0, 1.0), objective.forest(random_state=0):
        found.append(objective.predict_with(model.fit(x, y), x))
    for predicted in found:
        np.testing.assert_allclose(predicted, wanted, atol=0.05)
    np.testing.assert_allclose(objective.tally(0 * votes, guess)[0], guess)


def test_the_spread_of_classes_is_that_of_the_class_which_the_mean_predicts():
    assert BOTH[0].spread(np.array([[[0.5, 0.4, 0.1]], [[0.0, 0.6, 0.4]]])) == pytest.approx([0.1])


def test_the_prior_is_the_smoothed_class_shares_and_the_mean():
    y = np.array([[0, 1], [0, np.nan], [0, 2], [1, 6], [np.nan, 3]])
    shares, size = BOTH.decode(BOTH.prior(y)[None])
    assert [*shares[0], size[0]] == pytest.approx([4 / 7, 2 / 7, 1 / 7, 130])
    shares, size = BOTH.decode(BOTH.prior(y * np.nan)[None])
    assert [*shares[0], size[0]] == pytest.approx([1 / 3, 1 / 3, 1 / 3, 100])


def test_a_missing_label_adds_no_loss_and_no_gradient_and_is_no_input():
    output = torch.tensor([[0.0, 0, 0, 3], [9, -9, 0, 2]], requires_grad=True)
    y = np.array([[1, np.nan], [np.nan, -2]])
    loss = BOTH.loss(output, torch.tensor(y))
    loss.backward()
    assert loss.item() == pytest.approx((np.log(3) + 16) / 2)
    np.testing.assert_allclose(output.grad, [[1 / 6, -1 / 3, 1 / 6, 0], [0, 0, 0, 4]], atol=1e-6)
    assert BOTH.as_inputs(y).tolist() == [[0, 1, 0, 0, 0], [0, 0, 0, 1, -2]]


def test_overconfident_classes_are_cooled_if_there_are_rows_enough():
    generator = torch.Generator().manual_seed(0)
    truth = 2 * torch.randn(5000, 4, generator=generator)
    drawn = torch.multinomial(truth[:, :3].softmax(1), 1, generator=generator)
    y, few = torch.cat([drawn, truth[:, 3:]], 1), FEWEST_TO_CALIBRATE - 1
    assert BOTH.calibrate(2 * truth, y).tolist() == pytest.approx([0.5, 0.5, 0.5, 1])
    assert BOTH.calibrate(2 * truth[:few], y[:few]).tolist() == [1] * 4
