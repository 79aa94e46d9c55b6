"""`--model gkat`, the default. It takes known labels, is calibrated, and trains in mini-batches."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from gkat.data import Encoder
from gkat.errors import InputError
from gkat.kernels.rows import gives_rows
from gkat.loaders.batch import Batch, Loader
from gkat.loaders.footprint import Footprint
from gkat.loaders.graph_store import store_of
from gkat.loaders.graphs import GRAPHS, Graphs
from gkat.loaders.layerwise import layer_by_layer
from gkat.loaders.memory import Memory
from gkat.loaders.neighbor import NeighborLoader, largest_batches
from gkat.loaders.sampler import Sampler
from gkat.models.attribution import Attribution, attention_of, influence_of, propagation_of
from gkat.models.defaults import gkat_defaults
from gkat.models.neural import IN_PARTS, NeuralConfig, NeuralEstimator
from gkat.nn import GKAT
from gkat.nn.embedding import LABEL_HOPS
from gkat.tasks import ONE_GRAPH, Task
from gkat.training.config import Config, Overrides, setting
from gkat.training.device import device_of
from gkat.training.problem import Problem
from gkat.training.state import FACTORS
from gkat.training.trainer import Trainer

_SEARCHED = "channels", "layers", "attention", "dropout", "input_dropout", "lr", "weight_decay"
"""In this order, which the sampler's draws follow."""


class GKATConfig(NeuralConfig, frozen=True):
    planned = ("batch_nodes", "fanout", "consistency")

    model: str = "gkat"
    layers: int = setting(2)
    attention: int = setting(1)
    input_dropout: float = setting(0.0, below=1)
    spared: int = 0
    """The last input columns, which `input_dropout` leaves alone."""
    structure: int = setting(1, below=65)
    smoothing: int = setting(0, only=ONE_GRAPH)
    label_inputs: bool = setting(False, only=ONE_GRAPH)
    consistency: float = setting(0.0, only=ONE_GRAPH)
    batch_nodes: int = setting(0, only=ONE_GRAPH)
    """Nodes that a process learns from in a step. With 0, a step is the whole graph."""
    fanout: int = setting(0, only=ONE_GRAPH)
    """The most neighbours that are sampled for a node of a mini-batch."""

    @property
    def attends(self) -> bool:
        return bool(self.attention and self.layers)

    @property
    def takes_labels(self) -> bool:
        return self.label_inputs

    def suits(self, overrides: Overrides) -> bool:
        return self.attends or not (overrides.names_kernel or overrides.settings.get("attention"))

    def search_space(self) -> dict[str, list[Any]]:
        space = super().search_space()
        space["attention"], space["input_dropout"] = [0, 1], [0.0, 0.3, 0.6]
        return {name: space[name] for name in _SEARCHED}

    def _traits(self) -> dict[str, Any]:
        batches = f"mini-batches of {self.batch_nodes:,} nodes with up to {self.fanout} neighbours"
        return {
            "degrees as inputs": self.structure == 1,
            "degrees and RWSE as inputs": self.structure > 1,
            "training labels as inputs": self.label_inputs,
            "APPNP propagation of the outputs": self.smoothing,
            batches: self.batch_nodes,
        }


class GKATEstimator(NeuralEstimator):
    config_type = GKATConfig
    config: GKATConfig

    @classmethod
    def candidates(cls, problem: Problem) -> list[GKATConfig]:
        return [GKATConfig(**fields) for fields in gkat_defaults(problem)]

    def build(self, encoder: Encoder, **shared: Any) -> nn.Module:
        config = self.config
        return GKAT(
            attention=config.attention,
            input_dropout=config.input_dropout,
            spared=config.spared,
            structure=config.structure,
            edge_dim=encoder.edge_width or None,
            directed=encoder.schema.directed,
            label_dim=self.objectives.label_width if config.label_inputs else 0,
            smoothing=config.smoothing,
            **shared,
        )

    def trainer(self, problem: Problem) -> Trainer:
        network, config, loader = self.network, self.config, self.loader(problem)
        typical = loader.typical()
        network.fit_scales(typical.x, typical.graph, typical.edge_attr)
        network.head.bias.data.copy_(self.objectives.prior(problem.task.y[problem.train.rows]))
        return Trainer(
            network, loader, config, problem.group, calibrated=True, consistency=config.consistency
        )

    def take_best(self, checkpoint: Mapping[str, Tensor]) -> None:
        super().take_best(checkpoint)
        self.network.scale_outputs(checkpoint[FACTORS].to(device_of(self.network)))

    def graphs(self, task: Task) -> Graphs:
        return GRAPHS[task.layout](task, device_of(self.network), self.config.structure)

    def loader(self, problem: Problem) -> Loader:
        if not (config := self.config).batch_nodes:
            return super().loader(problem)
        sampler_of = partial(self._sampler, memory=problem.memory, fanout=config.fanout)
        return self._loader(NeighborLoader, sampler_of, problem, config.batch_nodes)

    def _outputs(self, task: Task, known: np.ndarray | None, memory: Memory) -> Tensor:
        if self.is_out_of_core(task, memory):
            return layer_by_layer(self.network, task, known, memory)
        return super()._outputs(task, known, memory)

    def _embed(self, task: Task, known: np.ndarray | None, memory: Memory, pool: bool) -> Tensor:
        if self.is_out_of_core(task, memory):
            return layer_by_layer(self.network, task, known, memory, embed=True)
        return super()._embed(task, known, memory, pool)

    def is_out_of_core(self, task: Task, memory: Memory) -> bool:
        # As if for training, so that a graph which was trained in parts is predicted in parts.
        return bool(self.shortage(task, memory, training=True)) and self._divisible()

    def plan(self, problem: Problem, fixed: Collection[str]) -> Config:
        config, task, memory = self.config, problem.train.task, problem.memory
        nodes, fanout = (getattr(config, n) if n in fixed else None for n in config.planned[:2])
        if GRAPHS[task.layout].bounded or nodes == 0:
            return config
        if not self._divisible():
            if nodes or fanout:
                raise InputError(f"Mini-batches are asked for. They need {IN_PARTS}.")
            return super().plan(problem, fixed)
        why = self.shortage(task, memory, training=True)
        if not (why or nodes or fanout):
            if (processes := problem.group.size) == 1:
                return config.changed(batch_nodes=0, fanout=0)
            why = f"{processes} processes share the graph"
        task, rows = self.in_order(problem).train
        nodes, fanout = largest_batches(
            self._sampler(task, memory, 0), rows, self.footprint(), memory, nodes, fanout
        )
        reasons = [f"{why}, so it is trained in mini-batches."] if why else []
        # A teacher for every node would cost a pass over the whole graph in each epoch.
        return config.changed(*reasons, batch_nodes=nodes, fanout=fanout, consistency=0.0)

    def footprint(self) -> Footprint:
        network, directions = self.network, 1 + self.network.directed
        labels = network.embedding.label_dim * (1 + LABEL_HOPS * directions)
        return replace(
            super().footprint(),
            channels=self.config.channels,
            layers=self.config.layers,
            directions=directions,
            per_node=10 * labels + 12 * self.objectives.width,
        )

    def _attribute(self, network: Any, batch: Batch, directions: Tensor) -> Attribution:
        config = self.config
        if config.attends:
            convs = {i: block.conv for i, block in enumerate(network.blocks, 1) if block.conv}
            return attention_of(network, batch, convs)._replace(propagated=config.smoothing > 0)
        if config.smoothing and not config.layers:
            return propagation_of(network, batch)
        return influence_of(network, batch, directions)

    def _divisible(self) -> bool:
        """Whether some nodes' rows of every mask can be found without the others'."""
        return all(map(gives_rows, self.kernels().values()))

    def _sampler(self, task: Task, memory: Memory, fanout: int) -> Sampler:
        store = store_of(task.encoded, self.network.directed, memory)
        return Sampler(self.network, task, store, fanout)
