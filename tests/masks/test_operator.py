import pytest
import torch

from gkat.masks import OperatorMask
from tests.reference import joined, random_graph


@pytest.mark.parametrize(
    ("matmul", "words"),
    [
        (lambda x: x[:, :1], r"\[N, C\]"),
        (lambda x: -x, "negative"),
        (lambda x: x + x.roll(4, 0), "joins different graphs"),
    ],
)
def test_a_bad_product_is_named(matmul, words):
    with pytest.raises(ValueError, match=words):
        OperatorMask(joined(*[random_graph(2, 0)] * 4), matmul)


def test_rows_of_an_asymmetric_product_in_inference_mode():
    with torch.inference_mode():
        rows = OperatorMask(random_graph(4, 0), lambda x: x.cumsum(0)).rows([1, 2]).to_dense()
    assert rows.tolist() == [[1, 1, 0, 0], [1, 1, 1, 0]]
