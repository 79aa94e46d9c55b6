"""A run's models, one or several of one config: the mean and the spread of what they say."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gkat.loaders.live import LiveGraph
from gkat.loaders.memory import Memory
from gkat.models.base import Predictor, require_finite
from gkat.tasks import Task
from gkat.training.state import prefixed

Predict = Callable[[Predictor], list[np.ndarray]]


class Forecast(NamedTuple):
    """Each list has an array for each target."""

    means: list[np.ndarray]
    spreads: list[np.ndarray] | None
    """One model has none."""
    members: dict[str, list[np.ndarray]]
    """Of a blend, if they were asked for."""

    @property
    def arrays(self) -> list[np.ndarray]:
        return [*self.means, *(self.spreads or ()), *chain(*self.members.values())]

    def take(self, rows: np.ndarray) -> "Forecast":
        def taken(arrays: list[np.ndarray]) -> list[np.ndarray]:
            return [array[rows] for array in arrays]

        members = {name: taken(own) for name, own in self.members.items()}
        return Forecast(taken(self.means), self.spreads and taken(self.spreads), members)


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    members: Sequence[Predictor]

    def predict(
        self, task: Task, known: np.ndarray | None, memory: Memory, members: bool = False
    ) -> Forecast:
        return self._forecast(lambda model: model.predict(task, known, memory), members)

    def predict_at(self, graph: LiveGraph, nodes: np.ndarray, members: bool = False) -> Forecast:
        return self._forecast(lambda model: model.predict_at(graph, nodes), members)

    def alone(self) -> dict[str, tuple["Ensemble", np.ndarray]]:
        """Each member of a blend, with its mean weight for each target."""
        each, found = [model.alone() for model in self.members], {}
        for name in each[0]:
            models, weights = zip(*(own[name] for own in each), strict=True)
            found[name] = Ensemble(models), np.mean(weights, axis=0)
        return found

    def _forecast(self, predict: Predict, members: bool) -> Forecast:
        each, alone = list(map(predict, self.members)), self.alone() if members else {}
        theirs = {name: own._forecast(predict, False).means for name, (own, _) in alone.items()}
        if len(each) == 1:
            return Forecast(each[0], None, theirs)
        stacks = list(map(np.stack, zip(*each, strict=True)))
        spreads = [o.spread(s) for o, s in zip(self.members[0].objectives, stacks, strict=True)]
        return Forecast([stack.mean(axis=0) for stack in stacks], spreads, theirs)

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
