import json
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gkat.data import TEST, TRAIN, Encoder
from gkat.data.edges import EdgeTable, merge_edges
from gkat.data.summary import describe_shape
from gkat.io import read
from tests.datasets import from_arrays
from tests.noting import noted

INSPECT = "inspect --nodes nodes.csv --edges edges.csv"


def summary(gkat, line, *more):
    done = gkat(f"{line} --json", *more)
    assert (done.status, done.err) == (0, "")
    return json.loads(done.out, parse_constant=pytest.fail)


def add(**columns):
    pl.read_csv("nodes.csv").with_columns(**columns).write_csv("nodes.csv")


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=20), st.booleans())
def test_the_counts_are_those_of_networkx(pairs, directed):
    edges = merge_edges(EdgeTable(np.array(pairs, int).reshape(-1, 2).T), directed=directed)
    shape = describe_shape(from_arrays(9, edges.index, pl.Series(range(9)), directed=directed))
    links = {(a, b) for a, b in pairs if a != b}
    graph = nx.empty_graph(9)
    graph.add_edges_from(links)
    degrees, pieces = [d for _, d in graph.degree], list(nx.connected_components(graph))
    assert shape["edges"] == graph.number_of_edges()
    assert shape["directed_edges"] == (len(links) if directed else None)
    assert shape["self_loops"] == len(set(pairs) - links)
    assert shape["isolated_nodes"] == nx.number_of_isolates(graph)
    assert (shape["components"], shape["largest_component"]) == (len(pieces), max(map(len, pieces)))
    assert (shape["degrees"]["max"], shape["degrees"]["median"]) == (
        max(degrees),
        np.median(degrees),
    )


def test_it_agrees_with_training(gkat):
    long = "a question with a very long text, as a survey might ask it, number "
    add(
        leak=pl.col("status"),
        age=pl.Series(["NA", None, "3.5", "4"] * 18),
        **{long + "1": pl.lit("x"), long + "2": pl.lit(None)},
    )
    found = summary(gkat, f"{INSPECT} --target status --seed 3")
    data = read(nodes="nodes.csv", edges="edges.csv", target="status")
    (encoder, split), notes = noted(Encoder.fit, data, 3)
    assert (found["graphs"], found["nodes"], found["edges"]) == (1, 72, 76)
    assert found["notes"] == [*data.notes, *notes]
    assert found["inputs"]["node"] == encoder.transform(data).x.shape[1]
    assert found["split"]["train"] == (split == TRAIN).sum()
    tested = data.targets["status"].filter(split == TEST).value_counts()
    assert {c["name"]: c["test"] for c in found["targets"][0]["classes"]} == dict(tested.rows())
    columns = {c["name"]: (c["role"], c["type"], c["gaps"], c["reason"]) for c in found["columns"]}
    assert columns["age"] == ("input", "number", 36, None)
    assert columns["status"] == ("target", "category", 6, None)
    assert "copy of the target" in columns["leak"][3]
    assert columns[long + "1"] == ("left out", "text", 0, "it has the same value in every row")
    assert columns[long + "2"] == ("left out", None, 72, "it is empty")


def test_an_undirected_edge_counts_once(gkat):
    Path("e.csv").write_text("source,target,fee\na,b,1\nb,a,3\nb,c,\nc,c,2\nc,d,5\n")
    found = summary(gkat, "inspect --edges e.csv")
    assert (found["edges"], found["self_loops"], found["repeated_pairs"]) == (3, 1, 1)
    assert (found["columns"][-1]["name"], found["columns"][-1]["gaps"]) == ("fee", 1)
    found = summary(gkat, "inspect --edges e.csv --directed")
    assert (found["edges"], found["directed_edges"], found["repeated_pairs"]) == (3, 4, 0)


def test_without_a_target_it_offers_some(gkat):
    add(note=pl.col("account") + " said hello")
    found = summary(gkat, INSPECT)
    offered = {own["name"]: own["classes"] for own in found["possible_targets"]}
    assert offered == {"kind": 3, "country": 5, "balance": None, "status": 2}
    assert found["split"] is None
    assert "balance  regression" in gkat(INSPECT).out


@pytest.mark.parametrize("label", ["1.5", "one"])
def test_one_row_and_no_edges_get_warnings(gkat, label):
    Path("nodes.csv").write_text(f"id,y\na,{label}\n")
    Path("edges.csv").write_text("source,target\n")
    found = summary(gkat, f"{INSPECT} --target y")
    assert (found["nodes"], found["edges"], found["isolated_nodes"]) == (1, 0, 1)
    refusal = gkat("train --nodes nodes.csv --edges edges.csv --target y --out run").err
    assert refusal.removeprefix("Error: ") in gkat(f"{INSPECT} --target y").out


@pytest.mark.parametrize("flags", ["", "--target balance"])
def test_a_bad_cell_is_an_error_as_in_training(gkat, flags):
    add(balance=pl.read_csv("nodes.csv")["balance"].cast(pl.String).scatter(4, "lots"))
    done = gkat(f"{INSPECT} --json {flags}")
    assert (done.status, done.out) == (2, "")
    assert "line 6" in done.err


def test_many_and_odd_names_stay_short_and_text(gkat):
    name = "[red]\x1b[2J"
    add(
        **{name: pl.Series([f"\x1b{i % 30}" for i in range(72)]), "huge": pl.col("balance") * 1e304}
    )
    done = gkat(f"{INSPECT} --target {name}")
    assert "Target  [red]\\x1b[2J: classification, 30 classes" in done.out
    assert "(11 more)" in done.out
    assert "\x1b" not in done.out + gkat(f"{INSPECT} --target {name} --json").out
    mean = summary(gkat, f"{INSPECT} --target huge --task regression")["targets"][0]["spread"][
        "mean"
    ]
    assert mean == pytest.approx(pl.read_csv("nodes.csv")["balance"].mean() * 1e304)


def test_it_needs_no_torch(gkat):
    command = [sys.executable, "-X", "importtime", "-m", "gkat", *INSPECT.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "72 nodes, 76 edges" in done.stdout
    assert not imported & {"torch", "numba", "sklearn", "matplotlib"}
