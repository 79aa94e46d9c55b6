"""`inspect`, `train`, `tune`, `fit` and the report warn of the same things."""

import html
import json
from pathlib import Path

import polars as pl
import pytest

import gkat as library
from gkat.data import memmap
from gkat.data.summary import summarise

DATA = "--nodes nodes.csv --edges edges.csv --target y"
NODES = {"id": range(30), "y": ["a", "b"] * 15}
CHAIN = {"source": range(29), "target": range(1, 30)}


def warnings(nodes=None, edges=None, **options):
    nodes, edges = pl.DataFrame(NODES | (nodes or {})), pl.DataFrame(edges or CHAIN)
    return summarise(library.read(nodes=nodes, edges=edges, target="y", **options), 0)["warnings"]


def test_sound_data_has_none():
    assert warnings() == []
    assert warnings({"site": [f"s{i // 2}" for i in range(30)]}, split_by="site") == []


def test_edges(monkeypatch):
    monkeypatch.setattr(memmap, "PIECE", 8)
    (loops,) = warnings(edges={"source": [0], "target": [0]})
    assert loops.startswith("No edge joins two nodes")
    (sparse,) = warnings(edges={"source": [0, 1], "target": [1, 2]})
    assert sparse.startswith("27 of 30 nodes have no neighbour")
    labels = [0.5 + i if i % 2 else None for i in range(30)]
    (apart,) = warnings({"y": labels})
    assert apart.startswith("No two labelled nodes are linked")
    assert warnings({"y": [*labels[:28], 0.1, 0.2]}) == []


def test_a_part_of_one_group():
    found = warnings({"site": ["x"] * 18 + ["y"] * 6 + ["z"] * 6}, split_by="site")
    assert [text.partition(",")[0] for text in found] == [
        f"The whole {part} set has the same site" for part in ("validation", "test")
    ]


def test_a_part_with_too_little_of_a_class():
    split = ["train"] * 20 + ["val"] * 3 + ["train"] * 3 + ["test", "train"] * 2
    assert [text.partition(".")[0] for text in warnings({"split": split})] == [
        "The validation set has only one row of class 'b' in 'y'",
        "The test set has no row of class 'b' in 'y'",
    ]


@pytest.mark.parametrize("command", ["train", "tune --trials 1"])
def test_training_shows_what_inspect_does(gkat, capsys, command):
    pl.DataFrame(NODES | {"y": ["a"] * 25 + ["b"] * 5}).write_csv("nodes.csv")
    Path("edges.csv").write_text("source,target\n0,1\n")

    def warned(text):
        return [line[8:] for line in text.splitlines() if line.startswith("Warning ")]

    expected = warned(gkat(f"inspect {DATA}").out)
    assert len(expected) == 3
    assert warned(gkat(f"{command} {DATA} --epochs 1 --out run").out) == expected
    assert json.loads(Path("run/metrics.json").read_text())["warnings"] == expected
    page = html.unescape(Path("run/report.html").read_text())
    assert all(text in page for text in expected)
    assert ">macro F1<" in page
    library.fit(library.read(nodes="nodes.csv", edges="edges.csv", target="y"), epochs=1)
    assert warned(capsys.readouterr().out) == expected
