"""The training loop, for any module called as `network(x, graph, edge_attr)`."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from gkat.data import Encoded, Target
from gkat.nn import GKAT
from gkat.training.memory import Memory
from gkat.training.prediction import predict
from gkat.training.progress import BEST, FACTORS, Epoch, Progress, State
from gkat.training.recipe import Recipe
from gkat.training.team import ALONE, Team
from gkat.training.trainer import Trainer

__all__ = ["Epoch", "predict", "train"]


def train(
    network: torch.nn.Module,
    data: Encoded,
    split: np.ndarray,
    targets: Sequence[Target],
    recipe: Recipe,
    on_epoch: Callable[[Epoch], None] | None = None,
    val_data: Encoded | None = None,
    memory: Memory | None = None,
    team: Team = ALONE,
    progress: Progress | None = None,
) -> list[Epoch]:
    """Train on the network's own device, and leave it in eval mode with its best weights.

    Only the recipe's training fields are read, and no test label. All randomness comes from
    torch's global generator: wrap the network's construction and this call in `seeded`.
    `val_data` has the same rows as `data`, and the later edges that only validation may see.
    """
    state = None if progress is None else progress.begin(recipe)
    if state is None or not state.finished:
        views, memory = (data, val_data or data), memory or Memory.of()
        trainer = Trainer(network, views, split, targets, recipe, team, memory)
        if state is not None:
            trainer.restore(state)
    while state is None or not state.finished:
        state = _epoch(trainer, state, whole=progress is not None)
        if progress is not None:
            progress.keep(state)
        if on_epoch is not None:
            on_epoch(state.history[-1])
    take_best(network, state)
    return state.history


def take_best(network: torch.nn.Module, state: State) -> None:
    network.eval().load_state_dict(state.part(BEST))
    if isinstance(network, GKAT):
        network.scale_outputs(state.tensors[FACTORS].to(network.head.weight.device))


def _epoch(trainer: Trainer, before: State | None, whole: bool) -> State:
    """The state after one more epoch. Only a `whole` one can be resumed from."""
    history, recipe = [] if before is None else before.history, trainer.recipe
    number = len(history) + 1
    loss, train_error = trainer.learn(number)
    with torch.no_grad(), trainer.mean.in_place():
        error, factors = trainer.validate(train_error, number)
        if before is None or error < before.error:
            best, weights = number, trainer.network.state_dict()
            tensors = {FACTORS: factors} | {BEST + k: v.clone() for k, v in weights.items()}
        else:
            best = history[-1].best
            tensors = {k: v for k, v in before.tensors.items() if k.startswith((BEST, FACTORS))}
    finished = number >= recipe.epochs or number - best >= recipe.patience
    if whole and not finished:
        tensors |= trainer.snapshot()
    return State(tensors, [*history, Epoch(number, loss, error, best)], trainer.step, finished)
