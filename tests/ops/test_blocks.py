"""The masks that compute the sums of linear attention themselves, against the dense formula."""

import pytest
import torch

import gkat
from gkat import kernels, linear
from gkat.features import Favor
from gkat.ops.vector import LANES
from tests.reference import assert_matches, error, formula, joined, qkv, random_graph

# A kernel, and the sizes of the graphs in a batch.
CASES = {
    "diffusion": (kernels.Diffusion, (17, 0, 1, 9)),
    "even series": (lambda: kernels.PStepWalk(0.5, 2), (17, 9)),
    "identity": (lambda: kernels.PStepWalk(p=0), (5,)),
    "line": (lambda: kernels.Grid(6, 3), (11, 0, 1, 2, 11, 5)),
    "image": (lambda: kernels.Grid((4, 3), 3), (12, 3, 12, 18)),
    "shared table": (lambda: kernels.Grid((3, 7)), (21,)),
    "column": (lambda: kernels.Grid((5, 1), 3), (5, 5)),
    "volume": (lambda: kernels.Grid((2, 3, 4), 3), (24, 12)),
}


@pytest.fixture(autouse=True)
def small_graphs_too(monkeypatch, poisoned):
    monkeypatch.setattr("gkat.masks.blocks.LEAST_NODES", 0)
    monkeypatch.setattr("gkat.ops.blocks.series._WINDOW", 8)


@pytest.fixture
def no_reference(monkeypatch):
    monkeypatch.setattr(linear, "_reference_sums", None)


def built(name):
    """A mask over graphs whose nodes are mixed, and its parameters."""
    torch.manual_seed(0)
    make, sizes = CASES[name]
    kernel, graph = make(), joined(*(random_graph(n, 3 * n // 2, n) for n in sizes))
    for parameter in kernel.parameters():
        torch.nn.init.normal_(parameter)
    order = torch.randperm(graph.num_nodes)
    edges = order.argsort()[graph.edge_index]
    graph = gkat.Graph(edges, graph.num_nodes, graph.edge_weight, graph.batch[order])
    return kernel(graph), list(kernel.parameters())


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("count", "width"), [(LANES, 1), (7, 8), (2 * LANES + 3, 3)])
def test_values_and_gradients_follow_the_formula(no_reference, name, count, width):
    (mask, parameters), phi = built(name), Favor(5, count, seed=0)
    inputs = qkv(mask.shape[0], e=width)
    out, wanted = gkat.attention(*inputs, mask, phi), formula(*inputs, mask.to_dense(), phi)
    assert_matches(out, wanted, [*inputs, *parameters], 1e-5, 1 if name == "identity" else 1e-3)


@pytest.mark.parametrize("name", ["diffusion", "image"])
@pytest.mark.parametrize(("scale", "tolerance"), [(4, 1e-4), (30, 2e-3)])
def test_rows_that_underflow_are_mended(name, scale, tolerance):
    (mask, parameters), phi = built(name), Favor(5, seed=0)
    inputs = qkv(mask.shape[0], scale=scale)
    out, wanted = gkat.attention(*inputs, mask, phi), formula(*inputs, mask.to_dense(), phi)
    assert_matches(out, wanted, [*inputs, *parameters], tolerance, 1)


@pytest.mark.parametrize("name", ["diffusion", "image"])
def test_second_derivatives_through_two_layers_that_share_a_mask(name):
    (mask, parameters), phi = built(name), Favor(5, seed=0)
    x, found = qkv(mask.shape[0])[0], []
    for attend, t in ((gkat.attention, mask), (formula, mask.to_dense())):
        y = attend(x, x, x, t, phi)
        first = torch.autograd.grad(
            attend(y, y, x, t, phi).sum(), [x, *parameters], create_graph=True
        )
        second = torch.autograd.grad(first[0].square().sum(), [x, *parameters], retain_graph=True)
        found.append([*first, *second])
    assert max(error(*pair) for pair in zip(*found, strict=True)) < 1e-4


@pytest.mark.parametrize("name", ["diffusion", "line", "image"])
def test_results_do_not_depend_on_the_threads(no_reference, name, threads, monkeypatch):
    monkeypatch.setattr("gkat.ops.runtime._LEAST_WORK", 1)
    (mask, parameters), phi, found = built(name), Favor(5, seed=0), []
    inputs = qkv(mask.shape[0], e=2)
    for count in (1, 3):
        threads(count)
        out = gkat.attention(*inputs, mask, phi)
        found.append(
            [out, *torch.autograd.grad(out.sum(), [*inputs, *parameters], retain_graph=True)]
        )
    assert all(torch.equal(*pair) for pair in zip(*found, strict=True))


@pytest.mark.parametrize("name", ["diffusion", "image"])
def test_the_ops_compile(no_reference, name):
    torch.compiler.reset()
    (mask, parameters), inputs = built(name), qkv(sum(CASES[name][1]), d=LANES)
    compiled = torch.compile(linear._sums, fullgraph=True, backend="aot_eager")
    out, wanted = (torch.dstack(sums(*inputs, mask)) for sums in (compiled, linear._sums))
    assert_matches(out, wanted, [*inputs, *parameters], 1e-6)
