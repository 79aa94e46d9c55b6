"""Training labels as inputs, on a graph with no features."""

import json
from pathlib import Path

import networkx as nx
import polars as pl
import pytest

import gkat as library

TABLES = "--nodes nodes.csv --edges edges.csv"
TRAIN = f"train {TABLES} --target kind --epochs 3 --set label_inputs=true --overwrite --out run"
NODES = pl.DataFrame(
    {"id": range(60), "kind": ["a", "b", "c"] * 20, "split": ["train", "train", "val", "test"] * 15}
)


def edges(seed):
    return pl.DataFrame(
        list(nx.gnm_random_graph(60, 150, seed).edges), ["from", "to"], orient="row"
    )


def relabel(part, label):
    kind = pl.when(split=part).then(pl.lit(label)).otherwise("kind")
    NODES.with_columns(kind=kind).write_csv("nodes.csv")


def train(gkat, flags=""):
    done = gkat(f"{TRAIN} {flags}")
    assert done.status == 0, done.err
    return Path("run/predictions.csv").read_text()


def predict(gkat, flags=""):
    done = gkat(f"predict run {TABLES} --out p.csv --overwrite {flags}")
    assert done.status == 0, done.err
    return Path("p.csv").read_text(), done.out


@pytest.fixture
def trained(gkat):
    NODES.write_csv("nodes.csv")
    edges(0).write_csv("edges.csv")
    return train(gkat)


def test_test_labels_change_no_prediction(gkat, trained):
    for label in ("a", None):
        relabel("test", label)
        assert train(gkat) == trained


@pytest.mark.parametrize("attended", ["false", "true"])
def test_validation_labels_are_not_inputs(gkat, trained, attended):
    stored = json.loads(Path("run/known_labels.json").read_text())
    assert stored["ids"] == [str(id) for id in NODES.filter(split="train")["id"]]
    # With one epoch and one recipe, they have nothing to choose either.
    flags = TRAIN.replace("--epochs 3", "--epochs 1")
    flags += " --set layers=2 --set channels=16 --set dropout=0 --set weight_decay=0"
    flags += f" --set label_attention={attended} --set input_dropout=0 --set structure=1"
    flags += " --set averaging=2 --set patience=5 --set heads=2 --model gkat"
    results = []
    for part, label in [("", None), ("val", "a"), ("train", "a")]:
        relabel(part, label)
        assert gkat(flags).status == 0
        results.append(Path("run/predictions.csv").read_text())
    assert results[0] == results[1] != results[2]


def test_prediction_uses_the_stored_labels_and_reads_none(gkat, trained):
    relabel("train", "a")
    assert predict(gkat)[0] == trained
    NODES.select("id").write_csv("nodes.csv")
    table, out = predict(gkat)
    assert (table, "30 of the 30" in out) == (trained, True)
    assert predict(gkat, "--known-labels none")[0] != trained


def test_labels_follow_their_ids_into_a_grown_graph(gkat, trained):
    pl.DataFrame({"id": range(69, -1, -1)}).write_csv("nodes.csv")
    new = pl.DataFrame({"from": range(60, 69), "to": range(61, 70)})
    edges(0).vstack(new).write_csv("edges.csv")
    table, out = predict(gkat)
    assert "30 of the 30" in out
    assert table == predict(gkat, "--known-labels stored")[0]
    assert table != predict(gkat, "--known-labels none")[0]


def test_another_graph_with_the_same_ids_gets_no_labels_unless_asked(gkat, trained):
    edges(1).write_csv("edges.csv")
    table, out = predict(gkat)
    assert "another graph" in out
    assert table == predict(gkat, "--known-labels none")[0]
    assert table != predict(gkat, "--known-labels stored")[0]

    model, data = library.load("run"), library.read(nodes="nodes.csv", edges="edges.csv")
    with pytest.warns(UserWarning, match="another graph"):
        assert model.predict(data).write_csv() == table
    with pytest.raises(library.InputError, match="auto, stored, all or none"):
        model.predict(data, known_labels="some")
