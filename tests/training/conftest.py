import numpy as np
import pytest

from gkat.data import Encoded


@pytest.fixture
def encoded():
    """Builds encoded data from features and targets; without edges unless they are given."""

    def build(x, y, **given):
        parts = {"edge_index": np.zeros((2, 0), np.int64)}
        parts |= {"edge_weight": None, "edge_attr": None, "batch": None} | given
        y = np.asarray(y, np.float64).reshape(len(y), -1)
        return Encoded(x=x, y=y, num_nodes=x.shape[0], num_rows=len(y), **parts)

    return build
