import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gkat as library
from gkat.data import limits
from gkat.loaders.memory import Memory

DATA = "--nodes nodes.csv --edges edges.csv"
TRAIN = f"train {DATA} --target status --epochs 2 --out run"


def recipe():
    return json.loads(Path("run/config.json").read_text())["recipe"]["members"][0]


@pytest.mark.parametrize(
    ("given", "size"),
    [("2GB", 2e9), ("1.5 gib", 1.5 * 2**30), ("800m", 8e8), (10**9, 1e9), ("3000000000", 3e9)],
)
def test_sizes(given, size, monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 10**10)
    assert Memory.of(given).total == size


@pytest.mark.parametrize("given", ["2", "lots", "-1GB", "0GB", "1,5GB", "", True, float("nan")])
def test_what_is_no_size_is_refused(given):
    with pytest.raises(library.InputError, match="such as 800MB"):
        Memory.of(given)


def test_a_graph_that_fits_is_trained_whole(gkat):
    assert "mini-batches" not in gkat(TRAIN, "--memory", "2GB").out
    assert recipe()["batch_nodes"] == 0


def test_one_that_does_not_is_trained_and_predicted_in_parts(gkat):
    done = gkat(TRAIN, "--memory", "600MB")
    assert (done.status, done.err) == (0, "")
    for text in ("may take 600 MB, so it is trained in mini-batches", "layer by layer", "cannot"):
        assert text in done.out
    assert recipe()["batch_nodes"] > 0
    for command in ("predict", "embed"):
        assert gkat(f"{command} run {DATA} --out whole.csv --overwrite").status == 0
        assert gkat(f"{command} run {DATA} --out parts.csv --overwrite --memory 9MB").status == 0
        whole, parts = (
            pl.read_csv(f"{n}.csv").select(pl.col(pl.Float64)) for n in ("whole", "parts")
        )
        np.testing.assert_allclose(parts, whole, atol=1e-5)


def test_a_containers_limit_counts(gkat, monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 700_000_000)
    assert "may take 560 MB, so it is trained in mini-batches" in gkat(TRAIN).out


def test_a_model_that_needs_the_whole_graph_says_so(gkat):
    done = gkat(TRAIN, "--memory", "600MB", "--model", "paper")
    assert done.status == 2
    assert "Mini-batches need the gkat model" in done.err


def test_mini_batches_learn_what_only_the_neighbours_tell(tmp_path):
    rng = np.random.default_rng(0)
    y, ends = np.arange(1500) % 3, rng.integers(500, size=(9000, 2)) * 3
    edges = ends + rng.integers(3, size=(9000, 1))
    np.savez(tmp_path / "graph.npz", edges=edges, y=y, x=rng.normal(size=(1500, 3)) + np.eye(3)[y])
    settings = {"batch_nodes": 64, "fanout": 4, "layers": 2, "smoothing": 0, "structure": 1}
    settings |= {"attention": 1, "label_inputs": False}
    model = library.fit(tmp_path / "graph.npz", settings=settings, epochs=3, progress=False)
    scores = model.metrics
    assert scores["baselines"]["features"]["test"]["accuracy"] < 0.75
    assert scores["test"]["accuracy"] > 0.9


def test_tuning_fits_each_trial_to_the_memory(gkat):
    done = gkat(TRAIN.replace("train", "tune"), "--memory", "600MB", "--trials", "3")
    assert (done.status, recipe()["batch_nodes"] > 0) == (0, True)
    assert sum("mini-batches" in reason for reason in recipe()["reasons"]) == 1
