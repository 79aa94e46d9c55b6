import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gkat.ops import products, runtime
from gkat.ops.sparse import SparseMatrix
from tests.reference import assert_matches


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])  # the loops, and their reference
@given(st.integers(0, 90), st.integers(1, 4), st.integers(1, 20), st.booleans())
def test_products_equal_the_dense_ones(dtype, entries, heads, width, shared):
    torch.manual_seed(entries)
    row, col = torch.randint(13, (entries,)), torch.randint(7, (entries,))
    weight = torch.randn(entries, 1 if shared else heads, dtype=dtype, requires_grad=True)
    x, y = (torch.randn(n, heads, width, dtype=dtype, requires_grad=True) for n in (13, 7))
    matrix = SparseMatrix.of(row, col, weight, (13, 7))
    dense = torch.zeros(13, 7, heads, dtype=torch.float64)
    dense = dense.index_put((row, col), weight.double().expand(-1, heads), accumulate=True)
    pairs = x.double()[matrix.pattern.row()] * y.double()[matrix.pattern.col]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "_BLOCK", 200)
        patch.setattr(runtime, "threads_for", lambda _: 3)
        for found, wanted in [
            (products.spmm(matrix, y), torch.einsum("ijh,jhc->ihc", dense, y.double())),
            (products.spmm(matrix, x, True), torch.einsum("ijh,ihc->jhc", dense, x.double())),
            (products.edge_dots(matrix.pattern, x, y), pairs.sum(2)),
        ]:
            assert_matches(found, wanted, [weight, x, y], 1e-5)
