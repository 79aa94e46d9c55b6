"""What only pandas, polars and Parquet can hold."""

import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gkat.data import Encoder
from gkat.errors import InputError
from gkat.io import read
from tests.io.saving import FORMATS, as_parquet, cells, load


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pd.Series([7, None]), ["7", None]),
        (pd.Series([2**63 + 1, None], dtype="UInt64"), ["9223372036854775809", None]),
        (pd.Series([0.1, 3], dtype="float32"), ["0.1", "3"]),
        (pd.Series([0.5, 3], dtype="float16"), ["0.5", "3"]),
        (pd.Series([10**30, " a "], dtype=object), ["1" + "0" * 30, "a"]),
        (pd.Series([np.float32(0.1), np.True_], dtype=object), ["0.1", "true"]),
        (pd.Series([pd.NA, pd.NaT], dtype=object), [None, None]),
        (pd.Series(["", "NA"], dtype="string"), [None, "NA"]),
        (pd.Series([(0, 1), (1, 1)]), ["(0, 1)", "(1, 1)"]),
        (pd.Series([Decimal("10.00"), Decimal("0.250")]), ["10", "0.25"]),
        (pd.Series([90, None], dtype="timedelta64[s]"), ["90", None]),
        (pd.Series(["2024-01-31", None], dtype="datetime64[s]"), ["2024-01-31", None]),
        (pd.Series(pd.period_range("2024-01", periods=2, freq="M")), ["2024-01", "2024-02"]),
        (pd.Series(pd.arrays.SparseArray([0, 3])), ["0", "3"]),
        (pl.Series([Decimal("10.00"), Decimal("0.25")]), ["10", "0.25"]),
        (pl.Series([9007199254740993, None]), ["9007199254740993", None]),
        (pl.Series([0, 2**31 - 1]).cast(pl.Date), ["1970-01-01", None]),
        (pl.Series([dt.time(8, 30), None]), ["08:30:00", None]),
        (pl.Series([0, 2**31 - 1]).cast(pl.Date), ["1970-01-01", None]),
        (pl.Series([dt.timedelta(seconds=1.1), None]), ["1.1", None]),
        (pl.Series(["b", None], dtype=pl.Enum(["a", "b"])), ["b", None]),
        (pl.Series([["a", "b"], []]), ["['a', 'b']", None]),
    ],
)
def test_how_a_typed_value_is_spelt(values, expected):
    frame = (pd if isinstance(values, pd.Series) else pl).DataFrame({"id": [1, 2], "x": values})
    assert cells(load(frame))["x"] == expected


@pytest.mark.parametrize("name", ["polars", "pandas", "pandas objects", "parquet", "xlsx"])
def test_typed_columns_stay_typed(tmp_path, name):
    day = dt.date(2024, 1, 31)
    columns = {"id": ["a", "b"], "x": [0.5, None], "on": [True, None], "day": [day, None]}
    assert load(FORMATS[name](columns), tmp_path).frame.equals(pl.DataFrame(columns))


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame({"id": [1, 2, 3], "v": [[1.0, 2.5], None, [3.0, None]]}),
        pl.DataFrame({"id": [1, 2, 3], "v": np.array([[1, 2.5], [np.nan] * 2, [3, np.nan]])}),
        pl.DataFrame({"id": [1, 2, 3], "v": [{"0": 1, "1": 2.5}, None, {"0": 3, "1": None}]}),
        pd.DataFrame({"id": [1, 2, 3], "v": [np.array([1, 2.5]), np.nan, [3, None]]}),
        pd.DataFrame({"id": [1, 2, 3], "v": [{0: 1, 1: 2.5}, None, {0: 3}]}),
    ],
)
def test_vectors_spread_over_columns(frame):
    expected = {"id": ["1", "2", "3"], "v_0": ["1", None, "3"], "v_1": ["2.5", None, None]}
    assert cells(load(frame)) == expected


FRAME = pd.DataFrame({"a": ["x", "y", "z"], 5: [1, 2, 3]})


@pytest.mark.parametrize(
    ("frame", "role", "names"),
    [
        (FRAME, "nodes", ["a", "5"]),
        (FRAME.rename_axis("id"), "nodes", ["id", "a", "5"]),
        (FRAME.set_index("a", drop=False), "nodes", ["a", "5"]),
        (FRAME.set_index([5, "a"]), "edges", ["5", "a"]),
        (FRAME.set_axis(list("pqr")), "nodes", ["row_id", "a", "5"]),
        (FRAME[1:], "nodes", ["row_id", "a", "5"]),
        (FRAME[1:], "edges", ["a", "5"]),
        (pd.concat([FRAME, FRAME]), "nodes", ["a", "5"]),
        (pd.DataFrame({("n", "mean"): [1], ("id", ""): [2]}), "nodes", ["n_mean", "id"]),
    ],
)
def test_a_pandas_index_becomes_a_column(frame, role, names):
    assert load(frame, role=role).frame.columns == names


def test_the_index_that_pandas_stores_in_parquet(tmp_path):
    def saved(columns, *index):
        metadata = {"pandas": json.dumps({"index_columns": index})}
        return cells(load(as_parquet(columns, metadata=metadata), tmp_path))

    ends = {"kind": "range", "start": 0, "stop": 2, "step": 1}
    assert saved({"x": [5, 6]}, ends | {"name": "id"}) == {"id": ["0", "1"], "x": ["5", "6"]}
    assert saved({"x": [5, 6]}, ends | {"name": None}) == {"x": ["5", "6"]}
    unnamed = "__index_level_0__"
    assert saved({"x": [5], unnamed: ["a"]}, unnamed) == {"row_id": ["a"], "x": ["5"]}


@pytest.mark.parametrize("library", [pd, pl])
def test_edges_from_an_array_have_no_header(library):
    data = read(edges=library.DataFrame(np.array([[0, 1, 0.5], [1, 2, 2], [2, 3, 1], [3, 4, 1]])))
    assert data.ids.to_list() == list("01234")
    assert data.edge_weight[:4].tolist() == [0.5, 2, 1, 1]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pl.DataFrame({"v": [[1]], "v_0": [1]}), "2 columns are named 'v_0'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "2 columns are named 'a'"),
        (pd.DataFrame({"a": ["\ud800"]}, dtype=object), "not Unicode"),
        (pd.DataFrame({"id": [1, 2**60 + 1, None]}), "row 2: .* the id may be rounded"),
        (pl.LazyFrame({"a": [1]}).select("b"), "cannot be collected"),
        (pd.DataFrame(), "no columns"),
        ([(1, 2)], "frame, not a list"),
    ],
)
def test_a_bad_frame(frame, message):
    with pytest.raises(InputError, match=message):
        load(frame)


def encoder_of(y, **options):
    nodes = pl.DataFrame({"id": range(20), "x": range(20), "y": y * (20 // len(y))})
    edges = pl.DataFrame({"source": [0], "target": [1]})
    return Encoder.fit(read(nodes=nodes, edges=edges, **options), 0)[0]


@pytest.mark.parametrize(
    "options", [{"target": "y", "task": "regression"}, {"target": "x", "split_by": "time:y"}]
)
def test_true_is_neither_a_number_nor_a_time(options):
    with pytest.raises(InputError, match="'true' is not one"):
        encoder_of([True, False], **options)


def test_infinity_may_be_a_class():
    (target,) = encoder_of([10.0, np.inf, 2.0, 1.0], target="y", task="classification").targets
    assert target.classes == ["1", "2", "10", "inf"]
