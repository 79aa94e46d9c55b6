import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gkat
from gkat.kernels import Adjacency, Complete, RandomWalk
from gkat.ops import walks
from tests.ops import reference
from tests.reference import (
    dense_adjacency,
    dense_transition,
    error,
    joined,
    random_graph,
    star,
    undirected,
)


def psi_of(mask):
    return mask.factors()[0].to_dense()[0].T


def test_the_worked_example():
    graph = undirected([(0, 1), (1, 2), (1, 3), (2, 3)], 4)
    wanted = [
        [1.0000, 0.5483, 0.2237, 0.2237],
        [0.5483, 1.0000, 0.4602, 0.4602],
        [0.2237, 0.4602, 1.0000, 0.5297],
        [0.2237, 0.4602, 0.5297, 1.0000],
    ]
    found = RandomWalk(steps=2, decay=0.5, walks=None)(graph).to_dense()
    assert error(found, torch.tensor(wanted)) < 5e-5


@given(st.integers(0, 5), st.floats(0.1, 2), st.floats(0, 2), st.floats(0, 0.9), st.integers(0, 40))
def test_exact_walks_follow_the_definition(steps, decay, alpha, stop, edges):
    graph = random_graph(12, edges, edges, torch.float64)
    step = decay * (1 - stop) * dense_transition(graph)
    f = sum(torch.linalg.matrix_power(step, t) for t in range(steps + 1))
    psi = f / f.norm(dim=1, keepdim=True) ** alpha
    assert error(RandomWalk(steps, decay, alpha, stop, None)(graph).to_dense(), psi @ psi.T) < 1e-12


@pytest.mark.parametrize("spread", [True, False])
def test_sampled_masks_converge_to_the_exact_one(spread):
    graph, settings = random_graph(15, 50), {"decay": 0.8, "stop": 0.2, "seed": 0, "spread": spread}
    exact = RandomWalk(walks=None, **settings)(graph).to_dense()
    errors = [
        error(RandomWalk(walks=n, **settings)(graph).to_dense(), exact) for n in (8, 500, 50000)
    ]
    assert errors[0] > 3 * errors[1] > 9 * errors[2]
    assert errors[2] < 0.01


@pytest.mark.parametrize("spread", [True, False])
def test_few_walks_are_unbiased(spread):
    graph, settings = random_graph(8, 25), {"alpha": 0, "stop": 0.3, "spread": spread}
    draws = torch.stack(
        [psi_of(RandomWalk(walks=3, seed=s, **settings)(graph)) for s in range(600)]
    )
    gap = draws.mean(0) - psi_of(RandomWalk(walks=None, **settings)(graph))
    assert (gap.abs() < 4.5 * draws.std(0) / 600**0.5 + 2e-3).all()


@pytest.mark.parametrize("anchors", [None, 9])
def test_a_seed_gives_one_mask_at_any_thread_count_and_in_any_batch(monkeypatch, anchors):
    def mask(graph, count, seed=4):
        monkeypatch.setattr(walks, "threads_for", lambda _: count)
        return psi_of(RandomWalk(stop=0.1, anchors=anchors, seed=seed)(graph))

    alone = mask(random_graph(60, 300), 1)
    batch = joined(random_graph(70, 100, 1), random_graph(60, 300), random_graph(5, 9))
    assert torch.equal(mask(random_graph(60, 300), 3), alone)
    assert torch.equal(mask(batch, 2)[70:130, 70:130], alone)
    assert not torch.equal(mask(random_graph(60, 300), 1, seed=5), alone)


def test_anchors_keep_some_coordinates_before_normalising():
    graph = joined(random_graph(30, 40), random_graph(3, 4), random_graph(20, 30, 1))
    psi = psi_of(RandomWalk(walks=None, anchors=5, seed=0)(graph))
    kept = psi.any(0)
    assert graph.batch[kept].bincount().tolist() == [5, 3, 5]
    f = psi_of(RandomWalk(walks=None, alpha=0)(graph)) * kept
    assert error(psi, torch.nn.functional.normalize(f)) < 1e-6
    assert not psi.any(1).all()


def test_spread_walkers_have_the_smaller_error():
    graph = random_graph(200, 1000)
    exact = psi_of(RandomWalk(walks=None, alpha=0)(graph))
    spread, independent = (
        (psi_of(RandomWalk(alpha=0, seed=0, spread=s)(graph)) - exact).norm() for s in (True, False)
    )
    assert spread < 0.85 * independent


def test_covering_anchors_are_the_greedy_choice_and_leave_fewer_rows_empty():
    graph = random_graph(150, 300)
    reach = (psi_of(RandomWalk(seed=0)(graph)) > 0).numpy()
    covering, random = (
        psi_of(RandomWalk(anchors=12, seed=0, anchor_choice=way)(graph))
        for way in ("cover", "random")
    )
    assert covering.any(0).tolist() == reference.cover(reach.T.astype(float), 12).tolist()
    assert (~covering.any(1)).sum() < 0.7 * (~random.any(1)).sum()


def test_edges_of_weight_zero_are_not_walked():
    graph = gkat.Graph(torch.tensor([[1, 2, 0], [0, 0, 2]]), 3, torch.tensor([1.0, 0, 0]))
    assert psi_of(RandomWalk(alpha=0)(graph)).tolist() == [[1, 1, 0], [0, 1, 0], [0, 0, 1]]


def test_a_star_stays_linear_or_is_refused():
    graph = star(50_000)
    assert len(RandomWalk()(graph).factors()[0].weight) <= 25 * graph.num_nodes
    for anchors in (None, 8):
        with pytest.raises(ValueError, match="walks=8"):
            RandomWalk(walks=None, anchors=anchors)(graph)


def test_adjacency_and_complete():
    graph = joined(random_graph(6, 30), random_graph(3, 2))
    assert error(Adjacency(self_loops=False)(graph).to_dense(), dense_adjacency(graph)) < 1e-6
    assert error(Adjacency()(graph).to_dense(), dense_adjacency(graph) + torch.eye(9)) < 1e-6
    assert torch.equal(
        Complete()(graph).to_dense(), torch.block_diag(torch.ones(6, 6), torch.ones(3, 3))
    )


@pytest.mark.parametrize(
    "setting",
    [{"steps": -1}, {"steps": 1.5}, {"decay": 0}, {"stop": 1}, {"walks": 0}, {"anchors": 0},
     {"alpha": float("nan")}, {"seed": "one"}],
)  # fmt: skip
def test_a_bad_setting_is_named(setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        RandomWalk(**setting)


def test_entries_that_overflow_are_refused():
    with pytest.raises(ValueError, match="Lower its decay"):
        RandomWalk(steps=40, decay=10, alpha=0)(star(3))
