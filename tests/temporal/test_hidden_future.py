"""Ordinary schemas where a careless reading shows an example its future, or the wrong node."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import gkat
from gkat.data import Encoder
from gkat.tasks import ExampleTask
from tests.temporal import shop
from tests.typed_graphs import hetero

USERS = pl.DataFrame({"user_id": ["a", "b", "c"], "age": [20, 30, 40]})
ASKED = pl.DataFrame({"user_id": ["a", "b", "c"], "time": "2024-01-05 09:00", "y": [0, 1, 0]})
PAID = pl.DataFrame({"user_id": ["a", "b"], "time": ["2024-01-04 10:00", "2024-01-03 10:00"]})


def read(nodes=None, edges=None, examples=ASKED, **options):
    nodes = {"users": USERS} | (nodes or {})
    return gkat.read(nodes=nodes, edges=edges or {"paid": PAID}, examples=examples, **options)


def spec(data, name):
    return next(own.spec for own in data.examples.tables if own.spec.name == name)


def seen(data):
    """How many earlier events each example has."""
    return ExampleTask.of(data, Encoder.fit(data, 0)[0]).sizes.tolist()


def says(data, words):
    return any(words in note for note in data.notes)


def test_a_node_table_of_events_is_dated():
    orders = {"order_id": [1, 2], "user_id": "c", "order_date": ["2024-01-02", "2024-02-01"]}
    assert seen(read({"orders": pl.DataFrame(orders)}, target="y")) == [1, 1, 1]
    undated = read({"orders": pl.DataFrame(orders).drop("order_date")}, target="y")
    assert says(undated, "name that with --node-time")


@pytest.mark.parametrize(
    ("cells", "day"),
    [([0, 1_706_745_600, None], "2024-02-01"), ([None, "2024-02", None], "2024-02-29")],
)
def test_a_further_time_is_a_date_however_it_is_written(cells, day):
    data = read({"users": USERS.with_columns(closed_at=pl.Series(cells))}, target="y")
    column = data.examples.tables[0].columns["users.closed_at"]
    assert column.dt.strftime("%Y-%m-%d").to_list() == [None, day, None]


def test_a_day_among_moments_is_known_once_it_has_ended():
    days = pl.DataFrame({"user_id": ["a", "c"], "time": ["2024-01-05", "2024-01-04"]})
    assert seen(read(edges={"paid": pl.concat([PAID, days])}, target="y")) == [1, 1, 1]


@pytest.mark.parametrize(
    ("asked", "paid", "refused"),
    [
        ("2024-01-05", "2024-01-05T08:00+09:00", True),
        ("2024-01-05T20:00-08:00", "2024-01-05", True),
        ("2024-01-05", "2024-01-05T08:00-05:00", False),
        ("2024-01-05", "2024-01-05T00:00+00:00", False),
        ("2024-01-05T23:00+09:00", "2024-01-05", False),
    ],
)
def test_a_day_beside_a_zone_shows_nothing_of_that_day(asked, paid, refused):
    edges = {"paid": PAID.with_columns(time=pl.lit(paid))}
    given = {"edges": edges, "examples": ASKED.with_columns(time=pl.lit(asked)), "target": "y"}
    if refused:
        with pytest.raises(gkat.InputError, match="unknown when that day begins"):
            read(**given)
    else:
        assert seen(read(**given)) == [0, 0, 0]


def test_an_event_is_not_dated_by_its_node():
    paid = PAID.rename({"time": "paid_on"}).with_columns(account_opened=pl.lit("2020-01-01"))
    with pytest.raises(gkat.InputError, match="may say when a row came"):
        read(edges={"paid": paid}, target="y")


def test_a_time_of_day_beside_the_date_counts():
    asked = ASKED.with_columns(date=pl.lit("2024-01-04"), time=pl.lit("11:00"))
    assert seen(read(examples=asked, target="y")) == [1, 1, 0]


def test_the_examples_may_number_themselves():
    assert read(examples=ASKED.with_row_index("id"), target="y").ids.name == "user_id"


def test_nodes_without_a_table_are_known_by_their_ids():
    edges = {"sent": PAID.select("time", sender="user_id", receiver=pl.lit("c")), "paid": PAID}
    assert seen(gkat.read(edges=edges, examples=ASKED, target="y")) == [2, 2, 2]


def test_a_table_that_nothing_joins_is_named():
    lines = pl.DataFrame({"order_id": [1, 1, 2], "time": "2024-01-01"})
    assert says(read(edges={"paid": PAID, "lines": lines}, target="y"), "No key joins")


def test_types_and_relations_may_have_any_name():
    edges = {("target", "prev_hit", "target"): [[0], [1]], ("drug", "binds", "target"): [[0], [2]]}
    data = hetero({"drug": {"num_nodes": 3}, "target": {"num_nodes": 3}}, edges)
    asked = ASKED.select("time", "y", target_id=pl.int_range(3))
    assert seen(gkat.read(data, examples=asked, target="y")) == [1, 1, 1]


def test_another_relation_of_links_has_its_own_times():
    sent, opened = (shop.messages(seed, count=60) for seed in (0, 1))
    edges = {"sent": sent, "opened": opened.rename({"time": "read_at"})}
    data = gkat.read(edges=edges, task="links", relation="sent", edge_time="time")
    assert spec(data, "opened").time == "read_at"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_of_one_moment_takes_only_its_own_tables(tmp_path):
    frames = shop.tables(orders=100, examples=60)
    moment = pl.lit(shop.START + timedelta(shop.DAYS))
    frames["examples"] = frames["examples"].unique("user_id").with_columns(time=moment)
    model = gkat.fit(shop.read(frames, target="big"), out=tmp_path / "run", **shop.QUICK)
    assert np.isfinite(model.metrics["test"]["accuracy"])
    nodes, edges = ({name: frames[name] for name in own} for own in (shop.NODES, shop.EDGES))
    more = edges | {"refunds": frames["orders"]}
    with pytest.raises(gkat.InputError, match="knows no table 'refunds'"):
        model.predict(gkat.read(nodes=nodes, edges=more, examples=frames["examples"]))
    with pytest.raises(gkat.InputError, match=r"--init read .* and this one reads .*--label-delay"):
        gkat.fit(shop.read(frames, target="big", label_delay="1d"), init=tmp_path / "run")
