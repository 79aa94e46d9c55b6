"""How far a run has come: for each of its trainings in turn, the state after the last epoch."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

from gkat.training.recipe import Recipe

BEST, FACTORS = "best.", "factors"
"""The beginning of the keys of the best weights, and the key of their outputs' factors."""


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    error: float
    """The stopping criterion: 0 is perfect, and a constant guess scores about 1."""
    best: int
    """The epoch with the lowest error so far."""


@dataclass(frozen=True, eq=False, repr=False)
class State:
    """Never changed, so that an interruption at any moment finds a whole one."""

    tensors: dict[str, Tensor]
    """Once it is `finished`, only the best weights and their factors."""
    history: list[Epoch]
    step: int
    finished: bool

    @property
    def error(self) -> float:
        return self.history[self.history[-1].best - 1].error

    def part(self, prefix: str) -> dict[str, Tensor]:
        return {k.removeprefix(prefix): v for k, v in self.tensors.items() if k.startswith(prefix)}


@dataclass(eq=False, repr=False)
class Progress:
    """The same command makes the same trainings in the same order, so they need no names."""

    states: list[State]
    on_change: Callable[[], None]
    recipes: list[Recipe] = field(default_factory=list)
    """Of the trainings that this process has begun."""

    def begin(self, recipe: Recipe) -> State | None:
        """Go on to the next training. Returns where it stood, if it had begun before."""
        self.recipes.append(recipe)
        return next(iter(self.states[len(self.recipes) - 1 :]), None)

    def keep(self, state: State) -> None:
        self.states = [*self.states[: len(self.recipes) - 1], state]
        self.on_change()
