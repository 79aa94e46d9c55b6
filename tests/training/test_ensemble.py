import networkx as nx
import numpy as np
import polars as pl

import gkat
from gkat.data import Target
from gkat.training import loop
from gkat.training.ensemble import predict_together
from gkat.training.table import prediction_table
from tests.datasets import from_arrays


def test_an_ensemble_gives_the_mean_and_spread_of_its_members(tmp_path, monkeypatch):
    graph = nx.karate_club_graph()
    nx.set_node_attributes(graph, {node: 100 * node + 0.5 for node in graph}, "size")
    options = {"target": ["club", "size"], "epochs": 2, "progress": False}
    model, single = gkat.fit(graph, ensemble=3, **options), gkat.fit(graph, **options)
    model.save(tmp_path / "run")
    alone, said, predict = single.predict(graph), [], loop.predict
    monkeypatch.setattr(loop, "predict", lambda *args: said.append(predict(*args)) or said[-1])
    table = gkat.load(tmp_path / "run").predict(graph)

    assert table.write_csv() == (tmp_path / "run/predictions.csv").read_text()
    assert [name for name in table.columns if name not in alone] == ["club_std", "size_std"]
    clubs, sizes = map(np.stack, zip(*said, strict=True))
    assert len({size.tobytes() for size in sizes}) == len(model.metrics["members"]) == 3
    np.testing.assert_array_equal(sizes[0], alone["size_pred"])
    np.testing.assert_allclose(table["size_pred"], sizes.mean(axis=0))
    np.testing.assert_allclose(table["size_std"], sizes.std(axis=0))
    np.testing.assert_allclose(table["club_prob_Officer"], clubs[..., 1].mean(axis=0), rtol=1e-5)
    assert model.metrics["baselines"] == single.metrics["baselines"]  # the same split


def test_the_spread_of_classes_is_that_of_the_class_which_the_mean_predicts(monkeypatch):
    monkeypatch.setattr(loop, "predict", lambda said, *args: [np.array([said])])
    _, spreads = predict_together([[0.5, 0.4, 0.1], [0.0, 0.6, 0.4]], None, [], None)
    np.testing.assert_allclose(spreads, [[0.1]])


def test_an_unreadable_row_keeps_its_place_and_has_no_prediction():
    ids, unreadable = pl.Series("id", ["a", "b", "c"]), np.array([False, True, False])
    data = from_arrays(
        0, np.zeros((2, 0), np.int64), ids, batch=np.zeros(0, np.int64), unreadable=unreadable
    )
    predictions, spreads = [np.eye(2)[[0, 0, 1]], np.arange(3.0)], [np.ones(3), np.ones(3)]
    table = prediction_table(
        data, predictions, spreads, [Target("c", ["x", "y"]), Target("n", None)]
    )
    assert table.rows() == [
        ("a", "x", 1, 0, 1, 0, 1),
        ("b", *[None] * 6),
        ("c", "y", 0, 1, 1, 2, 1),
    ]
