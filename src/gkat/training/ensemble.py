"""A run's networks, one or several: their training, and the mean and spread of what they say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np
import torch

from gkat.data import Encoded, Target
from gkat.training import loop
from gkat.training.device import seeded
from gkat.training.display import Display
from gkat.training.memory import Memory
from gkat.training.problem import Problem
from gkat.training.recipe import Recipe, build_network


@dataclass(frozen=True, eq=False, repr=False)
class Member:
    network: torch.nn.Module
    history: list[loop.Epoch]

    @property
    def error(self) -> float:
        """The validation error of the weights that were kept."""
        return self.history[self.history[-1].best - 1].error

    def record(self) -> dict[str, Any]:
        """Its entries in metrics.json."""
        loss, error = [e.loss for e in self.history], [e.error for e in self.history]
        return {
            "epochs": len(self.history),
            "best_epoch": self.history[-1].best,
            "history": {"loss": loss, "error": error},
        }


def train_member(
    problem: Problem,
    recipe: Recipe,
    index: int,
    device: torch.device,
    on_epoch: Callable[[loop.Epoch], None],
) -> Member:
    """Member 0 is the single model of the same seed."""
    seed = problem.choices.seed
    if index:  # Not seed + index: ensembles with neighbouring seeds would share members.
        seed = int(np.random.SeedSequence([seed, index]).generate_state(1)[0])
    with seeded(seed, device):
        network = build_network(recipe, problem.encoder).to(device)
        task = problem.for_training, problem.split, problem.encoder.targets
        means = problem.memory, problem.team, problem.progress
        history = loop.train(network, *task, recipe, on_epoch, problem.for_validation, *means)
    return Member(network, history)


def train_members(
    problem: Problem,
    recipe: Recipe,
    device: torch.device,
    display: Display,
    first: Member | None = None,
) -> list[Member]:
    """As many as the user asked for. `first` has been trained already."""
    members, size = [first] if first else [], problem.choices.ensemble
    for index in range(len(members), size):
        display.training(recipe.epochs, device, problem.team.size, index + 1, size)
        start = monotonic()
        with display.epochs(recipe.epochs, problem.validated) as on_epoch:
            members.append(train_member(problem, recipe, index, device, on_epoch))
        display.kept(members[-1].history[-1], monotonic() - start)
    return members


def predict_together(
    networks: Sequence[torch.nn.Module],
    data: Encoded,
    targets: Sequence[Target],
    known: np.ndarray | None,
    memory: Memory | None = None,
) -> tuple[list[np.ndarray], list[np.ndarray] | None]:
    """For each target, the mean prediction and its spread, which one network does not have.

    The spread is the standard deviation of the number, or of the predicted class's probability.
    """
    each = [loop.predict(network, data, targets, known, memory) for network in networks]
    if len(each) == 1:
        return each[0], None
    means, spreads = [], []
    for predicted in map(np.stack, zip(*each, strict=True)):
        mean, spread = predicted.mean(axis=0), predicted.std(axis=0)
        means.append(mean)
        spreads.append(spread if mean.ndim == 1 else spread[range(len(mean)), mean.argmax(axis=1)])
    return means, spreads
