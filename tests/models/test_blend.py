import numpy as np
import polars as pl
import pytest
import torch

import gkat
from gkat.data import Target
from gkat.models.gkat import GKATEstimator
from gkat.models.mixing import PRIOR_ROWS, choose_weights
from gkat.tasks import objectives_of
from tests.builders import many_graphs, one_graph

(NUMBER,) = objectives_of([Target("y", None, 0.0, 1.0)])


@pytest.mark.parametrize("rows", [0, 4, 40, 4000])
def test_the_weights_are_the_best_shrunk_towards_equal(rows):
    first, second = torch.randn(2, rows, 1, generator=torch.Generator().manual_seed(0))
    y = (0.9 * first + 0.1 * second)[:, 0].double().numpy()
    wanted = (0.9 * rows + 0.5 * PRIOR_ROWS) / (rows + PRIOR_ROWS)
    np.testing.assert_allclose(
        choose_weights(NUMBER, [first, second], y), [wanted, 1 - wanted], atol=1e-3
    )


@pytest.mark.parametrize("data", [one_graph, many_graphs])
def test_the_default_is_the_weighted_mean_of_the_two_models_alone(data, capsys):
    options = {"epochs": 2, "settings": {"layers": 1}}
    blend, network = gkat.fit(data(), **options), gkat.fit(data(), model="gkat", **options)
    trees = gkat.fit(data(), model="trees", progress=False)
    assert "The model is a blend of" in capsys.readouterr().out
    members, mean = blend.metrics["blend"], 0
    for name, alone in ("gkat", network), ("trees", trees):
        for part in ("val", "test"):
            own = members[name][part]["targets"]["y"]
            assert (
                own.pop("difference") and own.items() <= alone.metrics[part]["targets"]["y"].items()
            )
        mean += members[name]["weights"]["y"] * alone.predict(data())["y_prob_1"]
    np.testing.assert_allclose(blend.predict(data())["y_prob_1"], mean, atol=1e-6)
    assert blend.metrics["history"] == network.metrics["history"]
    assert blend.settings == network.settings | trees.settings
    assert blend.embed(data()).equals(network.embed(data()))
    assert blend.explain(data(), 3).equals(network.explain(data(), 3))


def test_the_network_predicts_once_for_the_weights_and_all_scores(monkeypatch):
    calls, outputs = [], GKATEstimator.outputs
    monkeypatch.setattr(GKATEstimator, "outputs", lambda *args: calls.append(1) or outputs(*args))
    monkeypatch.setattr("gkat.runs.fit.worth", lambda *_: None)
    gkat.fit(many_graphs(), epochs=1, progress=False)
    assert len(calls) == 1


def test_without_label_inputs_neither_member_takes_any(tmp_path):
    gkat.fit(one_graph(), epochs=1, settings={"label_inputs": False}, out=tmp_path, progress=False)
    assert not (tmp_path / "known_labels.json").exists()


def test_a_changed_setting_of_the_trees_is_not_resumed(tmp_path):
    options = {"epochs": 1, "out": tmp_path, "resume": True, "progress": False}
    gkat.fit(many_graphs(), settings={"leaves": 4}, **options)
    with pytest.raises(gkat.InputError, match="leaves was 4 and is 5"):
        gkat.fit(many_graphs(), settings={"leaves": 5}, **options)
    with pytest.raises(gkat.InputError, match='--model was "auto" and is not set'):
        gkat.fit(many_graphs(), model="gkat", **options)


def test_both_members_learn_a_heavy_tail_on_one_scale():
    x = np.random.default_rng(0).normal(size=300)
    table = pl.DataFrame({"x": x, "y": np.exp(3 * x)})
    model = gkat.fit(
        table,
        knn="x",
        target="y",
        epochs=1,
        settings={"target_transform": "log", "layers": 1},
        progress=False,
    )
    assert model.settings["target_transform"] == "log"
    predicted = model.predict(table)["y_pred"]
    assert np.corrcoef(np.log(predicted.clip(1e-9)), x)[0, 1] > 0.95
