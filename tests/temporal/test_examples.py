"""Training and predicting with `--examples`, as a user does."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

import gkat
from tests.stored.case import command, counting_steps
from tests.temporal import shop

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FRAMES = shop.tables()
QUICK = "--epochs 2 --set rounds=20 --set forest=5 --set passes=1"


@pytest.fixture(scope="module")
def model():
    return gkat.fit(shop.read(FRAMES, target="big", label_delay="3d"), **shop.QUICK)


def test_the_commands_give_a_row_for_each_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    flags = shop.files(FRAMES)
    assert command(*f"train {flags} --target big --label-delay 3d {QUICK} --out run".split()) == 0
    assert command(*f"predict run {flags} --out again.csv".split()) == 0
    assert Path("again.csv").read_text() == Path("run/predictions.csv").read_text()
    table, asked = pl.read_csv("again.csv"), pl.read_csv("examples.csv")
    assert table.columns == ["user_id", "time", "big_pred", "big_prob_no", "big_prob_yes"]
    assert table[:, :2].equals(asked[:, :2])
    assert pl.read_csv("run/split.csv").drop("split").equals(asked)

    assert command(*f"evaluate run {flags} --out scores.json".split()) == 0
    scores = json.loads(Path("scores.json").read_text())
    assert (
        scores["rows"]
        == pl.read_csv("run/split.csv")["split"]
        .is_in(["train", "val"])
        .not_()
        .fill_null(True)
        .sum()
    )
    capsys.readouterr()
    assert command(*f"predict run {flags.partition(' --examples')[0]} --out x.csv".split()) != 0
    assert "Pass --examples FILE" in capsys.readouterr().err


@pytest.mark.parametrize("family", ["trees", "gkat"])
def test_each_family_learns_from_the_age_and_size_of_events(family):
    data = shop.read(shop.tables(1, users=150, orders=2500, examples=1500), target="big")
    settings = {"forest": 0} if family == "trees" else {"passes": 1, "epochs": 6}
    metrics = gkat.fit(data, model=family, settings=settings, progress=False).metrics
    assert metrics["test"]["auc"] > 0.9
    assert metrics["baselines"]["features"]["test"]["auc"] < 0.7


def test_an_answer_does_not_depend_on_the_other_examples_or_any_order(model):
    data = shop.read(FRAMES)
    whole, some = model.predict(data), FRAMES["examples"][::-7].drop("big")
    shuffled = {k: v.sample(fraction=1, shuffle=True, seed=0) for k, v in FRAMES.items()}
    found = model.predict(shop.read(shuffled), examples=some)
    np.testing.assert_allclose(found["big_prob_yes"], whole["big_prob_yes"][::-7], atol=1e-5)


def test_stored_labels_are_inputs_unless_they_are_declined(model, tmp_path):
    model.save(tmp_path / "run")
    loaded, data = gkat.load(tmp_path / "run"), shop.read(FRAMES)
    assert loaded.embed(data).equals(model.embed(data))
    assert not loaded.embed(data, known_labels="none").equals(model.embed(data))


def test_the_parts_leave_room_for_the_delay(model):
    split = pl.read_csv(model._run.split, try_parse_dates=True)
    first, last = (dict(split.group_by("split").agg(f("time")).rows()) for f in (pl.min, pl.max))
    assert (first["val"] - last["train"]).days >= 3
    assert (first["test"] - last["val"]).days >= 3


def test_several_targets_an_input_of_the_examples_and_plain_numbers_as_times():
    def in_hours(frame):
        return frame.with_columns(pl.col(pl.Datetime, pl.Date).dt.epoch("s") // 3600 - 473_000)

    frames = {name: in_hours(FRAMES[name]) for name in ("orders", "examples")}
    offer = np.random.default_rng(0).normal(size=len(frames["examples"]))
    frames["examples"] = frames["examples"].with_columns(
        offer=offer, spend=3 * offer + offer**2 / 9
    )
    data = shop.read(frames, target=["big", "spend"], inputs="offer", label_delay=48)
    model = gkat.fit(data, model="trees", progress=False, settings={"forest": 0}, ensemble=2)
    assert model.metrics["test"]["targets"]["spend"]["r2"] > 0.8
    assert {"spend_low", "big_set", "big_std"} < set(model.predict(data, interval=0.8).columns)


def test_folds_init_and_a_search(tmp_path):
    data, quick = shop.read(FRAMES, target="big", label_delay="1d"), shop.QUICK | {"epochs": 1}
    first = gkat.fit(data, folds=2, out=tmp_path / "run", **quick)
    assert len(first.metrics["folds"]["each"]) == 2
    later = gkat.fit(
        shop.read(shop.tables(2), target="big", label_delay="1d"), init=tmp_path / "run", **quick
    )
    assert later._run.encoder.tables == first._run.encoder.tables
    assert len(pl.read_csv(gkat.tune(data, trials=2, **quick)._run.trials)) >= 2


def test_a_stopped_run_resumes_to_the_same_model(tmp_path):
    data = shop.read(FRAMES, target="big")
    options = {"model": "gkat", "epochs": 3, "settings": {"passes": 1}, "progress": False}
    with counting_steps(8), pytest.raises(KeyboardInterrupt):
        gkat.fit(data, out=tmp_path / "run", **options)
    other = shop.read(FRAMES | {"orders": FRAMES["orders"][1:]}, target="big")
    with pytest.raises(gkat.InputError, match="tables"):
        gkat.fit(other, out=tmp_path / "run", resume=True, **options)
    resumed = gkat.fit(data, out=tmp_path / "run", resume=True, **options)
    assert resumed.predict(data).equals(gkat.fit(data, **options).predict(data))


def test_hetero_data_with_times_reads_like_its_tables():
    hetero = pytest.importorskip("torch_geometric.data").HeteroData()
    orders, asked = (
        FRAMES[name].with_columns(
            pl.col("^.*_id$").str.slice(1).cast(int), pl.col("time").dt.epoch("s")
        )
        for name in ("orders", "examples")
    )
    hetero["user"].num_nodes, hetero["item"].x = 40, torch.eye(8)
    bought = hetero["user", "buys", "item"]
    bought.edge_index = torch.tensor(orders["user_id", "item_id"].to_numpy().T.copy())
    bought.time, bought.edge_attr = orders["time"].to_torch(), orders["amount"].to_torch()[:, None]
    model = gkat.fit(hetero, examples=asked, target="big", model="trees", progress=False)
    assert model.metrics["test"]["auc"] > 0.85
    assert model.predict(hetero, examples=asked[:5, :2])[:, :2].equals(
        asked[:5, :2].cast({"user_id": str})
    )


def test_models_and_data_of_other_kinds_are_told_apart(model):
    users = FRAMES["users"].with_columns(old=pl.col("age") > 50)
    plain = gkat.read(nodes=[users, FRAMES["items"]], edges=FRAMES["orders"], target="old")
    with pytest.raises(gkat.InputError, match="Pass --examples"):
        model.predict(plain)
    with pytest.raises(gkat.InputError, match="knows nothing of time"):
        gkat.fit(plain, model="trees", progress=False).predict(shop.read(FRAMES))
    with pytest.raises(gkat.InputError, match="data in time"):
        model.serve(shop.read(FRAMES))
    with pytest.raises(gkat.InputError, match="does not predict for data in time"):
        gkat.fit(shop.read(FRAMES, target="big"), model="paper")
