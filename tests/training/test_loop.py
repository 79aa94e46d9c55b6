import numpy as np
import pytest
import torch

from gkat import InputError
from gkat.data import TEST, TRAIN, VAL, Target
from gkat.training.device import seeded
from gkat.training.loop import predict, train
from gkat.training.objective import masked_loss, out_width
from gkat.training.recipe import Recipe
from gkat.training.stopping import Criterion, RunningMean

SIGN = Target("sign", ("minus", "plus"), 0.0, 1.0)
SIZE = Target("size", None, 100.0, 10.0)
SPLIT = np.tile([TRAIN, TRAIN, VAL, TEST], 50)
X = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)


class Linear(torch.nn.Linear):
    def forward(self, x, graph, edge_attr):
        return super().forward(x)


class Pooled(torch.nn.Linear):
    def forward(self, x, graph, edge_attr):
        return super().forward(torch.zeros(graph.num_graphs, 2).index_add(0, graph.batch, x))


def fitted(data, targets, split=SPLIT, kind=Linear, on_epoch=None, **changes):
    recipe = {"lr": 0.1, "weight_decay": 0.0, "epochs": 80, "patience": 80, "batch_size": 32}
    with seeded(0, torch.device("cpu")):
        network = kind(2, out_width(targets))
        watch = on_epoch and (lambda epoch: on_epoch(network))
        return network, train(network, data, split, targets, Recipe(**recipe | changes), watch)


def test_a_class_and_a_number_with_gaps_are_learnt_together(encoded):
    y = np.stack([X[:, 0] > 0, X[:, 1]], axis=1).astype(float)
    y[::3, 0] = y[::5, 1] = np.nan
    data = encoded(X, y)
    sign, size = predict(fitted(data, [SIGN, SIZE])[0], data, [SIGN, SIZE])
    assert np.mean(sign.argmax(axis=1) == (X[:, 0] > 0)) > 0.95
    np.testing.assert_allclose(size, 100 + 10 * X[:, 1], atol=1)


def test_graph_targets_are_learnt_from_mini_batches(encoded):
    totals = X[::2, 0] + X[1::2, 0]
    data = encoded(X, totals, batch=np.arange(200) // 2)
    network, _ = fitted(data, [SIZE], SPLIT[:100], Pooled, batch_size=7, epochs=20, lr=0.03)
    np.testing.assert_allclose(predict(network, data, [SIZE])[0], 100 + 10 * totals, atol=1)


def test_a_gap_adds_no_loss_and_no_gradient():
    output = torch.tensor([[0.0, 0.0, 3.0], [9.0, -9.0, 2.0]], requires_grad=True)
    loss = masked_loss(output, torch.tensor([[1, np.nan], [np.nan, 0]]), [SIGN, SIZE])
    loss.backward()
    assert loss.item() == pytest.approx((np.log(2) + 4) / 2)
    assert output.grad.tolist() == [[0.25, -0.25, 0], [0, 0, 2]]


def test_training_stops_early_and_restores_the_best_weights(encoded):
    # Training overshoots the slope that validation wants.
    data = encoded(X, X[:, 0] * np.where(SPLIT == VAL, 1, 5))
    seen = []
    network, history = fitted(
        data, [SIZE], patience=5, on_epoch=lambda net: seen.append(net.weight.detach().clone())
    )
    best = int(np.argmin([epoch.error for epoch in history])) + 1
    assert 1 < best == history[-1].best == len(history) - 5
    assert torch.equal(network.weight, seen[best - 1])
    assert not network.training


def test_test_labels_change_nothing(encoded):
    y = X[:, 0] > 0
    first, second = (fitted(encoded(X, z), [SIGN], epochs=5) for z in (y, y ^ (SPLIT == TEST)))
    assert first[1] == second[1]
    assert torch.equal(first[0].weight, second[0].weight)


@pytest.mark.parametrize("val_rows", [0, 1])
def test_too_few_validation_rows_do_not_elect_an_untrained_network(encoded, val_rows):
    y, split = X[:, 0] > 0, np.full(200, TRAIN)
    split[:val_rows], y[:val_rows] = VAL, ~y[:val_rows]
    data = encoded(X, y)
    (probabilities,) = predict(fitted(data, [SIGN], split, patience=10)[0], data, [SIGN])
    assert np.mean(probabilities.argmax(axis=1) == y) > 0.95


def test_a_constant_guess_scores_one_however_rare_the_class():
    y = (np.arange(100) < 2).astype(float)[:, None]
    error = 2 * np.square(y - 0.02).sum(axis=0)
    assert Criterion(y, y, [SIGN])(error, error) == pytest.approx(1)


def test_a_diverging_loss_is_named(encoded):
    with pytest.raises(InputError, match="diverged: the loss is inf in epoch 1"):
        fitted(encoded(X * np.float32(1e30), X[:, 0]), [SIZE])


def test_no_labelled_training_row_is_refused(encoded):
    with pytest.raises(InputError, match="No training row"):
        fitted(encoded(X, np.where(SPLIT == TRAIN, np.nan, 1)), [SIGN])


def test_the_running_mean_stands_in_for_the_weights_only_for_a_while():
    network = torch.nn.Linear(1, 1, bias=False)
    mean = RunningMean(network, span=10)
    for step in range(400):
        network.weight.data.fill_(4.0 * (step % 2))
        mean.update(rows=1)
    with mean.in_place():
        assert network.weight.item() == pytest.approx(2, abs=0.15)
    assert network.weight.item() == 4
