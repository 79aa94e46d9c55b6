"""How far a run has come: for each of its trainings in turn, the state after the last epoch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from torch import Tensor

from gkat.training.config import Config

T = TypeVar("T")
BEST, FACTORS = "best.", "factors"
"""The beginning of the keys of the best weights, and the key of their outputs' factors."""


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    error: float
    """The early-stopping criterion: 0 is perfect, and a constant guess scores about 1."""
    best: int
    """The epoch with the lowest error so far."""


History = list[Epoch]


def best_error(history: History) -> float:
    return history[history[-1].best - 1].error


def prefixed(tensors: Mapping[str, T], prefix: str) -> dict[str, T]:
    """The tensors whose keys start with `prefix`, without it."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


@dataclass(frozen=True, eq=False, repr=False)
class State:
    """Never changed, so that an interruption at any moment finds a whole one."""

    tensors: dict[str, Tensor]
    """Once it is `finished`, only the best weights and their factors."""
    history: History
    step: int
    finished: bool


@dataclass(eq=False, repr=False)
class Progress:
    """The same command makes the same trainings in the same order, so they need no names."""

    states: list[State]
    on_change: Callable[[], None]
    configs: list[Config] = field(default_factory=list)
    """Of the trainings that this process has begun."""

    def begin(self, config: Config) -> State | None:
        """Go on to the next training. Returns where it stood, if it had begun before."""
        self.configs.append(config)
        return next(iter(self.states[len(self.configs) - 1 :]), None)

    def keep(self, state: State) -> None:
        self.states = [*self.states[: len(self.configs) - 1], state]
        self.on_change()
