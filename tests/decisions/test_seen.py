"""`evaluate` and `--init` know the rows of training again, and `evaluate` tells drift."""

from dataclasses import replace

import networkx as nx
import numpy as np
import polars as pl
import pytest

import gkat
from tests.decisions.bank import Bank

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TREES = {"model": "trees", "settings": {"rounds": 5, "forest": 0}, "progress": False}
NETWORK = {"model": "gkat", "epochs": 1, "progress": False}


def parts(run):
    return pl.read_csv(run / "split.csv")["split"]


@pytest.fixture(scope="module")
def molecules():
    pytest.importorskip("rdkit")
    rings = [f"C1{'C' * n}{atom}1" for n in range(1, 6) for atom in "CNO"]
    smiles = [f"{group}{ring}" for ring in rings for group in ("C", "O", "CC", "ClC")]
    return pl.DataFrame({"smiles": smiles, "y": np.random.default_rng(0).normal(size=60)})


@pytest.fixture(scope="module")
def first(molecules, tmp_path_factory):
    run, settings = tmp_path_factory.mktemp("first") / "run", {"channels": 8, "layers": 1}
    data = gkat.read(molecules, target="y", split_by="scaffold")
    gkat.fit(data, settings=settings, out=run, **NETWORK)
    return run


@pytest.mark.parametrize(
    ("change", "times"),
    [
        (lambda table: table.with_columns(pl.col("y").round(1)), 1),
        (lambda table: table.reverse().with_columns(name=pl.format("m{}", pl.int_range(60))), 1),
        (lambda table: table.with_columns(pl.col("smiles").str.replace("^ClC", "C(Cl)")), 1),
        (lambda table: pl.concat([table, table]), 2),
    ],
)
def test_a_molecule_is_known_by_its_structure(molecules, first, change, times):
    assert gkat.load(first).evaluate(change(molecules))["rows"] == times * sum(
        parts(first) == "test"
    )


def test_rows_with_other_labels_are_new_and_a_warning_says_so(molecules, first):
    with pytest.warns(UserWarning, match="with other labels, so they count as new"):
        assert (
            gkat.load(first).evaluate(molecules.with_columns(pl.col("y").reverse()))["rows"] == 60
        )


def test_a_chain_of_runs_holds_out_only_groups_that_none_has_learnt(molecules, first, tmp_path):
    rest = molecules.filter(parts(first) != "train").head(9)
    gkat.fit(rest, target="y", init=first, out=tmp_path / "second", **NETWORK)
    data = gkat.read(molecules, target="y", split_by="scaffold")
    gkat.fit(data, init=tmp_path / "second", seed=3, out=tmp_path / "third", **NETWORK)
    third = parts(tmp_path / "third")
    assert set(third.filter(parts(first) == "train")) == {"train"}
    assert set(third) == {"train", "val", "test"}


def test_accounts_are_known_with_other_payments_or_only_one_class_labelled():
    bank = Bank.of(200)
    model = gkat.fit(bank.read(target="status"), **TREES)
    assert (
        model.evaluate(replace(bank, edges=Bank.of(200, 1).edges).read(target="status"))["rows"]
        == 40
    )
    confirmed = (pl.col("status") == "fraud") | (pl.col("id") == "a1")
    accounts = bank.nodes["accounts"].with_columns(status=pl.when(confirmed).then(pl.lit("fraud")))
    data = replace(bank, nodes=bank.nodes | {"accounts": accounts}).read(target="status")
    assert model.evaluate(data)["rows"] in (10, 11)


def test_rows_without_ids_are_known_in_another_order():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(100, 3)).round(3), ["a", "b", "y"])
    model = gkat.fit(gkat.read(table, knn="a,b", target="y"), **TREES)
    assert model.evaluate(table.reverse())["rows"] == 20
    graphs = [nx.gnp_random_graph(9, 0.4, seed=i) for i in range(40)]
    for graph in graphs:
        graph.graph["y"] = rng.normal()
    assert gkat.fit(graphs, target="y", **TREES).evaluate(graphs[::-1])["rows"] == 8


def people(seed, countries, paid):
    rng = np.random.default_rng(seed)
    nodes = {"id": np.arange(600) + 600 * seed, "country": rng.choice(countries, 600)}
    nodes |= {"paid": rng.random(600) < paid, "y": rng.normal(size=600)}
    edges = pl.DataFrame({"source": nodes["id"], "target": np.roll(nodes["id"], 1)})
    return gkat.read(nodes=pl.DataFrame(nodes), edges=edges, target="y")


def test_many_small_categories_and_a_nearly_constant_column_drift_too():
    countries = [f"land {letter}" for letter in "abcdefghijklmnopqrst"]
    model = gkat.fit(people(0, countries, 0.97), **TREES)
    assert not model.evaluate(people(1, countries, 0.97))["warnings"]
    for now, distance in ((countries[:6], 0.7), (["elsewhere"], 1)):
        found = model.evaluate(people(1, now, 0.1))
        assert found["drift"]["country"] == pytest.approx(distance, abs=0.06)
        assert found["drift"]["paid"] > 0.8 and len(found["warnings"]) == 2
