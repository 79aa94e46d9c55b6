"""Mini-batch training of the peers for graphs, with GraphGPS's optimiser and schedule."""

import math
from dataclasses import replace

import numpy as np
import torch

from benchmarks.accuracy.graph_peers import NETWORKS, return_probabilities
from benchmarks.accuracy.stopping import train_until_stalled
from gkat.loaders.graphs import PackedGraphs

WARM_UP = 0.05


def train(problem, peer, deadline):
    """The network, its predictions for every graph, and how training went."""
    data, objectives, x = problem.data, problem.objectives, problem.dense_features()
    if peer.name == "gps":
        x = np.hstack([x, return_probabilities(data.edge_index, data.batch)])
    source = PackedGraphs(replace(problem.task, encoded=replace(data, x=x)), torch.device("cpu"))
    sizes = np.bincount(data.batch, minlength=data.num_rows)
    widths = x.shape[1], 0 if data.edge_attr is None else data.edge_attr.shape[1]
    network = NETWORKS[peer.name](*widths, objectives.width, peer, sizes[problem.train].mean())
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=peer.weight_decay, fused=True)

    def step(epoch):
        order = problem.train[torch.randperm(len(problem.train)).numpy()]
        done = (epoch - 1) * len(order)
        for batch in source.batches(order, peer.batch_size):
            optimizer.param_groups[0]["lr"] = peer.lr * _rate(done / (peer.epochs * len(order)))
            optimizer.zero_grad()
            objectives.loss(network(*batch.inputs), batch.y).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            optimizer.step()
            done += len(batch.rows)

    @torch.no_grad()
    def predict(rows):
        output = torch.zeros(data.num_rows, objectives.width)
        # Graphs of like size go together, since GPS pads each batch to its largest.
        for batch in source.batches(rows[sizes[rows].argsort()], peer.batch_size):
            output[batch.rows] = network(*batch.inputs)
        return output

    def validate():
        return problem.validate(objectives.decode(predict(problem.val)[problem.val]))

    stopped = train_until_stalled(network, step, validate, peer.epochs, peer, deadline)
    return network, objectives.decode(predict(np.flatnonzero(sizes))), stopped.course()


def _rate(progress):
    return min(progress / WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
