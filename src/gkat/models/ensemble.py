"""A run's models, one or several of one config: the mean and the spread of what they say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gkat.loaders.memory import Memory
from gkat.models.base import Predictor, require_finite
from gkat.tasks import Task
from gkat.training.state import prefixed


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    members: Sequence[Predictor]

    def predict(
        self, task: Task, known: np.ndarray | None, memory: Memory
    ) -> tuple[list[np.ndarray], list[np.ndarray] | None]:
        """For each target, the mean prediction and its spread, which one model does not have."""
        each = [member.predict(task, known, memory) for member in self.members]
        if len(each) == 1:
            return each[0], None
        stacks = list(map(np.stack, zip(*each, strict=True)))
        spreads = [own.spread(stack) for own, stack in zip(task.objectives, stacks, strict=True)]
        return [stack.mean(axis=0) for stack in stacks], spreads

    def embed(self, task: Task, known: np.ndarray | None, memory: Memory, pool: bool) -> np.ndarray:
        """The members' embeddings side by side."""
        states = [member.embed(task, known, memory, pool) for member in self.members]
        return require_finite(torch.cat(states, 1)).numpy()

    def state(self) -> dict[str, Tensor]:
        return {p + k: v for p, member in self._prefixes() for k, v in member.state().items()}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        for prefix, member in self._prefixes():
            member.load_state(prefixed(state, prefix))

    def _prefixes(self) -> list[tuple[str, Predictor]]:
        """One model keeps its own keys; an ensemble's begin with the member's number."""
        several = len(self.members) > 1
        return [(f"{i}." if several else "", member) for i, member in enumerate(self.members)]
