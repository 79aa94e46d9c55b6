"""Tables in time: their roles, their times, and what is said about faults."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import gkat
from gkat.data import Encoder
from gkat.tasks import ExampleTask
from tests.temporal import shop

FRAMES = shop.tables(orders=60, examples=30)
ORDERS, EXAMPLES = FRAMES["orders"], FRAMES["examples"]


def read(**changes):
    options = {name: changes.pop(name) for name in list(changes) if name not in FRAMES}
    return shop.read(FRAMES | changes, **{"target": "big"} | options)


def table(data, name):
    return next(own for own in data.examples.tables if own.spec.name == name)


def with_cell(frame, column, value, row=2):
    return frame.with_columns(frame[column].cast(str).scatter(row, value))


def test_roles_are_inferred_and_events_stay_events():
    data = read(orders=pl.concat([ORDERS, ORDERS]))
    names = [own.spec.name for own in data.examples.tables]
    found = {
        own.spec.name: (own.spec.time, [names[key.table] for key in own.spec.keys], own.spec.inputs)
        for own in data.examples.tables
    }
    assert found == {
        "users": ("joined", [], ["age", "renewed"]),
        "items": (None, [], ["colour"]),
        "device": (None, [], []),
        "orders": ("time", ["users", "items"], ["amount", "channel"]),
        "logins": ("time", ["users", "device"], []),
    }
    assert len(table(data, "orders")) == 120


@pytest.mark.parametrize(
    "spelled",
    [
        pl.col("time").dt.epoch("s"),
        pl.col("time").dt.epoch("ms"),
        pl.col("time").dt.strftime("%d.%m.%Y %H:%M:%S"),
        pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S"),
    ],
)
def test_one_moment_is_one_time_however_it_is_written(spelled):
    found = table(read(orders=ORDERS.with_columns(spelled)), "orders").time
    assert np.array_equal(found, table(read(), "orders").time)


def test_zones_are_converted():
    def zoned(frame, zone):
        moments = pl.col(pl.Datetime).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        return frame.with_columns(moments.dt.strftime("%Y-%m-%dT%H:%M:%S%:z"))

    zones = {"users": "UTC", "orders": "Europe/Berlin", "logins": "Asia/Tokyo"}
    frames = {name: zoned(FRAMES[name], zone) for name, zone in zones.items()}
    data = read(**frames, examples=zoned(EXAMPLES.cast({"time": pl.Datetime}), "Asia/Tokyo"))
    assert np.array_equal(table(data, "orders").time, table(read(), "orders").time)


def test_an_event_with_only_a_day_is_known_once_that_day_has_ended():
    orders = pl.DataFrame({"user_id": "u0", "date": ["2024-01-05", "2024-01-06"], "amount": [1, 2]})
    times = ["2024-01-05 23:00", "2024-01-06 00:00", "2024-01-06 12:00", "2024-01-07 00:00"]
    examples = pl.DataFrame({"user_id": "u0", "time": times, "big": [0, 1, 0, 1]})
    data = shop.read({"orders": orders, "examples": examples}, target="big")
    task = ExampleTask.of(data, Encoder.fit(data, 0)[0])
    assert task.sizes.tolist() == [0, 1, 1, 2]


def test_an_undated_row_takes_the_time_of_its_node():
    data = read(orders=ORDERS.drop("time"))
    orders, users = table(data, "orders"), table(data, "users")
    assert np.array_equal(orders.time, users.time[orders.keys[0]])
    assert any(
        "60 undated events is taken to come with its node in 'users'" in n for n in data.notes
    )


def test_an_event_with_an_empty_time_is_left_out_and_named():
    data = read(orders=with_cell(ORDERS, "time", None))
    assert np.flatnonzero(table(data, "orders").time == np.inf).tolist() == [2]
    assert any("row 3" in note and "1 undated event" in note for note in data.notes)


def test_unknown_nodes_may_be_dropped_or_added():
    examples = with_cell(EXAMPLES, "user_id", "stranger")
    rows = [read(examples=examples, unknown_nodes=way).num_rows for way in ("drop", "add")]
    assert rows == [len(EXAMPLES) - 1, len(EXAMPLES)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"examples": with_cell(EXAMPLES, "user_id", "u99")}, "row 3: node 'u99'.*--unknown-nodes"),
        ({"examples": with_cell(EXAMPLES, "user_id", None)}, "row 3: the id.* is empty"),
        ({"examples": with_cell(EXAMPLES, "time", None)}, "row 3: the example has no time"),
        (
            {"examples": with_cell(EXAMPLES, "time", "2023-05-01")},
            "row 3.*before that node existed",
        ),
        ({"examples": with_cell(EXAMPLES, "time", "soon")}, "row 3.*'soon'"),
        ({"examples": EXAMPLES.drop("time")}, "no column of times"),
        ({"examples": EXAMPLES.clear()}, "no rows"),
        ({"orders": with_cell(ORDERS, "time", "2024-03-01 10:00:00+02:00")}, "time zone"),
        ({"orders": ORDERS.with_columns(time=pl.int_range(60))}, "plain numbers"),
        ({"orders": ORDERS.rename({"time": "paid"}).with_columns(sent="paid")}, "--edge-time"),
        ({"orders": with_cell(ORDERS, "item_id", "i77")}, "row 3: node 'i77'"),
        ({"label_delay": "soon"}, "a duration such as 30d"),
        ({"label_delay": 30}, "a duration such as 30d"),
        ({"label_delay": timedelta(days=-1)}, "a duration such as 30d"),
        ({"ignore": "amont"}, "amount"),
        ({"task": "links"}, "--examples asks about nodes"),
        ({"knn": "age"}, "--knn does not apply"),
    ],
)
def test_a_fault_is_named(changes, message):
    with pytest.raises(gkat.InputError, match=message):
        read(**changes)


def test_a_delay_that_leaves_no_label_is_refused():
    with pytest.raises(gkat.InputError, match="no training label is known"):
        gkat.fit(read(label_delay="1y"), progress=False)


def test_rows_that_all_stop_before_sparse_columns_are_read(tmp_path):
    whole = "id,size,a,b\n" + "".join(f"n{i},{i},,\n" for i in range(5))
    edges, nodes = pl.DataFrame({"source": ["n0"], "target": ["n1"]}), tmp_path / "nodes.csv"
    nodes.write_text(whole + "x,1\ny,2\nz,3\n")
    data = gkat.read(nodes=nodes, edges=edges)
    assert data.num_nodes == 8 and any("3 rows from line 7" in note for note in data.notes)
    for text in (whole + "x,1\n", whole.replace(",,", ",7,8") + "x,1\ny,2\nz,3\n"):
        nodes.write_text(text)
        with pytest.raises(gkat.InputError, match="line 7: the row has 2 cells"):
            gkat.read(nodes=nodes, edges=edges)
