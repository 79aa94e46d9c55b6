import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

import gkat
from gkat.kernels import MultiScale
from gkat.kernels.multi_scale import terrain_of
from gkat.nn import GKATConv
from gkat.ops.cells import anchors, nearest, nearest_reference
from tests.reference import error, joined, random_graph, undirected


def path(nodes):
    return undirected([(i, i + 1) for i in range(nodes - 1)], nodes)


@pytest.mark.parametrize("weights", ["none", "strength", "length"])
@pytest.mark.parametrize("seed", range(5))
def test_each_node_goes_to_its_nearest_anchor(weights, seed):
    rng, lengths = np.random.default_rng(seed), np.full((40, 40), np.inf)
    pairs = np.unique(rng.integers(40, size=(2, 55)), axis=1)
    # Powers of two add up exactly, so there are true ties.
    own = 2.0 ** rng.integers(-2, 3, pairs.shape[1]) if weights != "none" else pairs[0] * 0 + 1.0
    lengths[tuple(pairs)] = 1 / own if weights == "strength" else own
    graph = gkat.Graph(torch.tensor(pairs), 40, torch.tensor(own))
    chosen = rng.random(40) < 0.15
    found = nearest(terrain_of(graph, weights != "length"), chosen)
    np.testing.assert_array_equal(found, nearest_reference(lengths, chosen))


def test_every_component_that_is_large_enough_has_an_anchor():
    terrain = terrain_of(joined(path(3), path(9), path(2000)), True)
    drawn = np.stack([anchors(terrain, 8, 0, draw) for draw in range(50)])
    assert not drawn[:, :3].any() and drawn[:, 3:12].any(axis=1).all()
    assert drawn[:, 12:].mean() == pytest.approx(1 / 8, abs=0.005)


def test_it_follows_the_definition():
    graph, kernel = random_graph(50, 70), MultiScale(2, 0, smallest=3, eval_draws=3).eval()
    torch.nn.init.normal_(kernel.logits)
    levels = kernel.partitions(terrain_of(graph, True), range(3))
    wanted = torch.zeros(2, 50, 50, dtype=torch.float64)
    for f, level in zip(kernel.level_weights(len(levels)), levels, strict=True):
        for counts, nodes in level:
            for cell in torch.tensor(nodes).split(counts.tolist()):
                wanted[:, cell[:, None], cell] += f[:, None, None] / len(cell) / len(level)
    assert len(levels) == 3 and error(kernel(graph).to_dense(), wanted) < 1e-6


def test_a_long_edge_parts_the_cells():
    graph, bridge = path(64), torch.ones(126)
    bridge[[31, 94]] = 1000

    def across(weight, **options):
        kernel = MultiScale(seed=0, eval_draws=32, **options).eval()
        return kernel(gkat.Graph(graph.edge_index, 64, weight)).to_dense()[31, 32].item()

    assert across(bridge, weights="length") == across(1 / bridge) < across(None) / 2


def test_entries_grow_with_the_logarithm_of_the_size():
    def each(nodes):
        return len(MultiScale(seed=0)(path(nodes)).cells.nodes) / nodes

    assert each(500) == 7 and each(500 * 4**2) == 11


def test_it_is_redrawn_in_training_and_fixed_at_prediction():
    graph, kernel, twin = path(100), MultiScale(seed=3), MultiScale(seed=3)
    fixed = kernel.eval()(graph).to_dense()
    first, second = (kernel.train()(graph).to_dense() for _ in range(2))
    assert not torch.equal(first, second) and torch.equal(first, twin(path(100)).to_dense())
    assert torch.equal(kernel.eval()(path(100)).to_dense(), fixed)
    assert not torch.equal(MultiScale(seed=4).eval()(graph).to_dense(), fixed)


def test_a_state_dict_carries_the_draws_on():
    graph, kernel, other = path(100), MultiScale(), MultiScale()
    kernel(graph)
    other.load_state_dict(kernel.state_dict())
    assert torch.equal(other(graph).to_dense(), kernel(graph).to_dense())


def test_checkpointing_repeats_the_same_draw():
    def gradient(call):
        torch.manual_seed(0)
        conv, x = GKATConv(4, 4, kernel=MultiScale()), torch.randn(100, 4, requires_grad=True)
        twice = call(conv, call(conv, x, path(100)), path(100))
        return torch.autograd.grad(twice.square().sum(), x)[0]

    repeated = gradient(lambda *given: checkpoint(*given, use_reentrant=False))
    torch.testing.assert_close(repeated, gradient(lambda conv, *given: conv(*given)))
    with pytest.raises(RuntimeError, match="preserve_rng_state"):
        gradient(lambda *given: checkpoint(*given, use_reentrant=False, preserve_rng_state=False))


@pytest.mark.parametrize("training", [False, True])
def test_a_gradient_crosses_200_hops_in_one_layer(training):
    torch.manual_seed(0)
    conv = GKATConv(8, 4, heads=2, kernel=MultiScale(2)).train(training)
    x = torch.randn(2000, 8, requires_grad=True)
    sizes = torch.autograd.grad(conv(x, path(2000))[1000].sum(), x)[0].norm(dim=1)
    assert sizes[1002] > sizes[1200] > 1e-4 * sizes[1002] and sizes[800] > 1e-4 * sizes[998]


@pytest.mark.parametrize(
    "wrong", [{"heads": 0}, {"smallest": 1}, {"growth": 1}, {"draws": 0}, {"weights": "cost"}]
)
def test_a_bad_option_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        MultiScale(**wrong)
