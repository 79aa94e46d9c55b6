import networkx as nx
import numpy as np

import gkat
from gkat.models import Predictor


def test_an_ensemble_gives_the_mean_and_spread_of_its_members(tmp_path, monkeypatch):
    graph = nx.karate_club_graph()
    nx.set_node_attributes(graph, {node: 100 * node + 0.5 for node in graph}, "size")
    options = {"target": ["club", "size"], "epochs": 2, "progress": False}
    model, single = gkat.fit(graph, ensemble=3, **options), gkat.fit(graph, **options)
    model.save(tmp_path / "run")
    alone, said, predict = single.predict(graph), [], Predictor.predict
    monkeypatch.setattr(Predictor, "predict", lambda *args: said.append(predict(*args)) or said[-1])
    table = gkat.load(tmp_path / "run").predict(graph)

    assert table.write_csv() == (tmp_path / "run/predictions.csv").read_text()
    assert [name for name in table.columns if name not in alone] == ["club_std", "size_std"]
    clubs, sizes = map(np.stack, zip(*said, strict=True))
    assert len({size.tobytes() for size in sizes}) == len(model.metrics["members"]) == 3
    np.testing.assert_array_equal(sizes[0], alone["size_pred"])
    np.testing.assert_allclose(table["size_pred"], sizes.mean(axis=0))
    np.testing.assert_allclose(table["size_std"], sizes.std(axis=0))
    np.testing.assert_allclose(table["club_prob_Officer"], clubs[..., 1].mean(axis=0), rtol=1e-5)
    for name, own in model.metrics["baselines"].items():  # the same split
        assert own["test"]["intervals"] == single.metrics["baselines"][name]["test"]["intervals"]
