import pytest
import torch

from gkat.data import Target
from gkat.training.calibration import FEWEST_ROWS, calibrate

TARGETS = [Target("kind", ("a", "b", "c"), 0.0, 1.0), Target("size", None, 0.0, 1.0)]


def test_overconfident_classes_are_cooled_if_there_are_rows_enough():
    generator = torch.Generator().manual_seed(0)
    truth = 2 * torch.randn(5000, 4, generator=generator)
    drawn = torch.multinomial(truth[:, :3].softmax(1), 1, generator=generator)
    y, few = torch.cat([drawn, truth[:, 3:]], 1), FEWEST_ROWS - 1
    assert calibrate(2 * truth, y, TARGETS).tolist() == pytest.approx([0.5, 0.5, 0.5, 1])
    assert calibrate(2 * truth[:few], y[:few], TARGETS).tolist() == [1] * 4
