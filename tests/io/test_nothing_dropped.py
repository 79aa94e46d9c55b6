"""What graph objects and archives hold is used, or named in a note."""

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.utils import from_networkx

import gkat
from gkat import InputError, read


def noted(data, text):
    return any(text in note for note in data.notes)


def people():
    graph = nx.path_graph(8)
    for node in graph:
        graph.add_node(node, age=20 + node, town="ab"[node // 4], y=node % 2)
    nx.set_edge_attributes(graph, {edge: {"weight": 2.0, "km": edge[0]} for edge in graph.edges})
    return graph


def test_read_takes_what_fit_takes():
    data = read(people(), target="town", ignore="y")
    assert (data.targets.columns, data.nodes.columns.columns) == (["town"], ["age"])
    assert read([people(), people()]).num_nodes == 16
    assert read(data, task="classification").schema.target.kind == "classification"
    for options in {"nodes": "n.csv"}, {"bipartite": True}, {"directed": True}, {"split": 1}:
        with pytest.raises(InputError, match="does not apply"):
            read(people(), **options)


def test_the_attributes_that_from_networkx_leaves_are_used():
    data = read(from_networkx(people()))
    assert data.nodes.columns.row(7) == (27, "b") and set(data.edge_weight) == {2}
    assert data.edges.merged.columns["km"].max() == 6
    assert read(from_networkx(people()), ignore=["age", "weight"]).edge_weight is None
    assert read(from_networkx(people()), target="town").targets["town"][0] == "a"
    batch = Batch.from_data_list([from_networkx(people())] * 2)
    assert read(batch).nodes.columns["town"].to_list() == list("aaaabbbb") * 2


def test_attributes_beside_x_are_named_and_can_be_chosen():
    graph = from_networkx(people(), group_node_attrs=["age"])
    graph.train_idx, graph.year = torch.arange(8), 1999
    data = read(graph)
    assert noted(data, "Not used: 'town'") and noted(data, "Not used: 'train_idx', 'year'")
    chosen = read(graph, inputs="town")
    assert (data.nodes.columns.width, chosen.nodes.columns.columns) == (0, ["town"])
    model = gkat.fit(chosen, settings={"epochs": 1}, progress=False)
    assert np.array_equal(model.predict(graph), model.predict(chosen))


def test_a_model_that_never_saw_the_attributes_passes_over_them():
    full = from_networkx(people())
    bare = Data(edge_index=full.edge_index, y=full.y, num_nodes=8)
    model = gkat.fit(bare, settings={"epochs": 1}, progress=False)
    with pytest.warns(UserWarning, match="weights are left out"):
        assert np.array_equal(model.predict(full), model.predict(bare))


def test_with_as_many_edges_as_nodes_the_name_decides():
    ring, values = torch.tensor([[0, 1, 2], [1, 2, 0]]), torch.tensor([1.5, 2.5, 3.5])
    assert noted(read(Data(edge_index=ring, km=values, num_nodes=3)), "Put edge_ before")
    data = read(Data(edge_index=ring, edge_km=values, num_nodes=3))
    assert data.edges.merged.columns.columns == ["edge_km"]


def test_whole_numbers_in_x_may_be_codes():
    index = torch.tensor([[0], [1]])
    assert noted(read(Data(torch.tensor([[6, 0], [8, 1]]), index)), "1 column (0)")
    assert not noted(read(Data(torch.tensor([[6.5, 0], [8, 1]]), index)), "category codes")


def test_what_a_networkx_graph_holds_besides():
    graph = nx.MultiGraph([(0, 1, "pays", {"weight": np.nan}), (1, 2, 0, {"weight": 2})], year=1999)
    data = read(graph)
    assert all(noted(data, text) for text in ("'year'", "keys of the edges", "no weight for 1"))
    with pytest.raises(InputError, match="both written '1'"):
        read(nx.Graph([(1, "1")]))


def test_spare_arrays_and_files_are_named(tmp_path):
    np.savez(tmp_path / "g.npz", edges=[[0, 1]], idx_train=[0], edge_attr=[0.5])
    assert noted(read(tmp_path / "g.npz"), "'idx_train', 'edge_attr' are not used")
    parts = {"A": "1, 2", "graph_indicator": "1\n1", "graph_labels": "0", "graph_attributes": "2.5"}
    for name, text in (parts | {"split": "0"}).items():
        (tmp_path / f"G_{name}.txt").write_text(text)
    assert noted(read(tmp_path), "'G_graph_attributes.txt', 'G_split.txt'")
    assert read(tmp_path, task="regression").targets["label"][0] == 2.5
