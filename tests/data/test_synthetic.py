import networkx as nx
import numpy as np
import pytest

import gkat
from gkat import synthetic


def graphs_of(data):
    whole = nx.Graph(data.edge_index.T.tolist())
    assert len(whole) == data.num_nodes  # none is isolated
    for row, label in enumerate(data.targets["label"]):
        yield whole.subgraph(np.flatnonzero(data.batch == row).tolist()).copy(), label


def test_a_positive_cycle_closes_a_diameter():
    def closes_a_diameter(graph):
        [cycle] = nx.cycle_basis(graph)
        trees = (nx.restricted_view(graph, [], [edge]) for edge in nx.find_cycle(graph))
        return any(nx.diameter(tree) == len(cycle) - 1 for tree in trees)

    found = [
        (closes_a_diameter(g), y) for g, y in graphs_of(synthetic.induced_cycles(40, nodes=25))
    ]
    assert [closes for closes, label in found if label] == [True] * 20
    assert sum(closes for closes, label in found if not label) <= 3  # another edge may, by chance


@pytest.mark.parametrize("name", synthetic.MOTIFS)
def test_a_positive_holds_its_motif(name):
    shape = synthetic._MOTIFS[name][0]
    sizes = {"caveman": 12, "cycle": 10, "grid": 12, "ladder": 13, "circular-ladder": 15}
    assert shape.size() == sizes[name]
    for graph, label in graphs_of(synthetic.motifs(name, 4)):
        if label:
            assert nx.isomorphism.GraphMatcher(nx.k_core(graph, 2), shape).subgraph_is_isomorphic()


def test_motif_features_are_the_five_largest_neighbour_degrees():
    data = synthetic.motifs("grid", 2)
    for graph, _ in graphs_of(data):
        for node in graph:
            degrees = sorted((graph.degree[other] for other in graph[node]), reverse=True)
            assert data.nodes.matrix[node].tolist() == [*degrees, 0, 0, 0, 0][:5]


@pytest.mark.parametrize("name", ["cycles", *synthetic.MOTIFS])
def test_generated_graphs_are_sized_like_the_authors(real_data, name):
    file = "INDUCED_CYCLE" if name == "cycles" else f"MOTIF_{name.upper().replace('-', '_')}"
    theirs = gkat.read(real_data / "graphs" / f"{file}.zip")
    ours = synthetic.induced_cycles(256) if name == "cycles" else synthetic.motifs(name, 256)
    assert ours.num_nodes / 256 == pytest.approx(theirs.num_nodes / 512, rel=0.015)
    assert ours.num_edges / 256 == pytest.approx(theirs.num_edges / 512, rel=0.025)


def test_a_seed_decides_the_graphs():
    edges = [synthetic.induced_cycles(4, seed=seed).edge_index for seed in (1, 1, 2)]
    assert np.array_equal(*edges[:2]) and not np.array_equal(*edges[1:])
