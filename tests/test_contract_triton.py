"""The contract again, for each kernel whose attention goes through a fused op."""

import pytest

from gkat import masks
from tests import test_contract
from tests.test_contract import (  # noqa: F401
    kernel,
    test_a_graph_is_unmoved_by_its_batch,
    test_an_empty_row_returns_its_own_value,
    test_large_inputs_neither_overflow_nor_underflow,
    test_node_order_does_not_matter,
    test_some_queries_against_all_keys,
    test_values_and_gradients_follow_the_formula,
    test_weights_sum_to_one_and_reproduce_the_output,
)

pytestmark = pytest.mark.usefixtures("triton")


@pytest.fixture(params=["softmax", "favor", "relu"])
def phi(request):
    """To the kernels, every other map is as relu is: log-features that were computed beforehand."""
    return test_contract.FEATURES[request.param]()


@pytest.fixture
def others():
    """The interpreter is slow, and here 13 entries already make a hub."""
    return 21


def is_fused(case):
    return isinstance(case.make()(case.graph(12, 9)), masks.SparseMask | masks.FactoredMask)


@pytest.fixture(params=[name for name, case in test_contract.KERNELS.items() if is_fused(case)])
def case(request):
    return test_contract.KERNELS[request.param]
