"""Edge rows stay as they were given, until they are merged for the encoder."""

import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl

from gkat.io import read

DAYS = [dt.date(2024, 1, day) for day in (1, 2, 3)]
NODES = pl.DataFrame({"id": ["a", "b", "c"], "day": [DAYS[0], DAYS[0], DAYS[1]], "y": [0, 1, 0]})
PAYMENTS = pl.DataFrame({"source": "a", "target": "b", "day": DAYS, "amount": [1, 2, 9]})
CALLS = pl.DataFrame({"caller": ["b"], "callee": ["c"]})


def payments():
    edges = {"payments": PAYMENTS, "calls": CALLS}
    return read(nodes=NODES, edges=edges, directed=True, split_by="day")


def test_three_payments_between_one_pair_are_three_rows_and_one_edge():
    data = payments()
    paid, called = data.edges.tables
    assert (paid.relation, called.relation) == ("payments", "calls")
    assert paid.index.tolist() == [[0, 0, 0], [1, 1, 1]]
    assert paid.columns["amount"].to_list() == [1, 2, 9]
    assert (paid.time - paid.time[0]).tolist() == [0, 1, 2]
    assert data.edges.merged.columns.rows() == [(4, "payments"), (None, "calls")]
    assert data.edges.merged.count.tolist() == [3, 1]
    assert "repeats pairs" in data.notes[-1]


def test_later_rows_are_left_out_before_merging():
    first, second = (payments().as_of(np.array([row])) for row in (0, 2))
    assert first.edges.merged.columns.rows() == [(1, "payments")]
    assert second.edges.merged.columns.rows() == [(1.5, "payments"), (None, "calls")]


def test_edges_are_merged_once():
    data = payments()
    assert replace(data, split=np.zeros(3)).edge_index is data.edge_index
