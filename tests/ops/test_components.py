import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from gkat.ops.components import places_in_components


@given(st.integers(1, 40), st.integers(0, 50))
def test_places_count_the_earlier_nodes_of_scipys_component(nodes, edges):
    edge_index = np.random.default_rng(edges).integers(nodes, size=(2, edges))
    matrix = csr_array((np.ones(edges), tuple(edge_index)), (nodes, nodes))
    component = connected_components(matrix, directed=False)[1]
    wanted = [(component[:i] == component[i]).sum() for i in range(nodes)]
    assert places_in_components(np.array_split(edge_index, 3, axis=1), nodes).tolist() == wanted
