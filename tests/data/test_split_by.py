import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gkat
from gkat.data import TEST, TRAIN, UNUSED, VAL, Encoder
from gkat.errors import InputError
from gkat.io import read

NO_EDGES = pl.DataFrame({"source": ["0"], "target": ["1"]})


def nodes_with(**columns):
    rows = len(next(iter(columns.values())))
    return pl.DataFrame({"id": range(rows), "y": [i % 2 for i in range(rows)], **columns})


def split_of(nodes, by, edges=NO_EDGES, seed=0, **options):
    data = read(nodes=nodes, edges=edges, target="y", split_by=by, **options)
    return data, Encoder.fit(data, seed)[1]


@given(st.lists(st.integers(0, 9), min_size=6).filter(lambda times: len(set(times)) > 2))
def test_every_part_is_later_than_the_one_before(times):
    split = split_of(nodes_with(year=times), "year")[1]
    train, val, test = (np.array(times)[split == part] for part in (TRAIN, VAL, TEST))
    assert train.max() < val.min() <= val.max() < test.min()


@pytest.mark.parametrize(
    "times",
    [
        [f"{day}.01.2024" for day in range(20, 10, -1)],
        [f"2024-{month:02}" for month in range(12, 2, -1)],
        [1_700_000_000_000 - i for i in range(10)],
    ],
)
def test_times_however_they_are_written(times):
    data, split = split_of(nodes_with(opened_at=[*times, None]), "Opened At")
    assert split.tolist() == [TEST] * 2 + [VAL] * 2 + [TRAIN] * 6 + [UNUSED]
    assert data.row_columns.columns == []


@given(
    st.lists(st.sampled_from("abcdef"), min_size=6).filter(lambda g: len(set(g)) > 2),
    st.integers(0, 9),
)
def test_a_group_stays_in_one_part(groups, seed):
    split = split_of(nodes_with(bank=groups), "bank", seed=seed)[1]
    assert len(set(zip(groups, split, strict=True))) == len(set(groups))
    assert set(split) == {TRAIN, VAL, TEST}


def test_a_pair_is_merged_from_its_earlier_rows_only():
    edges = pl.DataFrame(
        [(0, 1, 1, 2), (0, 1, 10, 7), (0, 1, 100, 9), (1, 2, 5, 3), (2, 9, 7, 0)],
        ["source", "target", "weight", "step"],
        orient="row",
    )
    data, split = split_of(nodes_with(step=range(10)), "step", edges, directed=True)
    assert data.as_of(split == TRAIN).edge_weight.tolist() == [1, 5]
    assert data.as_of(split != TEST).edge_weight.tolist() == [11, 5]
    assert (data.edge_weight.tolist(), data.edges.merged.columns.columns) == ([111, 5, 7], [])


def test_a_node_is_as_old_as_its_first_edge():
    days = [f"2024-01-{day}" for day in range(10, 20)]
    edges = pl.DataFrame({"source": range(9, -1, -1), "target": [9] * 10, "sent": days})
    split = split_of(nodes_with(x=range(10)), "sent", edges)[1]
    assert split.tolist() == [TEST] * 2 + [VAL] * 2 + [TRAIN] * 6


@pytest.mark.parametrize(
    ("by", "edge_columns", "message"),
    [
        ("size", {}, "time:size or --split-by group:size"),
        ("time:kind", {}, "'a' is not one. A time is a date"),
        ("opend", {}, "Did you mean 'opened'"),
        ("opened", {"sent": "2024-01-01", "due": "2024-02-01"}, "--edge-time"),
        ("opened", {"step": 3}, "cannot be compared"),
    ],
)
def test_an_unclear_split_is_refused(by, edge_columns, message):
    nodes = nodes_with(
        size=range(6), kind=list("aabbcc"), opened=[f"2024-01-1{i}" for i in range(6)]
    )
    edges = NO_EDGES.with_columns(**{name: pl.lit(v) for name, v in edge_columns.items()})
    with pytest.raises(InputError, match=message):
        split_of(nodes, by, edges)


def test_later_edges_do_not_change_what_is_learnt():
    rng = np.random.default_rng(0)
    nodes = nodes_with(step=range(60), x=rng.normal(size=60))
    settings = {"layers": 1, "consistency": 1.0, "label_inputs": True, "structure": 3, "epochs": 4}

    def losses(step):
        """With extra edges between early nodes, which came at this step."""
        rng = np.random.default_rng(1)
        ends, steps = rng.integers(30, size=(2, 160)), [0] * 80 + [step] * 80
        edges = pl.DataFrame(
            {"source": ends[0], "target": ends[1], "step": steps, "weight": rng.random(160)}
        ).with_columns(fee=pl.col("weight") * pl.col("step").add(1))
        data = read(nodes=nodes, edges=edges.drop_nulls(), target="y", split_by="step")
        model = gkat.fit(data, settings=settings, progress=False)
        return torch.tensor(list(model.metrics["history"].values()))

    none, in_test, in_val, in_train = (losses(t) for t in (None, 55, 40, 20))
    assert in_test.equal(none)
    assert in_val[0].equal(none[0])
    assert not in_train[0].equal(none[0])
