"""Every recorded input still reads the same. `tests/record` says how to rewrite the record."""

import os

import polars as pl
import pytest

from tests.record import CASES, load_record
from tests.record.digests import differences, digests
from tests.record.real import SLOW
from tests.record.saved import EDGES, NODES

RECORD = load_record()


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("real/")])
def test_a_made_up_input_reads_as_recorded(name, tmp_path):
    assert not differences(digests(CASES[name](tmp_path)), RECORD[name])


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("real/")])
def test_a_public_data_set_reads_as_recorded(name, tmp_path, real_data):
    if name in SLOW and not os.environ.get("GKAT_SLOW"):
        pytest.skip("GKAT_SLOW=1 reads the largest data sets too")
    assert not differences(digests(CASES[name](tmp_path, real_data)), RECORD[name])


@pytest.mark.parametrize(
    ("column", "value", "changed"),
    [("size", 0.25, "x"), ("weight", 0.26, "edge_weight"), ("label", "non", "y")],
)
def test_the_record_notices_one_cell(column, value, changed):
    nodes, edges = pl.DataFrame(NODES), pl.DataFrame(EDGES)
    (nodes if column in NODES else edges)[0, column] = value
    found = digests({"nodes": nodes, "edges": edges, "target": "label"})
    assert changed in differences(found, RECORD["saved/graph/polars"])
