"""What each of the two processes of test_team.py runs. It prints nothing unless it fails."""

import copy
import os
import signal
import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import torch

from gkat.cli import main
from gkat.io import as_dataset
from gkat.training import trainer
from gkat.training.device import seeded
from gkat.training.display import Display
from gkat.training.memory import Memory
from gkat.training.problem import Choices, prepare
from gkat.training.recipe import build_network
from gkat.training.team import ALONE, join

CPU = torch.device("cpu")


def compare(data, team, **settings):
    """Gradients of two processes, and of one on the joined batch; and their validation errors."""
    settings = {"dropout": 0.0, "input_dropout": 0.0, "layers": 2, "attention": 1} | settings
    choices = Choices(0, 1, None, None, None, settings, 1, Memory.of())
    problem, (recipe, *_) = prepare(as_dataset(data), choices, Display(False))
    joined = replace(recipe, batch_size=2 * recipe.batch_size, batch_nodes=2 * recipe.batch_nodes)
    with seeded(0, CPU):
        network = build_network(recipe, problem.encoder)
    task, found = ((problem.encoded,) * 2, problem.split, problem.encoder.targets), []
    for own, plan in ((team, recipe), (ALONE, joined)):
        with seeded(0, CPU):
            one = trainer.Trainer(copy.deepcopy(network), *task, plan, own, problem.memory)
            sums = own.total(one.backward(step := next(one.feed.epoch(0))))
            with torch.no_grad():
                error = one.validate(sums[1:], 1)[0]
        gradients = [0 * p.data if p.grad is None else p.grad for p in one.network.parameters()]
        found.append((len(step.rows), sums, error, gradients))
    assert sum(float(gradient.abs().sum()) for gradient in found[1][3]) > 0.1
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-5)


def gradients():
    rng = np.random.default_rng(0)
    graph = nx.gnp_random_graph(86, 0.05, seed=0)
    for _, values in graph.nodes(data=True):
        values |= {"y": int(rng.integers(3)), "size": rng.normal()}
    graphs = [nx.gnp_random_graph(4 + i % 5, 0.5, seed=i) for i in range(26)]
    for i, one in enumerate(graphs):
        one.graph["y"] = i % 2
    with join(CPU) as team:
        compare(graph, team, batch_nodes=4, fanout=99, smoothing=0, label_inputs=True)
        compare(graph, team, batch_nodes=0)
        compare(graphs, team, batch_size=4)
        compare(graphs[:2], team)  # one training row, so that a process has no share


def losing_a_worker(arguments):
    steps, loss = iter(range(4)), trainer.masked_loss

    def dying(*args):
        if next(steps, None) is None and os.environ["RANK"] == "1":
            os.kill(os.getpid(), signal.SIGKILL)
        return loss(*args)

    trainer.masked_loss = dying
    main(arguments)


if __name__ == "__main__":
    losing_a_worker(sys.argv[1:]) if sys.argv[1:] else gradients()
