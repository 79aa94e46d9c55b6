import numpy as np
import pytest

from gkat.kernels.base import adjacency_matrix
from gkat.kernels.walking import components_of
from gkat.ops.label_walks import Labelled, Search, labelled_visits, labelled_visits_reference
from gkat.ops.walks import Roads
from tests.reference import dense_transition, random_graph, star, undirected


def shares(graph, known, search, starts=None):
    starts = np.arange(graph.num_nodes) if starts is None else starts
    roads = Roads.of(adjacency_matrix(graph), exact=False)
    found = labelled_visits(roads, starts, Labelled.of(known, *components_of(graph)), search)
    dense = np.zeros((len(starts), graph.num_nodes, search.scales))
    dense[np.arange(len(starts)).repeat(found.counts), found.nodes] = found.values
    return dense


@pytest.mark.parametrize("seed", range(4))
def test_sampled_shares_are_right_on_average(seed):
    graph, known = random_graph(9, 22, seed), np.random.default_rng(seed).random(9) < 0.7
    search = Search(scales=3, walks=20_000, steps=10, keep=9, seed=seed)
    wanted = labelled_visits_reference(dense_transition(graph).numpy(), known, search)
    assert wanted[:, :, 2].any() and not wanted[:, ~known].any() and not wanted.trace().any()
    np.testing.assert_allclose(shares(graph, known, search), wanted, atol=0.015)


def test_walks_go_on_until_they_meet_a_label():
    path, known = undirected([(i, i + 1) for i in range(12)], 13), np.arange(13) == 12
    assert shares(path, known, Search(2, 64, 256, 8, 0))[0, 12, 0] > 0.5


def test_only_the_heaviest_are_kept():
    graph, known = star(30), np.ones(31, bool)
    every, few = (shares(graph, known, Search(3, 64, 50, keep, 0)).sum(2) for keep in (31, 5))
    assert ((few > 0).sum(1) == 5).all()
    np.testing.assert_allclose(np.sort(few)[:, -5:], np.sort(every)[:, -5:])


def test_a_node_walks_the_same_whoever_else_starts():
    graph, known, search = random_graph(30, 90), np.arange(30) % 2 == 0, Search(4, 16, 20, 8, 1)
    some = np.array([17, 4])
    assert np.array_equal(shares(graph, known, search, some), shares(graph, known, search)[some])
