"""Compares a compiled call with an eager one."""

import torch

from tests.reference import error


def assert_same(found, wanted, inputs):
    """As `assert_matches`, but a compiled backward pass cannot keep its graph."""
    assert error(found, wanted) < 1e-5
    gradients = (torch.autograd.grad(out.square().sum(), inputs) for out in (found, wanted))
    assert all(error(*pair) < 1e-4 for pair in zip(*gradients, strict=True))
