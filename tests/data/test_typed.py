"""A typed column gives what its text would, to the last bit."""

import datetime as dt
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gkat.data.origin import Origin
from gkat.data.parse.dates import parse_dates
from gkat.data.parse.numbers import infer_numbers
from gkat.data.parse.text import spell


@pytest.mark.parametrize(
    "dtype", [pl.Date, pl.Datetime("us"), pl.Datetime("ms", "UTC"), pl.Datetime("ns", "Asia/Tokyo")]
)
@given(st.lists(st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2200, 1, 1)), min_size=1))
def test_dates(dtype, moments):
    column = pl.Series([*moments, None]).cast(dtype)
    typed, text = (parse_dates(c, Origin())[0].to_list() for c in (column, spell(column)))
    assert typed == text


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (pl.Series([0.1, 7.0, float("nan")], dtype=pl.Float32), ["0.1", "7", None]),
        (pl.Series([Decimal("0.30"), Decimal("70.00")]), ["0.3", "70"]),
        (pl.Series([dt.timedelta(milliseconds=300), None]), ["0.3", None]),
        (pl.Series([2**62 + 1, -3]), [str(2**62 + 1), "-3"]),
    ],
)
def test_numbers(column, text):
    assert spell(column).to_list() == text
    assert infer_numbers(column, Origin()).to_list() == [cell and float(cell) for cell in text]
