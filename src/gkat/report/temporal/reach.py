"""How far back a model in time looks: each head's learned decay, and the summaries' windows."""

import copy
from dataclasses import dataclass

import numpy as np
import torch

from gkat.data.temporal.durations import round_durations, spelt_duration
from gkat.kernels import TemporalWalk
from gkat.report.charts import Axis, Chart, axis
from gkat.runs.run import Run

_MOST_HEADS, _VERTICES = 16, 60


@dataclass(frozen=True)
class Decay:
    heads: list[tuple[str, str]]
    """Each one's time constant, and that before training."""
    chart: Chart


def windows(run: Run) -> list[str]:
    """The members of a blend share them."""
    config = getattr(run.config, "members", [run.config])[0]
    return list(dict.fromkeys(spelt_duration(own, _is_dated(run)) for own in config.windows))


@torch.no_grad()
def decay(run: Run) -> Decay | None:
    """Of an ensemble's first model. None without attention."""
    kernels = run.model.members[0].kernels().values()
    if (kernel := next((k for k in kernels if isinstance(k, TemporalWalk)), None)) is None:
        return None
    untrained, dated = copy.deepcopy(kernel), _is_dated(run)
    untrained.reset_parameters()
    now, first = (own.time_constants()[:_MOST_HEADS].tolist() for own in (kernel, untrained))
    ages = round_durations(min(now) / 20, max(now) * 4, dated, most=4)
    across = Axis("age of the event", ages, [spelt_duration(own, dated) for own in ages], log=True)
    chart = Chart("Each head's weight by an event's age", across, axis("weight", [0, 1]))
    xs = np.geomspace(ages[0], ages[-1], _VERTICES)
    for head, tau in enumerate(now, 1):
        chart.line("main", xs.tolist(), np.exp(-xs / tau).tolist())
        tip = f"head {head}: {spelt_duration(tau, dated)}"
        chart.dots.append((chart.x(tau), chart.y(1 / np.e), 4, tip))
    spelt = ([spelt_duration(tau, dated) for tau in own] for own in (now, first))
    return Decay(list(zip(*spelt, strict=True)), chart)


def _is_dated(run: Run) -> bool:
    spec = run.encoder.schema.temporal
    return bool(spec and spec.dated)
