"""`--model paper`: the network of Choromanski et al., as its authors train it."""

from typing import Any

import numpy as np
from pydantic import Field
from torch import nn

from gkat.data import Encoder
from gkat.models.defaults import affords_exact_walks
from gkat.models.neural import NeuralConfig, NeuralEstimator
from gkat.nn import PaperGKAT
from gkat.notes import note
from gkat.tasks import MANY_GRAPHS, ONE_GRAPH
from gkat.training.problem import Problem

_DROPOUT = {ONE_GRAPH: 0.5, MANY_GRAPHS: 0.0}


class PaperConfig(NeuralConfig, frozen=True):
    model: str = "paper"
    degree_moments: list[float] = Field([0.0, 1.0])


class PaperEstimator(NeuralEstimator):
    config_type = PaperConfig

    @classmethod
    def candidates(cls, problem: Problem) -> list[PaperConfig]:
        task, data = problem.train.task, problem.train.task.encoded
        if task.encoder.edge_width:
            note("The paper's model reads no edge features, so they are left out.")
        degree = np.bincount(data.edge_index[1], minlength=data.num_nodes)
        config = PaperConfig(
            kernel_options={"steps": 5, "walks": None} if affords_exact_walks(data) else {},
            channels=32,
            dropout=_DROPOUT[task.layout],
            degree_moments=[float(degree.mean()), float(degree.std()) or 1.0],
        )
        return [config]

    def build(self, encoder: Encoder, **shared: Any) -> nn.Module:
        return PaperGKAT(degree_moments=self.config.degree_moments, **shared)
