"""PyG's `HeteroData`."""

import numpy as np
import pytest
import torch

import gkat
from gkat.data import TEST, TRAIN, UNUSED, VAL, Encoder
from gkat.errors import InputError
from gkat.io import read_as
from tests.typed_graphs import hetero, shop

AB, BA, AA = ("a", "to", "b"), ("b", "to", "a"), ("a", "knows", "a")
NODES = {"a": {"x": [[1.0], [2.0], [4.0]], "y": [0, 1, 0]}, "b": {"num_nodes": 2}}
INDEX = [[0, 1, 2], [0, 0, 1]]


def pairs(data):
    return sorted(zip(*(data.keys.gather(side) for side in data.edge_index), strict=True))


def test_each_type_keeps_its_numbers_features_and_labels():
    given = shop()
    data = gkat.read(given)
    assert data.keys.gather([0, 19, 20, 82]).to_list() == ["item:0", "item:19", "user:0", "tag:2"]
    assert list(data.schema.edges) == ["buys", "views", "has"] and not data.directed
    assert np.array_equal(data.nodes.matrix[20:80].toarray(), given["user"].x.to_dense())
    assert data.nodes.matrix.sum() == given["user"].x.sum()
    assert data.nodes.columns["item.x_1"].drop_nulls().to_list() == given["item"].x[:, 1].tolist()
    assert data.targets["label"].to_list() == [None] * 20 + given["user"].y.tolist() + [None] * 3
    assert data.split[19:24].tolist() == [UNUSED, TRAIN, TRAIN, VAL, TEST]
    assert data.edges.tables[0].columns.columns == ["buys.edge_attr"]
    assert any("item__rev_buys__user" in text for text in data.notes)


def test_wide_dense_features_are_scaled_within_their_type():
    a, b = torch.randn(2, 3, 64, generator=torch.Generator().manual_seed(0))
    data = gkat.read(hetero({"a": NODES["a"] | {"x": a + 9}, "b": {"x": b}}, {AB: INDEX}))
    x = Encoder.fit(data, 0)[0].transform(data).x
    assert np.allclose(x[:3, :64], (a - a.mean(0)) / a.std(0, correction=0), atol=1e-3)
    assert not x[3:, :64].any() and not x[:3, 64:128].any()


def test_a_mirror_is_known_by_its_edges_and_values():
    back = [INDEX[1][::-1], INDEX[0][::-1]]
    assert list(gkat.read(hetero(NODES, {AB: INDEX, BA: back})).schema.edges) == ["to"]
    for other in [[0], [2]], {"edge_index": back, "edge_attr": [1, 2, 3]}:
        data = gkat.read(hetero(NODES, {AB: INDEX, BA: other}))
        assert list(data.schema.edges) == ["a__to__b", "b__to__a"]


def test_a_relation_within_a_type_decides_the_direction():
    both = gkat.read(hetero(NODES, {AB: [[2], [1]], AA: [[0, 1], [1, 0]]}))
    assert not both.directed and both.edges.merged.count is None and len(pairs(both)) == 4
    edges = {("a", "rev_knows", "a"): [[1], [0]], AB: [[2], [1]], AA: [[0], [1]]}
    one = gkat.read(hetero(NODES, edges))
    assert one.directed and pairs(one) == [("a:0", "a:1"), ("a:2", "b:1")]


def test_the_target_is_chosen_by_name_or_by_the_masks():
    nodes = NODES | {"b": {"y": [5, 6]}}
    with pytest.raises(InputError, match=r"'a\.y'.*'b\.y'.*target"):
        gkat.read(hetero(nodes, {AB: INDEX}))
    masked = nodes | {"b": {"y": [5, 6], "train_mask": [True, False]}}
    for data in (
        gkat.read(hetero(nodes, {AB: INDEX}), target="b"),
        gkat.read(hetero(masked, {AB: INDEX})),
    ):
        assert data.targets["label"].to_list() == [None, None, None, 5, 6]


def test_edges_and_links_are_targets_too():
    rated = hetero(NODES, {AB: {"edge_index": INDEX, "stars": [5, 1, 3]}, AA: [[0], [1]]})
    assert gkat.read(rated, target="stars").targets["stars"].to_list() == [5, 1, 3]
    assert gkat.read(shop(), task="links", relation="rev_buys").num_rows == 60


@pytest.mark.parametrize(
    ("nodes", "edges", "options", "message"),
    [
        ({}, {AB: [[0], [2]]}, {}, "at 'b': edge 0 names node 2"),
        ({}, {AB: [[0], [-1]]}, {}, "names node -1"),
        ({}, {AB: [0, 1]}, {}, r"must be \[2, E\]"),
        ({}, {AB: {"edge_attr": [1.0]}}, {}, "has no edge_index"),
        ({}, {AB: {"edge_index": INDEX, "edge_attr": [1.0]}}, {}, "each of 3 edges"),
        ({}, {AB: {"edge_index": INDEX, "edge_weight": [1, -1, 1]}}, {}, "weight -1"),
        ({}, {}, {}, "no edges"),
        ({"b": {"num_nodes": 2, "x": [1.0]}}, {AB: INDEX}, {}, "x of 'b' needs a row"),
        ({"b": {"x": [1.0, float("inf")]}}, {AB: INDEX}, {}, "x of 'b': row 1 is infinite"),
        ({"a": NODES["a"] | {"y": [0, 1]}}, {AB: INDEX}, {}, "y of 'a' needs a label"),
        ({"a": NODES["a"] | {"train_mask": [True]}}, {AB: INDEX}, {}, "type 'a': a split mask"),
        ({}, {AB: INDEX}, {"target": "b"}, "target takes one of 'a.y'"),
        ({}, {AB: INDEX}, {"ignore": "b.x"}, "ignore takes"),
        ({}, {AB: INDEX}, {"knn": "pos"}, "does not apply to HeteroData"),
    ],
)
def test_bad_data_is_refused(nodes, edges, options, message):
    with pytest.raises(InputError, match=message):
        gkat.read(hetero(NODES | nodes, edges), **options)


def test_data_unlike_that_of_training_is_refused():
    schema = gkat.read(hetero(NODES, {AB: INDEX})).schema
    for data, message in [
        (hetero(NODES | {"c": {"num_nodes": 1}}, {AB: INDEX}), "node types 'a'.*not 'c'"),
        (hetero(NODES, {AB: INDEX, AA: [[0], [1]]}), "not 'a__knows__a'"),
        (hetero(NODES | {"a": {"x": torch.ones(3, 2)}}, {AB: INDEX}), "1 feature.*has 2"),
        ([hetero(NODES, {AB: INDEX})] * 2, "One HeteroData"),
    ]:
        with pytest.raises(InputError, match=message):
            read_as(schema, data)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_saved_model_predicts_whatever_the_order_of_the_types(tmp_path):
    data = shop()
    fitted = gkat.fit(data, epochs=1, model="gkat", progress=False, out=tmp_path / "run")
    model, expected = gkat.load(tmp_path / "run"), fitted.predict(data).sort("node table", "id")
    assert set(expected.drop_nulls()["node table"]) == {"user"}
    edges = {key: dict(own) for key, own in data.edge_items()[::-1] if key[1] != "rev_buys"}
    other = hetero({name: dict(own) for name, own in data.node_items()[::-1]}, edges)
    for given in other, gkat.read(other):
        found = model.predict(given).sort("node table", "id")
        assert np.allclose(
            found["label_prob_1"], expected["label_prob_1"], atol=1e-5, equal_nan=True
        )
    assert model.evaluate(data)["rows"] == fitted.metrics["test"]["rows"]
    del other["user", "buys", "item"]
    assert model.predict(other)["label_pred"].count() == 60
    assert "no edges of 'buys'" in read_as(gkat.read(data).schema, other).notes[0]
