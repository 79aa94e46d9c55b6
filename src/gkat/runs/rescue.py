"""Whatever stops a training, the work so far is kept."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gkat.errors import InputError
from gkat.models.ensemble import Ensemble
from gkat.models.known_labels import KnownLabels
from gkat.runs.folder import save_run, stored_state
from gkat.runs.job import Job
from gkat.runs.run import Run
from gkat.training.device import CPU, seeded
from gkat.training.state import Progress, best_error
from gkat.training.trainer import Diverged

_TERMINATED = 128 + signal.SIGTERM


@contextmanager
def rescuing(
    job: Job, progress: Progress, folder: Path, write_checkpoint: Callable[[], None]
) -> Iterator[None]:
    try:
        with _handling(lambda *_: _exit(), signal.SIGTERM):
            yield
    except BaseException as cause:
        if progress.states:
            # A launcher or an impatient user may signal again.
            with _handling(signal.SIG_IGN, signal.SIGINT, signal.SIGTERM):
                try:
                    write_checkpoint()
                    kept = _save_best(job, progress, folder)
                except InputError as error:
                    kept = f"The latest epochs could not be kept. {error}"
                if not isinstance(cause, Diverged):
                    kept += " To go on, run the command again with --resume."
                job.callbacks.on_stage("Stopped", kept)
        raise


def _save_best(job: Job, progress: Progress, folder: Path) -> str:
    """It is not scored, which could take longer than is granted."""
    problem, task, labels = job.problem, job.problem.task, None
    begun = list(zip(progress.configs, progress.states, strict=False))
    if stored_state(folder) == "finished" or not begun:
        return f"{folder} has a checkpoint, and its model is as it was."
    config, state = min(begun, key=lambda pair: best_error(pair[1].history))
    with seeded(0, CPU):
        estimator = job.options.family(config, task.encoder)
    estimator.take_best(state.tensors)
    if config.takes_labels:
        labels = KnownLabels.of(task.data.keys, task.encoded, problem.training_labels())
    run = Run(Ensemble([estimator]), config, task.encoder, problem.seed, labels, finished=False)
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
