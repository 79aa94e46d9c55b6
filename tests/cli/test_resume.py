import errno
import itertools
import json
import os
import signal
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load

import gkat as library
from gkat import atomic
from gkat.data import limits
from gkat.runs import checkpoint
from gkat.tasks import Objectives

DATA = "--nodes nodes.csv --edges edges.csv"
TRAIN = f"train {DATA} --target status --epochs 3 --set passes=2"
CHECKPOINT = Path("run/checkpoint.safetensors")
RESULTS = ("model.safetensors", "metrics.json", "predictions.csv", "config.json")


def results(folder):
    return [Path(folder, name).read_bytes() for name in RESULTS]


@pytest.fixture
def at_step(monkeypatch):
    """`at_step(n, act)` calls `act` in the nth training step from now."""
    loss = Objectives.loss

    def arrange(number, act):
        steps = itertools.count(1)

        def counted(*args):
            factor = act() if next(steps) == number else None
            return loss(*args) * (factor or 1)

        monkeypatch.setattr(Objectives, "loss", counted)

    # A background job starts with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield arrange
    signal.signal(signal.SIGINT, before)


def send(number):
    return lambda: signal.raise_signal(number)


@pytest.fixture
def stopped(gkat, at_step):
    at_step(6, send(signal.SIGINT))
    assert gkat(TRAIN, "--out", "run").status == 130


@pytest.mark.parametrize(
    "flags", ["--ensemble 2 --precision fp16", "--set batch_nodes=4 --set fanout=2"]
)
def test_a_run_that_is_stopped_again_and_again_ends_the_same(gkat, at_step, flags):
    assert gkat(f"{TRAIN} {flags} --out unbroken").status == 0
    statuses = []
    while not statuses or statuses[-1] == 143:
        at_step(6 if "ensemble" in flags else 17, send(signal.SIGTERM))
        statuses.append(gkat(f"{TRAIN} {flags} --out run --resume").status)
    assert statuses[-4:] == [143, 143, 143, 0]
    assert results("run") == results("unbroken")
    assert sorted(os.listdir("run")) == sorted(os.listdir("unbroken"))  # noqa: PTH208


def test_a_set_of_graphs_resumes_from_python(at_step, tmp_path):
    graphs = [nx.gnp_random_graph(8, 0.2 + i % 2 / 2, seed=i) for i in range(20)]
    for i, graph in enumerate(graphs):
        graph.graph["y"] = i % 2
    options = {"epochs": 4, "settings": {"batch_size": 5, "dropout": 0.2}, "progress": False}
    library.fit(graphs, out=tmp_path / "unbroken", **options)
    at_step(8, send(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        library.fit(graphs, out=tmp_path / "run", **options)
    with pytest.raises(library.InputError, match="stopped before"):
        library.load(tmp_path / "run").metrics  # noqa: B018
    library.fit(graphs, out=tmp_path / "run", resume=True, **options)
    assert results(tmp_path / "run") == results(tmp_path / "unbroken")


def test_a_stopped_run_predicts_and_is_not_overwritten_unasked(gkat, stopped):
    assert "stopped early" in gkat(f"predict run {DATA} --out p.csv").out
    assert len(pl.read_csv("p.csv")) == 72
    refused = gkat(TRAIN, "--out", "run")
    assert (refused.status, "--resume" in refused.err) == (2, True)
    assert "after 2 epochs" in gkat(TRAIN, "--out", "run", "--resume").out
    before = results("run")
    assert "already" in gkat(TRAIN, "--out", "run", "--resume").out
    assert "seed was 0 and is 1" in gkat(TRAIN, "--out", "run", "--resume", "--seed", 1).err
    assert results("run") == before


def test_stopping_never_replaces_a_finished_run(gkat, at_step):
    gkat(TRAIN, "--out", "run")
    before = results("run")
    at_step(4, send(signal.SIGINT))
    assert "as it was" in gkat(TRAIN, "--out", "run", "--seed", 1, "--overwrite").out
    assert results("run") == before
    assert gkat(TRAIN, "--out", "run", "--seed", 1, "--resume").status == 0
    assert json.loads(results("run")[3])["seed"] == 1


@pytest.mark.parametrize(
    ("flags", "file", "named"),
    [
        ("--seed 1", None, "options: seed was 0 and is 1"),
        ("--set lr=0.5", None, "settings: lr was 0.01 and is 0.5"),
        ("--memory 600MB", None, "batch_nodes was 0 and is"),
        ("", "edges.csv", "data: edges"),
    ],
)
def test_changes_are_refused_by_name(gkat, stopped, flags, file, named):
    before = CHECKPOINT.read_bytes()
    if file:
        pl.read_csv(file)[:-1].write_csv(file)
    refused = gkat(f"{TRAIN} {flags} --out run --resume")
    assert (refused.status, named in refused.err) == (2, True), refused.err
    assert CHECKPOINT.read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda b: b[: len(b) // 2], "truncated or edited"),
        (lambda b: b"", "truncated or edited"),
        (lambda b: b[:-1] + bytes([b[-1] ^ 1]), "truncated or edited"),
        (lambda b: b.replace(rb"\"seed\": 0", rb"\"seed\": 1"), "truncated or edited"),
        (lambda b: b.replace(rb"format_version\": 7", rb"format_version\": 8"), "Upgrade gkat"),
    ],
)
def test_a_damaged_or_newer_checkpoint_is_refused(gkat, stopped, damage, said):
    CHECKPOINT.write_bytes(damage(CHECKPOINT.read_bytes()))
    refused = gkat(TRAIN, "--out", "run", "--resume")
    assert (refused.status, said in refused.err) == (2, True)
    assert gkat(TRAIN, "--out", "run", "--overwrite").status == 0


def test_a_full_disk_leaves_the_last_checkpoint(gkat, at_step, monkeypatch):
    def full(path, content):
        path.write_bytes(content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    gkat(TRAIN, "--out", "unbroken")
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "_SHARE", float("inf"))
        at_step(6, lambda: patch.setattr(atomic, "_write", full))
        refused = gkat(TRAIN, "--out", "run")
    assert (refused.status, "No space left on device" in refused.err) == (2, True)
    assert list(Path("run").iterdir()) == [CHECKPOINT]
    assert "--resume" in gkat(f"predict run {DATA} --out p.csv").err
    assert "after 2 epochs" in gkat(TRAIN, "--out", "run", "--resume").out
    assert results("run") == results("unbroken")


def test_a_diverging_loss_leaves_the_last_good_epoch(gkat, at_step):
    at_step(5, lambda: float("nan"))
    refused = gkat(TRAIN, "--out", "run")
    assert (refused.status, "the loss is nan in epoch 3" in refused.err) == (2, True)
    assert gkat(f"predict run {DATA} --out p.csv").status == 0
    assert "after 2 epochs" in gkat(TRAIN, "--out", "run", "--resume").out


def test_a_smaller_machine_keeps_the_batches_of_the_first(gkat, stopped, monkeypatch):
    gkat(TRAIN, "--out", "unbroken")
    monkeypatch.setattr(limits, "memory", lambda: 700_000_000)
    assert gkat(TRAIN, "--out", "run", "--resume").status == 0
    assert "mini-batches" in gkat(TRAIN, "--out", "new").out
    found, wanted = (load(results(name)[0]) for name in ("run", "unbroken"))
    for name in wanted:  # The validation rows are now predicted layer by layer.
        slack = 1e-5 if name.startswith("validation.") else 0
        np.testing.assert_allclose(found[name], wanted[name], atol=slack, rtol=0)


def test_two_runs_cannot_share_a_folder(gkat, at_step):
    second = []
    at_step(1, lambda: second.append(gkat(TRAIN, "--out", "run", "--seed", 1)))
    assert gkat(TRAIN, "--out", "run").status == 0
    assert (second[0].status, "Another run" in second[0].err) == (2, True)


def test_a_replacement_that_is_stopped_at_once_resumes(gkat, stopped, at_step):
    at_step(1, send(signal.SIGINT))
    assert gkat(TRAIN, "--out", "run", "--seed", 1, "--overwrite").status == 130
    assert gkat(TRAIN, "--out", "run", "--seed", 1, "--resume").status == 0


def test_a_users_own_checkpoint_is_never_replaced(gkat):
    CHECKPOINT.parent.mkdir()
    CHECKPOINT.write_bytes(b"mine" * 100)
    for flag in ("--overwrite", "--resume"):
        assert gkat(TRAIN, "--out", "run", flag).status == 2
    assert CHECKPOINT.read_bytes() == b"mine" * 100
