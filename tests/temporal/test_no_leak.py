"""Nothing from an example's time on moves its prediction."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gkat
from tests.temporal import shop

FRAMES, DELAY = shop.tables(), timedelta(days=7)
TIMES = {"users": "joined", "orders": "time", "logins": "time"}


def with_another_future(frames, cut, seed):
    """From `cut` on, a third of the rows are deleted, the rest are changed, and more are added,
    some at that very moment. A label belongs to the future until it is known."""
    rng, out = np.random.default_rng(seed), dict(frames)
    new = frames["users"].sample(3, seed=seed)
    new = new.with_columns(user_id="a" + pl.col("user_id"), joined=cut, age=500)
    renewed = pl.col("renewed")
    moved = pl.when(renewed < cut).then(renewed).when(pl.Series(rng.random(43) < 0.5)).then(cut)
    age = pl.when(pl.col("joined") < cut).then("age").otherwise(pl.col("age") + 9)
    out["users"] = pl.concat([new, frames["users"]], how="vertical_relaxed").with_columns(
        renewed=moved, age=age
    )
    for name in shop.EDGES:
        past, future = (frames[name].filter((pl.col("time") < cut) == own) for own in (True, False))
        added = frames[name].sample(40, seed=seed).with_columns(time=cut)
        future = pl.concat([future.sample(fraction=0.67, seed=seed), added])
        users = out["users"]["user_id"].sample(len(future), with_replacement=True, seed=seed)
        changes = {"amount": pl.col("amount") * 1000, "channel": pl.lit("phone")}
        changes = changes if name == "orders" else {"device_id": pl.col("device_id") + "0"}
        future = future.with_columns(user_id=users, **changes)
        out[name] = pl.concat([future, past]).sample(fraction=1, shuffle=True, seed=seed)
    flipped = pl.col("big").replace({"yes": "no", "no": "yes"})
    known = pl.col("time") + DELAY < cut
    out["examples"] = frames["examples"].with_columns(pl.when(known).then("big").otherwise(flipped))
    return out


@pytest.fixture(scope="module")
def model():
    """It has every summary, so that none can leak unnoticed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gkat.models.temporal.selection._SIZES", (10**6,))
        return gkat.fit(shop.read(FRAMES, target="big", label_delay=DELAY), **shop.QUICK)


def answers(model, frames):
    """The network's states too, since a blend may give it little weight."""
    data = shop.read(frames, target="big")
    each = model.predict(data, "all")["big_prob_yes"], model.embed(data, known_labels="all")[:, 2:]
    return np.column_stack(each)


@pytest.fixture(scope="module")
def before(model):
    return answers(model, FRAMES)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=8)
@given(day=st.integers(15, 90), seed=st.integers(0, 999))
def test_a_prediction_ignores_all_that_is_later(model, before, day, seed):
    cut = shop.START + timedelta(days=day)
    after = answers(model, with_another_future(FRAMES, cut, seed))
    earlier = (FRAMES["examples"]["time"] <= cut.date()).to_numpy()
    np.testing.assert_allclose(after[earlier], before[earlier], atol=1e-5)
    assert np.abs(after - before)[~earlier].max() > 0.01


def test_training_ignores_all_that_is_later_than_validation():
    times = FRAMES["examples"]["time"]
    parts = (times > times.quantile(0.5)).cast(int) + (times > times.quantile(0.8)).cast(int)
    split = parts.replace_strict({0: "train", 1: "val", 2: "test"}).alias("split")
    frames = FRAMES | {"examples": FRAMES["examples"].with_columns(split)}
    cut = shop.START + (times.filter(parts == 1).max() - shop.START.date())
    other = with_another_future(frames, cut + DELAY + timedelta(days=1), 0)["examples"]
    changed = with_another_future(frames, cut, 0) | {"examples": other}
    one, two = (
        gkat.fit(shop.read(own, target="big", label_delay=DELAY), **shop.QUICK)
        for own in (frames, changed)
    )
    assert one.metrics["test"]["auc"] != two.metrics["test"]["auc"]
    data = shop.read(frames)
    assert one.predict(data, "none").equals(two.predict(data, "none"))


def test_scalers_are_fitted_on_the_training_period(model):
    trained = pl.read_csv(model._run.split, try_parse_dates=True).filter(split="train")
    orders = FRAMES["orders"].filter(pl.col("time") < trained["time"].max())
    columns = (own for table in model._run.encoder.tables for own in table.columns)
    amount = next(own for own in columns if own.name == "orders.amount")
    assert amount.centre == orders["amount"].median() != FRAMES["orders"]["amount"].median()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_label_counts_once_its_delay_has_passed(model):
    def answer(label, days):
        rows = [("u1", shop.START + timedelta(days=d), y) for d, y in ((200, label), (days, None))]
        examples = pl.DataFrame(rows, ["user_id", "time", "big"], orient="row")
        return answers(model, FRAMES | {"examples": examples})[1]

    np.testing.assert_allclose(answer("yes", 207), answer("no", 207), atol=1e-6)
    assert np.abs(answer("yes", 207.01) - answer("no", 207.01)).max() > 1e-3


def test_the_next_link_is_predicted_from_earlier_ones_only():
    edges = shop.messages()
    model = gkat.fit(gkat.read(edges=edges, task="links", edge_time="time"), **shop.QUICK)
    pairs, cut = edges[400:420].with_columns(time=edges["time"][400]), 400
    other = pl.concat([edges[:cut], edges[cut:].with_columns(pl.col("target").shuffle(0))])
    one, two, three = (
        model.predict(own, pairs=pairs)["link_prob"] for own in (edges, other, edges[cut - 50 :])
    )
    np.testing.assert_allclose(one, two, atol=1e-6)
    assert (one - three).abs().max() > 0.01
