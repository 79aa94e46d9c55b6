import copy

import pytest
import torch

import gkat
from gkat.nn import PairAttention

SIZE = 23


def inputs(seed=0):
    generator = torch.Generator().manual_seed(seed)
    edges = torch.randint(SIZE - 2, (2, 45), generator=generator)
    pairs = torch.randint(SIZE, (2, 31), generator=generator)
    return (
        torch.randn(SIZE, 5, generator=generator),
        edges,
        pairs,
        torch.rand(45, generator=generator),
    )


def powers(edges, weight, steps):
    matrix = torch.zeros(SIZE, SIZE).double().index_put(tuple(edges.flip(0)), weight.double(), True)
    step = matrix / matrix.sum(1, keepdim=True).clamp(min=1e-300)
    return torch.stack([step.matrix_power(a) for a in range(steps + 1)], 2)


def formula(layer, x, edges, pairs, weight):
    psi = powers(edges, weight, layer.steps)[..., 1:] @ layer.step_logits.softmax(0)
    others = (torch.arange(SIZE) != pairs[..., None]).all(0)
    parts = layer.lin_query(x[pairs].sum(0)), layer.lin_key(x), layer.lin_value(x)
    q, k, v = (own.unflatten(1, (layer.heads, -1)) for own in parts)
    scores = torch.einsum("phd,rhd->prh", q, k).div(q.shape[2] ** 0.5).exp()
    scores = scores * psi[pairs[0]] * psi[pairs[1]] * others[..., None]
    total = scores.sum(1, keepdim=True)
    return torch.einsum("prh,rhd->phd", scores / total.where(total > 0, 1), v).flatten(1)


@pytest.mark.parametrize(("plain", "dtype"), [("0", torch.float32), ("1", torch.float64)])
@pytest.mark.parametrize("steps", [1, 3])
def test_values_and_gradients_are_the_formulas(plain, dtype, steps, monkeypatch, device):
    monkeypatch.setenv("GKAT_PLAIN", plain)
    torch.manual_seed(steps)
    (x, *graph), layer = inputs(steps), PairAttention(5, 3, 2, steps=steps, work=10**12)
    exact, grad = copy.deepcopy(layer).double(), torch.randn(31, 6).double()
    ours, theirs = x.to(device, dtype).requires_grad_(), x.detach().double().requires_grad_()
    out = layer.to(device, dtype)(ours, *(own.to(device) for own in graph))
    wanted = formula(exact, theirs, *graph)
    assert (wanted == 0).all(1).any() and (wanted != 0).all(1).any()
    found = [out, *torch.autograd.grad(out, [ours, *layer.parameters()], grad.to(out))]
    truth = [wanted, *torch.autograd.grad(wanted, [theirs, *exact.parameters()], grad)]
    for one, other in zip(found, truth, strict=True):
        torch.testing.assert_close(one.cpu().double(), other, atol=2e-5, rtol=1e-4)


def test_walk_values_are_products_of_rows():
    _, edges, pairs, weight = inputs()
    found = PairAttention(5, 3, steps=3, work=10**12).walk_values(edges, pairs, SIZE, weight)
    wanted = torch.einsum("pra,prb->pab", *powers(edges, weight, 3)[pairs])
    torch.testing.assert_close(found, wanted.float())


def test_it_follows_the_graph_that_it_is_given():
    (x, edges, pairs, _), layer = inputs(), PairAttention(5, 3)
    first = layer(x, edges, pairs)
    assert not torch.equal(layer(x, edges[:, 20:], pairs), first)
    assert torch.equal(layer(x, gkat.Graph(edges, SIZE), pairs), first)
    torch.testing.assert_close(layer(x, edges, pairs.flip(0)), first)
    assert layer(x, edges, pairs[:, :0]).shape == (0, 3)
    assert not layer(x, edges[:, :0], pairs).any()


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([[0], [SIZE]], "out of range"),
        ([[0, 1, 2]], r"shape \[2, P\]"),
        ([[0.0], [1.0]], "integer"),
    ],
)
def test_bad_pairs_are_named(pairs, message):
    x, edges, *_ = inputs()
    with pytest.raises((ValueError, TypeError), match=f"edge_label_index.*{message}"):
        PairAttention(5, 3)(x, edges, torch.tensor(pairs))
