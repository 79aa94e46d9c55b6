import random

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch

import gkat
from gkat.data import demo


def tables(folder, companies, seed=0, change=lambda accounts: accounts, **options):
    accounts, transfers = demo.generate(companies, seed)
    change(accounts).write_csv(folder / "n.csv")
    transfers.write_csv(folder / "e.csv")
    return gkat.read(nodes=folder / "n.csv", edges=folder / "e.csv", **options)


def fit(data, **options):
    return gkat.fit(data, **{"epochs": 2, "progress": False} | options)


def test_a_saved_model_finds_the_structure_in_an_unseen_graph(tmp_path):
    model = fit(tables(tmp_path, 60, target=["status"]), epochs=60)
    model.save(tmp_path / "run")
    unseen = tables(tmp_path, 20, seed=1, change=lambda accounts: accounts.drop("status"))
    table = gkat.load(tmp_path / "run").predict(unseen)
    assert table.equals(model.predict(unseen))
    assert (table["status_pred"] == demo.generate(20, 1)[0]["status"]).mean() > 0.75
    np.testing.assert_allclose(table["status_prob_clean"] + table["status_prob_suspect"], 1, 1e-6)


def test_several_targets_are_scored_in_their_own_units(tmp_path):
    data = tables(tmp_path, 6, target=["status", "balance"])
    model = fit(data)
    table, scores = model.predict(data), model.metrics["test"]
    assert table.columns[1::3] == ["status_pred", "balance_pred"]
    assert 500 < table["balance_pred"].mean() < 2500
    assert scores["rmse"] == scores["targets"]["balance"]["rmse"] > 100
    assert scores["accuracy"] == scores["targets"]["status"]["accuracy"]


def test_test_labels_change_the_test_score_and_no_prediction(tmp_path):
    def relabel(label):
        part = pl.Series(["train", "val", "test"] * 24)
        status = pl.when(part == "test").then(pl.lit(label)).otherwise("status")
        return lambda accounts: accounts.with_columns(part=part, status=status)

    sets = [
        tables(tmp_path, 6, change=relabel(label), target=["status"], split_column="part")
        for label in ("clean", "suspect", None)
    ]
    clean, suspect, blank = (fit(data) for data in sets)
    assert clean.predict(sets[0]).equals(suspect.predict(sets[1]))
    assert clean.predict(sets[0]).equals(blank.predict(sets[2]))
    assert clean.metrics["test"]["accuracy"] + suspect.metrics["test"]["accuracy"] == 1
    assert blank.metrics["test"] is None


def test_global_random_state_is_neither_used_nor_changed(tmp_path, capsys):
    def state():
        legacy = np.random.get_state()[1:3]  # noqa: NPY002
        return torch.get_rng_state().tolist(), legacy[0].tolist(), legacy[1], random.getstate()

    data = tables(tmp_path, 6, target=["status"])
    before = state()
    fit(data).save(tmp_path / "run")
    table = gkat.load(tmp_path / "run").predict(data)
    assert state() == before
    torch.rand(1)
    with torch.no_grad():
        assert fit(data).predict(data).equals(table)
    assert capsys.readouterr().out == ""


def test_a_networkx_graph():
    graph = nx.karate_club_graph()
    model = fit(graph, target="club")
    assert set(model.predict(graph)["club_pred"]) <= {"Mr. Hi", "Officer"}
    unlabelled = graph.copy()
    for _, attributes in unlabelled.nodes(data=True):
        del attributes["club"]
    assert model.predict(unlabelled).equals(model.predict(graph))


def test_a_pyg_graph_is_predicted_alike_alone_and_among_others():
    data = pytest.importorskip("torch_geometric.data")
    draw = torch.Generator().manual_seed(0)
    graphs = [
        data.Data(
            x=torch.randn(size, 3, generator=draw),
            edge_index=torch.randint(size, (2, 2 * size), generator=draw),
            y=torch.tensor([size + 0.5]),
        )
        for size in range(2, 35)
    ]
    model = fit(graphs)
    together, alone = model.predict(graphs), model.predict(graphs[20:21])
    assert (len(together), len(alone)) == (33, 1)
    assert alone["label_pred"][0] == pytest.approx(together["label_pred"][20], rel=1e-4)


def test_an_unseen_category_warns(tmp_path):
    model = fit(tables(tmp_path, 6, target=["status"]))
    with pytest.warns(UserWarning, match="'country'"):
        model.predict(tables(tmp_path, 2, change=lambda t: t.with_columns(country=pl.lit("NZ"))))


def test_clashing_output_columns_are_refused(tmp_path):
    options = {"target": ["status"], "id": "status_pred"}
    data = tables(tmp_path, 6, change=lambda t: t.rename({"account": "status_pred"}), **options)
    with pytest.raises(gkat.InputError, match="'status_pred'"):
        fit(data)


@pytest.mark.parametrize(
    "option", [{"epochs": 2.5}, {"seed": None}, {"seed": 2**32}, {"settings": ["layers=2"]}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(gkat.InputError, match=next(iter(option))):
        fit(nx.karate_club_graph(), target="club", **option)


def test_the_model_remembers_the_columns_of_the_edges(tmp_path):
    accounts, transfers = demo.generate(6, 0)
    accounts.write_csv(tmp_path / "n.csv")
    transfers = transfers.select(buyer="source", seller="target", fee=pl.int_range(pl.len()) / 7)

    def read(edges, **options):
        edges.write_csv(tmp_path / "e.csv")
        return gkat.read(
            nodes=tmp_path / "n.csv", edges=tmp_path / "e.csv", directed=True, **options
        )

    fit(read(transfers, target="status")).save(tmp_path / "run")
    model, turned = gkat.load(tmp_path / "run"), transfers.select("seller", "fee", "buyer")
    expected = model.predict(read(transfers))
    assert model.predict(read(turned)).equals(expected)
    assert model.predict(read(turned.rename({"buyer": "client"}))).equals(expected)
    assert not model.predict(read(turned, edge_source="seller")).equals(expected)
    assert len(model.predict(read(turned.clear()))) == len(accounts)
    with pytest.warns(UserWarning, match="taken to run from 'a' to 'b'"):
        model.predict(read(transfers.rename({"buyer": "a", "seller": "b"})))
    assert model.predict(read(transfers.with_columns(src="seller", dst="buyer"))).equals(expected)
    weighted = fit(read(transfers, target="status", edge_weight="fee"))
    expected = weighted.predict(read(transfers, edge_weight="fee"))
    assert weighted.predict(read(transfers)).equals(expected)


def ring(size, y=None):
    data = pytest.importorskip("torch_geometric.data")
    nodes = torch.arange(size)
    steps = torch.stack([nodes, nodes.roll(1)])
    x = torch.stack([nodes.sin(), nodes.cos()], dim=1)
    return data.Data(x=x, edge_index=torch.cat([steps, steps.flip(0)], dim=1), y=y)


def test_a_graph_model_gives_a_row_a_graph_whatever_the_labels():
    model = fit([ring(size, torch.arange(3) + size / 7) for size in range(4, 14)])
    expected = model.predict([ring(3)])
    cycle = nx.cycle_graph(3)
    nx.set_node_attributes(cycle, dict(enumerate(ring(3).x)), "x")
    assert len(expected) == 1
    for graph in ring(3), ring(3, torch.ones(3)), cycle, [cycle]:
        np.testing.assert_allclose(model.predict(graph), expected, rtol=1e-5)
    assert len(model.predict(iter([cycle, cycle]))) == 2


@pytest.mark.filterwarnings("ignore:This is taken for another graph")
def test_a_node_model_gives_a_row_a_node_of_unlabelled_graphs():
    model = fit([ring(size, torch.arange(size) % 2) for size in (6, 8)])
    from torch_geometric.data import Batch

    pair = [ring(3), ring(4)]
    sizes = [len(model.predict(data)) for data in (pair, pair[:1], Batch.from_data_list(pair))]
    assert sizes == [7, 3, 7]


@pytest.mark.filterwarnings("ignore:This is taken for another graph")
def test_a_list_of_networkx_graphs():
    graphs = [nx.path_graph(size) for size in range(3, 13)]
    for graph in graphs:
        nx.set_node_attributes(graph, {node: "ab"[node % 2] for node in graph}, "label")
    assert len(fit(graphs).predict(graphs[:2])) == 7
    for graph in graphs:
        graph.graph["y"] = len(graph) % 2
    model = fit(graphs)
    assert (len(model.predict(graphs)), len(model.predict(graphs[0]))) == (10, 1)


def test_one_training_row_a_class_trains_without_validation(capsys):
    graph = ring(8, torch.arange(8) % 4)
    graph.train_mask = torch.arange(8) < 4
    metrics = fit(graph, progress=True).metrics
    assert "  train error " in capsys.readouterr().out
    assert metrics["val"] is None
    assert "no validation rows" in metrics["notes"][0]


@pytest.mark.parametrize(("model", "graphs"), [("gkat", False), ("gkat", True), ("paper", False)])
def test_a_models_settings_train_it_again(model, graphs):
    data = ring(12, torch.arange(12) % 2)
    if graphs:
        data = [ring(size, torch.tensor([size + 0.5])) for size in range(4, 14)]
    first = fit(data, model=model, settings={"layers": 1})
    first.settings["layers"] = 5
    assert (first.settings["layers"], first.settings["epochs"]) == (1, 2)
    again = gkat.fit(data, model=model, settings=first.settings, progress=False)
    assert again.predict(data).equals(first.predict(data))


def test_graphs_are_tuned_over_the_real_search_space(capfd):
    pytest.importorskip("optuna")
    graphs = [ring(size, torch.tensor([size + 0.5])) for size in range(4, 14)]
    tuned = gkat.tune(graphs, trials=3, epochs=1, progress=False)
    assert capfd.readouterr() == ("", "")
    assert gkat.fit(graphs, settings=tuned.settings, progress=False).metrics == tuned.metrics
    with pytest.raises(gkat.InputError, match="resume needs out"):
        gkat.tune(graphs, resume=True)
