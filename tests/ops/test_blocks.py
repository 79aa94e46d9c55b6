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
    "one step": (lambda: kernels.PStepWalk(p=1), (17, 9)),
    "four steps": (lambda: kernels.PStepWalk(p=4), (17, 9)),
    "identity": (lambda: kernels.PStepWalk(p=0), (5,)),
    "line": (lambda: kernels.Grid(6, 3), (11, 0, 1, 2, 11, 5)),
    "image": (lambda: kernels.Grid((4, 3), 3), (12, 3, 12, 18)),
    "shared table": (lambda: kernels.Grid((3, 7)), (21,)),
    "column": (lambda: kernels.Grid((5, 1), 3), (5, 5)),
    "volume": (lambda: kernels.Grid((2, 3, 4), 3), (24, 12)),
}


@pytest.fixture(autouse=True)
def small_graphs_too(monkeypatch, poisoned):
    monkeypatch.setattr("gkat.masks.blocks.LEAST_NODES", 1)
    monkeypatch.setattr("gkat.ops.blocks.slices._WINDOW", 16)
    monkeypatch.setattr("gkat.ops.blocks.slices._HUB", 6)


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


@pytest.mark.parametrize("kernel", [kernels.RegularizedLaplacian(), kernels.PStepWalk(p=3)])
def test_a_graph_without_weights(no_reference, kernel):
    """A ring has slices of ones alone; beside it are repeated edges, loops and lone nodes."""
    ring = torch.stack([torch.arange(40), torch.arange(40).roll(1)])
    graph = gkat.Graph(torch.cat([ring, random_graph(9, 30).edge_index + 36], 1), 47)
    mask, inputs, phi = kernel(graph), qkv(47, e=2), Favor(5, seed=0)
    assert mask._structure.plain.unique().tolist() == [False, True]
    out, wanted = gkat.attention(*inputs, mask, phi), formula(*inputs, mask.to_dense(), phi)
    assert_matches(out, wanted, inputs, 1e-5)


@pytest.mark.parametrize("name", ["diffusion", "image"])
def test_a_missing_value_stays_in_its_graph(no_reference, name):
    mask, phi = built(name)[0], Favor(5, seed=0)
    q, k, v = (x.detach() for x in qkv(mask.shape[0]))
    wanted, others = gkat.attention(q, k, v, mask, phi), mask.graph.batch != 0
    v[~others] = torch.nan
    assert torch.equal(gkat.attention(q, k, v, mask, phi)[others], wanted[others])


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


@pytest.mark.parametrize("name", ["diffusion", "image"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_some_rows_and_float64_take_the_reference(name, dtype):
    (mask, parameters), phi, nodes = built(name), Favor(5, seed=0), torch.tensor([20, 3, 3])
    q, k, v = inputs = qkv(mask.shape[0], dtype=dtype)
    whole = gkat.attention(*inputs, mask, phi)
    out = gkat.attention(q[nodes], k, v, mask.rows(nodes), phi)
    assert whole.dtype == dtype
    assert_matches(out, whole[nodes], [*inputs, *parameters], 1e-5)
