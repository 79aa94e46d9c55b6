import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gkat.ops import runtime, softmax
from gkat.ops.sparse import SparseMatrix
from tests.reference import assert_matches, formula, qkv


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


@pytest.mark.parametrize("way", [softmax.cpu, softmax.plain])
@given(
    st.integers(1, 17), st.integers(1, 20), st.integers(1, 40), st.booleans(), st.integers(0, 99)
)
def test_it_equals_the_dense_formula_at_any_shape(way, heads, d, e, shared, seed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(softmax, "_way", lambda *_: way)
        patch.setattr(runtime, "threads_for", lambda _: 3)
        check(heads, d, e, shared, seed)


def test_no_result_depends_on_fresh_memory(poisoned):
    check(3, 5, 9, False, 3)
    check(9, 8, 8, True, 4, scale=30, tolerance=2e-3)


def test_the_op_is_registered_correctly():
    row, col = torch.randint(9, (2, 20), generator=torch.Generator().manual_seed(0))
    matrix = SparseMatrix.of(row, col, torch.ones(20, 3), (9, 9))
    arguments = *qkv(9), matrix.weight.requires_grad_(), *matrix.pattern
    results = torch.library.opcheck(torch.ops.gkat.sparse_attention, arguments)
    assert set(results.values()) == {"SUCCESS"}
