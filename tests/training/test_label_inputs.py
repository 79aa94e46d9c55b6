import numpy as np
import torch

from gkat.data import TEST, TRAIN, VAL, Target
from gkat.training.label_inputs import BLIND_EVERY, LabelInputs
from gkat.training.loop import predict, train
from gkat.training.recipe import Recipe

TARGETS = [Target("kind", ("a", "b"), 0.0, 1.0)]
SPLIT = np.tile([TRAIN, TRAIN, VAL, TEST], 100)
COINS = np.random.default_rng(0).integers(2, size=400)


class Copier(torch.nn.Linear):
    """It can only learn to repeat a node's own label."""

    def forward(self, x, graph, edge_attr, labels):
        self.shown.append(labels.any(1).numpy())
        return super().forward(labels) + 9 * labels


def test_no_node_is_asked_for_a_label_that_it_is_shown(encoded):
    data, network = encoded(np.ones((400, 1), np.float32), COINS), Copier(2, 2)
    network.shown = []
    recipe = Recipe(label_inputs=True, passes=BLIND_EVERY, epochs=2)
    assert min(epoch.loss for epoch in train(network, data, SPLIT, TARGETS, recipe)) > 0.6
    known = np.where(SPLIT[:, None] == TRAIN, data.y, np.nan)
    assert np.ptp(predict(network, data, TARGETS, known)[0][:, 0]) == 0
    assert not np.any(network.shown, axis=0)[SPLIT != TRAIN].any()
    assert {int(shown.sum()) for shown in network.shown} == {0, 150, 200}


def test_a_number_is_marked_as_known_and_a_gap_is_zeros():
    known = np.array([[1, 0.0], [np.nan, -2.0], [0, np.nan]])
    labels = LabelInputs(known, [*TARGETS, Target("size", None, 0.0, 1.0)], torch.device("cpu"))
    assert labels.all.tolist() == [[0, 1, 1, 0], [0, 0, 1, -2], [1, 0, 0, 0]]
