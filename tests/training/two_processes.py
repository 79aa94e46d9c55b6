"""What each of the two processes of test_distributed.py runs. It prints nothing unless it fails."""

import os
import signal
import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import torch

from gkat.cli import main
from gkat.tasks import Objectives
from gkat.training.device import CPU, seeded
from gkat.training.distributed import ALONE, join
from tests.builders import job_of


def compare(data, group, **settings):
    """Gradients of two processes, and of one on the joined batch; and their validation errors."""
    settings = {"dropout": 0.0, "input_dropout": 0.0, "layers": 2, "attention": 1} | settings
    job, found = job_of(data, settings=settings), []
    config = job.candidates[0]
    joined = config.changed(batch_size=2 * config.batch_size, batch_nodes=2 * config.batch_nodes)
    for own, plan in ((group, config), (ALONE, joined)):
        with seeded(0, CPU):
            estimator = job.options.family(plan, job.problem.task.encoder)
            one = estimator.trainer(replace(job.problem, group=own))
            sums = own.all_sum(one.backward(step := next(one.loader.epoch(0))))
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
    with join(CPU) as group:
        compare(graph, group, batch_nodes=4, fanout=99, smoothing=0, label_inputs=True)
        compare(graph, group, batch_nodes=0)
        compare(graphs, group, batch_size=4)
        compare(graphs[:2], group)  # one training row, so that a process has no share


def losing_a_worker(arguments):
    steps, loss = iter(range(4)), Objectives.loss

    def dying(*args):
        if next(steps, None) is None and os.environ["RANK"] == "1":
            os.kill(os.getpid(), signal.SIGKILL)
        return loss(*args)

    Objectives.loss = dying
    main(arguments)


if __name__ == "__main__":
    losing_a_worker(sys.argv[1:]) if sys.argv[1:] else gradients()
