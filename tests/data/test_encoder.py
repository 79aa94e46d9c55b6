import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, issparse

from gkat.data import TRAIN, Encoder, Schema
from gkat.errors import InputError
from gkat.runs.format1 import schema_and_encoder
from tests.datasets import from_arrays, through_json
from tests.noting import noted

ROWS = range(60)
COLUMNS = {
    "id": [f"n{i}" for i in ROWS],
    "age": ["" if i == 3 else str(20 + i % 17) for i in ROWS],
    "views": [str(2 ** (i % 40)) for i in ROWS],
    "vip": [("yes", "No", "no")[i % 3] for i in ROWS],
    "code": [("007", "7", "1.10", "A")[i % 4] for i in ROWS],
    "joined": [f"{i % 28 + 1}/{i % 12 + 1}/2020" for i in ROWS],
    "kind": [("c10", "c2")[i % 7 < 3] for i in ROWS],
}
EDGES = "from,to,weight,way\nn0,n1,2,A\nn0,n1,2,A\nn1,n2,1,1.10\n"
NO_EDGES = "from,to\n"

# As the first release stored it. Later releases must read this, and mean the same by it.
STORED = """{"version": 1, "id_name": "id", "graph_level": false, "directed": false,
"targets": [{"name": "y", "classes": ["a", "b"], "mean": 0.0, "scale": 1.0}],
"matrix": {"kind": "feature_ids", "ids": ["4", "9"]},
"node_columns": [
  {"kind": "number", "name": "n", "mean": 1, "scale": 2, "gaps": true, "centre": 0, "spread": null},
  {"kind": "boolean", "name": "b"},
  {"kind": "category", "name": "c", "values": ["x"], "other": true},
  {"kind": "date", "name": "d", "mean": 0, "scale": 2, "gaps": false, "periods": [4],
   "day_first": true}],
"edge_columns": [], "edge_count": null, "weighted": false}"""


def first_stored():
    schema, state = schema_and_encoder(json.loads(STORED), {})
    return Encoder.from_json(state, Schema.from_json(schema))


def text(columns, rows=slice(None)):
    return pl.DataFrame(columns)[rows].write_csv()


def in_memory(y, **fields):
    ids, edges = pl.Series("id", range(len(y))), np.empty((2, 0), np.int64)
    return from_arrays(len(y), edges, ids, pl.DataFrame({"y": y}), **fields)


@pytest.fixture(scope="module")
def fitted(tables):
    data = tables(text(COLUMNS), EDGES, target="kind")
    encoder = through_json(Encoder.fit(data, 0)[0])
    return encoder, encoder.transform(data)


def test_each_type_of_column(fitted):
    encoder, encoded = fitted
    kinds = {column.name: column.kind for column in encoder.node_columns}
    assert list(kinds.values()) == ["number", "category", "date", "number", "boolean"]
    assert encoded.x.shape == (60, encoder.node_width) and encoded.x.dtype == np.float32
    assert encoded.x[3, :2].tolist() == [0, 1]
    assert np.abs(encoded.x[:, -2]).max() < 3, "the heavy tail is tamed"
    assert encoder.targets[0].classes == ["c2", "c10"]
    assert encoded.y[:4, 0].tolist() == [0, 0, 0, 1]
    assert encoded.edge_attr[:2].tolist() == [[0, 1, 1], [1, 0, -1]]
    assert encoded.edge_weight[:2].tolist() == [4, 1]


@pytest.mark.parametrize("row", range(4))
def test_one_row_in_another_order_with_extra_columns(tables, fitted, row):
    encoder, encoded = fitted
    columns = {name.upper(): cells for name, cells in reversed(COLUMNS.items())}
    again = encoder.transform(tables(text(columns | {"new": "1"}, row), NO_EDGES))
    np.testing.assert_array_equal(again.x[0], encoded.x[row])
    assert np.isnan(again.y).all() and again.edge_attr.shape == (0, 3)


def test_an_edge_category_that_looks_like_a_number(tables, fitted):
    data = tables(text(COLUMNS), "from,to,weight,way\nn1,n2,1,1.10\n")
    assert fitted[0].transform(data).edge_attr[0].tolist() == [1, 0, -1]


def test_unseen_values(tables, fitted):
    data = tables(text(COLUMNS | {"code": "Z", "kind": "c3"}), NO_EDGES, target="kind")
    encoded, notes = noted(fitted[0].transform, data)
    assert not encoded.x[:, 2:6].any() and np.isnan(encoded.y).all()
    assert "'Z'" in notes[0] and "'c3'" in notes[1]


def test_what_prediction_lacks_is_named(tables, fitted):
    whole = tables(text(COLUMNS), EDGES)
    for data, message in [
        (tables(text(COLUMNS).replace("views", "viewz"), EDGES), "'views'.*Did you mean 'viewz'"),
        (tables(text(COLUMNS | {"age": "old"}), EDGES), "nodes.csv, line 2: .*'old'"),
        (tables(text(COLUMNS), "from,to,way\nn0,n1,A\n"), "edge weights"),
        (tables(text(COLUMNS), "from,to,weight\nn0,n1,1\n"), "edge column 'way'"),
    ]:
        with pytest.raises(InputError, match=message):
            fitted[0].transform(data)
    with pytest.raises(InputError, match="--features"):
        first_stored().transform(whole)
    with pytest.raises(InputError, match=r"--target: it has 'age'"):
        Encoder.fit(whole, 0)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("x", "3", "same value"),
        ("x", "", "empty"),
        ("x", COLUMNS["kind"], "copy of the target"),
        ("x", [str(len(kind)) for kind in COLUMNS["kind"]], "copy of the target"),
        ("x", [f"page {i}" for i in ROWS], "free text"),
        ("x", [str(i) for i in ROWS], "row number"),
        ("userId", [str(i * 977) for i in ROWS], "an id"),
    ],
)
def test_useless_columns_are_left_out_with_a_note(tables, name, cells, reason):
    columns = {"id": COLUMNS["id"], name: cells, "kind": COLUMNS["kind"]}
    data = tables(text(columns), target="kind")
    (encoder, _), notes = noted(Encoder.fit, data, 0)
    assert encoder.transform(data).x.shape == (60, 0)
    assert len(notes) == 1 and repr(name) in notes[0] and reason in notes[0]


def test_a_word_among_numbers_is_named(tables):
    views = [*COLUMNS["views"][:-1], "about 5"]
    with pytest.raises(InputError, match=r"line 61: .*'about 5'"):
        Encoder.fit(tables(text(COLUMNS | {"views": views}), target="kind"), 0)


@pytest.mark.parametrize(
    ("y", "task", "classes", "note"),
    [
        (["10", "2", "2.0", "2", "NA", "10"], None, ["2", "10"], "unlabelled"),
        (["007", "7", "007", "7"], None, ["007", "7"], ""),
        (["a", "a", "b", "b", "B"], None, ["a", "B", "b"], "kept apart"),
        (["a", "a", "b"], None, ["a", "b"], "only one row of 'b'"),
        ([1.0, 0.0, None, 1.0, 0.0], None, [0, 1], ""),
        (["0.5", "1", "2"], None, None, ""),
        (["0.5", "1"] * 2, "classification", ["0.5", "1"], ""),
        ([0, 1] * 2, "regression", None, ""),
        (list(range(0, 300, 3)), None, None, "distinct whole numbers"),
        (list(range(40)) * 10, None, list(range(40)), ""),
    ],
)
def test_the_task_and_its_classes(y, task, classes, note):
    (encoder, _), notes = noted(Encoder.fit, in_memory(y, task=task), 0)
    assert repr(encoder.targets[0].classes) == repr(classes)
    assert note in " ".join(notes)


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        (["a"] * 4, None, "two classes"),
        ([None] * 4, None, "empty in every row"),
        (COLUMNS["id"], None, "like an id"),
        (["1", "b"], "regression", "'b' is not one"),
    ],
)
def test_unusable_targets(y, task, message):
    with pytest.raises(InputError, match=message):
        Encoder.fit(in_memory(y, task=task), 0)


def test_held_out_labels_change_nothing_that_is_fitted():
    y, split = np.arange(90) ** 2 + 0.5, np.arange(90) % 3
    fields = {"split": split, "node_columns": pl.DataFrame({"twin": 2 * y, "z": np.sin(y)})}
    encoder = Encoder.fit(in_memory(y, **fields), 0)[0]
    assert encoder == Encoder.fit(in_memory(np.where(split == TRAIN, y, -y), **fields), 0)[0]
    assert [column.name for column in encoder.node_columns] == ["z"]
    train = encoder.transform(in_memory(y, **fields)).y[split == TRAIN]
    np.testing.assert_allclose([train.mean(), train.std()], [0, 1], atol=1e-9)


def test_matrices_are_standardised_unless_they_count_words():
    def encode(fit_on, then=None):
        data = in_memory([0, 1, 0], node_matrix=fit_on)
        later = data if then is None else in_memory([0, 1, 0], node_matrix=then)
        return Encoder.fit(data, 0)[0].transform(later).x

    dense = np.array([[1, 5], [3, 5], [np.nan, 5]], np.float32)
    assert encode(dense).tolist() == [[-1, 0], [1, 0], [0, 0]]
    words = np.eye(3, dtype=np.float32)
    assert (encode(words, csr_array(words)) == words).all()
    counts = encode(csr_array(3 * words), 3 * words)
    assert issparse(counts) and (counts.toarray() == 3 * words).all()
    with pytest.raises(InputError, match=r"3 features a node, but .* has 2"):
        encode(words, dense)


@given(st.lists(st.none() | st.floats(), min_size=4, max_size=12))
def test_any_numbers_encode_finitely_and_survive_json(values):
    columns = pl.DataFrame({"x": values}, schema={"x": pl.Float64})
    data = in_memory([i % 2 for i in range(len(values))], node_columns=columns)
    encoder = Encoder.fit(data, 0)[0]
    assert through_json(encoder) == encoder
    assert np.isfinite(encoder.transform(data).x).all()


def test_the_first_stored_form_keeps_its_meaning(tables):
    data = tables("id,n,b,c,d,y\nk,5,no,z,02/01/1970,b\n", features='{"k": [1, 9]}', target="y")
    encoded, notes = noted(first_stored().transform, data)
    expected = [[0, 1, 2, 0, -1, 0, 1, 0.5, 1, 0]]
    np.testing.assert_allclose(encoded.x.toarray(), expected, atol=1e-6)
    assert encoded.y.tolist() == [[1]] and "1 feature id" in notes[0]


def test_damaged_json_is_refused():
    def entries(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from entries(node[key])

    schema, state = first_stored().schema, schema_and_encoder(json.loads(STORED), {})[1]
    for node, key in list(entries(state)):
        kept = node[key]
        for node[key] in float("nan"), [[]], {"kind": "new"}:
            with pytest.raises(InputError, match="damaged"):
                Encoder.from_json(state, schema)
        node[key] = kept
    with pytest.raises(InputError, match="damaged"):
        Encoder.from_json(None, schema)
