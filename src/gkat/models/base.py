"""The `Predictor` and `Estimator` interfaces: all that the rest of gkat knows of a model."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from gkat.data import Encoder
from gkat.errors import InputError
from gkat.kernels import Kernel
from gkat.loaders.batch import Part, dense
from gkat.loaders.live import LiveGraph
from gkat.loaders.memory import Memory
from gkat.models.attribution import Attribution
from gkat.tasks import Objectives, Task, objectives_of
from gkat.training.callbacks import OnEpoch
from gkat.training.config import Config
from gkat.training.device import CPU
from gkat.training.problem import Problem
from gkat.training.state import BEST, Epoch, History, prefixed
from gkat.training.stopping import Criterion


class Predictor(ABC):
    """A model, as far as a run needs it once it is trained.

    `known` is as `Encoded.y`, with NaN wherever a label may not be used. It is None unless the
    config `takes_labels`.
    """

    config: Any
    objectives: Objectives

    @abstractmethod
    def outputs(self, task: Task, known: np.ndarray | None, memory: Memory) -> Tensor:
        """[examples, objectives.width] logits and standardised numbers, on the CPU."""

    @abstractmethod
    def state(self) -> Mapping[str, Tensor]:
        """All that was learnt. It is stored as safetensors, so other bytes go in as uint8."""

    @abstractmethod
    def load_state(self, state: Mapping[str, Tensor]) -> None: ...

    def predict(self, task: Task, known: np.ndarray | None, memory: Memory) -> list[np.ndarray]:
        """For each target: [rows, classes] probabilities, or [rows] values in its own units."""
        return self.objectives.decode(require_finite(self.outputs(task, known, memory)))

    # The rest is optional.

    def outputs_at(self, graph: LiveGraph, nodes: np.ndarray) -> Tensor:
        """As `outputs`, for a few nodes. By default it predicts all, once for each change."""

        def outputs(task: Task, known: np.ndarray | None) -> Tensor:
            return self.outputs(task, known if self.config.takes_labels else None, graph.memory)

        return graph.whole(self, outputs)[nodes]

    def predict_at(self, graph: LiveGraph, nodes: np.ndarray) -> list[np.ndarray]:
        return self.objectives.decode(require_finite(self.outputs_at(graph, nodes)))

    def is_local(self, graph: LiveGraph) -> bool:
        """Whether `outputs_at` works from the nodes' neighbourhoods."""
        return False

    def starting_point(self) -> "Estimator":
        """The network that another training can start from."""
        raise InputError(f"--init needs a network, and the {self.config.model} model has none.")

    def to(self, device: torch.device) -> Self:
        return self

    def shortage(self, task: Task, memory: Memory, training: bool) -> str | None:
        """Why the task's whole graph does not fit; None if it does."""
        return None

    def is_out_of_core(self, task: Task, memory: Memory) -> bool:
        """Whether it predicts this task from a `GraphStore`, for want of memory."""
        return False

    def kernels(self) -> dict[str, Kernel]:
        """Those of its attention, each under its place in the network."""
        return {}

    def alone(self) -> dict[str, tuple["Predictor", np.ndarray]]:
        """Each member of a blend under its family's name, with its weight for each target."""
        return {}

    def embed(self, task: Task, known: np.ndarray | None, memory: Memory, pool: bool) -> Tensor:
        """The last hidden state of each example or, without `pool`, of each node."""
        raise InputError(f"The {self.config.model} model has no embeddings.")

    def attribute(
        self, task: Task, known: np.ndarray | None, row: int, directions: Tensor
    ) -> Attribution | None:
        """How much each node counts for one example. `directions` has a row for each target."""
        return None


class Estimator(Predictor):
    """One model of a family. The abstract methods are all that a new family has to define."""

    config_type: ClassVar[type[Config]]
    in_parallel: ClassVar[bool] = True
    """Whether all of torchrun's processes take part in `fit`, or else only the first."""
    target_keys: ClassVar[tuple[str, ...]] = ("head.",)
    """The prefixes in a network's state of what is of no use for other targets."""

    def __init__(self, config: Any, encoder: Encoder) -> None:
        """Untrained, and on the CPU."""
        self.config, self.objectives = config, objectives_of(encoder.targets)

    @classmethod
    @abstractmethod
    def candidates(cls, problem: Problem) -> Sequence[Config]:
        """The defaults for this data, the likeliest first. Only training labels may be read."""

    @abstractmethod
    def fit(self, problem: Problem, on_epoch: OnEpoch) -> History:
        """Learn from `problem.train`. A model without epochs returns `[self.evaluate(problem)]`."""

    def evaluate(self, problem: Problem) -> Epoch:
        """The fitted model's training loss and validation error, as its only epoch."""
        output = self.outputs(problem.val.task, problem.known_to(self.config), problem.memory)
        y, train, val = problem.task.y, problem.train.rows, problem.val.rows
        errors = [self.objectives.squared_error(output[r], dense(y[r], CPU)) for r in (train, val)]
        error = Criterion(y[train], y[val], self.objectives)(*(part.numpy() for part in errors))
        return Epoch(1, float(self.objectives.loss(output[train], dense(y[train], CPU))), error, 1)

    # The rest is optional.

    def plan(self, problem: Problem, fixed: Collection[str]) -> Config:
        """Its config, fitted to the memory and the processes, but for the `fixed` settings."""
        return self.config

    def kept(self, last: Epoch) -> str:
        """What `fit` has ended with."""
        return f"epoch {last.best:,} of {last.number:,}"

    def was_pruned(self, history: History) -> bool:
        """Whether `fit` gave up because `problem.to_beat` was out of reach."""
        return False

    def take_best(self, checkpoint: Mapping[str, Tensor]) -> None:
        """From the tensors of a state that `fit` gave to `problem.progress`."""
        self.load_state(prefixed(checkpoint, BEST))

    def mean_hops(self, part: Part, known: np.ndarray | None, memory: Memory) -> dict[str, Any]:
        """For each layer that attends, how many hops away each head's weight lies on average."""
        return {}

    def without_attention(self) -> "Estimator | None":
        """A copy with its attention switched off, if it has any and can do without."""
        return None


def require_finite(output: Tensor) -> Tensor:
    if broken := int((~output.isfinite().all(dim=1)).sum()):
        raise InputError(
            f"The model's output is not finite for {broken:,} of {len(output):,} rows. "
            "Look for extreme values in the features and the edge weights."
        )
    return output
