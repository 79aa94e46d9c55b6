"""`--model gkat`, the network. It takes known labels, is calibrated, and trains in mini-batches."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from gkat.data import Encoder
from gkat.errors import InputError
from gkat.kernels import MultiScale
from gkat.kernels.rows import gives_rows
from gkat.loaders.batch import Batch, Loader
from gkat.loaders.footprint import Footprint
from gkat.loaders.graph_store import store_of
from gkat.loaders.graphs import GRAPHS, Graphs
from gkat.loaders.layerwise import layer_by_layer
from gkat.loaders.live import LiveGraph
from gkat.loaders.memory import Memory
from gkat.loaders.nearby import outputs_nearby
from gkat.loaders.neighbor import NeighborLoader, largest_batches
from gkat.loaders.sampler import Sampler
from gkat.models.attribution import (
    Attribution,
    attention_of,
    influence_of,
    labels_attended,
    propagation_of,
)
from gkat.models.defaults import gkat_defaults
from gkat.models.memo import Memo
from gkat.models.neural import IN_PARTS, NeuralConfig, NeuralEstimator
from gkat.models.typed import typing_of
from gkat.nn import GKAT, LabelAttention
from gkat.nn.embedding import LABEL_HOPS
from gkat.nn.quantiles import BINS
from gkat.nn.typed import STEPS, TypedGKAT
from gkat.nn.typed_layers import KEY_WIDTH
from gkat.tasks import ONE_GRAPH, Task
from gkat.training.config import Config, Overrides, setting
from gkat.training.device import device_of
from gkat.training.problem import Problem
from gkat.training.state import FACTORS
from gkat.training.trainer import Trainer

_SEARCHED = "channels", "layers", "attention", "dropout", "input_dropout", "lr", "weight_decay"
"""In this order, which the sampler's draws follow."""


class GKATConfig(NeuralConfig, frozen=True):
    planned = ("batch_nodes", "fanout", "consistency", "typed")

    model: str = "gkat"
    layers: int = setting(2)
    attention: int = setting(1)
    multi_scale: int = setting(0)
    norm: bool = setting(False)
    quantiles: bool = setting(False, only=ONE_GRAPH)
    numeric: list[int] = Field(default_factory=list)
    """The input columns that `quantiles` embeds."""
    input_dropout: float = setting(0.0, below=1)
    spared: int = 0
    """The last input columns, which `input_dropout` leaves alone."""
    structure: int = setting(1, below=65)
    smoothing: int = setting(0, only=ONE_GRAPH)
    label_inputs: bool = setting(False, only=ONE_GRAPH)
    label_attention: bool = setting(False, only=ONE_GRAPH)
    """Whether label inputs are attended to, or else averaged over the neighbours."""
    consistency: float = setting(0.0, only=ONE_GRAPH)
    batch_nodes: int = setting(0, only=ONE_GRAPH)
    """Nodes that a process learns from in a step. With 0, a step is the whole graph."""
    fanout: int = setting(0, only=ONE_GRAPH)
    """The most neighbours that are sampled for a node of a mini-batch."""
    typed: bool = setting(False, only=ONE_GRAPH)
    """Whether node types and relations have their own weights, and heads learn their walks."""
    type_columns: list[int] = Field(default_factory=list)
    relation_columns: list[int] = Field(default_factory=list)
    routes: list[list[int]] = Field(default_factory=list)
    """These three are those of `nn.typed.Typing`."""

    @property
    def attends(self) -> bool:
        return bool(self.attention and self.layers)

    @property
    def reaches(self) -> bool:
        return bool(self.multi_scale)

    @property
    def attends_to_labels(self) -> bool:
        return self.label_inputs and self.label_attention

    @property
    def has_attention(self) -> bool:
        return self.attends or self.reaches or self.attends_to_labels

    @property
    def takes_labels(self) -> bool:
        return self.label_inputs

    def suits(self, overrides: Overrides) -> bool:
        given = overrides.settings
        if self.typed and not given.get("typed", not overrides.names_kernel):
            return False
        if not self.layers:
            asked = ("attention", "multi_scale", "label_attention")
            return not (overrides.names_kernel or any(map(given.get, asked)))
        # A named kernel is the attention to use, and `attention=0` asks for none.
        unasked = overrides.names_kernel or given.get("attention") == 0
        if self.label_attention:
            return bool(given.get("label_attention", not (unasked or given.get("smoothing"))))
        return not self.multi_scale or bool(given.get("multi_scale", not unasked))

    def overridden(self, overrides: Overrides, layout: str) -> Self:
        config = self.changed(attention=self.attention or 1) if overrides.names_kernel else self
        if overrides.settings.get("label_attention") is True:
            config = config.changed(label_inputs=True)
        config = super(GKATConfig, config).overridden(overrides, layout)
        if config.typed and overrides.names_kernel:
            raise InputError("A typed network attends along relations, so it takes no kernel.")
        if config.multi_scale >= (asked := overrides.settings.get("multi_scale", 0)):
            return config
        if "layers" in overrides.settings:
            raise InputError(
                f"multi_scale={asked} and attention={config.attention} each need layers of their "
                f"own, but layers={config.layers}."
            )
        room = {"layers": config.attention + asked, "multi_scale": asked}
        return config.with_settings(room, layout)

    def with_settings(self, settings: Mapping[str, Any], layout: str) -> Self:
        config = super().with_settings(settings, layout)
        if config.label_attention and not config.label_inputs:
            raise InputError("label_attention needs labels as inputs, and label_inputs is false.")
        if config.label_attention and config.smoothing:
            raise InputError(
                "label_attention cannot be combined with smoothing, which would hand each node "
                "its own label."
            )
        if config.typed and not config.routes:
            raise InputError("typed needs a graph with several node types or relations.")
        spare = max(config.layers - config.attention, 0)
        config = config.changed(multi_scale=min(config.multi_scale, spare))
        if config.reaches:
            config.require_whole_heads()
        return config

    def search_space(self) -> dict[str, list[Any]]:
        space = super().search_space()
        space["attention"], space["input_dropout"] = [0, 1], [0.0, 0.3, 0.6]
        return {name: space[name] for name in _SEARCHED}

    def _attentions(self) -> list[str]:
        more = {"multi-scale attention": self.reaches, "label attention": self.attends_to_labels}
        walks = ["walks along learned relations"] * self.attends
        first = walks if self.typed else super()._attentions()
        return [*first, *(name for name, used in more.items() if used)]

    def _traits(self) -> dict[str, Any]:
        batches = f"mini-batches of {self.batch_nodes:,} nodes with up to {self.fanout} neighbours"
        return {
            "weights for each node type and relation": self.typed,
            "batch normalisation": self.norm and self.layers,
            "quantile embeddings": self.quantiles and self.numeric,
            "degrees as inputs": self.structure == 1,
            "degrees and RWSE as inputs": self.structure > 1,
            "training labels as inputs": self.label_inputs,
            "APPNP propagation of the outputs": self.smoothing and not self.typed,
            "propagation of the outputs along learned relations": self.smoothing and self.typed,
            batches: self.batch_nodes,
        }


class GKATEstimator(NeuralEstimator):
    config_type = GKATConfig
    config: GKATConfig
    target_keys = "head.", "label_attention.", "embedding.lin_labels."

    def __init__(self, config: GKATConfig, encoder: Encoder) -> None:
        super().__init__(config, encoder)
        self._graphs = Memo()

    @classmethod
    def candidates(cls, problem: Problem) -> list[GKATConfig]:
        return [GKATConfig(**fields) for fields in gkat_defaults(problem)]

    def build(self, encoder: Encoder, **shared: Any) -> nn.Module:
        config, widths = self.config, [objective.width for objective in self.objectives]
        means = config.label_inputs and not config.label_attention
        sizes = config.channels, widths, config.heads
        labels = LabelAttention(*sizes) if config.attends_to_labels else None
        typed = partial(TypedGKAT, typing_of(config, encoder))
        return (typed if config.typed else GKAT)(
            attention=config.attention,
            input_dropout=config.input_dropout,
            spared=config.spared,
            structure=config.structure,
            edge_dim=encoder.edge_width or None,
            directed=encoder.schema.directed,
            label_dim=self.objectives.label_width if means else 0,
            label_attention=labels,
            multi_scale=config.multi_scale,
            norm=config.norm,
            numeric=config.numeric if config.quantiles else (),
            smoothing=config.smoothing,
            **shared,
        )

    def trainer(self, problem: Problem) -> Trainer:
        network, config, loader = self.network, self.config, self.loader(problem)
        typical = loader.typical()
        network.fit_scales(typical.x, typical.graph, typical.edge_attr)
        network.head.bias.data.copy_(self.objectives.prior(problem.task.y[problem.train.rows]))
        more = {"consistency": config.consistency, "to_beat": problem.to_beat}
        network.load_state_dict(problem.start, strict=False)
        return Trainer(network, loader, config, problem.group, calibrated=True, **more)

    def take_best(self, checkpoint: Mapping[str, Tensor]) -> None:
        super().take_best(checkpoint)
        self.network.scale_outputs(checkpoint[FACTORS].to(device_of(self.network)))

    def graphs(self, task: Task, known: np.ndarray | None = None) -> Graphs:
        graphs: Any = GRAPHS[task.layout](task, device_of(self.network), self.config.structure)
        if known is not None and self.config.attends_to_labels:
            # It keeps the walks to the labels, which scoring would otherwise take several times.
            key = graphs.device, torch.is_inference_mode_enabled()
            graphs.graph = self._graphs.get(task.encoded, lambda: graphs.graph, *key)
            graphs.labels = self.objectives.as_inputs(known).to(graphs.device)
        return graphs

    def to_mask(self, known: np.ndarray | None) -> np.ndarray | None:
        return None if self.config.attends_to_labels else known

    def loader(self, problem: Problem) -> Loader:
        if not (config := self.config).batch_nodes:
            return super().loader(problem)
        sampler_of = partial(self._sampler, problem=problem, fanout=config.fanout)
        return self._loader(NeighborLoader, sampler_of, problem, config.batch_nodes)

    def _outputs(self, task: Task, known: np.ndarray | None, memory: Memory) -> Tensor:
        if self.is_out_of_core(task, memory):
            return layer_by_layer(self.network, task, known, memory)
        return super()._outputs(task, known, memory)

    def outputs_at(self, graph: LiveGraph, nodes: np.ndarray) -> Tensor:
        if not self.is_local(graph):
            return super().outputs_at(graph, nodes)
        if self not in graph.kept:
            graph.kept[self] = copy.deepcopy(self.network).cpu().eval()
        return outputs_nearby(graph.kept[self], graph, nodes)

    def is_local(self, graph: LiveGraph) -> bool:
        """A row of the multi-scale mask lists the node's whole component."""
        far = any(isinstance(kernel, MultiScale) for kernel in self.kernels().values())
        return graph.is_local and self._has_ids(graph.task) and self._divisible() and not far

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
        if config.typed and "typed" not in fixed:
            shared = problem.group.size > 1
            if nodes or fanout or shared or self.shortage(task, memory, training=True):
                reason = "Mini-batches need one set of weights for all node types and relations."
                plain = type(self)(config.changed(reason, typed=False), task.encoder)
                return plain.plan(problem, fixed)
        if not self._divisible():
            if nodes or fanout:
                raise InputError(f"Mini-batches are asked for. They need {IN_PARTS}.")
            return super().plan(problem, fixed)
        why = self.shortage(task, memory, training=True)
        if not (why or nodes or fanout):
            if (processes := problem.group.size) == 1:
                return config.changed(batch_nodes=0, fanout=0)
            why = f"{processes} processes share the graph"
        problem = self.in_order(problem)
        sampler, rows = self._sampler(problem.train.task, problem, 0), problem.train.rows
        nodes, fanout = largest_batches(sampler, rows, self.footprint(), memory, nodes, fanout)
        reasons = [f"{why}, so it is trained in mini-batches."] if why else []
        # A teacher for every node would cost a pass over the whole graph in each epoch.
        return config.changed(*reasons, batch_nodes=nodes, fanout=fanout, consistency=0.0)

    def footprint(self) -> Footprint:
        network, directions = self.network, 1 + self.network.directed
        labels = network.embedding.label_dim * (1 + LABEL_HOPS * directions)
        if (layer := network.label_attention) is not None:
            labels = 12 * layer.kernel.neighbours + 4 * self.config.channels + 8 * layer.label_dim
        labels += BINS * len(self.config.numeric) * 2 * self.config.quantiles
        return replace(
            super().footprint(),
            channels=self.config.channels,
            layers=self.config.layers * (1 + self.config.norm / 2),
            directions=directions,
            per_node=10 * labels + 12 * self.objectives.width + self._of_routes(),
        )

    def _of_routes(self) -> int:
        """A node's bytes for the mean along each of its routes, in each hop and step of a walk."""
        if not (config := self.config).typed:
            return 0
        hops = config.layers + STEPS * KEY_WIDTH * config.attention
        numbers = hops * config.channels + config.smoothing * config.heads * self.objectives.width
        return 12 * numbers * (1 + self.network.typing.most_routes())

    def without_attention(self) -> Self | None:
        if not self.config.has_attention:
            return None
        other = copy.copy(self)
        other.network = copy.deepcopy(self.network)
        for block in other.network.blocks:
            block.conv = None
        if self.config.attends_to_labels:  # It then finds no label to attend to.
            other.config = self.config.changed(label_inputs=False)
        return other

    def attribute(
        self, task: Task, known: np.ndarray | None, row: int, directions: Tensor
    ) -> Attribution:
        if not self.config.attends_to_labels:
            return super().attribute(task, known, row, directions)
        order, memory = self.order(task), Memory.of()
        task = order.task(task, memory)
        store = store_of(task.encoded, self.network.directed, memory)
        sampler = Sampler(self.network, task, store, 0, order.taken(known))
        return labels_attended(sampler, order.places(row)).by_node(order.restored)

    def _attribute(self, network: Any, batch: Batch, directions: Tensor) -> Attribution:
        config = self.config
        if config.has_attention:
            convs = {i: block.conv for i, block in enumerate(network.blocks, 1) if block.conv}
            return attention_of(network, batch, convs)._replace(propagated=config.smoothing > 0)
        if config.smoothing and not config.layers:
            return propagation_of(network, batch)._replace(learned=config.typed)
        return influence_of(network, batch, directions)

    def _divisible(self) -> bool:
        """Whether some nodes' rows of every mask can be found without the others'."""
        kernels = (block.conv.kernel for block in self.network.blocks if block.conv)
        return not self.config.typed and all(map(gives_rows, kernels))

    def _sampler(self, task: Task, problem: Problem, fanout: int) -> Sampler:
        store = store_of(task.encoded, self.network.directed, problem.memory)
        known = problem.training_labels() if self.config.attends_to_labels else None
        return Sampler(self.network, task, store, fanout, known)
