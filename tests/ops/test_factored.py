from contextlib import contextmanager

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gkat
from gkat.features import Exp, Favor
from gkat.kernels import Complete, RandomWalk
from gkat.ops import runtime
from gkat.ops.factored import blocks_reference, cpu, factored_softmax, reference, threads, workspace
from gkat.ops.factored.blocks import Blocks
from tests.reference import assert_matches, formula, qkv, random_graph, with_gradients


@contextmanager
def taking(way):
    """Attention by one way alone. With "blocks" it is exact softmax, whatever the feature map."""
    with pytest.MonkeyPatch.context() as patch:
        if way == "shifted":
            patch.setattr(workspace, "_SPAN", 0.0)
        elif way == "direct":
            patch.setattr(cpu.Shifted, "loops", None)
        yield by_blocks if way == "blocks" else gkat.attention


def by_blocks(q, k, v, mask, _):
    out, empty = factored_softmax(q, k, v, *mask.sides(q.dtype))
    return torch.where(empty[..., None], v, out)


def check(way, nodes, heads, d, e, m, seed, scale=1.0, tolerance=1e-5):
    """Both factors differ by head and take gradients."""
    generator = torch.Generator().manual_seed(seed)
    left, right = torch.rand(2, heads, nodes, 11, generator=generator)
    left, right = (x.where(x > 0.6, 0).requires_grad_() for x in (left, right))
    mask = gkat.masks.FactoredMask(random_graph(nodes, 0), left.relu(), right.relu())
    inputs = qkv(nodes, heads, d, e, scale=scale, seed=seed)
    phi = Favor(d, m, seed) if seed % 2 else lambda x: x.repeat(1, 1, m)[..., :m].cosh()
    dense = left.relu().double() @ right.relu().double().mT
    wanted = formula(*inputs, dense, None if way == "blocks" else phi)
    with taking(way) as attention:
        out = attention(*inputs, mask, phi)
        assert_matches(out, wanted, [inputs[2], left, right], tolerance)
        if min(m, d) > 1:  # else the gradient of q is zero, and only rounding is left to compare
            assert_matches(out, wanted, inputs[:2], 10 * tolerance)


sizes = st.tuples(*(st.integers(*r) for r in ((8, 40), (1, 5), (1, 19), (1, 26), (1, 40), (0, 99))))


@pytest.mark.parametrize("way", ["chosen", "shifted", "blocks"])
@given(sizes)
def test_the_fused_loops_take_any_shape(way, size):
    check(way, *size)


@pytest.mark.parametrize("way", ["chosen", "blocks"])
@given(sizes)
def test_the_reference_implementation_takes_any_shape_in_small_blocks(way, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GKAT_PLAIN", "1")
        patch.setattr(reference, "_size", lambda *_: 7)
        patch.setattr(blocks_reference, "_BLOCK", 20_000)
        check(way, *size)


@pytest.mark.parametrize(("heads", "count"), [(1, 4), (3, 7), (2, 5), (5, 4)])
@pytest.mark.parametrize(("scale", "tolerance"), [(1, 1e-5), (10, 1e-3)])
@pytest.mark.parametrize(("way", "kind"), [("chosen", threads.Summaries), ("blocks", Blocks)])
def test_any_head_count_is_shared_among_threads(
    monkeypatch, way, kind, heads, count, scale, tolerance
):
    shared, among_threads = [], kind._shared
    monkeypatch.setattr(workspace, "threads_for", lambda _: count)
    monkeypatch.setattr(workspace, "_WORKSPACE", 0)
    monkeypatch.setattr(workspace, "_WORTH_HALVING", 0)
    monkeypatch.setattr(threads, "_WAVE", 3000)
    monkeypatch.setattr(kind, "_shared", lambda *a: shared.append(among_threads(*a)))
    check(way, 400, heads, 6, 10, 20, 1, scale, tolerance)  # columns of more than one run
    assert shared


@pytest.mark.parametrize("way", ["chosen", "shifted", "blocks"])
def test_no_result_depends_on_fresh_memory(poisoned, way):
    for seed in (0, 1):
        check(way, 23, 3, 5, 9, 17, seed)


@pytest.mark.parametrize("way", ["direct", "shifted", "blocks"])
def test_neither_results_nor_workspace_depend_on_the_threads(monkeypatch, way):
    kernel, inputs = gkat.kernels.LearnedWalk(3), qkv(2000)
    mask, found, sizes = kernel(random_graph(2000, 15000)), [], []
    monkeypatch.setattr(workspace, "_WORKSPACE", 0)
    monkeypatch.setattr(workspace, "_WORTH_HALVING", 0)
    monkeypatch.setattr(workspace, "empty", lambda *s: sizes[-1].append(s) or runtime.empty(*s))
    for count in (1, 2, 7):
        monkeypatch.setattr(workspace, "threads_for", lambda _, count=count: count)
        sizes.append([])
        with taking(way) as attention:
            out = attention(*inputs, mask, Favor(5, seed=0))
            found.append(with_gradients(out, [*inputs, kernel.logits]))
    assert all(all(map(torch.equal, found[0], other)) for other in found[1:])
    assert sizes[0] == sizes[1] == sizes[2]


@pytest.mark.parametrize("kernel", [RandomWalk(seed=0), RandomWalk(anchors=3, seed=0), Complete()])
def test_ordinary_inputs_need_no_shifts(kernel):
    mask, inputs, phi = kernel(random_graph(300, 500)), qkv(300, 3, 8, 8), Favor(8, seed=0)
    with taking("direct"):
        out = gkat.attention(*inputs, mask, phi)
        assert_matches(out, formula(*inputs, mask.to_dense(), phi), inputs, 2e-5)


@pytest.mark.parametrize("offset", [-200, -70, -45, -35, -25, 15, 25, 70, 200])
@pytest.mark.parametrize("size", [1e-12, 1, 1e25])
def test_results_hold_on_both_sides_of_the_range_of_float32(offset, size):
    """Half of the keys lie far from the others, and some queries see only those."""
    mask, (q, k, v) = RandomWalk(1, seed=0)(random_graph(60, 50)), qkv(60, 2, 6, 4, scale=3)
    far = k + offset * (torch.arange(60) % 2)[:, None, None]
    out = gkat.attention(q, far, v * size, mask, Exp()) / size
    assert_matches(out, formula(q, far, v, mask.to_dense(), Exp()), [q, k, v], 1e-4)


@pytest.mark.parametrize(("psi", "size"), [(1e-16, 1e6), (1e12, 1e-25)])
def test_gradients_hold_under_extreme_weights(psi, size):
    weights, (q, k, v) = torch.full((4, 1), psi, requires_grad=True), qkv(4, 1, 8, 8)
    mask = gkat.masks.FactoredMask(random_graph(4, 0), torch.ones(4, 1), weights)
    outputs = gkat.attention(q, k, v, mask, Exp()), formula(q, k, v, weights.T.expand(4, 4), Exp())
    found, wanted = (torch.autograd.grad(y.sum() * size, [v, weights]) for y in outputs)
    for one, other in zip(found[: 1 + (size > 1)], wanted, strict=False):
        assert (one - other).abs().max() < 1e-4 * other.abs().max()


def test_a_nan_input_shows_in_the_output():
    q, k, v = (x.detach() for x in qkv(6))
    k[2, 1, 0] = np.nan
    out = gkat.attention(q, k, v, gkat.kernels.Complete()(random_graph(6, 0)), Favor(5))
    assert out[:, 1].isnan().all() and out[:, 0].isfinite().all()


@pytest.mark.parametrize(("shape", "exact"), [((5, 6), False), ((0, 0), True)])
def test_the_op_is_registered_correctly(shape, exact):
    queries, keys = gkat.kernels.RandomWalk()(random_graph(9, 20)).sides(torch.float32)
    queries = queries._replace(log_weight=queries.log_weight.clone().requires_grad_())
    arguments = *qkv(9), torch.randn(shape), *queries, *keys, 0.3 * (not exact), exact
    results = torch.library.opcheck(torch.ops.gkat.factored_attention, arguments)
    assert set(results.values()) == {"SUCCESS"}
