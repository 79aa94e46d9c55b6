"""Under a split by time, nothing later than a part's own rows reaches its score."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import gkat
from gkat.data import TEST, TRAIN, VAL, Encoder
from tests.noting import noted

SMALL = {"layers": 1, "channels": 8, "epochs": 3, "passes": 2, "smoothing": 0, "attention": 1}
SMALL |= {"dropout": 0.1, "structure": 3}  # so that there is one candidate
ROWS, ENDS = 50, {"val": 39, "test": 49}


def day(number):
    return str(date(2020, 1, 1) + timedelta(int(number)))


def coin_flips(dated=True):
    """A chain of accounts. Each positive one is sent to collections 45 days after it opened."""
    y = np.random.default_rng(0).integers(2, size=200)
    rows = [(f"n{i}", day(i), int(y[i])) for i in range(200)] + [("collections", day(0), None)]
    links = [(f"n{i}", f"n{i - 1}", day(i)) for i in range(1, 200)]
    links += [(f"n{i}", "collections", day(i + 45) if dated else None) for i in np.flatnonzero(y)]
    nodes = pl.DataFrame(rows, ["id", "opened", "y"], orient="row")
    return nodes, pl.DataFrame(links, ["source", "target", "date"], orient="row")


def by_opening(nodes, edges):
    return gkat.read(nodes=nodes, edges=edges, target="y", split_by="opened")


@pytest.mark.parametrize("dated", [True, False])
def test_coin_flips_are_not_predicted_from_edges_that_follow_them(dated, tmp_path):
    nodes, edges = coin_flips(dated)
    options = SMALL | {"epochs": 20, "passes": 5}
    model = gkat.fit(by_opening(nodes, edges), settings=options, progress=False, out=tmp_path)
    listed, y = pl.read_csv(tmp_path / "predictions.csv")["y_prob_1"], nodes["y"]
    for part, rows in {"val": slice(120, 160), "test": slice(160, 200)}.items():
        assert model.metrics[part]["auc"] < 0.75
        assert model.metrics[part]["auc"] == pytest.approx(roc_auc_score(y[rows], listed[rows]))
    notes = " ".join(model.metrics["notes"])
    assert "78 of 80 held-out rows" in notes and "can still give the label away" in notes
    assert (f"has {y.sum()} undated edges" in notes) != dated
    if dated:  # The model has learnt the leak, so it is the scoring that keeps it out.
        later = model.predict(by_opening(nodes, edges))["y_prob_1"]
        assert roc_auc_score(y[160:200], later[160:200]) > 0.95


def test_undated_edges_count_once_they_have_a_table_of_their_own():
    nodes, edges = coin_flips(dated=False)
    undated = edges.filter(pl.col("date").is_null()).drop("date")
    data = by_opening(nodes, {"chain": edges.drop_nulls(), "sent": undated})
    assert f"each of its {undated.height} undated edges" in " ".join(data.notes)
    assert data.as_of(np.arange(120)).num_edges == 119 + nodes["y"][:120].sum()


def history(seed, after):
    """The same nodes and edges up to the step `after`, and from then on those of `seed`."""

    def draw(rng):
        steps, size = np.arange(ROWS + 5), ROWS + 5
        nodes = {"id": steps, "step": steps, "x": rng.normal(size=size) * rng.integers(1, 9)}
        nodes |= {"kind": rng.choice(list("abcde")[: rng.integers(2, 6)], size)}
        y = [int(v) for v in rng.permutation(np.arange(ROWS) % 2)] + [None] * 5
        ends = rng.integers(size, size=(2, 400))
        edges = {"source": ends[0], "target": ends[1], "weight": rng.random(400)}
        edges |= {"fee": rng.random(400), "step": ends.max(0) + rng.integers(20, size=400)}
        return pl.DataFrame(nodes | {"y": y}), pl.DataFrame(edges)

    old, new = (draw(np.random.default_rng(own)) for own in (0, seed))
    early = pl.col("step") <= after
    nodes, edges = (
        pl.concat([a.filter(early), b.filter(~early)]) for a, b in zip(old, new, strict=True)
    )
    return gkat.read(nodes=nodes, edges=edges, target="y", split_by="step")


WAYS = {
    "an ensemble": {"settings": SMALL, "ensemble": 2},
    "out of core": {"settings": SMALL | {"batch_nodes": 30, "fanout": 4}, "memory": "1MB"},
    "attention to all": {"settings": SMALL, "kernel": "complete"},
}


@cache
def scored(way, seed, after, part):
    """The part's rows of predictions.csv, and the scores of the model and the baselines."""
    model = gkat.fit(history(seed, after), progress=False, **WAYS[way])
    rows = pl.read_csv(model._run.predictions)[ENDS[part] - 9 : ENDS[part] + 1].rows()
    return [rows, *(own[part] for own in (model.metrics, *model.metrics["baselines"].values()))]


@settings(max_examples=4)
@given(st.sampled_from(list(WAYS)), st.integers(1, 1000), st.sampled_from(list(ENDS)))
@example("an ensemble", 1, "val")
@example("out of core", 1, "val")
@example("attention to all", 1, "val")
def test_later_edges_and_nodes_do_not_move_a_score(way, seed, part):
    assert scored(way, seed, ENDS[part], part) == scored(way, 0, 0, part)


def test_edges_and_nodes_within_a_period_do_move_its_score():
    assert scored("an ensemble", 1, 45, "test") != scored("an ensemble", 0, 0, "test")


def test_a_column_takes_its_type_from_all_rows_and_its_scale_from_the_early_ones():
    columns = {"size": [1.0, 3.0] * 3 + [1e3] * 4, "new": [None] * 8 + [1.5, 2.5]}
    columns |= {"beds": ["1", "2"] * 4 + ["4+"] * 2, "y": [0, 0, 1] * 3 + [1]}
    nodes = pl.DataFrame({"id": range(10), "step": range(10), **columns})
    edges, matrix = pl.DataFrame({"source": [0], "target": [1]}), nodes["size"].to_numpy()[:, None]
    data = gkat.read(nodes=nodes, edges=edges, features=matrix, target="y", split_by="step")
    (encoder, split), notes = noted(Encoder.fit, data, 0)
    assert split.tolist() == [TRAIN] * 6 + [VAL] * 2 + [TEST] * 2
    beds, size = encoder.node_columns
    assert (beds.values, size.mean, encoder.matrix.mean) == (["1", "2", "4+"], 2, [2])
    assert any("'new' is left out" in note for note in notes)


def test_later_graphs_do_not_move_the_validation_score():
    pytest.importorskip("rdkit")

    def scored(late):
        smiles = ["C" * (1 + i % 7) + "ON"[i % 2] for i in range(24)] + [late] * 6
        table = {"smiles": smiles, "year": range(1990, 2020), "y": np.arange(30) % 7 + 0.5}
        table["dose"] = [*np.arange(24) % 5, *[len(late)] * 6]
        data = gkat.read(pl.DataFrame(table), target="y", inputs="dose", split_by="year")
        metrics = gkat.fit(data, settings={"layers": 1, "epochs": 2}, progress=False).metrics
        return [own["val"] for own in (metrics, *metrics["baselines"].values())]

    assert scored("CC") == scored("c1ccccc1CCCCCCCCCCBr")


def test_later_edges_within_many_graphs_are_hidden():
    graphs = coin_flips()[0][:200].rename({"id": "graph"})
    first = graphs.select("graph", source=pl.lit("a"), target=pl.lit("b"), date="opened")
    after = graphs.filter(y=1).select(
        "graph", source=pl.lit("b"), target=pl.lit("c"), date=pl.lit(day(600))
    )
    nodes = graphs.select("graph").join(pl.DataFrame({"id": list("abc")}), how="cross")
    tables = {"graphs": graphs, "nodes": nodes, "edges": pl.concat([first, after])}
    options = {"settings": {"layers": 1, "channels": 8, "epochs": 8}, "progress": False}
    timed, drawn = (
        gkat.fit(gkat.read(**tables, target="y", split_by=by), **options).metrics
        for by in ("opened", None)
    )
    assert timed["val"]["auc"] < 0.75 and timed["test"]["auc"] < 0.75 < drawn["test"]["auc"]
    assert "Training sees the 120 of" in " ".join(timed["notes"])


@pytest.mark.parametrize("delay", [0, 400])
def test_a_column_of_later_dates_is_named(delay):
    nodes, edges = coin_flips()
    closed = pl.Series([day(i + delay * (y or 0) - i % 3) for i, y in enumerate(nodes["y"])])
    closed[200] = day(0)
    _, notes = noted(Encoder.fit, by_opening(nodes.with_columns(closed=closed), edges), 0)
    assert any("'closed' holds dates after the training period" in n for n in notes) == (delay > 0)
