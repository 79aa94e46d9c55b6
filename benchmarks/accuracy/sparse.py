"""A sparse matrix whose pattern is fixed, so that its transpose is worked out once.

torch transposes a CSR matrix in every backward pass, which takes several times the product.
"""

import warnings

import numpy as np
import torch
from scipy.sparse import csr_array


class Sparse:
    def __init__(self, matrix):
        matrix = csr_array(matrix, dtype=np.float32, copy=True)
        matrix.sum_duplicates()
        places = csr_array((np.arange(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
        flipped = places.T.tocsr()
        self.shape, self.values = matrix.shape, torch.tensor(matrix.data)
        self.starts, self.columns = _indices(matrix)
        self.rows = torch.repeat_interleave(self.starts.diff().long())
        self._flipped, self._order = _indices(flipped), torch.tensor(flipped.data)

    def times(self, x, values=None):
        """The product with `x`, with other `values` in the same places if given."""
        return _Product.apply(self, self.values if values is None else values, x)

    def matrix(self, values):
        return _csr(self.starts, self.columns, values, self.shape)

    def transpose(self, values):
        return _csr(*self._flipped, values.index_select(0, self._order), self.shape[::-1])


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context, sparse, values, x):
        context.sparse = sparse
        context.save_for_backward(values, x)
        return sparse.matrix(values) @ x.contiguous()

    @staticmethod
    def backward(context, grad):
        sparse, (values, x), grad = context.sparse, context.saved_tensors, grad.contiguous()
        by_values = None
        if context.needs_input_grad[1]:
            pattern = sparse.matrix(values)
            by_values = torch.sparse.sampled_addmm(pattern, grad, x.T, beta=0).values()
        return None, by_values, sparse.transpose(values) @ grad


def _indices(matrix):
    return [torch.tensor(part, dtype=torch.int32) for part in (matrix.indptr, matrix.indices)]


def _csr(starts, columns, values, shape):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(starts, columns, values, shape, check_invariants=False)
