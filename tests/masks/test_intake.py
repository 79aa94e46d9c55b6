import pytest
import scipy.sparse
import torch

from gkat.masks import DenseMask, FactoredMask, SparseMask
from tests.reference import error, joined, random_graph

GRAPH = joined(random_graph(4, 0), random_graph(3, 0))
INSIDE = GRAPH.batch[:, None] == GRAPH.batch
STACK = torch.randn(2, 7, 7, generator=torch.Generator().manual_seed(0)).relu()


@pytest.mark.filterwarnings("ignore:Sparse CSR")
@pytest.mark.parametrize(
    ("form", "matrix"),
    [
        (torch.clone, STACK),
        (torch.Tensor.to_sparse, STACK),
        (torch.Tensor.to_sparse_csr, STACK[0]),
        (scipy.sparse.csr_array, STACK[0]),
        (torch.Tensor.bool, STACK[0].sign()),
    ],
)
def test_every_form_gives_the_same_mask_and_never_joins_two_graphs(form, matrix):
    assert error(SparseMask(GRAPH, form(matrix)).to_dense(), matrix * INSIDE) < 1e-6
    assert error(FactoredMask(GRAPH, form(matrix)).to_dense(), matrix @ matrix.mT * INSIDE) < 1e-6
    assert torch.equal(DenseMask(GRAPH, matrix).to_dense(), matrix * INSIDE)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: FactoredMask(GRAPH, -STACK), "negative"),
        (lambda: FactoredMask(GRAPH, STACK[0, :5]), "a row for each of the 7 nodes"),
        (lambda: FactoredMask(GRAPH, STACK, STACK[..., :2]), "coordinates"),
        (lambda: SparseMask(GRAPH, STACK[..., :2]), "7 columns"),
        (lambda: DenseMask(GRAPH, STACK / 0), "NaN"),
        (lambda: DenseMask(GRAPH, STACK).rows([7]), "out of range"),
        (lambda: DenseMask(GRAPH, STACK).matmul(torch.ones(7, 3, 1)), "3 heads"),
    ],
)
def test_bad_input_is_named(build, words):
    with pytest.raises(ValueError, match=words):
        build()
