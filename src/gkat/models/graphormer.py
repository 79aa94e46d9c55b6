"""`--model graphormer`."""

from typing import Any, Self

from torch import nn

from gkat.data import Encoder
from gkat.errors import InputError
from gkat.models.neural import NeuralConfig, NeuralEstimator
from gkat.nn import Graphormer
from gkat.tasks import MANY_GRAPHS, ONE_GRAPH
from gkat.training.config import Overrides
from gkat.training.problem import Problem

_DEFAULTS: dict[str, dict[str, Any]] = {
    ONE_GRAPH: {"lr": 0.003, "dropout": 0.5},
    MANY_GRAPHS: {"lr": 0.001, "dropout": 0.1, "layers": 4, "epochs": 200, "batch_size": 32},
}


class GraphormerConfig(NeuralConfig, frozen=True):
    model: str = "graphormer"
    kernel: str = "shortest-path"

    def overridden(self, overrides: Overrides, layout: str) -> Self:
        if (kernel := overrides.kernel) not in (None, self.kernel):
            raise InputError(f"The graphormer model takes the {self.kernel} kernel, not {kernel}.")
        return super().overridden(overrides, layout)


class GraphormerEstimator(NeuralEstimator):
    config_type = GraphormerConfig
    virtual_node = True

    @classmethod
    def candidates(cls, problem: Problem) -> list[GraphormerConfig]:
        return [GraphormerConfig(heads=8, patience=30, **_DEFAULTS[problem.task.layout])]

    def build(self, encoder: Encoder, **shared: Any) -> nn.Module:
        return Graphormer(edge_dim=encoder.edge_width or None, **shared)
