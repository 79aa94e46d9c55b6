"""What the network's output columns mean, and how wrong they are.

Targets stand side by side in the output: a logit for each class, or one standardised number.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gkat.data import Target


def out_width(targets: Sequence[Target]) -> int:
    return sum(_widths(targets))


def prior_outputs(y_train: np.ndarray | Tensor, targets: Sequence[Target]) -> Tensor:
    """[out_width]: the best output that ignores the input, for `y_train` as in `Encoded.y`.

    Each class counts one row more than it has, so that an absent one stays finite.
    """
    y = y_train.cpu().numpy() if isinstance(y_train, Tensor) else y_train
    parts = []
    for target, column in zip(targets, y.T, strict=True):
        known = column[~np.isnan(column)]
        if target.classes is None:
            parts.append(np.array([known.sum() / max(len(known), 1)]))
        else:
            sizes = np.bincount(known.astype(np.int64), minlength=len(target.classes)) + 1
            parts.append(np.log(sizes / sizes.sum()))
    return torch.tensor(np.concatenate(parts), dtype=torch.float32)


def masked_loss(output: Tensor, y: Tensor, targets: Sequence[Target]) -> Tensor:
    """Cross-entropy or squared error, averaged over the cells of `y` that are not NaN."""
    known, filled = ~y.isnan(), y.nan_to_num(0.0)
    cells = [
        (part[:, 0] - truth).square()
        if target.classes is None
        else F.cross_entropy(part, truth.long(), reduction="none")
        for target, part, truth in zip(targets, _parts(output, targets), filled.T, strict=True)
    ]
    return torch.stack(cells, dim=1).where(known, 0.0).sum() / known.sum().clamp(min=1)


def consistency_loss(output: Tensor, teacher: Tensor, targets: Sequence[Target]) -> Tensor:
    """The mean squared distance to a teacher's outputs, whose classes are made more decided."""
    cells = [
        own - taught if target.classes is None else own.softmax(1) - (2 * taught).softmax(1)
        for target, own, taught in zip(
            targets, _parts(output, targets), _parts(teacher, targets), strict=True
        )
    ]
    return torch.cat(cells, dim=1).square().sum() / (len(output) * len(targets))


def squared_error(output: Tensor, y: Tensor, targets: Sequence[Target]) -> Tensor:
    """Each target's squared error, summed over its known rows. For classes, the Brier score."""
    cells = []
    for target, part, truth in zip(targets, _parts(output, targets), y.T, strict=True):
        filled = truth.nan_to_num(0.0)
        if target.classes is None:
            cells.append((part[:, 0] - filled).square())
        else:
            hit = filled[:, None] == torch.arange(part.shape[1], device=part.device)
            cells.append((part.softmax(dim=1) - hit.to(part.dtype)).square().sum(dim=1))
    return torch.stack(cells, dim=1).where(~y.isnan(), 0.0).sum(dim=0)


def decode(output: Tensor, targets: Sequence[Target]) -> list[np.ndarray]:
    """For each target: [rows, classes] probabilities, or [rows] values in its own units."""
    return [
        target.predictions(part[:, 0].numpy())
        if target.classes is None
        else part.softmax(dim=1).numpy()
        for target, part in zip(targets, _parts(output.cpu(), targets), strict=True)
    ]


def _widths(targets: Sequence[Target]) -> list[int]:
    return [1 if target.classes is None else len(target.classes) for target in targets]


def _parts(output: Tensor, targets: Sequence[Target]) -> Sequence[Tensor]:
    return output.float().split(_widths(targets), dim=1)
