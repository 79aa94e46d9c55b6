"""PyG and networkx objects."""

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.sparse import issparse

from gkat.data import TRAIN, UNUSED, VAL, Encoder
from gkat.errors import InputError
from gkat.io import as_dataset


@pytest.fixture(scope="module")
def pyg():
    return pytest.importorskip("torch_geometric.data")


def chain(pyg, size, **fields):
    steps = torch.stack([torch.arange(size - 1), torch.arange(1, size)])
    edge_index = torch.cat([steps, steps.flip(0)], dim=1)
    fields = {k: v if torch.is_tensor(v) else torch.tensor(v) for k, v in fields.items()}
    return pyg.Data(**{"x": torch.ones(size, 2), "edge_index": edge_index} | fields)


def stored(pyg, graphs):
    dataset = pyg.InMemoryDataset()
    dataset._data, dataset.slices = dataset.collate(graphs)
    return dataset


def test_pyg_node_task(pyg):
    masks = {"train_mask": [True, False, False], "val_mask": [False, True, False]}
    graph = chain(pyg, 3, y=[0, 1, -1], edge_attr=[1, 2, 3, 4], edge_weight=[5, 6, 5, 6], **masks)
    for obj in graph, [graph], stored(pyg, [graph]):
        data = as_dataset(obj)
        assert not data.graphs and not data.directed
        assert data.targets["label"].to_list() == [0, 1, None]
        assert data.split.tolist() == [TRAIN, VAL, UNUSED]
        assert data.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
        assert data.edges.merged.columns["edge_attr"].to_list() == [1, 3, 2, 4]
        assert data.edge_weight.tolist() == [5, 5, 6, 6]
    assert as_dataset(data) is data


@pytest.mark.parametrize("y", [1, [1], [[0.5, 2.0]], [0.5, 2.0]])
def test_pyg_graph_task(pyg, y):
    graphs = [chain(pyg, size, y=y) for size in (3, 1, 2)]
    for obj in graphs, pyg.Batch.from_data_list(graphs), stored(pyg, graphs):
        data = as_dataset(obj)
        assert data.batch.tolist() == [0, 0, 0, 1, 2, 2]
        assert data.targets.to_numpy().tolist() == [np.ravel(y).tolist()] * 3
        assert data.edge_index[:, -1].tolist() == [5, 4]
    assert as_dataset(stored(pyg, graphs)[1:]).batch.tolist() == [0, 1, 1]


def test_pyg_without_labels_direction_and_sparse_features(pyg):
    graph = chain(pyg, 2, edge_index=[[0], [1]], x=torch.eye(2).to_sparse())
    data = as_dataset(graph)
    assert data.directed and issparse(data.nodes.matrix) and not data.graphs
    assert as_dataset([graph]).graphs
    assert as_dataset(graph, ignore="x").nodes.matrix is None


def test_bad_objects(pyg):
    for obj, message in [
        (chain(pyg, 2, edge_index=[[0], [2]]), "names node 2"),
        (chain(pyg, 3, y=[0, 1]), "each of 3 rows"),
        ([chain(pyg, 2, y=1), chain(pyg, 2)], "Graph 1 has no y"),
        ([chain(pyg, 2), chain(pyg, 2, x=torch.ones(2, 5))], "same width"),
        (chain(pyg, 2, edge_weight=[3e38, 1.0]), "from 0 to 1e30"),
        (chain(pyg, 2, pos=[1, 2, 3]), "pos needs a row"),
        ([nx.path_graph(2), nx.DiGraph([(0, 1)])], "Some graphs are directed"),
        ([nx.path_graph(2), chain(pyg, 2)], "list of either kind"),
        (pyg.HeteroData(), "no nodes"),
        ([], "no graphs"),
        (3, "cannot be read as a graph"),
    ]:
        with pytest.raises(InputError, match=message):
            as_dataset(obj)


def test_networkx_attributes_are_columns():
    graph = nx.MultiDiGraph()
    graph.add_node("a", label="x", age=np.float32(1.5), x=np.array([1, 2]), town="Rome")
    graph.add_node("b", label="y", age=2, x=[3, 4], town=7)
    graph.add_edges_from([("a", "b", {"weight": 2}), ("a", "b"), ("b", "c", {"way": "post"})])
    data = as_dataset(graph)
    assert data.directed and data.ids.to_list() == list("abc")
    assert data.targets["label"].to_list() == ["x", "y", None]
    assert data.nodes.columns.rows() == [(1.5, "Rome"), (2, "7"), (None, None)]
    assert (data.edge_weight.tolist(), data.edges.merged.count.tolist()) == ([3, 1], [2, 1])
    assert Encoder.fit(data, 0)[0].transform(data).x[:, :2].tolist() == [[-1, -1], [1, 1], [0, 0]]


def test_networkx_target_by_name():
    data = as_dataset(nx.karate_club_graph(), target="club", ignore="weight")
    assert (data.ids.to_list(), data.num_edges, data.edge_weight) == (list(range(34)), 78, None)
    with pytest.raises(InputError, match="Did you mean 'club'"):
        as_dataset(nx.karate_club_graph(), target="clbu")


def test_the_ignore_index_is_no_label_among_classes_only(pyg):
    for y, task, expected in [
        ([0, 1, -100], None, [0, 1, None]),
        ([-1, 1, -100], None, [-1, 1, None]),
        ([0, 1, -100], "regression", [0, 1, -100]),
        ([0.5, 1, -100], None, [0.5, 1, -100]),
    ]:
        graph = nx.path_graph(3)
        nx.set_node_attributes(graph, dict(enumerate(y)), "y")
        for obj in chain(pyg, 3, y=y), graph:
            assert as_dataset(obj, task=task).targets.to_series().to_list() == expected


def test_pos_is_an_input(pyg):
    graph = chain(pyg, 3, y=[0, 1, 0], pos=[[0.5, 2.0], [1.5, 7.0], [4.0, 1.0]])
    data = as_dataset(graph)
    assert Encoder.fit(data, 0)[0].node_width == 4 and "pos" in data.notes[0]
    assert Encoder.fit(as_dataset(graph, ignore="pos"), 0)[0].node_width == 2


def test_a_loader_is_read_as_its_data_set(pyg):
    from torch_geometric.loader import DataLoader

    graphs = [chain(pyg, 2, y=i) for i in range(5)]
    for obj in DataLoader(graphs, 2, shuffle=True), list(DataLoader(graphs, 2)):
        assert as_dataset(obj).targets["label"].to_list() == list(range(5))
    with pytest.raises(InputError, match="Pass the data set"):
        as_dataset(DataLoader(graphs, 2, sampler=[0, 1]))


def test_data_without_tables_is_not_told_to_change_one(pyg):
    graph = chain(pyg, 3, y=[0, 1, 0], edge_attr=[0.5, 2, 3, 7], edge_weight=[5, 6, 5, 6])
    encoder = Encoder.fit(as_dataset(graph), 0)[0]
    for name, message in ("edge_attr", "edge attribute"), ("edge_weight", "edge weights"):
        with pytest.raises(InputError, match=message) as caught:
            encoder.transform(as_dataset(graph, ignore=name))
        assert "table" not in str(caught.value) and "column" not in str(caught.value)
