"""A search's budget and its trials: which settings to try next, and when to prune.

Both follow from the seed and the earlier trials alone, so a resumed search equals an unbroken one.
"""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from types import ModuleType
from typing import Any, Literal

import numpy as np
import polars as pl

from gkat.errors import InputError
from gkat.runs.options import whole_number
from gkat.words import counted, duration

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
    others: dict[str, "Trial"] = field(default_factory=dict)
    """In a blend: the trial that each other member had beside this one."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Trial":
        others = {name: cls.from_json(own) for name, own in stored.get("others", {}).items()}
        return replace(cls(**stored), others=others)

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


def trial_table(trials: Sequence[Trial]) -> pl.DataFrame:
    """trials.csv. It has no timings, so that the same search writes the same file."""
    rows = [
        {
            "trial": number,
            "state": trial.state,
            "val_error": _error(trial),
            "epochs_run": len(trial.errors),
            **trial.settings,
            **{f"{name}_val_error": _error(own) for name, own in trial.others.items()},
            **{k: v for own in trial.others.values() for k, v in own.settings.items()},
            "reason": trial.reason,
        }
        for number, trial in enumerate(trials, 1)
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def _error(trial: Trial) -> float | None:
    return None if trial.state == "failed" else trial.error


DEFAULT_TRIALS = 20
_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?|\.\d+)\s*(min|[smhd])\s*"


class Budget:
    """Both limits are for the whole search, so the same command with `--resume` finishes it."""

    def __init__(self, trials: int | None, time: float | str | None) -> None:
        if trials is None and time is None:
            trials = DEFAULT_TRIALS
        self.trials = None if trials is None else whole_number("trials", trials, 1)
        self.seconds = math.inf if time is None else _seconds(time)

    def describe(self) -> str:
        limits = [] if self.trials is None else [counted(self.trials, "trial")]
        return " or ".join(limits + ([] if self.seconds == math.inf else [duration(self.seconds)]))


def _seconds(time: float | str) -> float:
    seconds = math.nan
    if isinstance(time, str):
        text = time.strip().lower()
        # A bare number is seconds; `1h30` is refused, since it may mean minutes.
        text = re.sub(r"^[\d.]+$", r"\g<0>s", text)
        if re.fullmatch(f"(?:{_PART})+", text):
            seconds = sum(float(size) * _UNITS[unit] for size, unit in re.findall(_PART, text))
    elif isinstance(time, Real) and not isinstance(time, bool):
        seconds = float(time)
    if not 0 < seconds < math.inf:
        raise InputError(f"time must be a duration such as 90s, 10m or 1h30m, not {time!r}.")
    return seconds
