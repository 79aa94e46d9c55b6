import gzip
import shutil

import numpy as np
import pytest

import gkat
from gkat import InputError, read
from gkat.data import TEST, TRAIN, UNUSED, VAL

NODE_SET = {
    "raw/num-node-list": "5",
    "raw/num-edge-list": "3",
    "raw/edge": "0,1\n1,2\n2,3",
    "raw/node-feat": "0.5,1\n1.5,2\n2.5,3\n3.5,4\n4.5,5",
    "raw/node-label": "0\n1\n0\n1\n0",
    "raw/node_year": "2001\n2002\n2003\n2004\n2005",
    "split/time/train": "0\n1",
    "split/time/valid": "2",
    "split/time/test": "4",
    "split/year/train": "3\n4",
}
GRAPH_SET = {
    "raw/num-node-list": "2\n3\n1\n2",
    "raw/num-edge-list": "1\n2\n0\n1",
    "raw/edge": "0,1\n0,1\n1,2\n1,0",
    "raw/node-feat": "5,0\n7,0\n5,1\n5,0\n6,0\n7,1\n5,0\n6,1",
    "raw/edge-feat": "0\n3\n3\n1",
    "raw/graph-label": ",1.0\n0.0,0.0\n1.0,\n1.0,1.0",
}


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, text in files.items():
            path = tmp_path / "set" / (name if "." in name else f"{name}.csv.gz")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(gzip.compress(f"{text}\n".encode()))
        return tmp_path / "set"

    return write


def test_a_node_set_as_its_folder_its_raw_folder_and_its_zip(folder, tmp_path):
    root = folder(NODE_SET)
    for path in root, root / "raw", shutil.make_archive(tmp_path / "z", "zip", tmp_path, "set"):
        data = read(path)
        assert (data.num_nodes, data.num_edges, data.graphs) == (5, 3, None)
        assert data.nodes.matrix[:, 0].tolist() == [0.5, 1.5, 2.5, 3.5, 4.5]
        assert data.nodes.columns["node_year"][4] == 2005
        assert data.targets["label"].to_list() == [0, 1, 0, 1, 0]
        assert data.split.tolist() == [TRAIN, TRAIN, VAL, UNUSED, TEST]
    other = read(root, split=1, ignore="node_year")
    assert other.split.tolist() == [UNUSED] * 3 + [TRAIN] * 2 and not other.nodes.columns.width


def test_a_graph_set_numbers_each_graph_from_zero(folder):
    data = read(folder(GRAPH_SET), directed=True)
    assert data.batch.tolist() == [0, 0, 1, 1, 1, 2, 3, 3]
    assert data.edge_index.T.tolist() == [[0, 1], [2, 3], [3, 4], [7, 6]]
    assert data.targets.rows() == [(None, 1), (0, 0), (1, None), (1, 1)]
    assert data.nodes.columns["node_feat_0"].to_list() == list("57556756")
    assert data.edges.merged.columns["edge_feat"].to_list() == list("0331")


def test_a_blank_label_keeps_its_row(folder):
    data = read(folder(GRAPH_SET | {"raw/graph-label": '\n0.5\n""\n1.5'}))
    assert data.targets["label"].to_list() == [None, 0.5, None, 1.5]


def test_a_model_predicts_on_a_set_without_labels(folder):
    root = folder(NODE_SET)
    model = gkat.fit(root, settings={"epochs": 1}, progress=False)
    before = model.predict(root)
    (root / "raw" / "node-label.csv.gz").unlink()
    assert len(before) == 5 and np.array_equal(model.predict(root), before)


def test_what_is_not_read_is_named(folder):
    root = folder(GRAPH_SET | {"split/target/train.pt": "", "raw/notes": "1"})
    assert any("'raw/notes.csv.gz', 'split/target/train.pt'" in note for note in read(root).notes)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (GRAPH_SET | {"raw/edge": "0,2\n0,1\n1,2\n1,0"}, "line 1: graph 0 has only 2 nodes"),
        (NODE_SET | {"raw/edge": "0,1"}, "has 1 row, but 3 are needed"),
        (NODE_SET | {"raw/node-label": "0\n1\nx\n1\n0"}, "line 3: 'x' is not a number"),
        (NODE_SET | {"split/time/test": "1"}, "in no other part"),
        ({"raw/num-node-dict": "paper\n3"}, "several node types.*to_homogeneous"),
        ({"raw/data.npz": ""}, "binary layout"),
    ],
)
def test_refusals(folder, files, message):
    with pytest.raises(InputError, match=message):
        read(folder(files))
