"""`--model auto`: models of several families, each trained alone, and their weighted mean."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from pydantic import SerializeAsAny
from torch import Tensor

from gkat.kernels import Kernel
from gkat.loaders.live import LiveGraph
from gkat.loaders.memory import Memory
from gkat.models.attribution import Attribution
from gkat.models.base import Estimator, Predictor, require_finite
from gkat.models.memo import Memo
from gkat.models.mixing import choose_weights, mixed
from gkat.tasks import Task
from gkat.training.config import Config
from gkat.training.problem import Problem
from gkat.training.state import prefixed

_WEIGHTS = "blend_weights"


class BlendConfig(Config, frozen=True):
    members: list[SerializeAsAny[Config]]

    @classmethod
    def of(cls, model: str, members: Sequence[Config]) -> Self:
        """They all learn the targets on the scales of the first."""
        reasons = [reason for member in members for reason in member.reasons]
        scales = members[0].target_transform
        return cls(model=model, members=list(members), reasons=reasons, target_transform=scales)

    @property
    def takes_labels(self) -> bool:
        return any(member.takes_labels for member in self.members)

    @property
    def most_epochs(self) -> int:
        return self.members[0].most_epochs

    def describe(self) -> str:
        return "; blended with ".join(member.describe() for member in self.members)

    def settings(self, layout: str) -> dict[str, Any]:
        return {k: v for member in self.members for k, v in member.settings(layout).items()}


class Blend(Predictor):
    """The first member answers for embeddings and attention."""

    def __init__(self, config: BlendConfig, members: Sequence[Predictor]) -> None:
        self.config, self.members, self.objectives = config, members, members[0].objectives
        self.weights = np.full((len(self.objectives), len(members)), 1 / len(members))
        self._outputs = Memo()

    def weigh(self, problem: Problem) -> Self:
        """Choose each target's weights."""
        task, rows = problem.val
        each = self._each(task, problem.known_to(self.config), problem.memory)
        for i, (objective, y) in enumerate(zip(self.objectives, problem.task.y.T, strict=True)):
            own = rows[~np.isnan(y[rows])]
            self.weights[i] = choose_weights(objective, [out[own] for out in each[i]], y[own])
        return self

    def outputs(self, task: Task, known: np.ndarray | None, memory: Memory) -> Tensor:
        return self._mixed(self._each(task, known, memory))

    def outputs_at(self, graph: LiveGraph, nodes: np.ndarray) -> Tensor:
        def compute() -> list[list[Tensor]]:
            return self._by_target(member.outputs_at(graph, nodes) for member in self.members)

        return self._mixed(self._outputs.get(graph, compute, nodes))

    def is_local(self, graph: LiveGraph) -> bool:
        return all(member.is_local(graph) for member in self.members)

    def starting_point(self) -> Estimator:
        return self.members[0].starting_point()

    def alone(self) -> dict[str, tuple[Predictor, np.ndarray]]:
        return {
            member.config.model: (_Alone(self, place), self.weights[:, place])
            for place, member in enumerate(self.members)
        }

    def _each(self, task: Task, known: np.ndarray | None, memory: Memory) -> list[list[Tensor]]:
        """By target and by member. Weighing, scoring and the members' scores share them."""

        def compute() -> list[list[Tensor]]:
            return self._by_target(m.outputs(task, _shown(m, known), memory) for m in self.members)

        return self._outputs.get(task, compute, known, memory)

    def _by_target(self, outputs: Iterable[Tensor]) -> list[list[Tensor]]:
        parts = (self.objectives.split(require_finite(output)) for output in outputs)
        return list(map(list, zip(*parts, strict=True)))

    def _mixed(self, each: list[list[Tensor]]) -> Tensor:
        return torch.cat(list(map(mixed, self.objectives, each, self.weights)), 1)

    def state(self) -> Mapping[str, Tensor]:
        own = {f"{m.config.model}.{k}": v for m in self.members for k, v in m.state().items()}
        return own | {_WEIGHTS: torch.tensor(self.weights)}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self.weights = state[_WEIGHTS].numpy()
        for member in self.members:
            member.load_state(prefixed(state, f"{member.config.model}."))

    def to(self, device: torch.device) -> Self:
        self.members = [member.to(device) for member in self.members]
        return self

    def shortage(self, task: Task, memory: Memory, training: bool) -> str | None:
        return self.members[0].shortage(task, memory, training)

    def is_out_of_core(self, task: Task, memory: Memory) -> bool:
        return self.members[0].is_out_of_core(task, memory)

    def kernels(self) -> dict[str, Kernel]:
        return self.members[0].kernels()

    def embed(self, task: Task, known: np.ndarray | None, memory: Memory, pool: bool) -> Tensor:
        return self.members[0].embed(task, _shown(self.members[0], known), memory, pool)

    def attribute(
        self, task: Task, known: np.ndarray | None, row: int, directions: Tensor
    ) -> Attribution | None:
        return self.members[0].attribute(task, _shown(self.members[0], known), row, directions)


class _Alone(Blend):
    """One member, with the outputs that the blend has computed."""

    def __init__(self, blend: Blend, place: int) -> None:
        super().__init__(blend.config, blend.members)
        self._outputs, self.place = blend._outputs, place

    def _mixed(self, each: list[list[Tensor]]) -> Tensor:
        return torch.cat([own[self.place] for own in each], 1)


def _shown(member: Predictor, known: np.ndarray | None) -> np.ndarray | None:
    return known if member.config.takes_labels else None
