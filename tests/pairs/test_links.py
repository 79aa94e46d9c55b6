import json

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
from torch_geometric.data import Data

import gkat
from tests.pairs.graphs import QUICK, TREES, communities, frame, group, tastes
from tests.stored.case import command

EDGES = communities()
pytestmark = pytest.mark.filterwarnings("ignore:The graph already links")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    EDGES.write_csv(folder / "edges.csv")
    gkat.fit(folder / "edges.csv", task="links", out=folder / "run", **QUICK)
    return folder


@pytest.fixture(scope="module")
def model(run):
    return gkat.load(run / "run")


def test_a_run_has_every_score_for_the_blend_and_the_baselines(run, model):
    metrics = model.metrics
    rivals = "common_neighbours", "resource_allocation", "personalised_pagerank", "popularity"
    assert (tuple(metrics["baselines"]), list(metrics["blend"])) == (rivals, ["gkat", "trees"])
    for own in (metrics, *metrics["baselines"].values(), *metrics["blend"].values()):
        assert all(0 <= own["test"][k] <= 1 for k in ("ap", "mrr", "hard_mrr", "ndcg@20"))
    assert metrics["test"]["auc"] > 0.9 > metrics["baselines"]["popularity"]["test"]["auc"]
    held_out = pl.read_csv(run / "run" / "predictions.csv")
    assert held_out.columns == ["source", "target", "link_prob", "link", "split"]
    assert held_out["link"].mean() == metrics["negative_share"] == 0.5
    page = (run / "run" / "report.html").read_text()
    assert "MRR among hard negatives" in page and "half of all pairs are links" in page


def test_the_best_links_are_new_and_in_order(model):
    top = model.predict(EDGES, top=3)
    assert top.columns == ["source", "target", "rank", "link_prob"]
    assert top["rank"].to_list() == [1, 2, 3] * 80
    assert (np.diff(top["link_prob"].to_numpy().reshape(80, 3)) <= 0).all()
    twin = nx.Graph(EDGES.rows())
    assert not any(a == b or twin.has_edge(a, b) for a, b in top["source", "target"].rows())
    best = top.filter(rank=1)
    assert (group(best["source"]) == group(best["target"])).mean() > 0.85
    for pairs in (top["source", "target"], top["target", "source"].rows()):
        found = model.predict(EDGES, pairs=pairs)["link_prob"]
        np.testing.assert_allclose(found, top["link_prob"], atol=1e-5)


def test_a_node_gets_all_its_non_links_if_they_are_few(model):
    with pytest.warns(UserWarning, match="80 of 80 nodes have fewer than 100"):
        assert len(model.predict(EDGES, top=100)) == 80 * 79 - 2 * len(EDGES)


def test_a_known_link_is_scored_as_if_it_were_unknown(model):
    with pytest.warns(UserWarning, match="already links 1 of 1 pair"):
        known = model.predict(EDGES, pairs=EDGES[:1])
    assert known.equals(model.predict(EDGES[1:], pairs=EDGES[:1]))


def test_the_order_of_the_rows_does_not_count(model):
    shuffled = EDGES.sample(fraction=1, shuffle=True, seed=0).select(
        source="target", target="source"
    )
    again = gkat.fit(shuffled, task="links", **QUICK)
    assert again.metrics["test"] == model.metrics["test"]


def test_the_commands_write_pairs_in_order_and_explain_one(run, model, capsys, monkeypatch):
    monkeypatch.chdir(run)
    (run / "pairs.csv").write_text("n9;n1\nn3;n70\nn9;n1\n")
    assert command("predict", "run", "edges.csv", "--pairs", "pairs.csv", "--out", "p.csv") == 0
    assert "half of all pairs are links" in capsys.readouterr().out
    found = pl.read_csv("p.csv")
    assert found["source", "target"].rows() == [("n9", "n1"), ("n3", "n70"), ("n9", "n1")]
    assert found["link_prob"][0] == found["link_prob"][2] > 0.5 > found["link_prob"][1]
    assert command(
        "predict", "run", "edges.csv", "--pairs", "p.csv", "--out", "p.csv", "--overwrite"
    )

    capsys.readouterr()
    assert command("explain", "run", "edges.csv", "--pair", "n9", "n1", "--json") == 0
    record, twin = json.loads(capsys.readouterr().out), nx.Graph(EDGES.rows())
    assert record["prediction"]["link_prob"] == pytest.approx(found["link_prob"][0], abs=1e-5)
    assert sum(node["weight"] for node in record["nodes"]) == pytest.approx(1)
    for node in record["nodes"]:
        path = node["path"].split(" – ")
        assert (path[0], path[-1], len(path) - 1) == ("n9", "n1", node["hops"])
        assert node["node"] in path and nx.is_path(twin, path)
    assert (run / record["picture"]).read_bytes().startswith(b"\x89PNG")


def test_embeddings_keep_a_group_together(model):
    table = model.embed(EDGES)
    place = table.drop("id").to_numpy()[:, 8:]
    nearest = np.argsort(((place[:, None] - place) ** 2).sum(2))[:, 1]
    assert (group(table["id"]) == group(table["id"].gather(nearest))).mean() > 0.9


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"pairs": [("n1", "n2"), ("n1", "zed")]}, "row 2: the graph has no node 'zed'"),
        ({"pairs": [("n1", "n1")]}, "names 'n1' twice"),
        ({"pairs": ["n1", "n2"]}, "list of pairs"),
        ({}, "takes one of --top"),
        ({"top": 0}, "from 1 to 1,000"),
    ],
)
def test_a_bad_question_is_named(model, asked, message):
    with pytest.raises(gkat.InputError, match=message):
        model.predict(EDGES, **asked)


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        (EDGES[:6], {}, "has 6 links, too few"),
        (frame(np.argwhere(np.tri(12, k=-1))), {}, "too full to give negatives"),
        (EDGES, {"relation": "likes"}, "no relation 'likes': the graph has 'edges'"),
        (EDGES.with_columns(stars=3), {"target": "stars"}, "whether the pair is a link"),
        (EDGES, {"model": "paper"}, "does not predict for pairs"),
        (EDGES, {"settings": {"layers": 3}}, "layers does not apply to pairs"),
        (EDGES, {"kernel": "diffusion"}, "its own walk kernel"),
        ([nx.path_graph(20)] * 2, {}, "within one graph"),
    ],
)
def test_what_cannot_be_learnt_is_named(edges, options, message):
    with pytest.raises(gkat.InputError, match=message):
        gkat.fit(edges, task="links", progress=False, **options)


def test_users_get_items_though_both_are_numbered_alike():
    ratings = tastes().with_columns(rating=pl.int_range(pl.len()) % 5, timestamp=7)
    model = gkat.fit(ratings, task="links", **TREES)
    top = model.predict(ratings, top=1)
    assert top["source"].to_list() == ratings["user"].unique(maintain_order=True).to_list()
    assert (group(top["source"], 5) == group(top["target"], 5)).mean() > 0.85
    assert top.join(ratings, left_on=["source", "target"], right_on=["user", "item"]).is_empty()
    assert model.metrics["baselines"]["resource_allocation"]["test"]["auc"] > 0.8
    turned = pl.DataFrame({"item_id": [3], "user_id": [1]})
    assert model.predict(ratings, pairs=turned).equals(
        model.predict(ratings, pairs=[("user:1", 3)])
    )
    with pytest.raises(gkat.InputError, match="no target of the model's links is called '50'"):
        model.predict(ratings, pairs=[(1, 50)])


def test_direction_is_learnt():
    """Within a group, edges run from lower numbers to higher ones."""
    data = gkat.read(edges=communities(90, 3, 0.5), directed=True, task="links")
    pairs = [(f"n{i}", f"n{i + 45}") for i in range(45)]
    found = gkat.fit(data, **TREES).predict(data, pairs=pairs + [pair[::-1] for pair in pairs])
    assert np.greater(*np.split(found["link_prob"].to_numpy(), 2)).mean() > 0.9


def test_weights_are_used():
    """Light edges are noise, and drown the groups unless they are told apart."""
    noise = communities(inside=0, across=0.3, seed=1).with_columns(
        weight=0.01, split=pl.lit("train")
    )
    parts = np.resize(["train", "train", "train", "val", "train", "test"], len(EDGES))
    edges = pl.concat([EDGES.with_columns(weight=9.0, split=parts), noise])
    scores = [
        gkat.fit(edges, task="links", ignore=ignore, **TREES).metrics["baselines"]
        for ignore in ((), "weight")
    ]
    weighted, plain = (own["personalised_pagerank"]["test"]["auc"] for own in scores)
    assert weighted > plain + 0.2


def test_features_link_a_node_that_has_no_edge():
    index = np.array([[int(id[1:]) for id in pair] for pair in communities(inside=0.25).rows()])
    x = torch.eye(8)[torch.arange(88) % 8]
    data = Data(x=x, edge_index=torch.tensor(index.T))
    top = gkat.fit(data, task="links", **TREES).predict(data, top=1)[80:]
    assert (top["source"] % 8 == top["target"] % 8).all() and len(top) == 8


@pytest.mark.parametrize("as_column", [False, True])
def test_one_relation_is_predicted_from_the_others(as_column):
    """Friends are scattered among colleagues."""
    works = communities(inside=0.15, across=0.1, seed=1)
    tables = {"friends": works[::3], "colleagues": works}
    if as_column:
        tables = pl.concat(own.with_columns(relation=pl.lit(n)) for n, own in tables.items())
    else:
        with pytest.raises(gkat.InputError, match=r"'friends', 'colleagues'.*--relation"):
            gkat.read(edges=tables, task="links")
    with pytest.raises(gkat.InputError, match="no relation 'foes': the graph has 'friends'"):
        gkat.read(edges=tables, task="links", relation="foes")
    model = gkat.fit(gkat.read(edges=tables, task="links", relation="Friends"), **TREES)
    best = model.predict(gkat.read(edges=tables), top=1)["source", "target"].rows()
    assert np.mean([nx.Graph(works.rows()).has_edge(*pair) for pair in best]) > 0.9
    assert not any(nx.Graph(works[::3].rows()).has_edge(*pair) for pair in best)


def test_the_users_split_and_non_links_are_the_ones_scored(tmp_path):
    others = communities(inside=0, across=0.05, seed=1).join(EDGES, EDGES.columns, "anti")
    rows = pl.concat([EDGES.with_columns(label=1), others.with_columns(label=0)])
    files = [tmp_path / f"{part}.csv" for part in ("train", "valid", "test")]
    for part, file in zip((rows[::2], rows[1::4], rows[3::4]), files, strict=True):
        part.write_csv(file)
    model = gkat.fit(gkat.read(edges=files, task="links"), out=tmp_path / "run", **TREES)
    scored = pl.read_csv(tmp_path / "run" / "predictions.csv").filter(split="test")
    assert set(scored["source", "target", "link"].rows()) == set(rows[3::4].rows())
    assert model.metrics["test"]["own_non_links"]
    assert model.predict(rows, top=2).equals(model.predict(EDGES, top=2))


def test_an_archive_of_held_out_links_is_read(tmp_path):
    pairs = np.argwhere(np.tri(8, k=-1))
    np.savez(tmp_path / "a.npz", train=pairs[:20], test=pairs[20:23], test_neg=pairs[23:])
    data = gkat.read(tmp_path / "a.npz", task="links")
    assert (data.num_edges, data.split.tolist()) == (23, [0] * 20 + [2] * 8)


def test_a_tuned_ensemble_has_a_spread():
    model = gkat.tune(EDGES, task="links", trials=2, ensemble=2, **QUICK)
    assert model.predict(EDGES, top=1)["link_std"].max() > 0


@pytest.mark.parametrize("typed", [False, True])
def test_two_sets_are_found_though_rows_name_them_in_either_order(typed):
    picked = np.argwhere(np.random.default_rng(0).random((60, 40)) < 0.3)
    edges = frame(picked, prefixes="ui")
    nodes = {name: edges.select(id=pl.col(name).unique().sort()) for name in edges.columns}
    edges = pl.concat([edges, edges.select(source="target", target="source")])
    data = nx.Graph(edges.rows())
    if typed:
        nodes["source"] = nodes["source"].with_columns(age=1)
        data = gkat.read(edges=edges, nodes=nodes)
    model = gkat.fit(data, task="links", **TREES)
    top = model.predict(data, top=2)
    assert model.metrics["test"]["auc"] < 0.62 and top["rank"].to_list() == [1, 2] * 100
    assert (top["source"].str.head(1) != top["target"].str.head(1)).all()
    turned = model.predict(data, pairs=top["target", "source"].rows())
    np.testing.assert_allclose(turned["link_prob"], top["link_prob"], atol=1e-5)


def test_non_links_in_other_forms_are_no_edges(tmp_path):
    others = communities(inside=0, across=0.05, seed=1).join(EDGES, EDGES.columns, "anti")
    rows = pl.concat([EDGES.with_columns(label=1), others.with_columns(label=0)])
    rows.write_csv(tmp_path / "bare.csv", include_header=False)
    files = {"train_pos": EDGES[::2], "test_pos": EDGES[1::2], "test_neg": others}
    for name, table in files.items():
        table.write_csv(tmp_path / f"{name}.csv")
    for edges in (tmp_path / "bare.csv", [tmp_path / f"{name}.csv" for name in files]):
        data = gkat.read(edges=edges, task="links")
        assert (data.num_edges, data.num_rows) == (len(EDGES), len(rows))
    assert (data.split == 2).sum() == len(rows) - len(EDGES[::2])
    with pytest.raises(gkat.InputError, match=r"holds '-1'.*--ignore label"):
        gkat.read(edges=rows.with_columns(label=2 * pl.col("label") - 1), task="links")
    stray = rows.with_columns(rows["label"].cast(str).scatter(3, "about 1"))
    with pytest.raises(gkat.InputError, match="row 4: column 'label' holds 'about 1'"):
        gkat.read(edges=stray, task="links")
    scores = gkat.fit(rows[: len(EDGES) + 10], task="links", **TREES).metrics["test"]
    assert scores["non_links"] == scores["rows"] and not scores["own_non_links"]


def test_a_relation_that_mirrors_the_links_is_left_out():
    tables = {"knows": EDGES, "rev_knows": EDGES.select(source="target", target="source")}
    data = gkat.read(edges=tables, task="links", relation="knows", directed=True)
    assert data.num_edges == len(EDGES) and "'rev_knows' repeats the links" in data.notes[-1]
