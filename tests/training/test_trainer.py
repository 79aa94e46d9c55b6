from functools import partial

import numpy as np
import pytest
import torch

from gkat import InputError
from gkat.data import TEST, TRAIN, VAL, Target
from gkat.loaders.memory import Memory
from gkat.tasks import objectives_of
from gkat.training.stopping import EMA, Criterion
from tests.builders import encoded, task_of, train_network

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
    fields = {"lr": 0.1, "epochs": 80, "patience": 80, "batch_size": 32} | changes
    build = partial(kind, 2, objectives_of(targets).width)
    return train_network(build, task_of(data, targets), split, on_epoch, **fields)


def predict(estimator, data, targets):
    return estimator.predict(task_of(data, targets), None, Memory.of())


def test_a_class_and_a_number_with_missing_labels_are_learnt_together():
    y = np.stack([X[:, 0] > 0, X[:, 1]], axis=1).astype(float)
    y[::3, 0] = y[::5, 1] = np.nan
    data = encoded(X, y)
    sign, size = predict(fitted(data, [SIGN, SIZE])[0], data, [SIGN, SIZE])
    assert np.mean(sign.argmax(axis=1) == (X[:, 0] > 0)) > 0.95
    np.testing.assert_allclose(size, 100 + 10 * X[:, 1], atol=1)


def test_graph_targets_are_learnt_from_mini_batches():
    totals = X[::2, 0] + X[1::2, 0]
    data = encoded(X, totals, batch=np.arange(200) // 2)
    model, _ = fitted(data, [SIZE], SPLIT[:100], Pooled, batch_size=7, epochs=20, lr=0.03)
    np.testing.assert_allclose(predict(model, data, [SIZE])[0], 100 + 10 * totals, atol=1)


def test_training_stops_early_and_restores_the_best_weights():
    # Training overshoots the slope that validation wants.
    data = encoded(X, X[:, 0] * np.where(SPLIT == VAL, 1, 5))
    seen = []
    model, history = fitted(
        data, [SIZE], patience=5, on_epoch=lambda net: seen.append(net.weight.detach().clone())
    )
    best = int(np.argmin([epoch.error for epoch in history])) + 1
    assert 1 < best == history[-1].best == len(history) - 5
    assert torch.equal(model.network.weight, seen[best - 1])
    assert not model.network.training


def test_test_labels_change_nothing():
    y = X[:, 0] > 0
    first, second = (fitted(encoded(X, z), [SIGN], epochs=5) for z in (y, y ^ (SPLIT == TEST)))
    assert first[1] == second[1]
    assert torch.equal(first[0].network.weight, second[0].network.weight)


@pytest.mark.parametrize("val_rows", [0, 1])
def test_too_few_validation_rows_do_not_elect_an_untrained_network(val_rows):
    y, split = X[:, 0] > 0, np.full(200, TRAIN)
    split[:val_rows], y[:val_rows] = VAL, ~y[:val_rows]
    data = encoded(X, y)
    (probabilities,) = predict(fitted(data, [SIGN], split, patience=10)[0], data, [SIGN])
    assert np.mean(probabilities.argmax(axis=1) == y) > 0.95


def test_a_constant_guess_scores_one_however_rare_the_class():
    y = (np.arange(100) < 2).astype(float)[:, None]
    error = 2 * np.square(y - 0.02).sum(axis=0)
    assert Criterion(y, y, objectives_of([SIGN]))(error, error) == pytest.approx(1)


def test_a_diverging_loss_is_named():
    with pytest.raises(InputError, match="diverged: the loss is inf in epoch 1"):
        fitted(encoded(X * np.float32(1e30), X[:, 0]), [SIZE])


def test_no_labelled_training_row_is_refused():
    with pytest.raises(InputError, match="No training row"):
        fitted(encoded(X, np.where(SPLIT == TRAIN, np.nan, 1)), [SIGN])


def test_the_ema_stands_in_for_the_weights_only_for_a_while():
    network = torch.nn.Linear(1, 1, bias=False)
    mean = EMA(network, span=10)
    for step in range(400):
        network.weight.data.fill_(4.0 * (step % 2))
        mean.update(rows=1)
    with mean.in_place():
        assert network.weight.item() == pytest.approx(2, abs=0.15)
    assert network.weight.item() == 4
