"""The layer is right on a torch that has lost the private functions that it calls."""

import copy

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

from gkat.features import Favor
from gkat.kernels import MultiScale
from gkat.nn import GKATConv
from tests.reference import error, random_graph


@pytest.fixture(autouse=True)
def gone(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr("gkat.ops.internals._C", object())


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_repeats_a_pass_with_its_own_draws(reentrant, monkeypatch):
    conv = GKATConv(4, 4, kernel=MultiScale(smallest=2), features=Favor(4, redraw_every=1))
    twin, graph = copy.deepcopy(conv), random_graph(20, 50)

    def passes(call):
        x = torch.linspace(-2, 2, 80).view(20, 4).requires_grad_()
        for _ in range(3):
            call(x).square().sum().backward()
        return x.grad

    found = passes(lambda x: checkpoint(conv, x, graph, use_reentrant=reentrant))
    monkeypatch.undo()
    assert error(found, passes(lambda x: twin(x, graph))) < 1e-6
    assert (conv.features.draws, conv.kernel.passes) == (2, 3)


def test_a_dispatch_mode_still_sees_the_ops():
    seen = []

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, arguments=(), options=None):
            seen.append(op)
            return op(*arguments, **(options or {}))

    conv, x, graph = GKATConv(4, 4).eval(), torch.randn(20, 4), random_graph(20, 50)
    wanted = conv(x, graph)
    with Watching():
        assert torch.equal(conv(x, graph), wanted)
    assert torch.ops.gkat.factored_attention.default in seen
