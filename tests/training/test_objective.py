import numpy as np
import pytest
import torch

from gkat.data import Target
from gkat.training.objective import decode, out_width, prior_outputs

TARGETS = [Target("kind", ["a", "b", "c"]), Target("size", None, 100.0, 10.0)]


def test_the_prior_is_the_smoothed_class_shares_and_the_mean():
    y = np.array([[0, 1], [0, np.nan], [0, 2], [1, 6], [np.nan, 3]])
    prior = prior_outputs(y, TARGETS)
    assert prior.shape == (out_width(TARGETS),)
    shares, size = decode(prior[None], TARGETS)
    assert shares[0] == pytest.approx([4 / 7, 2 / 7, 1 / 7])
    assert size[0] == pytest.approx(130)
    assert torch.equal(prior_outputs(torch.tensor(y), TARGETS), prior)


def test_the_prior_without_labels_is_even():
    shares, size = decode(prior_outputs(np.full((2, 2), np.nan), TARGETS)[None], TARGETS)
    assert shares[0] == pytest.approx([1 / 3] * 3)
    assert size[0] == 100
