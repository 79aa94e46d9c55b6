import torch

import gkat
from gkat.features import Elu, Exp, Favor, Relu
from tests.reference import error, formula, qkv, random_graph


def test_favor_estimates_the_softmax_kernel_without_bias():
    q, k, _ = qkv(6, 1, 4, scale=0.6, dtype=torch.float64)
    # Few features a draw: a fault in the directions or lengths of a block would show.
    draws = [Favor(4, 6, seed=seed) for seed in range(3000)]
    estimates = torch.stack([(phi(q) * phi(k)).sum(2) for phi in draws]).detach()
    gap = estimates.mean(0) - ((q * k).sum(2) / 2).exp()
    assert (gap.abs() < 4 * estimates.std(0) / 3000**0.5).all()


def test_more_features_converge_to_exact_softmax():
    inputs, mask = qkv(40, scale=0.4), gkat.kernels.RandomWalk(seed=0)(random_graph(40, 160))
    exact = formula(*inputs, mask.to_dense())

    def gap(count):
        outs = [gkat.attention(*inputs, mask, Favor(5, count, seed)) for seed in range(3)]
        return (torch.stack(outs) - exact).square().mean().sqrt() / exact.square().mean().sqrt()

    assert gap(16) > 3 * gap(512) > 9 * gap(16384)
    assert gap(16384) < 0.01


def test_the_other_maps_are_what_their_names_say():
    x, relu = 3 * qkv(9)[0], Relu(5, 4)
    for phi, wanted in [
        (Exp(), x.exp()),
        (Elu(), torch.nn.functional.elu(x) + 1),
        (relu, (x / 5**0.25 @ relu.projection.T).relu() / 2),
    ]:
        assert error(phi(x), wanted) < 1e-6
        assert error(phi.log(x).exp(), wanted) < 1e-6


def test_the_projection_is_orthogonal_in_blocks():
    block = Favor(4, 10, seed=0).projection[4:8]
    products = block @ block.T
    assert error(products, products.diag().diag()) < 1e-6


def test_a_layer_redraws_in_training_only_and_from_its_own_seed():
    graph, x, phi = random_graph(9, 20), torch.randn(9, 4), Favor(4, seed=3, redraw_every=2)
    conv = gkat.nn.GKATConv(4, 4, features=phi)
    state = torch.get_rng_state()
    frozen = [conv.eval()(x, graph) for _ in range(3)]
    outs = [conv.train()(x, graph) for _ in range(3)]
    assert all(torch.equal(out, frozen[0]) for out in (*frozen, *outs[:2]))
    assert not torch.equal(outs[2], outs[1])
    assert torch.equal(state, torch.get_rng_state())
    sum(outs).sum().backward()  # the redraw left the earlier passes whole

    twin = Favor(4, seed=3)
    twin.redraw()
    assert torch.equal(twin.projection, phi.projection)


def test_layers_do_not_share_their_randomness():
    assert not torch.equal(Favor(4).projection, Favor(4).projection)
