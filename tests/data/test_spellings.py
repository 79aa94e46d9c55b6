"""A cell in another spelling reads like the clean one, or gets a note."""

import numpy as np
import pytest

from gkat.data import Encoder
from tests.noting import noted

CELLS = {
    "y": ["at risk", "safe"],
    "city": ["New York", "Oslo", "Rome"],
    "active": ["true", "false", "false"],
    "copy": ["alarm on", "alarm off"],
    "opened": [f"{day} Jan 2024 9:30 AM" for day in range(1, 29)],
}


def nodes(tables, name="y", respell=str, cells=CELLS, rows=60, **options):
    """With the first cell of one column in another spelling."""
    columns = {n: [own[i % len(own)] for i in range(rows)] for n, own in cells.items()}
    columns[name][0] = respell(columns[name][0])
    lines = [["id", *columns], *zip(map(str, range(rows)), *columns.values(), strict=True)]
    return tables("".join(",".join(line) + "\n" for line in lines), target="y", **options)


def no_break(text):
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def full_width(text):
    return "".join(c if c == " " else chr(ord(c) + 0xFEE0) for c in text)


@pytest.mark.parametrize("name", CELLS)
@pytest.mark.parametrize("respell", [no_break, full_width])
def test_it_reads_like_the_clean_table(tables, name, respell):
    clean, other = nodes(tables), nodes(tables, name, respell)
    encoder, _ = Encoder.fit(clean, 0)
    assert Encoder.fit(other, 0)[0].to_json() == encoder.to_json()
    wanted, found = encoder.transform(clean), encoder.transform(other)
    assert np.array_equal(found.x, wanted.x) and np.array_equal(found.y, wanted.y)


@pytest.mark.parametrize("respell", [str.upper, lambda text: text + "."])
@pytest.mark.parametrize("count", [3, 140])
def test_case_and_a_period_get_a_note_among_any_number_of_categories(tables, respell, count):
    given = {"cells": {"y": "ab", "city": [f"c{i}" for i in range(count)]}, "rows": 420}
    clean, other = nodes(tables, **given), nodes(tables, "city", respell, **given)
    encoder, _ = Encoder.fit(nodes(tables, **given | {"rows": 421}), 0)
    assert not noted(encoder.transform, clean)[1]
    for _, notes in noted(Encoder.fit, other, 0), noted(encoder.transform, other):
        assert any(repr(respell("c0")) in note for note in notes)


def test_groups_that_look_alike_get_a_note(tables):
    data = nodes(tables, "city", str.upper, split_by="city")
    assert any("has both 'NEW YORK' and 'New York'" in note for note in data.notes)
