"""split.csv, `evaluate`, `--threshold`, `--folds`, `--init` and patterns, as a user meets them."""

import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sklearn

import gkat
from gkat.data import TEST, TRAIN, UNUSED, VAL, Encoder
from gkat.data.fold_splits import fold_splits
from tests.decisions.bank import QUICK, Bank
from tests.stored.case import command, counting_steps, flags

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SETTINGS = QUICK | {"layers": 1, "attention": 0, "label_attention": True}
TREES = {"model": "trees", "settings": {"rounds": 15, "forest": 0}, "progress": False}


def noisy(size, seed=0):
    """One label in seven is wrong."""
    bank = Bank.of(size, seed)
    wrong = pl.Series(np.random.default_rng(seed).random(size) < 1 / 7)
    status = pl.when(wrong).then(pl.col("status").replace({"fraud": "honest", "honest": "fraud"}))
    accounts = bank.nodes["accounts"].with_columns(status=status.otherwise("status"))
    return replace(bank, nodes=bank.nodes | {"accounts": accounts})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    run, options = tmp_path_factory.mktemp("bank") / "run", {"epochs": 2, "progress": False}
    gkat.fit(
        noisy(300).read(target="status"),
        settings=SETTINGS,
        threshold="recall=0.8",
        out=run,
        **options,
    )
    return run


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_split_csv_gives_the_stated_scores_and_the_decision(run):
    split, table = (pl.read_csv(run / name) for name in ("split.csv", "predictions.csv"))
    assert split.columns == ["id", "split", "status", "node table"] and split["id"].equals(
        table["id"]
    )
    assert split["split"].is_null().equals(split["status"].is_null())
    for part in ("val", "test"):
        scores, rows = gkat.load(run).metrics[part]["targets"]["status"], split["split"] == part
        fraud, own = split.filter(rows)["status"] == "fraud", table.filter(rows)
        assert scores["pr_auc"] == pytest.approx(
            sklearn.average_precision_score(fraud, own["status_prob_fraud"])
        )
        decision, flagged = scores["decision"], own["status_pred"] == "fraud"
        assert flagged.equals(own["status_prob_fraud"] >= decision["threshold"])
        wanted = sklearn.precision_score(fraud, flagged), sklearn.recall_score(fraud, flagged)
        assert (decision["precision"], decision["recall"]) == pytest.approx(wanted)
        assert part == "test" or decision["recall"] >= 0.8
        assert scores["by_class"][0]["recall"] == pytest.approx(
            sklearn.recall_score(fraud, own["status_prob_fraud"] > 0.5)
        )
    page = (run / "report.html").read_text()
    assert (
        f"{decision['threshold']:.4g}" in page
        and "Precision at k" in page
        and "accounts.age" in page
    )


def test_predict_keeps_the_threshold_and_adds_columns_only_when_asked(run):
    files, stored = noisy(300).write(), pl.read_csv(run / "predictions.csv")
    assert command("predict", run, *files, "--out", "a.csv") == 0
    assert pl.read_csv("a.csv")["status_pred"].equals(stored["status_pred"])
    assert (
        command("predict", run, *files, "--out", "b.csv", "--interval", 0.9, "--threshold", 0) == 0
    )
    table, split = pl.read_csv("b.csv"), pl.read_csv(run / "split.csv")
    assert table.columns == [*stored.columns[:-1], "status_set", "node table"]
    assert set(table["status_pred"]) == {"fraud", None} and table["status_set"].is_null().equals(
        split["status"].is_null()
    )
    tested = table.hstack(split["split", "status"]).filter(split="test")
    covered = tested["status_set"].str.split("|").list.contains(tested["status"]).mean()
    assert covered == pytest.approx(
        gkat.load(run).metrics["test"]["targets"]["status"]["conformal"]["coverage"]
    )


def test_explain_gives_the_effects_of_python_or_only_the_weights(run, capsys):
    words = ["explain", run, *(bank := noisy(300)).write(), "--node", "a8", "--json", "--out"]
    assert command(*words, "effects.svg") == 0
    found = json.loads(capsys.readouterr().out)
    assert found["effects"] == gkat.load(run).effects(bank.read(), "a8").to_dicts()
    assert found["unit"] == "log-odds of 'fraud'" and found["comparable"]
    assert command(*words, "weights.svg", "--attention") == 0
    weights = json.loads(capsys.readouterr().out)
    assert "effects" not in weights and weights["nodes"] == found["nodes"]


def test_a_split_csv_of_the_users_stays(run):
    Path("split.csv").write_text("mine")
    with pytest.warns(UserWarning, match=r"own is gkat-split\.csv"):
        gkat.load(run).save(".")
    gkat.load(".").save("copy")
    assert Path("split.csv").read_text() == "mine"
    assert Path("copy/split.csv").read_bytes() == (run / "split.csv").read_bytes()


def test_evaluate_leaves_out_the_rows_that_were_learnt_from(run, capsys):
    assert command("evaluate", run, *noisy(300).write(), "--json", "--out", "scores.json") == 0
    found, tested = json.loads(capsys.readouterr().out), gkat.load(run).metrics["test"]
    assert found == json.loads(Path("scores.json").read_text()) and not found["warnings"]
    assert (found["rows"], found["auc"]) == pytest.approx((tested["rows"], tested["auc"]))
    assert found["intervals"]["auc"] == pytest.approx(tested["intervals"]["auc"])
    assert "Left out 240 labelled rows that the model trained or validated on." in found["notes"]


def test_evaluate_scores_all_of_another_graph_and_names_what_has_drifted(run, capsys):
    bank = noisy(300, seed=1)  # Its ids are the same.
    bank = replace(
        bank,
        nodes=bank.nodes | {"accounts": bank.nodes["accounts"].with_columns(pl.col("age") + 25)},
    )
    found = gkat.load(run).evaluate(bank.read())
    table = gkat.load(run).predict(bank.read()).head(300)
    wanted = sklearn.roc_auc_score(
        bank.nodes["accounts"]["status"] == "fraud", table["status_prob_fraud"]
    )
    assert (found["rows"], found["auc"]) == pytest.approx((300, wanted))
    assert (
        found["drift"]["accounts.age"] == pytest.approx(25 / 62, abs=0.07)
        and len(found["warnings"]) == 1
    )
    assert command("evaluate", run, *bank.write()) == 0
    assert (
        "Warning Column 'accounts.age' has drifted: it is higher than in training"
        in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("change", "more", "message"),
    [
        (lambda own: own.drop("status"), [], "lacks the target 'status'"),
        (lambda own: own.with_columns(status=None), [], "has a label to score"),
        (lambda own: own, ["--pairs", "pays.csv"], "--pairs needs a model"),
        (lambda own: own, ["--out", "accounts.csv", "--overwrite"], "never written over"),
    ],
)
def test_evaluate_names_what_it_lacks(run, capsys, change, more, message):
    bank = noisy(60)
    files = replace(bank, nodes=bank.nodes | {"accounts": change(bank.nodes["accounts"])}).write()
    assert command("evaluate", run, *files, *more) == 2 and message in capsys.readouterr().err


def test_graph_objects_and_edges_are_evaluated_too():
    graphs = [nx.gnp_random_graph(6, 0.2 + i % 2 / 2, seed=i) for i in range(60)]
    for graph in graphs:
        graph.graph["y"] = graph.number_of_edges() + 0.5
    model, truth = gkat.fit(graphs[:40], **TREES), [own.graph["y"] for own in graphs[40:]]
    assert model.evaluate(graphs[40:])["mae"] == pytest.approx(
        sklearn.mean_absolute_error(truth, model.predict(graphs[40:])["y_pred"])
    )
    edges = Bank.of(60).edges["pays"].drop("weight")
    model = gkat.fit(gkat.read(edges=edges, target="amount"), **TREES)
    assert model.evaluate(edges)["rmse"] == pytest.approx(model.metrics["test"]["rmse"])


def test_links_are_evaluated_on_new_pairs_and_take_a_threshold():
    links = np.random.default_rng(0).permutation(
        nx.planted_partition_graph(6, 12, 0.6, 0.01, seed=0).edges
    )
    old, new = pl.DataFrame(links[30:], ["source", "target"]), [*links[:31].tolist(), [1, "who"]]
    model = gkat.fit(old, task="links", threshold="f1", **TREES)
    with pytest.warns(UserWarning, match="Left out 2 pairs"):
        found = model.evaluate(old, pairs=new)
    assert (
        found["rows"] == 30
        and found["intervals"]["auc"][0] > 0.7 > found["baselines"]["popularity"]["auc"]
    )
    table, decision = model.predict(old, pairs=new[:30]), found["targets"]["link"]["decision"]
    assert table["link_pred"].mean() == pytest.approx(decision["recall"])
    for call, message in ((model.evaluate, "--pairs FILE"), (model.serve, "one graph's nodes")):
        with pytest.raises(gkat.InputError, match=message):
            call(old)


@pytest.mark.parametrize("by", [None, "group:shop", "time:day", "own"])
def test_folds_test_each_row_once_and_keep_groups_and_times_apart(by):
    rng, size = np.random.default_rng(0), 120
    nodes = pl.DataFrame(
        {
            "id": range(size),
            "y": np.arange(size) % 6 == 0,
            "shop": rng.integers(15, size=size),
            "day": rng.integers(30, size=size),
        }
    )
    nodes = (
        nodes.with_columns(split=np.resize(["train", "train", "val", "test", "train"], size))
        if by == "own"
        else nodes
    )
    edges = pl.DataFrame({"source": [0], "target": [1]})
    data = gkat.read(nodes=nodes, edges=edges, target="y", split_by=by if by != "own" else None)
    splits = np.array(
        fold_splits(data, split := Encoder.fit(data, 0)[1], nodes["y"].to_numpy(), 4, 0)
    )
    assert all({TRAIN, VAL, TEST} <= set(own) for own in splits)
    if by == "time:day":
        for own in splits:
            days = [nodes["day"].filter(own == part) for part in (TRAIN, VAL, TEST, UNUSED)]
            assert all(a.max() < (b.min() or 99) for a, b in pairwise(days))
        assert (splits == TEST).sum(axis=0).max() == 1
    else:
        assert ((splits == TEST).sum(axis=0) == ((split != TEST) | (by != "own"))).all()
    if by == "group:shop":
        assert (
            nodes.with_columns(list(map(pl.Series, "abcd", splits)))
            .group_by("shop")
            .n_unique()[list("abcd")]
            .max()
            .row(0)
            == (1,) * 4
        )
    if by is None:
        assert [nodes["y"].filter(own == TEST).sum() for own in splits] == [5] * 4
    with pytest.raises(gkat.InputError, match="--folds 120 needs 122"):
        fold_splits(data, split, np.zeros(size), 120, 0)


def test_cross_validation_is_reported_beside_the_same_model(capsys):
    bank = noisy(90)
    words = [
        *bank.write(),
        "--target",
        "stat*",
        *flags({k: TREES[k] for k in ("model", "settings")}),
    ]
    assert command("train", *words, "--out", "plain") == 0
    assert command("train", *words, "--out", "run", "--folds", 3) == 0
    assert "Folds, 90 rows" in capsys.readouterr().out
    assert Path("run/predictions.csv").read_bytes() == Path("plain/predictions.csv").read_bytes()
    table = pl.read_csv("run/folds.csv").hstack(bank.nodes["accounts"]["status"].to_frame())
    assert table["id"].equals(bank.nodes["accounts"]["id"])
    each = [
        sklearn.roc_auc_score(own["status"] == "fraud", own["status_prob_fraud"])
        for own in table.sort("fold").partition_by("fold")
    ]
    metrics = gkat.load("run").metrics
    assert [own["auc"] for own in metrics["folds"]["each"]] == pytest.approx(each)
    low, high = metrics["folds"]["intervals"]["auc"]
    assert low < metrics["folds"]["auc"] == pytest.approx(np.mean(each)) and np.mean(each) < high
    assert metrics["baselines"]["constant"]["folds"]["difference"]["auc"] == pytest.approx(
        [low - 0.5, high - 0.5]
    )
    assert "the mean of 3 folds" in Path("run/report.html").read_text()
    assert command("train", *words, "--out", "run", "--resume") == 2
    assert 'folds was "3"' in capsys.readouterr().err


def test_init_goes_on_from_the_weights_and_tests_on_nothing_that_they_saw(run):
    bank = noisy(300)
    still = {"epochs": 1, "settings": {"lr": 1e-9, "rounds": 5}, "progress": False}
    renamed = gkat.read(
        nodes={f"new_{n}": t for n, t in bank.nodes.items()}, edges=bank.edges, target="status"
    )
    model = gkat.fit(renamed, init=run, seed=1, out="next", **still)
    assert np.allclose(
        *(own.embed(bank.read())[:, 1:] for own in (model, gkat.load(run))), atol=1e-5
    )
    before, after = (pl.read_csv(own / "split.csv")["split"] for own in (run, Path("next")))
    assert set(after.filter(before == "train")) == {"train"} and (after == "test").any()
    assert model.metrics["test"]["targets"]["status"]["decision"]["goal"] == "recall=0.8"


def test_init_gives_other_targets_a_new_head():
    pytest.importorskip("rdkit")
    smiles = [f"{a}C{'C' * n}{b}" for a in "ONC" for b in ("C", "Cl", "O") for n in range(3)]
    table = pl.DataFrame({"smiles": smiles, "size": [len(own) + 0.5 for own in smiles]})
    table = table.with_columns(**{f"NR-{a}": pl.col("smiles").str.contains(a) for a in "NO"})
    small = {"model": "gkat", "epochs": 1, "progress": False}
    first = gkat.fit(
        table, target="size", settings={"channels": 8, "layers": 1}, out="first", **small
    )
    model = gkat.fit(table, target="nr-*", init="first", settings={"lr": 1e-9}, **small)
    assert list(model.metrics["test"]["targets"]) == ["NR-N", "NR-O"]
    assert [command("explain", "first", "--node", "OCF", "--target", n) for n in ("size", "x")] == [
        0,
        2,
    ]
    assert np.allclose(first.embed(table)[:, 1:], model.embed(table)[:, 1:], atol=1e-5)
    assert (
        Path("first/report.html").read_text().count('<svg class="molecule"')
        == first.metrics["test"]["rows"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"init": "nowhere"}, "does not exist"),
        (
            {"init": True, "settings": {"channels": 16}},
            "another shape. Leave out any of 'channels'",
        ),
        ({"init": True, "model": "trees"}, "Pass --model gkat"),
        ({"init": True, "ignore": "age"}, "'accounts.age'"),
        ({"threshold": "robbery:0.5"}, "needs one of the classes 'fraud', 'honest'"),
        ({"threshold": 0.5, "target": "age"}, "needs a target of classes"),
        ({"folds": 1}, "folds must be a whole number from 2"),
        ({"target": "fraud*"}, r"no column 'fraud\*'"),
    ],
)
def test_a_bad_option_is_refused_before_any_training(run, options, message):
    options = options | ({"init": run} if options.get("init") is True else {})
    reading = {"target": options.pop("target", "status"), "ignore": options.pop("ignore", ())}
    with counting_steps() as steps, pytest.raises(gkat.InputError, match=message):
        gkat.fit(noisy(120).read(**reading), progress=False, **options)
    assert not steps


def test_the_column_that_decides_ranks_first_and_a_useless_graph_is_said_to_be():
    rng = np.random.default_rng(0)
    nodes = pl.DataFrame(rng.normal(size=(400, 30)).round(3)).with_columns(
        id=np.arange(400), y=pl.col("column_17") * 2
    )
    edges = pl.DataFrame(rng.integers(400, size=(900, 2)), ["source", "target"])
    noise = pl.col("y") + rng.normal(size=400)
    model = gkat.fit(
        gkat.read(nodes=nodes.with_columns(noise), edges=edges, target="y"), out="run", **TREES
    )
    found = model.metrics["importance"]
    assert found["columns"][0]["name"] == "column_17"
    assert found["columns"][0]["intervals"]["rise"][0] > 0.5
    assert len(found["columns"]) + found["unranked"] == 31  # with the count of repeated edges
    assert abs(found["graph"]["rise"]) < 0.05
    assert "The graph helps" not in Path("run/report.html").read_text()


def test_a_graph_that_decides_is_said_to(run):
    assert gkat.load(run).metrics["importance"]["graph"]["intervals"]["rise"][0] > 0
    assert "<b>The graph helps.</b>" in (run / "report.html").read_text()
