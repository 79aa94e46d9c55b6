"""One job: a model, on one run of a row, in the process that calls this."""

import subprocess
import time
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

import torch

from benchmarks.accuracy import boosted, chemprop, forest, ours, peer_tuning
from benchmarks.accuracy.problem import Problem
from benchmarks.accuracy.results import RESULTS
from benchmarks.accuracy.rows import ROWS
from benchmarks.accuracy.settings import PEERS
from benchmarks.common import machine

ABLATIONS = {"no-attention": {"attention": 0}, "no-labels": {"label_inputs": False}}
OURS = ("default", *ABLATIONS, "tuned")
TUNED = "tuned-"


@dataclass(frozen=True)
class Job:
    row: str
    model: str
    """One of `OURS`, or a peer's name, after `TUNED` if it is tuned."""
    run: int
    trials: int | None = None
    settings: dict | None = field(default=None, hash=False)
    """What tuning found in run 0, for the later runs."""

    @property
    def key(self):
        return self.row, self.model, self.run

    def __str__(self):
        return f"{self.row} {self.model} run {self.run}"


def run_job(job, folder, epochs=None, program=None):
    """The job's line of the results. `epochs` cuts training short; `program` is chemprop."""
    torch.set_num_threads(1)
    row, where = ROWS[job.row], {"machine": machine(), "commit": commit()}
    data, short = row.load(folder, job.run), {"epochs": epochs} if epochs else {}
    if job.model in OURS:
        result = _ours(job, row, data, short)
    else:
        result = _peer(job, row, data, short, program)
    given = {name: value for name, value in asdict(job).items() if value is not None}
    return given | result | where


def _ours(job, row, data, short):
    settings, found = ABLATIONS.get(job.model) or job.settings or {}, {}
    if job.trials and job.settings is None:
        start = time.process_time()
        settings = ours.tune(replace(data), job.trials, **short)
        found = {"settings": settings, "tuning_seconds": time.process_time() - start}
    return ours.fit(Problem(row, data, job.run), data, settings | short) | found


def _peer(job, row, data, short, program):
    peer = replace(PEERS[row.name].named(job.model.removeprefix(TUNED)), **job.settings or {})
    if short:
        peer = replace(peer, **short, local_epochs=short["epochs"])
    problem = Problem(row, data, job.run)
    if peer.name == "chemprop":
        run = partial(chemprop.fit, program, data.ids, problem)
    elif peer.name == "forest":
        run = partial(forest.fit, data.ids, problem)
    elif peer.name == "lightgbm":
        run = partial(boosted.fit, problem)
    else:
        from benchmarks.accuracy import peers  # PyG takes seconds to import

        run = partial(peers.fit, problem)
    if job.trials and job.settings is None:
        return peer_tuning.tune(run, peer, job.trials, row.sign)
    return run(peer)


def commit():
    """The checkout's commit, with + if the code differs from it. None outside a checkout."""

    def git(*arguments):
        command = ["git", "--no-optional-locks", "-C", Path(__file__).parents[2], *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        changes = git("status", "--porcelain", "src", "benchmarks", f":!*{RESULTS.name}*")
        return git("rev-parse", "--short", "HEAD") + "+" * bool(changes)
    except (OSError, subprocess.CalledProcessError):
        return None
