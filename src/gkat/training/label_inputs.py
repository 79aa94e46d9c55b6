"""Known training labels as inputs. A node is never asked for a label that it is shown."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gkat.data import TRAIN, Target

HIDDEN = 0.25
"""The share of the known labels that a training step hides, and learns from."""
BLIND_EVERY = 8
"""One step in so many hides them all, so that the model also serves a graph with no labels."""
FOLDS = 4
_CLIP = 5.0


def training_labels(y: np.ndarray, split: np.ndarray) -> np.ndarray:
    """As `Encoded.y`, but NaN outside the training rows: all that may serve as an input."""
    return np.where(split[:, None] == TRAIN, y, np.nan)


def label_width(targets: Sequence[Target]) -> int:
    return sum(2 if target.classes is None else len(target.classes) for target in targets)


def label_columns(known: np.ndarray, targets: Sequence[Target]) -> Tensor:
    """A column for each class, and two for a number: that it is known, and its value."""
    blocks = []
    for target, column in zip(targets, torch.tensor(known, dtype=torch.float32).T, strict=True):
        there, value = ~column.isnan()[:, None], column.nan_to_num(0.0)
        if target.classes is None:
            block = torch.stack([torch.ones_like(value), value.clamp(-_CLIP, _CLIP)], 1)
        else:
            block = F.one_hot(value.long(), len(target.classes)).float()
        blocks.append(block * there)
    return torch.cat(blocks, 1)


def known_rows(known: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~np.isnan(known).all(axis=1))


def boost(known: int, hidden: int) -> float:
    """Shown labels weigh more, as in dropout, so that a sum over nodes keeps its size."""
    return known / max(known - hidden, 1)


def folds(rows: np.ndarray) -> Iterator[np.ndarray]:
    """The known rows in parts, each to be predicted from the others."""
    return filter(len, np.array_split(np.random.default_rng(0).permutation(rows), FOLDS))


class LabelInputs:
    """For [N, targets] `known` as `Encoded.y`, NaN wherever a label may not be used."""

    def __init__(self, known: np.ndarray, targets: Sequence[Target], device: torch.device) -> None:
        self.all, self.rows = label_columns(known, targets).to(device), known_rows(known)

    def without(self, rows: np.ndarray) -> Tensor:
        shown = self.all * boost(len(self.rows), len(rows))
        return shown.index_fill_(0, torch.tensor(rows, device=shown.device), 0.0)

    def draw(self, step: int, share: float = HIDDEN) -> np.ndarray:
        """The rows to hide in a training step."""
        order = self.rows[torch.randperm(len(self.rows)).numpy()]
        return order if step % BLIND_EVERY == 0 else order[: max(1, round(share * len(order)))]

    def folds(self) -> Iterator[np.ndarray]:
        return folds(self.rows)
