import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import polars as pl

from gkat.data import demo

SCRIPT = "-m", "tests.training.two_processes"
TRAIN = "train --nodes nodes.csv --edges edges.csv --target status --epochs 3 --set passes=2"


def pair(*arguments):
    """Two processes on loopback, with no launcher that would stop one when the other fails."""
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(spare.getsockname()[1])}
    shared = os.environ | place | {"WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    shared["PYTHONPATH"] = os.pathsep.join(paths)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    both = [
        subprocess.Popen([sys.executable, *arguments], env=shared | {"RANK": rank}, **pipes)
        for rank in "01"
    ]
    try:
        return [(*one.communicate(timeout=240), one.returncode) for one in both]
    finally:
        for one in both:
            one.kill()


def test_two_processes_have_the_gradients_of_one_on_the_joined_batch():
    for _, errors, status in pair(*SCRIPT):
        assert status == 0, errors


def test_a_lost_worker_is_named_and_torchrun_finishes_the_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for table, name in zip(demo.generate(6, seed=0), ("nodes.csv", "edges.csv"), strict=True):
        table.write_csv(name)
    (out, errors, status), (silence, _, _) = pair(*SCRIPT, *TRAIN.split(), "--out", "run")
    assert (status, silence) == (2, "")
    assert "lost contact" in errors
    assert "Traceback" not in errors
    assert "best model so far" in out

    launch = (
        "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --local-addr 127.0.0.1"
    )
    command = f"{launch} --rdzv-endpoint 127.0.0.1:0 -m gkat {TRAIN} --out run --resume"
    done = subprocess.run([sys.executable, *command.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [done.stdout.count(text) for text in ("after 2 epochs", "Saved")] == [1, 1]
    assert "2 processes share the graph" in done.stdout
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert f"{metrics['val']['rows']} val, {metrics['test']['rows']} test" in done.stdout
    assert pl.read_csv("run/predictions.csv").to_series().n_unique() == 72
