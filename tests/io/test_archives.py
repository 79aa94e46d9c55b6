"""The `.npz` and TU readers."""

import zipfile

import numpy as np
import pytest
from scipy.sparse import csr_array, issparse

from gkat.data import TEST, TRAIN, UNUSED, Encoder
from gkat.errors import InputError
from gkat.io import read

TU = {
    "A": "1, 3\n3, 1\n1, 3\n3, 1\n2, 4\n4, 2\n",
    "graph_indicator": "1\n2\n1\n2\n2\n",
    "graph_labels": "-1\n1\n",
    "node_labels": "5\n7\n5\n9\n9\n",
    "node_attributes": "1.5, 1\n2.5, 1\n3.5, 1\n4.5, 1\n5.5, 1\n",
    "edge_labels": "0\n0\n0\n0\n1\n1\n",
    "edge_attributes": "2\n2\n2\n2\n3\n3\n",
}


@pytest.fixture
def npz(tmp_path):
    def save(**arrays):
        arrays = {"edges": [[0, 1], [1, 2]], "node_features": np.ones((3, 2))} | arrays
        np.savez(tmp_path / "g.npz", **{k: v for k, v in arrays.items() if v is not None})
        return tmp_path / "g.npz"

    return save


@pytest.fixture(params=["zip", "folder"])
def tu(request, tmp_path):
    def save(**parts):
        files = {f"S_{part}.txt": text for part, text in (TU | parts).items() if text is not None}
        if request.param == "folder":
            for name, text in files.items():
                (tmp_path / name).write_text(text)
            return tmp_path
        with zipfile.ZipFile(tmp_path / "S.zip", "w") as archive:
            archive.writestr("__MACOSX/S/._S_A.txt", "")
            for name, text in files.items():
                archive.writestr(f"S//{name}", text)
        return tmp_path / "S.zip"

    return save


def test_npz_edge_list(npz):
    masks = np.eye(3, dtype=bool)
    path = npz(node_features=np.eye(3, 40), train_masks=masks[:2], test_masks=masks[1:])
    data = read(path, split=1)
    assert data.edge_index.tolist() == [[0, 1, 1, 2], [1, 2, 0, 1]]
    assert issparse(data.nodes.matrix)
    assert (data.ids.name, data.ids.to_list(), data.targets.width) == ("id", [0, 1, 2], 0)
    assert data.split.tolist() == [UNUSED, TRAIN, TEST]
    with pytest.raises(InputError, match="stores 2 splits"):
        read(path, split=2)


def test_npz_csr_layout(npz):
    matrix = csr_array([[0, 1, 0], [1, 0, 1], [0, 0, 0]])
    parts = ("data", "indices", "indptr", "shape")
    arrays = {f"{s}_{p}": getattr(matrix, p) for s in ("adj", "attr") for p in parts}
    data = read(npz(edges=None, node_features=None, labels=[0, 1, 0], **arrays))
    assert (data.num_edges, data.edge_weight, data.edges.merged.count) == (2, None, None)
    assert (data.nodes.matrix != matrix).nnz == 0
    with pytest.raises(InputError, match="not a CSR matrix"):
        read(npz(**arrays | {"adj_indices": [1, 0, 9]}))


@pytest.mark.parametrize(
    ("labels", "task", "expected"),
    [
        ([0, -1, 1], None, [0, None, 1]),
        ([0, np.nan, 1], None, [0, None, 1]),
        ([1, -1, 1], None, [1, -1, 1]),
        ([0.5, -1, 1], None, [0.5, -1, 1]),
        ([0, -1, 1], "regression", [0, -1, 1]),
        (["a", "", "b"], None, ["a", None, "b"]),
    ],
)
def test_unlabelled_nodes(npz, labels, task, expected):
    assert read(npz(node_labels=labels), task=task).targets["label"].to_list() == expected


def test_npz_is_never_unpickled(npz, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    trap = np.array([Trap()] * 3)
    assert read(npz(metadata=trap)).num_nodes == 3
    with pytest.raises(InputError, match="pickled"):
        read(npz(node_labels=trap))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"edges": None}, "holds no graph"),
        ({"edges": [[0, 1], [1, 3]]}, "edge 1 names node 3"),
        ({"edges": [[0, 0.5]]}, "edge 0 names node 0.5"),
        ({"node_labels": [1, 2]}, "each of 3 rows"),
        ({"node_features": np.full((3, 1), np.inf)}, "row 0 is infinite"),
        ({"edge_weight": [1, np.nan]}, "edge 1 has the weight nan"),
        ({"train_mask": [1, 1, 0], "test_mask": [0, 1, 1]}, "row 1 is in two"),
    ],
)
def test_bad_npz(npz, arrays, message):
    with pytest.raises(InputError, match=f"g.npz.*{message}"):
        read(npz(**arrays))


def test_options_for_tables_are_refused(npz):
    for option in "target", "id", "ignore", "split_column", "nodes":
        with pytest.raises(InputError, match="does not apply"):
            read(npz(), **{option: "x"})


@pytest.mark.parametrize("name", ["cut.npz", "cut.zip"])
def test_a_cut_archive(npz, tmp_path, name):
    (tmp_path / name).write_bytes(npz().read_bytes()[:200])
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


def test_tu_set_with_unsorted_nodes_and_repeated_edges(tu):
    data = read(tu())
    assert data.batch.tolist() == [0, 0, 1, 1, 1]
    assert data.edge_index.tolist() == [[0, 2, 1, 3], [1, 3, 0, 2]]
    assert data.nodes.matrix[:, 0].tolist() == [1.5, 3.5, 2.5, 4.5, 5.5]
    assert data.nodes.columns["node_label"].to_list() == list("55799")
    assert data.edges.merged.columns.rows()[:2] == [("0", 2), ("1", 3)]
    assert data.edges.merged.count is None
    encoder = Encoder.fit(data, 0)[0]
    assert (encoder.node_width, encoder.edge_width, encoder.targets[0].classes) == (5, 3, [-1, 1])


def test_tu_graph_attributes_are_a_regression(tu):
    data = read(tu(graph_labels=None, graph_attributes="3\n4\n"))
    assert (data.schema.target.kind, data.targets["label"].to_list()) == ("regression", [3, 4])


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"A": "1, 3\n\n1, x\n"}, "S_A.txt, line 3"),
        ({"A": "1, 3\n1, 6\n"}, "line 2: .* outside 1 to 5"),
        ({"A": "1, 2\n"}, "line 1: .* two different graphs"),
        ({"graph_labels": "1\n"}, "line 2: there is no graph 2"),
        ({"node_labels": "1\n"}, "has 1 row, but 5"),
        ({"graph_indicator": None}, "is missing"),
    ],
)
def test_bad_tu(tu, parts, message):
    with pytest.raises(InputError, match=message):
        read(tu(**parts))
