import json
import sys
from pathlib import Path

import polars as pl
import pytest

from gkat.tasks import Objectives

TRAIN = "train --nodes nodes.csv --edges edges.csv --target status --epochs 2 --out run"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_train_tells_what_it_read_chose_and_scored(gkat):
    done = gkat(TRAIN)
    assert (done.status, done.err) == (0, "")
    accuracy = json.loads(Path("run/metrics.json").read_text())["test"]["accuracy"]
    for text in ("72 nodes, 76 edges", "status: node classification, 2 classes", "epoch 1/2"):
        assert text in done.out
    scores = done.out[done.out.index("\nTest") :].splitlines()
    assert scores[1].endswith("label propagation     model's 95%")
    assert scores[2].split()[:2] == ["accuracy", f"{accuracy:.4f}"]
    assert scores[-1].startswith("Saved   run: ")
    assert "report.html" in scores[-1]
    assert f"{accuracy:.4f}" in Path("run/report.html").read_text("utf-8")
    assert "val error" in done.out
    reasons = json.loads(Path("run/config.json").read_text())["recipe"]["reasons"]
    assert all(reason in done.out for reason in reasons)
    assert "\x1b" not in done.out
    table = pl.read_csv("run/predictions.csv")
    assert table.columns == ["account", "status_pred", "status_prob_clean", "status_prob_suspect"]
    assert table["account"].equals(pl.read_csv("nodes.csv")["account"])


def test_a_terminal_gets_a_live_bar(gkat, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    out = gkat(TRAIN).out
    assert "2/2" in out
    assert "\x1b[" in out
    assert "epoch 1/2" not in out


def test_the_same_seed_gives_the_same_files(gkat):
    for more in ("", "-again", "-other --seed 1"):
        assert gkat(TRAIN + more).status == 0
    assert contents("run") == contents("run-again")
    assert contents("run")["model.safetensors"] != contents("run-other")["model.safetensors"]


def test_an_existing_run_is_refused_before_anything_is_read(gkat):
    Path("run").mkdir()
    assert gkat(TRAIN).status == 0
    first = contents("run")
    refused = gkat(TRAIN, "--seed", 1)
    assert (refused.status, refused.out, contents("run")) == (2, "", first)
    assert "--overwrite" in refused.err
    assert gkat(TRAIN, "--seed", 1, "--overwrite").status == 0
    assert contents("run") != first


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ("--epochs 0", "epochs"),
        ("--seed -1", "seed"),
        ("--ensemble 0", "ensemble"),
        ("--set layers", "--set takes KEY=VALUE"),
        ("--set layer=2", "Did you mean 'layers'"),
        ("--set epochs=3", "epochs is given twice"),
        ("--device gpu", "'gpu' is not a device"),
        ("--device cuda:99", "'cuda:99' is not available"),
        ("--device meta", "'meta' is not available"),
        ("--edges absent.csv", "absent.csv"),
        ("--target balanse", "'balance'"),
        ("--task ranking", "ranking"),
        ("--out nodes.csv", "not a folder"),
        ("--out nodes.csv/run", "Cannot write nodes.csv/run"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(gkat, more, named):
    done = gkat(f"{TRAIN} {more}")
    assert (done.status, done.out) == (2, "")
    assert named in done.err
    assert sorted(contents(".")) == ["edges.csv", "nodes.csv"]


def test_ctrl_c_leaves_the_old_run(gkat, monkeypatch):
    gkat(TRAIN)
    before = contents("run")

    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(Objectives, "loss", interrupt)
    assert gkat(TRAIN, "--overwrite").status == 130
    assert contents("run") == before


def test_users_text_stays_text(gkat):
    name, classes = "[red]<script>\x1b[2Jx", {"clean": "=1+1", "suspect": 'a,"b"'}
    nodes = pl.read_csv("nodes.csv").with_columns(pl.col("status").replace(classes))
    nodes.rename({"status": name}).write_csv("nodes.csv")
    done = gkat(TRAIN.replace("status", name))
    assert "[red]<script>\\x1b[2Jx: node classification" in done.out
    refused = gkat(TRAIN, "--overwrite", "--nodes", name)
    assert "[red]<script>\\x1b[2Jx" in refused.err
    assert "\x1b" not in done.out + refused.err
    assert set(pl.read_csv("run/predictions.csv")[f"{name}_pred"]) <= {"'=1+1", 'a,"b"'}


@pytest.mark.parametrize(("path", "rows"), [("nodes/cora.npz", 2708), ("graphs/MUTAG.zip", 188)])
def test_real_files_train_and_predict(gkat, real_data, path, rows):
    assert gkat("train --epochs 2 --out run", real_data / path).status == 0
    assert gkat("predict run --out p.csv", real_data / path).status == 0
    assert Path("p.csv").read_bytes() == Path("run/predictions.csv").read_bytes()
    assert len(pl.read_csv("p.csv")["label_pred"]) == rows


@pytest.mark.parametrize(
    ("flags", "stored", "reported"),
    [
        ("--model paper", ['"model": "paper"'], "paper with the random-walk kernel"),
        ("--set layers=1 --set LR=1e-3", ['"layers": 1', '"lr": 0.001'], "You set layers=1"),
        ("--ensemble 2", ['"ensemble": 2'], "the mean of 2 such models"),
        (
            "--kernel diffusion --kernel-option walks=4",
            ['"diffusion"', '"walks": 4'],
            "The diffusion kernel is fixed",
        ),
    ],
)
def test_the_choices_are_stored_and_predict(gkat, flags, stored, reported):
    done = gkat(f"{TRAIN} {flags}")
    assert done.status == 0, done.err
    assert all(text in Path("run/config.json").read_text() for text in stored)
    assert reported in Path("run/report.html").read_text("utf-8")
    assert gkat("predict run --nodes nodes.csv --edges edges.csv --out p.csv").status == 0
    assert Path("p.csv").read_bytes() == Path("run/predictions.csv").read_bytes()


def test_a_bad_kernel_name_is_refused(gkat):
    done = gkat(f"{TRAIN} --kernel difusion")
    assert (done.status, Path("run").exists()) == (2, False)
    assert "Did you mean 'diffusion'" in done.err
