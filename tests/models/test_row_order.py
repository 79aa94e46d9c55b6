"""Draws and folds follow the ids, so the order of a table's rows changes no result."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gkat
from gkat.data import VAL, Encoder

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SIZE = 120
RNG = np.random.default_rng(0)
IDS = np.array([f"u{i * 7919 % 1000}" for i in range(SIZE)])
NODES = pl.DataFrame(
    {
        "id": IDS,
        "y": np.arange(SIZE) % 3,
        "a": RNG.normal(size=SIZE),
        "split": ["train", "train", "train", "val", "test"] * (SIZE // 5),
    }
)
SHUFFLED = NODES[RNG.permutation(SIZE)]
EDGES = pl.DataFrame(IDS[RNG.integers(SIZE, size=(500, 2))], ["source", "target"], orient="row")
EDGES = EDGES.with_columns(weight=1 + RNG.random(500), amount=RNG.normal(size=500))
LABELS = {"layers": 2, "attention": 1, "smoothing": 0, "consistency": 0.0, "label_inputs": True}
FITS = {
    "whole": {"settings": LABELS | {"structure": 1}},
    "sampled": {"settings": LABELS | {"structure": 1, "batch_nodes": 16, "fanout": 3}},
    "label attention": {"settings": {"label_attention": True}},
    "multi-scale": {"settings": LABELS | {"structure": 1, "multi_scale": 1, "norm": True}},
    "paper": {"model": "paper"},
}


def data(nodes, **options):
    return gkat.read(nodes=nodes, edges=EDGES, **options)


def fit(nodes, **options):
    return gkat.fit(data(nodes, target="y"), epochs=2, progress=False, **options)


def assert_alike(a, b):
    assert_frame_equal(a.sort(a.columns[0]), b.sort(b.columns[0]), abs_tol=1e-4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    fit(NODES, **FITS["whole"], out=(path := tmp_path_factory.mktemp("order") / "run"))
    return path


@pytest.mark.parametrize("memory", [None, "1MB"])
def test_a_model_gives_each_id_the_same_in_any_order(folder, memory):
    model, first, second = gkat.load(folder, memory=memory), data(NODES), data(SHUFFLED)
    predictions = model.predict(second)
    assert predictions["id"].equals(SHUFFLED["id"])
    assert_alike(predictions, model.predict(first))
    assert_alike(model.embed(second), model.embed(first))


def test_an_explanation_is_of_the_same_nodes_in_any_order(folder):
    model, node = gkat.load(folder), IDS[0]
    table = model.explain(data(SHUFFLED), node)
    assert_alike(table, model.explain(data(NODES), node))
    assert table.filter(node=node)["hops"].item() == 0


@pytest.mark.parametrize("name", FITS)
def test_training_on_a_given_split_does_not_depend_on_the_order(name):
    first, second = (fit(nodes, **FITS[name]) for nodes in (NODES, SHUFFLED))
    assert_alike(first.predict(data(NODES)), second.predict(data(SHUFFLED)))


def test_each_node_keeps_its_own_features_and_label():
    nodes = SHUFFLED.with_columns(a=pl.col("y").cast(pl.Float64) + pl.col("a") / 50)
    settings = LABELS | {"structure": 1, "dropout": 0.0}
    model = gkat.fit(data(nodes, target="y"), epochs=12, settings=settings, progress=False)
    assert model.metrics["test"]["accuracy"] > 0.9


def test_a_grid_keeps_its_rows():
    grid = {"kernel": "grid", "kernel_options": {"shape": [10, 12]}, "model": "paper"}
    numbers = dict(zip(IDS, map(str, range(SIZE)), strict=True))
    renamed = gkat.read(
        nodes=NODES.with_columns(pl.col("id").replace(numbers)),
        edges=EDGES.with_columns(pl.col("source", "target").replace(numbers)),
    )
    model = fit(NODES, **grid)
    assert_frame_equal(model.predict(data(NODES)).drop("id"), model.predict(renamed).drop("id"))


def test_validation_rows_are_drawn_from_given_training_rows_by_id():
    def drawn(nodes):
        given = data(nodes.with_columns(pl.col("split").replace("val", "train")), target="y")
        return set(given.ids.filter(Encoder.fit(given, 0)[1] == VAL))

    assert drawn(NODES) == drawn(SHUFFLED) != set()


def test_the_nodes_of_many_graphs_may_come_in_any_order():
    graphs = pl.DataFrame({"graph": range(10), "y": [0, 1] * 5, "split": NODES["split"][:10]})
    nodes = graphs.select("graph").join(NODES.select("id", "a"), how="cross")
    nodes = nodes.with_columns(pl.col("a") * pl.col("graph"))
    edges = graphs.select("graph").join(EDGES, how="cross")
    first = gkat.read(graphs=graphs, nodes=nodes, edges=edges, target="y")
    second = gkat.read(graphs=graphs.reverse(), nodes=nodes.reverse(), edges=edges, target="y")
    options = {"epochs": 2, "kernel_options": {"walks": 2}, "settings": {"batch_size": 2}}
    model, other = (gkat.fit(each, **options, progress=False) for each in (first, second))
    assert_alike(model.predict(first), other.predict(second))
    assert_alike(model.explain(first, 3), model.explain(second, 3))
    states = (model.embed(each, level="node").sort("graph", "node") for each in (first, second))
    assert_frame_equal(*states, abs_tol=1e-4)
