"""A PyG peer's run."""

import time

import torch

from benchmarks.accuracy import graph_training, node_training
from benchmarks.accuracy.settings import CAP_SECONDS


def fit(problem, peer):
    train = node_training.train if problem.data.batch is None else graph_training.train
    torch.manual_seed(problem.seed)
    start = time.process_time()
    _, predictions, course = train(problem, peer, start + CAP_SECONDS)
    return {"seconds": time.process_time() - start, **problem.scores(predictions), **course}
