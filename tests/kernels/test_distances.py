"""The tree, shortest-path and grid kernels."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gkat
from gkat import linear
from gkat.kernels import Diffusion, Grid, ShortestPath, Tree
from gkat.ops import toeplitz
from tests.reference import (
    assert_matches,
    error,
    formula,
    hops,
    joined,
    qkv,
    random_forest,
    random_graph,
    star,
    undirected,
)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])  # the loop, and its reference
@given(st.integers(1, 40), st.integers(0, 40), st.floats(-3, 0))
def test_tree(dtype, nodes, edges, a):
    graph = random_forest(nodes, edges, edges, dtype)
    distance = hops(graph, directed=False)
    wanted = torch.where(distance.isfinite(), (a * distance).exp(), 0)
    assert error(Tree(a)(graph).to_dense(), wanted) < 1e-5


def test_a_deep_tree_and_a_wide_one():
    nodes = torch.arange(50_000)
    path, ones = undirected(torch.stack([nodes, nodes + 1], 1), 50_001), torch.ones(50_001, 1, 1)
    for graph in (path, star(50_000)):
        assert torch.equal(Tree(0)(graph).matmul(ones), 50_001 * ones)


def test_a_cycle_is_no_tree():
    with pytest.raises(ValueError, match=r"forest.*ShortestPath"):
        Tree()(undirected([(0, 1), (1, 2), (2, 0)], 3))


@pytest.mark.parametrize("radius", [None, 0, 2, 9])
def test_shortest_path(radius):
    graph, kernel = joined(random_graph(20, 30), random_graph(6, 9)), ShortestPath(2, radius, 3)
    torch.nn.init.normal_(kernel.bias)
    distance = hops(graph)
    wanted = kernel.bias.exp()[torch.where(distance.isfinite(), distance.clamp(max=3), 4).long()]
    kept = graph.batch[:, None] == graph.batch if radius is None else distance <= radius
    assert error(kernel(graph).to_dense(), wanted.permute(2, 0, 1) * kept) < 1e-6


def test_shortest_paths_on_a_huge_graph_are_refused():
    graph = star(50_000)
    for radius, words in ((None, "radius=2"), (2, "Lower the radius")):
        with pytest.raises(ValueError, match=words):
            ShortestPath(radius=radius)(graph)
    assert ShortestPath(radius=1)(graph).count_entries() == 150_001


@pytest.mark.parametrize("shape", [(7,), (4, 3), (2, 3, 4)])
def test_grid(shape, monkeypatch):
    monkeypatch.setattr(toeplitz, "_BLOCK", 300)
    kernel, cells = Grid(shape, heads=3), torch.ones(shape).nonzero()
    torch.nn.init.normal_(kernel.log_weight)
    offsets = cells - cells[:, None] + torch.tensor(shape) - 1
    block, shorter = kernel.log_weight.exp()[:, *offsets.unbind(2)], len(cells) // shape[0]
    wanted = torch.stack([torch.block_diag(t, t[:shorter, :shorter], t) for t in block])
    graph = joined(*(random_graph(size, 0) for size in (len(cells), shorter, len(cells))))
    mask, inputs, phi = kernel(graph), qkv(graph.num_nodes), gkat.features.Favor(5)
    assert error(mask.to_dense(), wanted) < 1e-6
    out = gkat.attention(*inputs, mask, phi)
    assert_matches(out, formula(*inputs, wanted, phi), [*inputs, kernel.log_weight], 1e-5)


def test_a_graph_must_fill_the_grids_rows():
    with pytest.raises(ValueError, match="7 nodes does not fill rows of 3"):
        Grid((3, 3))(random_graph(7, 0))


@pytest.mark.parametrize("kernel", [Diffusion(), Tree(), Grid(20, 3)])
@pytest.mark.parametrize(("scale", "tolerance"), [(1, 1e-5), (30, 2e-3)])
def test_products_taken_a_few_features_at_a_time(monkeypatch, kernel, scale, tolerance):
    monkeypatch.setattr(linear, "_BLOCK", 2000)
    mask, inputs, phi = (
        kernel(random_forest(20, 15)),
        qkv(20, scale=scale),
        gkat.features.Favor(5, seed=0),
    )
    out, wanted = gkat.attention(*inputs, mask, phi), formula(*inputs, mask.to_dense(), phi)
    assert_matches(out, wanted, [*inputs, *kernel.parameters()], tolerance, 1)
