import numpy as np
import pytest
from scipy.sparse import csr_array

from gkat.ops.returns import return_probabilities
from tests.reference import dense_adjacency, random_graph, star


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("steps", [1, 6, 7])
def test_return_probabilities_are_the_diagonals_of_the_powers(seed, steps):
    a = dense_adjacency(random_graph(20, 10 + 10 * seed, seed)).numpy()
    a = a + a.T
    move = a / np.maximum(a.sum(1, keepdims=True), 1e-300)
    wanted = np.stack([np.linalg.matrix_power(move, t + 1).diagonal() for t in range(steps)], 1)
    np.testing.assert_allclose(return_probabilities(csr_array(a), steps, 0.0), wanted, atol=1e-12)
    np.testing.assert_allclose(return_probabilities(csr_array(a), steps), wanted, atol=1e-3)


def test_walkers_do_not_spread_from_a_huge_hub():
    edges = star(50_000).edge_index.numpy()
    probabilities = return_probabilities(csr_array((np.ones(edges.shape[1]), tuple(edges))), 4)
    np.testing.assert_allclose(probabilities[1], [0, 1 / 50_000, 0, 0])
