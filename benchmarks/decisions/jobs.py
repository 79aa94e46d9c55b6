"""The parts of the benchmark, each with its function and its jobs."""

import warnings

from benchmarks.decisions import effects, intervals, service

PARTS = {
    "planted": (effects.find_cause, [(name,) for name in effects.PLANTED]),
    "removal": (effects.remove, effects.REAL),
    "coverage": (
        intervals.coverage,
        [(n, run) for n, runs in intervals.RUNS.items() for run in range(runs)],
    ),
    "init": (intervals.transfer, [("esol", run) for run in range(3)]),
    "timing": (effects.timing, [("california",), ("shared device",)]),
    "service": (service.serve, [(1_000_000,)]),
}


def measure(data, work, part, *job):
    warnings.simplefilter("ignore", UserWarning)
    return PARTS[part][0](*job, data, work)
