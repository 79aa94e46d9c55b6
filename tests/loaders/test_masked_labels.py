import numpy as np
import torch

from gkat.data import TEST, TRAIN, VAL, Target
from gkat.loaders.masked_labels import BLIND_EVERY
from gkat.loaders.memory import Memory
from gkat.models.gkat import GKATConfig
from tests.builders import encoded, task_of, train_network

TARGETS = [Target("kind", ("a", "b"), 0.0, 1.0)]
SPLIT = np.tile([TRAIN, TRAIN, VAL, TEST], 100)
COINS = np.random.default_rng(0).integers(2, size=400)


class Copier(torch.nn.Linear):
    """It can only learn to repeat a node's own label."""

    def forward(self, x, graph, edge_attr, labels):
        self.shown.append(labels.any(1).numpy())
        return super().forward(labels) + 9 * labels


def test_no_node_is_asked_for_a_label_that_it_is_shown():
    data, network = encoded(np.ones((400, 1), np.float32), COINS), Copier(2, 2)
    network.shown = []
    task, fields = (
        task_of(data, TARGETS),
        {"label_inputs": True, "passes": BLIND_EVERY, "epochs": 2},
    )
    model, history = train_network(lambda: network, task, SPLIT, config=GKATConfig, **fields)
    assert min(epoch.loss for epoch in history) > 0.6
    known = np.where(SPLIT[:, None] == TRAIN, data.y, np.nan)
    assert np.ptp(model.predict(task, known, Memory.of())[0][:, 0]) == 0
    assert not np.any(network.shown, axis=0)[SPLIT != TRAIN].any()
    assert {int(shown.sum()) for shown in network.shown} == {0, 150, 200}
