"""Running `gkat`, and noting when it says what."""

import json
import os
import subprocess
import sys
import time
from typing import NamedTuple

NETWORK = "--model", "gkat", "--set", "tolerance=0", "--set", "grace=0"
"""The network alone, and never cut short."""
_TORCHRUN = "torch.distributed.run --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"


class Finished(NamedTuple):
    lines: list[tuple[float, str]]
    seconds: float
    gigabytes: float
    """The peak of resident memory, mapped files included."""

    def when(self, label):
        for seconds, line in self.lines:
            if line.startswith(label):
                return seconds
        sys.exit(f"gkat printed no line {label!r}: is the graph small enough to fit in --memory?")


def start(arguments, processes=1, threads=None):
    launcher = [
        "-m",
        *_TORCHRUN.split(),
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        processes,
    ]
    command = [sys.executable, *launcher * (processes > 1), "-m", "gkat", *arguments]
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    return subprocess.Popen(map(str, command), stdout=subprocess.PIPE, text=True, env=environment)


def gkat(*arguments, **options):
    began, lines = time.perf_counter(), []
    with start(arguments, **options) as process:
        for line in process.stdout:
            lines.append((time.perf_counter() - began, line.rstrip()))
            print(f"{lines[-1][0]:7.1f}  {lines[-1][1]}", file=sys.stderr, flush=True)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"gkat {arguments[0]} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return Finished(lines, time.perf_counter() - began, usage.ru_maxrss * unit / 1e9)


def train(run, *arguments, **options):
    """How it went, its metrics and its recipe."""
    done = gkat("train", *NETWORK, *arguments, "--out", run, "--overwrite", **options)
    metrics, config = (json.loads((run / f"{n}.json").read_text()) for n in ("metrics", "config"))
    return done, metrics, config["recipe"]
