"""A model family in one file of its own, with no network and no epochs."""

import numpy as np
import torch

from gkat.models import Estimator
from gkat.training.config import Config, setting


class LinearConfig(Config, frozen=True):
    model: str = "linear"
    ridge: float = setting(1.0)

    def search_space(self):
        return {"ridge": [0.01, 100.0]}


class LinearEstimator(Estimator):
    """Ridge regression on the task's features, of the one-hot class or of the number."""

    config_type = LinearConfig

    @classmethod
    def candidates(cls, problem):
        return [LinearConfig(ridge=1000.0), LinearConfig(ridge=0.1)]

    def fit(self, problem, on_epoch):
        task, rows = problem.train
        x, y = _inputs(task)[rows], torch.tensor(task.y[rows]).float()
        wanted = torch.cat([own.observed(y[:, i]) for i, own in enumerate(self.objectives)], 1)
        penalty = self.config.ridge * torch.eye(x.shape[1])
        self.weight = torch.linalg.solve(x.T @ x + penalty, x.T @ wanted)
        return [self.evaluate(problem)]

    def outputs(self, task, known, memory):
        return _inputs(task) @ self.weight

    def state(self):
        return {"weight": self.weight}

    def load_state(self, state):
        self.weight = state["weight"]


def _inputs(task):
    return torch.tensor(np.column_stack([task.features(), np.ones(len(task.y))])).float()
