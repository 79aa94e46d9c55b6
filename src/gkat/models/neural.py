"""What the families share that are a network with attention under a graph kernel."""

import copy
from abc import abstractmethod
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from gkat.data import Dataset, Encoder
from gkat.data.ids import by_id
from gkat.errors import InputError
from gkat.kernels import Grid, Kernel
from gkat.kernels.catalogue import all_options, build_kernel, default_options
from gkat.loaders.batch import Batch, Loader, Part
from gkat.loaders.footprint import Footprint
from gkat.loaders.graphs import GRAPHS, Graphs
from gkat.loaders.id_order import Order
from gkat.loaders.memory import Memory
from gkat.loaders.whole import WholeLoader, each_row, one_row, with_all_labels
from gkat.models.attribution import Attribution, attention_of
from gkat.models.base import Estimator
from gkat.models.hops import mean_hops_by_head
from gkat.nn import GKATConv
from gkat.tasks import Task, task_type
from gkat.training.callbacks import OnEpoch
from gkat.training.config import Config, Overrides, TrainConfig, setting
from gkat.training.device import device_of
from gkat.training.problem import Problem
from gkat.training.state import BEST, History
from gkat.training.stopping import has_ended
from gkat.training.trainer import Trainer
from gkat.words import counted

IN_PARTS = (
    "the gkat model with typed=false, and the adjacency or multi-scale kernel or the default one "
    "with sampled walks"
)
_MEASURED_GRAPHS = 32
_BY_ID = "by_id"
"""A buffer that marks a network whose draws follow the ids. Earlier releases' lack it."""


class NeuralConfig(TrainConfig, frozen=True):
    kernel: str = "random-walk"
    kernel_options: dict[str, Any] = Field(default_factory=dict)
    channels: int = setting(64, 1)
    layers: int = setting(2, 1)
    heads: int = setting(4, 1)
    dropout: float = setting(0.0, below=1)

    @property
    def attends(self) -> bool:
        """Whether any layer attends under `kernel`."""
        return True

    @property
    def has_attention(self) -> bool:
        return self.attends

    def describe(self) -> str:
        parts = {
            f"{self.model} with {' and '.join(self._attentions()) or 'no attention'}": True,
            f"{counted(self.layers, 'layer')} of {self.channels} channels": True,
            f"dropout {self.dropout:g}": self.dropout,
            **self._traits(),
            f"trained in {self.precision}": self.precision != "fp32",
        }
        return ", ".join(text for text, holds in parts.items() if holds)

    def _attentions(self) -> list[str]:
        usual = default_options(self.kernel)
        options = ", ".join(f"{k}={v}" for k, v in self.kernel_options.items() if v != usual[k])
        return [f"the {self.kernel} kernel" + (f" ({options})" if options else "")] * self.attends

    def _traits(self) -> dict[str, Any]:
        """More phrases of `describe`, each with whether it holds."""
        return {}

    def search_space(self) -> dict[str, list[Any]]:
        return {
            "channels": [2 * self.channels],
            "layers": [max(1, self.layers // 2), self.layers + 2],
            "dropout": [0.0, 0.2, 0.5],
            "lr": [self.lr / 3, self.lr * 2],
            "weight_decay": [0.0, 3 * self.weight_decay or 1e-4],
        }

    def overridden(self, overrides: Overrides, layout: str) -> Self:
        kernel = overrides.kernel or self.kernel
        own = self.kernel_options if kernel == self.kernel else {}
        options = all_options(kernel, {**own, **overrides.kernel_options})
        config = self.changed(kernel=kernel, kernel_options=options, precision=overrides.precision)
        config = config.with_settings(overrides.settings, layout)
        if overrides.names_kernel and not config.attends:
            raise InputError("A kernel is given, but with attention=0 or layers=0 none is used.")
        return config

    def with_settings(self, settings: Mapping[str, Any], layout: str) -> Self:
        config = super().with_settings(settings, layout)
        if config.attends:
            config.require_whole_heads()
        config.build_kernel()  # A bad option should not wait for training.
        return config

    def require_whole_heads(self) -> None:
        if self.channels % self.heads:
            raise InputError(
                f"channels ({self.channels}) must be a multiple of heads ({self.heads})."
            )

    def build_kernel(self) -> Kernel:
        return build_kernel(self.kernel, self.kernel_options, self.heads)


class NeuralEstimator(Estimator):
    """Its network is called as `network(x, graph, edge_attr)`, and has an `embed` like `GKAT`."""

    virtual_node = False
    """Whether a graph is read out from a node of its own, which follows the real ones."""

    def __init__(self, config: Any, encoder: Encoder) -> None:
        super().__init__(config, encoder)
        self.network: Any = self.build(
            encoder,
            in_channels=encoder.node_width,
            out_channels=self.objectives.width,
            channels=config.channels,
            layers=config.layers,
            heads=config.heads,
            kernel=config.build_kernel(),
            dropout=config.dropout,
            graph_level=task_type(encoder.schema).pooled,
        )
        self._follow_ids(not self._is_on_grid())

    @abstractmethod
    def build(self, encoder: Encoder, **shared: Any) -> nn.Module:
        """The network, given the arguments that all of them take."""

    def fit(self, problem: Problem, on_epoch: OnEpoch) -> History:
        state = None if problem.progress is None else problem.progress.begin(self.config)
        if problem.progress is not None and problem.progress.states:  # It goes on as it began.
            self._follow_ids(BEST + _BY_ID in problem.progress.states[0].tensors)
        if state is None or not state.finished:
            trainer = self.trainer(self.in_order(problem))
            state = trainer.run(state, problem.progress, on_epoch)
        self.take_best(state.tensors)
        return state.history

    def was_pruned(self, history: History) -> bool:
        return not has_ended(history, self.config)

    def order(self, task: Task) -> Order:
        """Of the nodes, as the network is given them."""
        return Order.of_ids(task) if self._has_ids(task) else Order()

    def in_order(self, problem: Problem) -> Problem:
        return problem.in_id_order() if self._has_ids(problem.task) else problem

    def _has_ids(self, task: Task) -> bool:
        return isinstance(task.data, Dataset) and getattr(self.network, _BY_ID) is not None

    def _is_on_grid(self) -> bool:
        """There a node's row is its place."""
        return any(isinstance(own, Grid) for own in self.kernels().values())

    def _follow_ids(self, follow: bool) -> None:
        mark = torch.ones((), device=device_of(self.network)) if follow else None
        self.network.register_buffer(_BY_ID, mark)

    def trainer(self, problem: Problem) -> Trainer:
        self.network.load_state_dict(problem.start, strict=False)
        return Trainer(self.network, self.loader(problem), self.config, problem.group)

    def loader(self, problem: Problem) -> Loader:
        graphs_of = partial(self.graphs, known=problem.known_to(self.config))
        return self._loader(WholeLoader, graphs_of, problem, self.config.batch_size)

    def _loader(self, kind: type[Loader], source_of: Any, problem: Problem, size: int) -> Loader:
        known, passes = self.to_mask(problem.known_to(self.config)), self.config.passes
        return kind(source_of, problem.train, problem.val, known, problem.group, passes, size)

    def graphs(self, task: Task, known: np.ndarray | None = None) -> Graphs:
        return GRAPHS[task.layout](task, device_of(self.network))

    def to_mask(self, known: np.ndarray | None) -> np.ndarray | None:
        """The known labels, if a loader has to hide each from its own node."""
        return known

    def outputs(self, task: Task, known: np.ndarray | None, memory: Memory) -> Tensor:
        order = self.order(task)
        output = self._outputs(order.task(task, memory), order.taken(known), memory)
        return output if order.packed else order.restored(output)

    def embed(self, task: Task, known: np.ndarray | None, memory: Memory, pool: bool) -> Tensor:
        order = self.order(task)
        states = self._embed(order.task(task, memory), order.taken(known), memory, pool)
        return states if order.packed and pool else order.restored(states)

    @torch.no_grad()
    def _outputs(self, task: Task, known: np.ndarray | None, memory: Memory) -> Tensor:
        self._require_room(task, memory)
        graphs, masked = self.graphs(task, known), self.to_mask(known)
        return each_row(graphs, masked, lambda batch: self.network(*batch.inputs))

    @torch.no_grad()
    def _embed(self, task: Task, known: np.ndarray | None, memory: Memory, pool: bool) -> Tensor:
        self._require_room(task, memory)
        graphs, masked = self.graphs(task, known), self.to_mask(known)
        return each_row(graphs, masked, lambda b: self.network.embed(*b.inputs, pool=pool))

    def attribute(
        self, task: Task, known: np.ndarray | None, row: int, directions: Tensor
    ) -> Attribution:
        order = self.order(task)
        with torch.inference_mode(False):
            graphs = self.graphs(order.task(task, Memory.of()), order.taken(known))
            batch = one_row(graphs, self.to_mask(order.taken(known)), order.places(row))
            network = copy.deepcopy(self.network).requires_grad_(False)  # It is given hooks.
            return self._attribute(network, batch, directions).by_node(order.restored)

    def _attribute(self, network: Any, batch: Batch, directions: Tensor) -> Attribution:
        return attention_of(network, batch, dict(enumerate(_convs(network), 1)), self.virtual_node)

    def mean_hops(self, part: Part, known: np.ndarray | None, memory: Memory) -> dict[str, Any]:
        if not self.config.has_attention or self.shortage(part.task, memory, training=True):
            return {}
        task, rows = part
        order = self.order(task)
        known = order.taken(known)
        graphs = self.graphs(order.task(task, memory), known)
        rows = rows[by_id(task.data.keys.gather(rows))] if order.packed else rows
        batch = next(graphs.batches(order.places(rows[:_MEASURED_GRAPHS])))
        batch = with_all_labels(batch, graphs, self.to_mask(known))
        return mean_hops_by_head(copy.deepcopy(self.network), batch)

    def starting_point(self) -> Self:
        return self

    def state(self) -> Mapping[str, Tensor]:
        return self.network.state_dict()

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self._follow_ids(_BY_ID in state)
        self.network.eval().load_state_dict(state)

    def to(self, device: torch.device) -> Self:
        self.network.to(device)
        return self

    def kernels(self) -> dict[str, Kernel]:
        return {name: m for name, m in self.network.named_modules() if isinstance(m, Kernel)}

    def plan(self, problem: Problem, fixed: Collection[str]) -> Config:
        """It can only train on whole graphs, so all that is left is to say when that is bad."""
        task = problem.train.task
        why = self.shortage(task, problem.memory, training=True)
        if why and problem.memory.given:
            raise InputError(f"{why}. Mini-batches need {IN_PARTS}.")
        if not why and problem.group.size > 1 and not GRAPHS[task.layout].bounded:
            why = "Each process repeats the work on the whole graph"
        return self.config.changed(f"{why}. Mini-batches need {IN_PARTS}.") if why else self.config

    def footprint(self) -> Footprint:
        kernels = [conv.kernel for conv in _convs(self.network)]
        channels = max((conv.in_channels for conv in _convs(self.network)), default=0)
        parameters = sum(weight.numel() for weight in self.network.parameters())
        return Footprint(channels, len(kernels), kernels, parameters)

    def shortage(self, task: Task, memory: Memory, training: bool) -> str | None:
        if GRAPHS[task.layout].bounded:
            return None
        return memory.shortage(task.encoded, self.footprint().whole_graph(task.encoded, training))

    def _require_room(self, task: Task, memory: Memory) -> None:
        if memory.given and (why := self.shortage(task, memory, training=False)):
            raise InputError(f"{why}. Prediction layer by layer needs {IN_PARTS}.")


def _convs(network: nn.Module) -> list[GKATConv]:
    return [part for part in network.modules() if isinstance(part, GKATConv)]
