import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gkat.ops.softmax import sparse_softmax, sparse_softmax_plain
from gkat.ops.sparse import SparseMatrix
from tests.reference import assert_matches


@pytest.mark.parametrize("softmax", [sparse_softmax, sparse_softmax_plain])
@given(st.integers(1, 5), st.booleans(), st.integers(0, 99))
def test_it_equals_the_dense_formula(softmax, heads, shared, seed):
    torch.manual_seed(seed)
    row, col = (torch.rand(9, 6) < 0.3).nonzero().unbind(1)
    weight = torch.randn(len(row), 1 if shared else heads).requires_grad_()
    logits = torch.randn(len(row), heads, requires_grad=True)
    kept = weight * (weight.abs() > 0.3)
    found, empty = softmax(SparseMatrix.of(row, col, kept, (9, 6)), logits + 200)
    scores = torch.zeros(9, 6, heads).double().index_put((row, col), kept * logits.double().exp())
    total = scores.abs().sum(1)
    assert torch.equal(empty, total == 0)
    assert_matches(found, scores[row, col] / (total + empty)[row], [weight, logits], 5e-5, 1)
