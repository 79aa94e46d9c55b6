import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gkat
from gkat.ops import runtime, softmax
from gkat.ops.sparse import SparseMatrix
from tests.reference import assert_matches, formula, qkv, random_graph


def check(heads, d, e, shared, seed, scale=1.0, tolerance=2e-5):
    """Signed weights that take gradients, stored zeros, and rows with no entry."""
    torch.manual_seed(seed)
    row, col = (torch.rand(14, 14) < 0.25).nonzero().unbind(1)
    weight = torch.randn(len(row), 1 if shared else heads).requires_grad_()
    kept = weight * (weight.abs() > 0.3) * 10.0 ** (seed % 7 * 5 - 15)
    matrix, (q, k, v) = SparseMatrix.of(row, col, kept, (14, 14)), qkv(14, heads, d, e, scale=scale)
    out, empty = softmax.sparse_attention(q, k, v, matrix)
    dense = matrix.to_dense().expand(heads, 14, 14)
    assert torch.equal(empty, (dense == 0).all(2).T)
    found = torch.where(empty[..., None], v, out)
    assert_matches(found, formula(q, k, v, dense), [q, k, v, weight], tolerance, 1)
    found, _ = softmax.sparse_attention(q, k, v, matrix, own=True)
    assert_matches(found, formula(q, k, v, dense), [q, k, v, weight], tolerance, 1)


@pytest.mark.parametrize("reference", ["0", "1"])
@given(
    st.integers(1, 17), st.integers(1, 20), st.integers(1, 40), st.booleans(), st.integers(0, 99)
)
def test_it_equals_the_dense_formula_at_any_shape(reference, heads, d, e, shared, seed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GKAT_PLAIN", reference)
        patch.setattr(runtime, "threads_for", lambda _: 3)
        check(heads, d, e, shared, seed)


def test_no_result_depends_on_fresh_memory(poisoned):
    check(3, 5, 9, False, 3)
    check(9, 8, 8, True, 4, scale=30, tolerance=2e-3)


def test_subnormal_weights_keep_their_ratio():
    matrix = SparseMatrix.of(
        *torch.tensor([[0, 0], [0, 1]]), torch.tensor([[1e-40], [3e-40]]), (1, 2)
    )
    k, v = torch.zeros(2, 1, 1), torch.arange(2.0).view(2, 1, 1)
    assert softmax.sparse_attention(k[:1], k, v, matrix)[0].item() == pytest.approx(0.75, abs=1e-4)


def test_the_output_may_be_changed_in_place():
    inputs, mask = qkv(9), gkat.kernels.Adjacency()(random_graph(9, 20))
    wanted = formula(*inputs, mask.to_dense()).relu()
    assert_matches(gkat.attention(*inputs, mask).relu_(), wanted, inputs, 1e-5)


@pytest.mark.parametrize("phi", [None, gkat.features.Exp()])
def test_gradcheck_passes(phi):
    mask = gkat.kernels.Adjacency()(random_graph(4, 6, 0, torch.float64))
    inputs = tuple(qkv(4, 1, 2, 2, dtype=torch.float64))
    assert torch.autograd.gradcheck(lambda *own: gkat.attention(*own, mask, phi), inputs)


def test_the_op_is_registered_correctly():
    row, col = torch.randint(9, (2, 20), generator=torch.Generator().manual_seed(0))
    matrix = SparseMatrix.of(row, col, torch.ones(20, 3), (9, 9))
    arguments = *qkv(9), matrix.weight.requires_grad_(), *matrix.pattern, True
    results = torch.library.opcheck(torch.ops.gkat.sparse_attention, arguments)
    assert set(results.values()) == {"SUCCESS"}
