import copy

import pytest
import torch

import gkat
from gkat.ops import pages
from tests.reference import assert_matches, error, random_graph


@pytest.fixture
def buffers(monkeypatch):
    """Every tensor counts as large. Lists the shapes that were put on huge pages."""
    shapes, fresh = [], pages._fresh
    monkeypatch.setattr(pages, "_LEAST", 0)
    monkeypatch.setattr(pages, "_fresh", lambda *shape: shapes.append(shape) or fresh(*shape))
    return shapes


@pytest.mark.parametrize("bias", [True, False])
def test_the_layer_equals_itself_in_float64(buffers, poisoned, bias):
    layer = gkat.nn.GKATConv(7, 5, 3, bias=bias)
    wide, graph = copy.deepcopy(layer).double(), random_graph(30, 80)
    x = torch.randn(30, 7, requires_grad=True)
    out, wanted = layer(x, graph).relu_(), wide(x.double(), graph).relu()
    assert_matches(out, wanted, [x], 2e-5)
    assert buffers == [(30, 15)] * 5 + [(30, 7)] * 4
    out.sum().backward(), wanted.sum().backward()
    for own, other in zip(layer.parameters(), wide.parameters(), strict=True):
        assert error(own.grad, other.grad) < 1e-4


def test_hooks_run_and_lazy_layers_take_their_width(buffers):
    layer, x, graph = gkat.nn.GKATConv(-1, 4), torch.randn(9, 6), random_graph(9, 20)
    before = layer(x, graph)
    layer.lin_root.register_forward_hook(lambda _module, _inputs, out: out + 1)
    assert torch.allclose(layer(x, graph), before + 1, atol=1e-6) and buffers


def test_a_projection_has_a_second_derivative(buffers):
    layer, x = torch.nn.Linear(4, 3), torch.randn(5, 4, requires_grad=True)
    with pages.huge_pages(x):
        out = layer(x)
    slopes = [torch.autograd.grad(y.sin().sum(), x, create_graph=True)[0] for y in (out, layer(x))]
    assert_matches(*slopes, [x, layer.weight], 1e-5)
    assert buffers
