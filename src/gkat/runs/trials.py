"""Which settings to try next, and when to prune a trial.

Both follow from the seed and the earlier trials alone, so a resumed search equals an unbroken one.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal

import numpy as np
import polars as pl

from gkat.errors import InputError

TRIALS_HEADER = b"trial,state,val_error,"
RANDOM_TRIALS = 5
"""Until there are this many, the sampler has too little to learn from."""
FEWEST_RIVALS = 3
_REDRAWS = 8


@dataclass(frozen=True)
class Trial:
    """Stored in the journal: never rename a field."""

    settings: dict[str, Any]
    state: Literal["complete", "pruned", "failed"]
    errors: list[float]
    """The validation error of each epoch."""
    seconds: float
    reason: str | None = None
    """Why it failed."""

    @property
    def error(self) -> float:
        return math.inf if self.state == "failed" else min(self.errors)


def require_optuna() -> ModuleType:
    try:
        import optuna
    except ImportError:
        raise InputError("Tuning needs Optuna. Install it: pip install 'gkat[tune]'.") from None
    return optuna


def best_trial(trials: Sequence[Trial]) -> int | None:
    """The index of the complete trial with the lowest error; of equals, the earliest."""
    complete = [i for i, trial in enumerate(trials) if trial.state == "complete"]
    return min(complete, key=lambda i: trials[i].error, default=None)


def propose(
    space: Mapping[str, Sequence[Any]], trials: Sequence[Trial], seed: int
) -> dict[str, Any] | None:
    """Settings that no trial has had, or None if there are none left."""
    if len(trials) >= math.prod(map(len, space.values())):
        return None
    optuna = require_optuna()
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study()
    optuna.logging.set_verbosity(verbosity)
    options = {k: optuna.distributions.CategoricalDistribution(v) for k, v in space.items()}
    for trial in trials:
        # The sampler ranks pruned trials last, where failed ones belong too.
        outcome = {"state": optuna.trial.TrialState.PRUNED}
        outcome = {"value": trial.error} if trial.state == "complete" else outcome
        study.add_trial(
            optuna.create_trial(params=trial.settings, distributions=options, **outcome)
        )

    # Training is seeded, so a repeat would teach nothing, and TPE likes to repeat its best.
    for attempt in itertools.count():
        draw = int(np.random.SeedSequence([seed, len(trials), attempt]).generate_state(1)[0])
        study.sampler = (
            optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=draw)
            if attempt < _REDRAWS
            else optuna.samplers.RandomSampler(draw)
        )
        asked = study.ask(options)
        if all(asked.params != trial.settings for trial in trials):
            break
        study.tell(asked, state=optuna.trial.TrialState.FAIL)
    return {name: asked.params[name] for name in space}


def should_prune(errors: Sequence[float], trials: Sequence[Trial], warmup: int) -> bool:
    """Whether every complete trial did better in half as many epochs.

    A median rule would drop the slow starters, and a low rate or strong dropout often wins.
    """
    rivals = [trial for trial in trials if trial.state == "complete"]
    if len(errors) < max(warmup, 2) or len(rivals) < FEWEST_RIVALS:
        return False
    return min(errors) > max(min(rival.errors[: len(errors) // 2]) for rival in rivals)


def trial_table(trials: Sequence[Trial]) -> bytes:
    """trials.csv. It has no timings, so that the same search writes the same file."""
    rows = [
        {
            "trial": number,
            "state": trial.state,
            "val_error": None if trial.state == "failed" else trial.error,
            "epochs_run": len(trial.errors),
            **trial.settings,
            "reason": trial.reason,
        }
        for number, trial in enumerate(trials, 1)
    ]
    return pl.DataFrame(rows, infer_schema_length=None).write_csv().encode()
