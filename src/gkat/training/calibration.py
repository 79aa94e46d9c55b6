"""Temperature scaling (Guo et al. 2017), so that mere overconfidence does not stop training."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gkat.data import Target
from gkat.training.objective import out_width, squared_error

FEWEST_ROWS = 100
"""Fewer validation rows than this would fit the temperature to chance."""
_FACTORS = [2 ** (step / 3) for step in range(-6, 4)]


def calibrate(output: Tensor, y: Tensor, targets: Sequence[Target]) -> Tensor:
    """[out_width] factors of the logits that give each class target its least squared error."""
    errors = torch.stack([squared_error(output * factor, y, targets) for factor in _FACTORS])
    best, rows = errors.argmin(0).tolist(), (~y.isnan()).sum(0).tolist()
    factors: list[float] = []
    for target, index, count in zip(targets, best, rows, strict=True):
        scaled = target.classes is not None and count >= FEWEST_ROWS
        factors += [_FACTORS[index] if scaled else 1.0] * out_width([target])
    return torch.tensor(factors, device=output.device)
