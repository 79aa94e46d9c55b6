import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gkat
from gkat.features import Favor
from gkat.ops import runtime
from gkat.ops.factored import cpu, reference, threads
from tests.reference import assert_matches, formula, qkv, random_graph, with_gradients


def check(nodes, heads, d, e, m, seed, scale=1.0, tolerance=1e-5):
    """Both factors differ by head and take gradients."""
    generator = torch.Generator().manual_seed(seed)
    left, right = torch.rand(2, heads, nodes, 11, generator=generator)
    left, right = (x.where(x > 0.6, 0).requires_grad_() for x in (left, right))
    mask = gkat.masks.FactoredMask(random_graph(nodes, 0), left.relu(), right.relu())
    inputs = qkv(nodes, heads, d, e, scale=scale, seed=seed)
    phi = Favor(d, m, seed) if seed % 2 else lambda x: x.repeat(1, 1, m)[..., :m].cosh()
    wanted = formula(*inputs, left.relu().double() @ right.relu().double().mT, phi)
    out = gkat.attention(*inputs, mask, phi)
    assert_matches(out, wanted, [inputs[2], left, right], tolerance)
    if min(m, d) > 1:  # else the gradient of q is zero, and only rounding is left to compare
        assert_matches(out, wanted, inputs[:2], 10 * tolerance)


sizes = st.tuples(*(st.integers(*r) for r in ((8, 40), (1, 5), (1, 19), (1, 26), (1, 40), (0, 99))))


@given(sizes)
def test_the_fused_loops_take_any_shape(size):
    check(*size)


@given(sizes)
def test_the_reference_implementation_takes_any_shape_in_small_blocks(size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GKAT_PLAIN", "1")
        patch.setattr(reference, "_size", lambda *_: 7)
        check(*size)


@pytest.mark.parametrize(("heads", "count"), [(1, 4), (3, 7), (2, 5), (5, 4)])
@pytest.mark.parametrize(("scale", "tolerance"), [(1, 1e-5), (10, 1e-3)])
def test_any_head_count_is_shared_among_threads(monkeypatch, heads, count, scale, tolerance):
    shared, in_waves = [], threads.Sweep._in_waves
    monkeypatch.setattr(cpu, "threads_for", lambda _: count)
    monkeypatch.setattr(cpu, "_WORKSPACE", 0)
    monkeypatch.setattr(cpu, "_WORTH_HALVING", 0)
    monkeypatch.setattr(threads, "_WAVE", 3000)
    monkeypatch.setattr(threads.Sweep, "_in_waves", lambda *a: shared.append(in_waves(*a)))
    check(400, heads, 6, 10, 20, 1, scale, tolerance)  # columns of more than one run
    assert shared


def test_no_result_depends_on_fresh_memory(poisoned):
    for seed in (0, 1):
        check(23, 3, 5, 9, 17, seed)


def test_neither_results_nor_workspace_depend_on_the_threads(monkeypatch):
    kernel, inputs = gkat.kernels.LearnedWalk(3), qkv(2000)
    mask, found, sizes = kernel(random_graph(2000, 15000)), [], []
    monkeypatch.setattr(cpu, "_WORKSPACE", 0)
    monkeypatch.setattr(cpu, "_WORTH_HALVING", 0)
    monkeypatch.setattr(cpu, "empty", lambda *s: sizes[-1].append(s) or runtime.empty(*s))
    for count in (1, 2, 7):
        monkeypatch.setattr(cpu, "threads_for", lambda _, count=count: count)
        sizes.append([])
        out = gkat.attention(*inputs, mask, Favor(5, seed=0))
        found.append(with_gradients(out, [*inputs, kernel.logits]))
    assert all(all(map(torch.equal, found[0], other)) for other in found[1:])
    assert sizes[0] == sizes[1] == sizes[2]


def test_a_nan_input_shows_in_the_output():
    q, k, v = (x.detach() for x in qkv(6))
    k[2, 1, 0] = np.nan
    out = gkat.attention(q, k, v, gkat.kernels.Complete()(random_graph(6, 0)), Favor(5))
    assert out[:, 1].isnan().all() and out[:, 0].isfinite().all()


def test_the_op_is_registered_correctly():
    queries, keys = gkat.kernels.RandomWalk()(random_graph(9, 20)).sides(torch.float32)
    queries = queries._replace(log_weight=queries.log_weight.clone().requires_grad_())
    arguments = *qkv(9), torch.randn(5, 6), *queries, *keys, 0.3
    results = torch.library.opcheck(torch.ops.gkat.factored_attention, arguments)
    assert set(results.values()) == {"SUCCESS"}
