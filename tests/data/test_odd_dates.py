"""Placeholders, MySQL's zero date, and a spreadsheet's serial numbers."""

import datetime as dt

import numpy as np
import pytest

from gkat import InputError
from gkat.data import UNUSED, Encoder
from tests.noting import noted

ROWS = 30
DATES = [str(dt.date(2020, 1, 1) + dt.timedelta(6 * i)) for i in range(ROWS)]
SERIALS = [43_831 + 6 * i for i in range(ROWS)]


def nodes(tables, cells, name="closed", **options):
    rows = "".join(f"n{i},{'ab'[i % 2]},{cell}\n" for i, cell in enumerate(cells))
    return tables(f"id,y,{name}\n{rows}", target="y", **options)


def encoded(data):
    (encoder, _), notes = noted(Encoder.fit, data, 0)
    stored = Encoder.from_json(encoder.to_json(), encoder.schema)
    return stored.transform(data).x, " ".join(notes)


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize(
    "far", ["9999-12-31", "9999-12-31 23:59:59", "1900-01-01", "0001-01-01", "1970-01-01"]
)
def test_the_other_dates_keep_their_spread(tables, far, count):
    x, notes = encoded(nodes(tables, [far] * count + DATES[count:]))
    assert x[count:, 0].std() == pytest.approx(1, abs=1e-5)
    assert np.array_equal(x, encoded(nodes(tables, [""] * count + DATES[count:]))[0])
    assert f"'closed' holds '{far[:10]}' in {count} row" in notes


def test_placeholders_on_both_sides_and_a_mistyped_year(tables):
    x, notes = encoded(nodes(tables, ["1900-01-01", "9999-12-31", "2202-03-04", *DATES[3:]]))
    assert x[3:, 0].std() == pytest.approx(1, abs=1e-5)
    assert "in 3 rows" in notes


@pytest.mark.parametrize(
    "cells",
    [
        [f"{1970 + i}-01-01" for i in range(ROWS)],
        [f"{1955 + i}-01-01" for i in range(ROWS)],
        [f"1950-03-{1 + i:02}" for i in range(8)] + DATES[8:],
    ],
)
def test_real_dates_are_no_placeholders(tables, cells):
    x, notes = encoded(nodes(tables, cells))
    assert x[:, 0].std() == pytest.approx(1, abs=1e-5)
    assert not notes


def test_a_split_by_time_names_a_placeholder(tables):
    _, notes = encoded(nodes(tables, ["1900-01-01", *DATES[1:]], split_by="closed"))
    assert "holds '1900-01-01' in 1 row, far from its other dates. The split takes" in notes


@pytest.mark.parametrize("zero", ["0000-00-00", "0000-00-00 00:00:00"])
@pytest.mark.parametrize("count", [1, 20])
def test_the_zero_date_is_missing(tables, zero, count):
    cells = [zero] * count + DATES[count:]
    empty = encoded(nodes(tables, [""] * count + DATES[count:]))[0]
    assert np.array_equal(encoded(nodes(tables, cells))[0], empty)
    _, split = Encoder.fit(nodes(tables, cells, split_by="closed"), 0)
    assert np.flatnonzero(split == UNUSED).tolist() == list(range(count))


@pytest.mark.parametrize("name", ["opened", "OrderDate", "last_seen", "created_at"])
def test_serial_numbers_get_a_note(tables, name):
    _, notes = encoded(nodes(tables, SERIALS, name))
    assert "serial numbers for dates: 43921 would be 2020-03-31" in notes


@pytest.mark.parametrize(("name", "cells"), [("salary", SERIALS), ("day", range(100, 190, 3))])
def test_ordinary_numbers_get_none(tables, name, cells):
    assert not encoded(nodes(tables, cells, name))[1]


@pytest.mark.parametrize(("trained", "given"), [(DATES, SERIALS), (SERIALS, DATES)])
def test_serials_and_dates_do_not_pass_for_each_other(tables, trained, given):
    encoder, _ = Encoder.fit(nodes(tables, trained), 0)
    with pytest.raises(InputError, match="spreadsheet's serial number"):
        encoder.transform(nodes(tables, given))


def test_serials_for_dates_that_were_digits_get_a_note(tables):
    encoder, _ = Encoder.fit(nodes(tables, [date.replace("-", "") for date in DATES]), 0)
    _, notes = noted(encoder.transform, nodes(tables, SERIALS))
    assert "Most values of column 'closed' lie far outside those of training" in notes[0]
