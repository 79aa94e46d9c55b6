import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import random_array

from gkat.ops.sampling import neighbours, renumber
from gkat.ops.walks import Roads
from tests.ops import reference


def matrix_of(size, weighted, seed):
    matrix = random_array((size, size), density=0.4, format="csr", rng=seed).sorted_indices()
    matrix.data = matrix.data if weighted else np.ones(matrix.nnz)
    return matrix


@given(st.integers(1, 40), st.integers(1, 12), st.booleans(), st.integers(0, 2**40))
def test_neighbours_are_those_of_the_reference(size, fanout, weighted, seed):
    roads = Roads.of(matrix_of(size, weighted, seed), exact=False)
    rows = np.random.default_rng(seed).integers(size, size=30)
    found, wanted = (draw(roads, rows, fanout, seed) for draw in (neighbours, reference.neighbours))
    for one, other in zip(found, wanted, strict=True):
        np.testing.assert_array_equal(one, other)


def test_a_neighbour_is_drawn_in_proportion_to_its_weight():
    matrix = matrix_of(30, True, 0)
    ptr, nodes, _ = neighbours(Roads.of(matrix, exact=False), np.zeros(20_000, np.int64), 3, 1)
    shares = np.bincount(np.delete(nodes, ptr[:-1]), minlength=30) / 60_000
    row = matrix.toarray()[0]
    np.testing.assert_allclose(shares, row / row.sum(), atol=0.005)


@given(st.lists(st.integers(0, 19), unique=True), st.lists(st.integers(0, 19)))
def test_renumbering_is_that_of_the_reference(known, wanted):
    known, wanted, place = np.array(known, int), np.array(wanted, int), np.zeros(20, np.int32)
    nodes, local = renumber(known, wanted, place)
    assert [nodes.tolist(), local.tolist()] == [
        x.tolist() for x in reference.renumber(known, wanted)
    ]
    assert not place.any()
