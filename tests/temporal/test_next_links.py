"""Links in time."""

import numpy as np
import polars as pl
import pytest
import torch

import gkat
from tests.temporal import shop

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
EDGES = shop.messages()


@pytest.fixture(scope="module")
def model():
    return gkat.fit(gkat.read(edges=EDGES, task="links", split_by="time"), **shop.QUICK)


def test_it_beats_remembering_who_has_met(model):
    metrics = model.metrics
    assert metrics["test"]["ap"] > metrics["baselines"]["edge_bank"]["test"]["ap"] + 0.03
    low, high = metrics["test"]["intervals"]["ap"]
    assert 0.7 < low < metrics["test"]["ap"] < high


def test_repeats_decide_which_task_it_is():
    def level(edges, **options):
        return gkat.read(edges=edges, task="links", **options).schema.target.level

    once = EDGES.unique(["source", "target"], maintain_order=True)
    assert level(EDGES, split_by="time") == level(once, edge_time="time") == "interaction"
    assert level(once, split_by="time") == level(EDGES, split_by="time", repeats=False) == "link"
    with pytest.raises(gkat.InputError, match="--repeats needs"):
        level(EDGES, repeats=True)


def test_top_lists_the_current_friend(model):
    table = model.predict(EDGES, top=3)
    assert table.columns == ["source", "target", "rank", "link_prob"]
    assert table["rank"].to_list() == [1, 2, 3] * 30
    friends = EDGES[-120:].group_by("source").agg(pl.col("target").mode().sort().first())
    assert len(friends.join(table, on=["source", "target"])) > 0.7 * len(friends)
    again = model.predict(EDGES, pairs=table.select("source", "target"))
    np.testing.assert_allclose(again["link_prob"], table["link_prob"], atol=1e-5)


def test_pairs_with_times_get_the_answers_of_training(model, tmp_path):
    model.save(tmp_path / "run")
    stored = pl.read_csv(tmp_path / "run" / "predictions.csv")
    again = gkat.load(tmp_path / "run").predict(EDGES, pairs=stored[:, :3])
    np.testing.assert_allclose(again["link_prob"], stored["link_prob"], atol=1e-5)


def test_evaluate_scores_the_links_since_validation(model):
    scores = model.evaluate(EDGES)
    assert scores["rows"] == model.metrics["test"]["rows"]
    assert scores["ap"] == pytest.approx(model.metrics["test"]["ap"], abs=0.05)
    with pytest.raises(gkat.InputError, match="leave out --pairs"):
        model.evaluate(EDGES, pairs=EDGES)
    with pytest.raises(gkat.InputError, match="no link is later"):
        model.evaluate(EDGES[:300])


def test_the_users_split_is_kept():
    edges = EDGES.with_columns(split=pl.Series(["train"] * 500 + ["val"] * 150 + ["test"] * 50))
    data = gkat.read(edges=edges, task="links", edge_time="time")
    assert np.bincount(data.split).tolist() == [1000, 300, 100]


def test_temporal_data_is_read():
    ends = (EDGES[side].str.slice(1).cast(int).to_torch() for side in ("source", "target"))
    events = pytest.importorskip("torch_geometric.data").TemporalData(
        *ends, t=EDGES["time"].dt.epoch("s").to_torch(), msg=torch.ones(len(EDGES), 2).cumsum(0) % 7
    )
    model = gkat.fit(events, model="trees", progress=False)
    assert model.metrics["test"]["ap"] > 0.8
    assert model.predict(events, pairs=[(0, 1)]).shape == (1, 3)
