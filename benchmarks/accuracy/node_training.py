"""Full-batch training of the peers for nodes."""

from functools import partial

import numpy as np
import torch
from scipy.sparse import issparse

from benchmarks.accuracy.convolutions import Adjacency
from benchmarks.accuracy.node_peers import NETWORKS
from benchmarks.accuracy.sparse import Sparse
from benchmarks.accuracy.stopping import train_until_stalled
from gkat.data import TRAIN
from gkat.loaders.masked_labels import MaskedLabels

SPARSE_BELOW = 0.1


class Inputs:
    """The features, and any training labels. A graph without features has its degrees."""

    def __init__(self, problem, labels=False):
        x, self.train, self.labels = problem.data.x, problem.train, None
        sparse = issparse(x) and x.nnz < SPARSE_BELOW * np.prod(x.shape)
        self.x = Sparse(x) if sparse and not labels else torch.tensor(problem.dense_features())
        if labels or problem.featureless:
            known = np.where(problem.split[:, None] == TRAIN, problem.data.y, np.nan)
            self.labels = MaskedLabels(known, problem.objectives, torch.device("cpu"))
        self.whole = torch.cat([self.x, self.labels.all], 1) if self.labels else self.x

    def draw(self):
        """A training step's inputs, and the rows that it learns from."""
        if not self.labels:
            return self.x, self.train
        # Always an ordinary step: a peer need not also learn to do without labels.
        hidden = self.labels.draw(1, share=0.5)
        return torch.cat([self.x, self.labels.without(hidden)], 1), hidden


def train(problem, peer, deadline):
    """The network, its predictions for every node, and how training went."""
    data, objectives, inputs = problem.data, problem.objectives, Inputs(problem, peer.labels)
    adjacency, y = Adjacency(data.edge_index, data.num_nodes), torch.tensor(data.y).float()
    network = NETWORKS[peer.name](inputs.whole.shape[1], objectives.width, peer)
    optimizer = _optimizer(network, peer)

    def step(epoch):
        x, rows = inputs.draw()
        optimizer.zero_grad()
        objectives.loss(network(x, adjacency)[rows], y[rows]).backward()
        optimizer.step()

    @torch.no_grad()
    def predict(rows=slice(None)):
        return objectives.decode(network(inputs.whole, adjacency)[rows])

    stage = partial(
        train_until_stalled, network, step, lambda: problem.validate(predict(problem.val))
    )
    if peer.name == "polynormer":
        course = _local_then_global(network, stage, peer, deadline)
    else:
        course = stage(peer.epochs, peer, deadline).course()
    return network, predict(), course


def _local_then_global(network, stage, peer, deadline):
    """As in the authors' script, the best epoch of either stage counts."""
    local = stage(peer.local_epochs, peer, deadline)
    network.use_global(True)
    whole = stage(peer.epochs, peer, deadline)
    use_global = whole.score >= local.score
    if not use_global:
        network.use_global(False)
        network.load_state_dict(local.state)
    return {
        "epochs": local.epochs + whole.epochs,
        "best_epoch": local.epochs + whole.best_epoch if use_global else local.best_epoch,
        "capped": whole.capped,
        "stage": "global" if use_global else "local",
    }


def _optimizer(network, peer):
    groups = {}
    for name, parameter in network.named_parameters():
        decay = peer.attention_decay if name.startswith("attention.") else peer.weight_decay
        groups.setdefault(decay, []).append(parameter)
    groups = [{"params": members, "weight_decay": decay} for decay, members in groups.items()]
    return torch.optim.Adam(groups, lr=peer.lr, fused=True)
