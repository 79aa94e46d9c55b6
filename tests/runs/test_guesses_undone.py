"""`gkat.read` guesses without the model, and `predict` puts training's reading in its place."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gkat

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMALL = {"layers": 1, "channels": 8, "epochs": 1, "passes": 1, "smoothing": 0, "attention": 0}
SMALL |= {"dropout": 0.1, "structure": 0}
STEP = np.arange(30)
NODES = pl.DataFrame({"user_id": STEP, "y": STEP % 2, "x": STEP % 7})
EDGES = pl.DataFrame({"user_id": STEP, "item_id": STEP * 7 % 20})


def fit(nodes, edges, **options):
    data = gkat.read(nodes=nodes, edges=edges, target="y", **options)
    return gkat.fit(data, settings=SMALL, progress=False), data


@pytest.mark.parametrize(("two", "header"), [(False, EDGES.columns), (True, ["user_id", "to"])])
def test_the_sets_of_ids_are_those_of_training(two, header):
    edges = pl.DataFrame(EDGES.to_numpy(), header)
    model, data = fit(NODES, edges, bipartite=two)
    alone = gkat.read(nodes=NODES, edges=edges)
    assert alone.num_nodes != data.num_nodes
    assert_frame_equal(model.predict(alone), model.predict(data))


def test_weights_that_look_like_times_stay_weights(tmp_path):
    edges = EDGES.with_columns(size=STEP + 1_600_000_000)
    edges.write_csv(tmp_path / "e.csv", include_header=False)
    model, data = fit(NODES, tmp_path / "e.csv", edge_weight="column_3")
    alone = gkat.read(nodes=NODES, edges=tmp_path / "e.csv")
    assert alone.edge_weight is None
    assert_frame_equal(model.predict(alone), model.predict(data))


def test_an_input_that_looks_like_a_split_stays_an_input():
    nodes = NODES.with_columns(by=pl.Series(["bus", "car", "train"] * 10))
    model, _ = fit(nodes, EDGES, bipartite=False)
    new = nodes.with_columns(by=pl.Series(["train", "train", "test"] * 10))
    alone = gkat.read(nodes=new, edges=EDGES, bipartite=False)
    assert alone.split is not None and model.predict(alone).height == 30


def test_a_file_that_has_changed_is_not_read_again(tmp_path):
    model, _ = fit(NODES, EDGES, bipartite=False)
    EDGES.write_csv(tmp_path / "e.csv")
    alone = gkat.read(nodes=NODES, edges=tmp_path / "e.csv")
    EDGES[:5].write_csv(tmp_path / "e.csv")
    with pytest.raises(gkat.InputError, match=r"bipartite=False to gkat\.read"):
        model.predict(alone)


def test_tables_that_were_read_as_in_training_are_not_read_again():
    model, data = fit(NODES, EDGES)
    alone = gkat.read(nodes=NODES.drop("y"), edges=EDGES)
    once = replace(alone, read_again=lambda _: pytest.fail("It was read again."))
    assert data.schema.bipartite
    assert_frame_equal(model.predict(once), model.predict(data))
