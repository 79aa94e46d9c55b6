"""`--model gkat` for pairs: a network that attends over the nodes that both reach."""

from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gkat.data import Encoder
from gkat.loaders.batch import Part, as_features, dense
from gkat.loaders.memory import Memory
from gkat.models import traits
from gkat.models.attribution import Attention
from gkat.models.calibrated import CalibratedConfig, CalibratedNetwork
from gkat.models.pairs.base import MOST_ROWS, PairEstimator, affordable_rows, wants_labels
from gkat.models.pairs.batches import PairLoader, batch_of, batches
from gkat.models.pairs.table import Table, columns_of, joined, tables, widths
from gkat.nn.pair_model import PairModel
from gkat.tasks.pairs.graph import STEPS
from gkat.training.config import Config, setting
from gkat.training.device import device_of
from gkat.training.problem import Problem
from gkat.training.trainer import Trainer


class PairConfig(CalibratedConfig, frozen=True):
    planned = ("rows",)

    label_inputs: bool = setting(False)
    rows: int = MOST_ROWS
    """The most training rows that are learnt from."""
    widths: list[int]
    """Of a node's structure, and of a pair's values."""

    @property
    def takes_labels(self) -> bool:
        return self.label_inputs

    def describe(self) -> str:
        attention = "attention over the nodes that both reach" if self.attention else "no attention"
        labels = ", training labels as inputs" if self.label_inputs else ""
        return f"{self.model} for pairs with {attention}, {self.channels} channels{labels}"


class PairNetwork(PairEstimator, CalibratedNetwork):
    config_type = PairConfig
    config: PairConfig

    def __init__(self, config: PairConfig, encoder: Encoder) -> None:
        super().__init__(config, encoder)
        self.network = PairModel(
            (encoder.node_width, config.widths[0], config.widths[1]),
            self.objectives.width,
            config.channels,
            config.heads,
            STEPS * config.attention,
            config.dropout,
            config.input_dropout,
        )

    @classmethod
    def candidates(cls, problem: Problem) -> list[PairConfig]:
        labels, fields = wants_labels(problem), PairConfig.schedule(problem)
        fields["input_dropout"] = 0.5 * (problem.task.encoded.matrix_width >= traits.WIDE)
        return [PairConfig(**fields, label_inputs=labels, widths=widths(problem.task, labels))]

    def plan(self, problem: Problem, fixed: Collection[str]) -> Config:
        return self.config.changed(rows=affordable_rows(problem))

    def trainer(self, problem: Problem) -> Trainer:
        config, network, task = self.config, self.network, problem.task
        train, _, val = self.lessons(problem, config.rows, evenly=True)
        loader = PairLoader(
            lambda task: task,
            Part(task, train.rows),
            Part(task, val.rows),
            None,
            problem.group,
            config.passes,
            config.batch_size,
            (train, val),
            device_of(network),
        )
        typical: Any = loader.typical()
        network.structure_scale.fit(typical.graph.structure)
        network.value_scale.fit(typical.edge_attr)
        network.head.bias.data.copy_(self.objectives.prior(task.y[train.rows]))
        network.load_state_dict(problem.start, strict=False)
        return Trainer(network, loader, config, calibrated=True)

    @torch.no_grad()
    def answer(self, task: Any, table: Table) -> Tensor:
        each = batches(task, table, device_of(self.network))
        return torch.cat([self.network(*batch.inputs).cpu() for batch in each])

    @torch.no_grad()
    def embed(self, task: Any, known: np.ndarray | None, memory: Memory, pool: bool) -> Tensor:
        """A node's state, and then its place in the graph's spectrum."""
        graph, device = task.graph, device_of(self.network)
        structure = dense(columns_of(task, graph).nodes, device)
        states = self.network.embed(as_features(graph.x, device), structure).cpu()
        vectors, values = graph.spectrum
        return torch.cat([states, torch.tensor(vectors * np.abs(values) * graph.size**0.5)], 1)

    @torch.no_grad()
    def attribute(
        self, task: Any, known: np.ndarray | None, row: int, directions: Tensor
    ) -> Attention:
        if (attention := self.network.attention) is None:
            return super().attribute(task, known, row, directions)
        table = joined(tables(task, known, np.array([row])))
        x, between, _ = batch_of(task, table, device_of(self.network)).inputs
        weights = attention.weights(self.network.embed(x, between.structure), between.shared)
        return Attention({1: self.by_node(task, table, weights.cpu())}, "pair")
