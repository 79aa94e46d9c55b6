import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from torch_geometric.data import Data

import gkat
from gkat.data.summary import summarise
from tests.pairs.graphs import QUICK, TREES, group, payments, prepared, tastes

PAYMENTS = payments().drop("day")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edges") / "run"
    gkat.fit(gkat.read(edges=PAYMENTS, target="fraud", directed=True), out=folder, **QUICK)
    return folder


def test_every_row_has_its_own_prediction(run):
    found, model = pl.read_csv(run / "predictions.csv"), gkat.load(run)
    assert found.columns == ["payer", "payee", "fraud_pred", "fraud_prob_0", "fraud_prob_1"]
    assert found["payer", "payee"].equals(PAYMENTS["payer", "payee"])
    repeated = PAYMENTS.with_columns(found["fraud_prob_1"]).filter(
        pl.col("fraud").n_unique().over("payer", "payee") > 1
    )
    likeliest = repeated.sort("fraud_prob_1").group_by("payer", "payee").last()
    assert len(likeliest) > 5 and likeliest["fraud"].min() == 1
    again = model.predict(PAYMENTS.drop("fraud"))
    assert_frame_equal(again, found.cast(again.schema), abs_tol=1e-6)
    assert model.predict(PAYMENTS.with_columns(fraud=pl.lit("?"))).equals(again)
    assert_frame_equal(model.predict(PAYMENTS.reverse()).reverse(), again, abs_tol=1e-5)


def test_the_labels_of_other_edges_are_inputs(run):
    model, data = gkat.load(run), gkat.read(edges=PAYMENTS, target="fraud", directed=True)
    blind = gkat.fit(data, **TREES | {"settings": {"rounds": 25, "label_inputs": False}})
    rivals = [own["test"]["auc"] for own in model.metrics["baselines"].values()]
    assert model.metrics["test"]["auc"] > 0.98 > max(rivals) and len(rivals) == 3
    assert model.metrics["test"]["auc"] > blind.metrics["test"]["auc"]
    new = pl.DataFrame({"payer": "n1", "payee": ["n7", "n8"], "amount": 5.0})
    grown = pl.concat([PAYMENTS.drop("fraud"), new])
    assert model.predict(grown)["fraud_pred"][-2:].to_list() == ["1", "0"]
    assert model.predict(grown, "none")["fraud_prob_1"][-2] < 0.5


def test_an_edge_is_explained(run):
    model, (payer, payee) = gkat.load(run), PAYMENTS.row(0)[:2]
    table = model.explain(PAYMENTS, (payer, payee))
    assert table["path"].str.contains(f"^{payer} .* {payee}$").all() and len(table) == 8
    absent = next(f"n{i}" for i in range(60) if f"n{i}" not in PAYMENTS.filter(payer="n0")["payee"])
    with pytest.raises(gkat.InputError, match=f"no edge from 'n0' to '{absent}'"):
        model.explain(PAYMENTS, ("n0", absent))
    with pytest.raises(gkat.InputError, match="Name two nodes"):
        model.explain(PAYMENTS, "n0")
    with pytest.raises(gkat.InputError, match="trained with --task links"):
        model.predict(PAYMENTS, top=3)


def test_ratings_follow_from_like_minded_users():
    """No user and no item is better than another on average."""
    every = pl.DataFrame({"user": map(str, range(60))}).join(
        tastes()["item"].unique().sort().to_frame(), how="cross"
    )
    rated = every.sample(fraction=0.5, seed=0)
    rated = rated.with_columns(
        weight=0.5 + 4 * (group(rated["user"], 2) == group(rated["item"], 2)).cast(int)
    )
    scores = gkat.fit(gkat.read(edges=rated, target="weight"), model="trees").metrics
    assert scores["test"]["r2"] > 0.8 and scores["baselines"]["node_records"]["test"]["r2"] < 0.1


def test_the_edge_table_may_hold_the_split_and_missing_labels():
    rows = pl.int_range(pl.len())
    edges = PAYMENTS.with_columns(
        fraud=pl.when(rows % 10 > 0).then(pl.format("00{}", "fraud")),
        split=pl.Series(["train"] * 600 + ["val"] * 100 + ["test"] * 200),
    )
    summary = summarise(gkat.read(edges=edges, target="fraud"), 0)
    assert summary["split"] == {"train": 540, "val": 90, "test": 180, "unused": 90}
    assert [own["name"] for own in summary["targets"][0]["classes"]] == ["000", "001"]
    roles = {column["name"]: column["role"] for column in summary["columns"]}
    assert (roles["amount"], roles["fraud"], roles["split"]) == ("input", "target", "split")


def test_only_the_table_with_the_target_is_predicted():
    tables = {"payments": PAYMENTS, "calls": payments(50, seed=1)["payer", "payee"]}
    data = gkat.read(edges=tables, target=["fraud", "amount"])
    found = gkat.fit(data, **TREES).predict(data)
    assert len(found) == len(PAYMENTS) and found.columns[-1] == "amount_pred"


def test_a_node_column_comes_before_an_edge_column_of_its_name():
    nodes = pl.DataFrame(
        {"id": [f"n{i}" for i in range(60)], "fraud": [0, 1] * 30, "age": range(60)}
    )
    assert gkat.read(edges=PAYMENTS, nodes=nodes, target="fraud").num_rows == 60
    assert gkat.read(edges=PAYMENTS, nodes=nodes, target="edges.fraud").num_rows == 900
    with pytest.raises(
        gkat.InputError, match="'amount' is a column of the edges, but 'age' is not"
    ):
        gkat.read(edges=PAYMENTS, nodes=nodes, target=["amount", "age"])
    with pytest.raises(gkat.InputError, match=r"a column of the edges \('amount', 'fraud'\)"):
        gkat.read(edges=PAYMENTS, target="frod")


def test_under_a_split_by_time_later_edges_change_no_earlier_score():
    edges = payments()
    late = edges["day"] >= 72
    later = edges.with_columns(
        payee=np.where(late, "n1", edges["payee"]), amount=edges["amount"] + 500 * late.cast(int)
    )
    read = (gkat.read(edges=own, target="fraud", split_by="day") for own in (edges, later))
    one, other = (gkat.fit(data, **QUICK).metrics for data in read)
    assert one["val"] == other["val"] and one["test"] != other["test"]


def test_a_split_by_one_end_holds_out_whole_nodes():
    split = prepared(edges=PAYMENTS, target="fraud", split_by="payer")[1]
    assert (
        PAYMENTS.with_columns(split=split).n_unique(["payer", "split"]) == 60 > len(set(split)) == 3
    )


@pytest.mark.parametrize("name", ["edge_label", "weight"])
def test_graph_objects_have_targets_of_edges(name):
    index = np.array([[int(id[1:]) for id in pair] for pair in PAYMENTS["payer", "payee"].rows()])
    y, graph = index[:, 1] % 3 == 0, nx.MultiDiGraph()
    graph.add_edges_from(
        (a, b, {name: int(own)}) for (a, b), own in zip(index.tolist(), y, strict=True)
    )
    tensors = {"edge_index": torch.tensor(index.T), name: torch.tensor(y).long()}
    for data in (graph, Data(num_nodes=60, edge_attr=torch.rand(900, 1), **tensors)):
        model = gkat.fit(data, target=name, **TREES)
        assert model.metrics["test"]["auc"] > 0.95 and len(model.predict(data)) == 900
