"""Running out of memory gives status 2 and a message."""

import signal
import subprocess
import sys

import numpy as np
import pytest
import torch

from gkat import InputError
from gkat.api import training
from gkat.data import limits
from gkat.loaders.memory import Memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
# The command line, with a command that does what the test needs.
PROGRAM = """
import os, resource, sys, threading, time
from gkat import cli
from gkat.cli import supervisor
supervisor._PATIENCE = 1
resource.setrlimit(resource.RLIMIT_AS, ({limit}, {limit}))
@cli.app.command()
def work():
    {work}
cli.main()
"""


def started(work, limit=2 * 10**9):
    command = [sys.executable, "-c", PROGRAM.format(work=work, limit=limit), "work"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("work", "limit"),
    [
        ("import polars as pl; pl.int_range(10**9, eager=True)", 2 * 10**9),  # aborts
        ("bytes(10**10)", 2 * 10**9),
        ("threading.stack_size(2**31); threading.Thread().start()", 2 * 10**9),
        ("import torch", 4 * 10**8),
        ("os._exit(1)", 2 * 10**9),  # as OpenMP does
        ("time.sleep(60)", 10**8),  # as OpenBLAS may
    ],
)
def test_however_it_fails(work, limit):
    process = started(work, limit)
    (line,) = process.communicate()[1].splitlines()
    assert process.returncode == 2
    assert line.startswith("Error: There is not enough memory within the limit of")


@pytest.mark.parametrize(
    ("work", "status", "text"),
    [
        ("os.write(2, b'a remark')", 0, "a remark"),
        ("raise cli.InputError('A bad file.')", 2, "Error: A bad file."),
        ("1 / 0", 1, "ZeroDivisionError"),
    ],
)
def test_other_endings_are_as_without_a_limit(work, status, text):
    process = started(work)
    assert text in process.communicate()[1]
    assert process.returncode == status


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_reaches_the_work(stop, status):
    process = started("print(); time.sleep(60); print('survived')")
    process.stdout.readline()
    process.send_signal(stop)
    assert (process.communicate(), process.returncode) == (("", ""), status)


@pytest.mark.parametrize("allocate", [torch.empty, np.empty])
def test_without_a_limit(gkat, monkeypatch, allocate):
    monkeypatch.setattr(training, "fit_job", lambda *_: allocate(2**55))
    done = gkat("train --nodes nodes.csv --edges edges.csv --target status --out run")
    assert done.status == 2
    assert done.err.startswith("Error: There is not enough memory")


def test_the_limit_is_planned_for(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (3 * 10**9, -1))
    monkeypatch.setattr(limits, "memory", limits.memory.__wrapped__)
    assert Memory.of().total == 1.6e9
    with pytest.raises(InputError, match="limit is 3 GB"):
        limits.check_graph_size(20_000_000, 0, "The file")
