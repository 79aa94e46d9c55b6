"""How long a search may go on."""

import math
import re
from numbers import Real

from gkat.errors import InputError
from gkat.runs.options import whole_number
from gkat.words import count, duration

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
        limits = [] if self.trials is None else [count(self.trials, "trial")]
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
