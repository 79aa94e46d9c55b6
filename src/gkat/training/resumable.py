"""Training into a folder, so that whatever stops it, the work so far is kept."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from gkat.data import Dataset
from gkat.errors import InputError
from gkat.training.checkpoint import Checkpoint
from gkat.training.console import count
from gkat.training.device import seeded
from gkat.training.display import Display
from gkat.training.ensemble import train_members
from gkat.training.folder import load_run, save_run, stored_state
from gkat.training.known_labels import KnownLabels
from gkat.training.label_inputs import training_labels
from gkat.training.loop import take_best
from gkat.training.problem import Choices, Problem, prepare
from gkat.training.reading import Reading
from gkat.training.recipe import build_network
from gkat.training.run import Run, score_run
from gkat.training.shortlist import pick
from gkat.training.trainer import Diverged

_TERMINATED = 128 + signal.SIGTERM


def train_into(
    checkpoint: Checkpoint,
    data: Dataset,
    reading: Reading,
    choices: Choices,
    device: torch.device,
    display: Display,
    save: Callable[[Run, Path, bool], Any],
) -> Run | None:
    """`save` is called as `save_run`. Only the team's leader scores it and returns it."""
    team, progress = checkpoint.team, checkpoint.progress
    problem, recipes = prepare(data, choices, display, team, progress)
    if (planned := checkpoint.open(problem, recipes)) is None:
        display.line("Done", f"{checkpoint.folder} holds this run already, finished")
        return load_run(checkpoint.folder, device, choices.memory) if team.leads else None
    if progress.states:
        epochs = sum(len(state.history) for state in progress.states)
        display.line("Resume", f"after {count(epochs, 'epoch')} of training")
    with checkpoint.holding(), _rescuing(checkpoint, problem, reading, display):
        recipe, first = pick(problem, planned, device, display)
        members = train_members(problem, recipe, device, display, first)
        if not team.leads:
            return None
        run = score_run(problem, recipe, members, reading, display)
        run = replace(run, subject=checkpoint.subject)
        # Its own checkpoint is in the way, and nothing else if the folder was free.
        save(run, checkpoint.folder, checkpoint.replaces_run or not stored_state(checkpoint.folder))
    return run


@contextmanager
def _rescuing(
    checkpoint: Checkpoint, problem: Problem, reading: Reading, display: Display
) -> Iterator[None]:
    try:
        with _handling(lambda *_: _exit(), signal.SIGTERM):
            yield
    except BaseException as cause:
        if checkpoint.team.leads and checkpoint.progress.states:
            # A launcher or an impatient user may signal again.
            with _handling(signal.SIG_IGN, signal.SIGINT, signal.SIGTERM):
                try:
                    kept = _rescue(checkpoint, problem, reading)
                except InputError as error:
                    kept = f"The latest epochs could not be kept. {error}"
                again = " To go on, run the command again with --resume."
                display.line("Stopped", kept + again * (not isinstance(cause, Diverged)))
        raise


def _rescue(checkpoint: Checkpoint, problem: Problem, reading: Reading) -> str:
    """Save the best model so far without scoring it, which could take longer than is granted."""
    checkpoint.write()
    progress, folder = checkpoint.progress, checkpoint.folder
    begun = list(zip(progress.recipes, progress.states, strict=False))
    if stored_state(folder) == "finished" or not begun:
        return f"{folder} has a checkpoint, and its model is as it was."
    recipe, state = min(begun, key=lambda pair: pair[1].error)
    with seeded(0, torch.device("cpu")):
        network = build_network(recipe, problem.encoder)
    take_best(network, state)
    labels = None
    if recipe.label_inputs:
        known = training_labels(problem.encoded.y, problem.split)
        labels = KnownLabels.of(problem.data.keys, problem.encoded, known)
    seed = problem.choices.seed
    run = Run([network], problem.encoder, recipe, seed, reading, None, None, labels, finished=False)
    save_run(run, folder, overwrite=True)
    best = f"the best model so far, of epoch {state.history[-1].best:,}"
    return f"{folder} has {best}, ready to predict."


@contextmanager
def _handling(handler: Any, *signals: signal.Signals) -> Iterator[None]:
    """Only the main thread may set a handler, and only it is interrupted."""
    main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in signals if main}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, signal.SIG_DFL if old is None else old)


def _exit() -> None:
    raise SystemExit(_TERMINATED)
