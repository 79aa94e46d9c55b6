"""The pair kernel, compiled and reference, against dense matrices in float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from gkat.ops.pairs import Walks, meet, reach


@pytest.fixture(params=["0", "1"], ids=["compiled", "reference"], autouse=True, scope="module")
def way(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GKAT_PLAIN", request.param)
        yield


def dense_walks(matrix, walks, barred):
    """[N, N, steps + 1] values, and [N, N] ranks."""
    steps, powers = matrix / matrix.sum(1, keepdims=True).clip(1e-300), [np.eye(len(matrix))]
    for _ in walks.worth[1:]:
        powers.append(powers[-1] * (powers[-1] * walks.work >= (matrix > 0).sum(1)) @ steps)
    values = np.stack(powers, 2)
    rank = values @ walks.worth * walks.scale * ~barred
    kept = np.argsort(np.argsort(-rank, 1, kind="stable"), 1) < walks.width
    return values * (kept & (rank > 0))[..., None], rank * kept


@given(
    seed=st.integers(0, 999),
    size=st.integers(1, 30),
    steps=st.integers(0, 7),
    width=st.integers(1, 35),
    work=st.sampled_from([7, 61, 10**9]),
    most=st.integers(0, 5),
)
def test_it_is_the_formula(seed, size, steps, width, work, most):
    rng = np.random.default_rng(seed)
    matrix = rng.random((size, size)) * (rng.random((size, size)) < 0.2)
    barred, weights = rng.random((size, size)) < 0.1, rng.normal(size=(size, 2))
    walks = Walks(rng.random(steps + 1), rng.random(size), width, work)
    pairs = rng.integers(size, size=(2, 40))
    found = meet(
        reach(csr_array(matrix), walks, np.arange(size), csr_array(barred)), pairs, weights, most
    )

    values, rank = dense_walks(matrix, walks, barred)
    sums = np.einsum("rw,pra,prb->pwab", weights, *values[pairs])
    np.testing.assert_allclose(found.sums, sums, rtol=1e-4, atol=1e-6)
    products = rank[pairs].prod(0) * (np.arange(size) != pairs[..., None]).all(0)
    for pair, own in enumerate(products):
        best = np.argsort(-own)[: min(most, np.count_nonzero(own))]
        assert found.nodes[pair].tolist() == [*best, *[-1] * (most - len(best))]
        sides = values[pairs[:, pair]][:, best].swapaxes(0, 1)
        np.testing.assert_allclose(found.sides[pair, : len(best)], sides, rtol=1e-5)


def star(leaves):
    ends = np.zeros(leaves, int), np.arange(1, leaves + 1)
    half = csr_array((np.ones(leaves), ends), (leaves + 1, leaves + 1))
    return half + half.T


def test_a_hub_is_not_walked_through_and_is_still_met():
    rows = reach(star(5000), Walks(np.ones(3), np.ones(5001), 16, 1000), np.arange(5001))
    assert rows.length.tolist() == [1] + [2] * 5000
    found = meet(rows, np.array([[1, 0], [2, 3]]), np.ones((5001, 1)), 1)
    assert found.sums[0, 0, 1, 1] == found.sums[1, 0, 0, 1] == 1
    assert found.nodes.tolist() == [[0], [-1]]


def test_of_equal_ranks_the_first_nodes_are_kept():
    rows = reach(star(99), Walks(np.array([0.0, 1]), np.ones(100), 5, 1000), np.array([0]))
    assert sorted(rows.node[rows.entries()[1]]) == [1, 2, 3, 4, 5]


def test_threads_change_nothing(threads):
    rng = np.random.default_rng(0)
    matrix, pairs = csr_array(rng.random((400, 400)) < 0.05), rng.integers(400, size=(2, 3000))
    found = []
    for count in (1, 3):
        threads(count)
        rows = reach(matrix, Walks(np.ones(3), np.ones(400), 50, 10**4), np.arange(400))
        found.append(meet(rows, pairs, np.ones((400, 1)), 4))
    assert all(map(np.array_equal, *found))
