import networkx as nx
import numpy as np
import polars as pl
import pytest

import gkat
from gkat.models.trees.committee import Committee
from tests.builders import many_graphs, one_graph

SIZE = 600
RING = pl.DataFrame(list(nx.circulant_graph(SIZE, [1, 2]).edges), ["from", "to"], orient="row")
RNG = np.random.default_rng(0)


def fit(data, **options):
    return gkat.fit(data, model="trees", progress=False, **options)


def on_ring(edges=RING, **columns):
    return gkat.read(nodes=pl.DataFrame({"id": range(SIZE), **columns}), edges=edges, target="y")


def test_labels_are_inputs_and_it_still_predicts_without_them():
    x, wave = RNG.normal(size=SIZE), np.sin(np.arange(SIZE) / 10)
    data = on_ring(x=x, y=x + 2 * wave)
    model = fit(data)
    assert model.metrics["test"]["r2"] > 0.9
    assert fit(data, settings={"label_inputs": False}).metrics["test"]["r2"] < 0.7
    blind = model.predict(data, known_labels="none")["y_pred"]
    assert np.corrcoef(blind, x)[0, 1] > 0.75


def test_noise_is_not_learnt_from_the_labels_of_its_neighbours():
    model = fit(on_ring(x=RNG.normal(size=SIZE), y=RNG.normal(size=SIZE)))
    assert abs(model.metrics["test"]["r2"]) < 0.1


def test_it_finds_the_largest_amount_on_a_node_s_edges():
    edges = RING.with_columns(amount=RNG.random(len(RING)))
    both = pl.concat(edges.select(id=end, amount="amount") for end in ("from", "to"))
    largest = both.group_by("id").max().sort("id")["amount"]
    assert fit(on_ring(edges, y=largest > 0.85)).metrics["test"]["accuracy"] > 0.95


def test_categories_beyond_the_most_frequent_are_told_apart():
    shop, size = np.arange(3000) % 500, 3000
    nodes = {"id": range(size), "shop": [f"s{i}" for i in shop], "y": RNG.normal(size=500)[shop]}
    data = gkat.read(nodes=pl.DataFrame(nodes), edges=RING[:1], target="y")
    assert fit(data).metrics["test"]["r2"] > 0.85


def test_a_large_table_is_sampled_and_a_rare_class_spared(monkeypatch):
    lessons, learn = [], Committee.fit
    monkeypatch.setattr(Committee, "fit", lambda *args: lessons.append(args[1]) or learn(*args))
    y = np.arange(SIZE) % 30 == 0
    fit(on_ring(x=y + RNG.normal(0, 0.1, SIZE), y=y), settings={"tree_rows": 100})
    lesson = lessons[0]
    assert 70 < len(lesson.y) < 140 and lesson.y.sum() == 12
    assert np.average(lesson.y, weights=lesson.weight) == pytest.approx(1 / 30, rel=0.3)


@pytest.mark.parametrize("data", [one_graph, many_graphs])
def test_it_is_stored_without_pickle_and_takes_graphs_without_edges(data, tmp_path, recwarn):
    model = fit(data(), out=tmp_path / "run", epochs=2)
    assert not recwarn.list
    assert any("has no epochs" in note for note in model.metrics["notes"])
    assert "#learning" not in (tmp_path / "run/report.html").read_text("utf-8")
    loaded = gkat.load(tmp_path / "run")
    assert loaded.predict(data()).write_csv() == (tmp_path / "run/predictions.csv").read_text()
    assert {path.suffix for path in (tmp_path / "run").iterdir()} <= {
        ".json",
        ".csv",
        ".html",
        ".safetensors",
    }
    bare = data()
    for graph in bare if isinstance(bare, list) else [bare]:
        graph.clear_edges()
    assert loaded.predict(bare, known_labels="none")["y_prob_1"].is_finite().all()


def test_molecules_are_described_whatever_their_spelling():
    pytest.importorskip("rdkit")
    smiles = ["C" * n + tail for n in range(1, 21) for tail in ("O", "N", "c1ccccc1", "Cl")]
    table = pl.DataFrame({"smiles": smiles, "y": [len(s) + 0.5 * ("O" in s) for s in smiles]})
    model = fit(table, target="y")
    assert model.metrics["test"]["r2"] > 0.9
    with pytest.warns(UserWarning, match="does not parse"):
        new = model.predict(pl.DataFrame({"smiles": ["CCO", "OCC", "C(", "[U]", "C" * 200]}))
    assert new["y_pred"][0] == new["y_pred"][1]
    assert new["y_pred"].is_finite().to_list() == [True, True, None, True, True]


def test_many_classes_get_a_forest_which_is_what_tuning_varies():
    pytest.importorskip("optuna")
    data = on_ring(x=RNG.normal(size=SIZE), y=[f"c{i // 40}" for i in range(SIZE)])
    model = gkat.tune(data, model="trees", trials=2, settings={"forest": 10}, progress=False)
    errors = pl.read_csv(model._run.trials)["val_error"]
    assert model.settings["rounds"] == 0 and errors.n_unique() == 2
    assert model.metrics["test"]["accuracy"] > 0.9


def test_label_inputs_is_checked_for_the_trees_too():
    assert not fit(one_graph(), settings={"label_inputs": np.False_}).settings["tree_labels"]
    with pytest.raises(gkat.InputError, match="true or false"):
        fit(one_graph(), settings={"label_inputs": "no"})


def test_no_trees_at_all_are_refused():
    with pytest.raises(gkat.InputError, match="there are no trees"):
        fit(one_graph(), settings={"rounds": 0, "forest": 0})
