import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from gkat.ops.components import components


@given(st.integers(1, 40), st.integers(0, 50))
def test_places_count_the_earlier_nodes_of_scipys_component(nodes, edges):
    edge_index = np.random.default_rng(edges).integers(nodes, size=(2, edges))
    matrix = csr_array((np.ones(edges), tuple(edge_index)), (nodes, nodes))
    component = connected_components(matrix, directed=False)[1]
    wanted = [(component[:i] == component[i]).sum() for i in range(nodes)]
    first, places = components(np.array_split(edge_index, 3, axis=1), nodes)
    assert places.tolist() == wanted
    assert first.tolist() == [(component == own).argmax() for own in component]
