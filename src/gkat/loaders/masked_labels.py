"""Known training labels as inputs. A node is never asked for a label that it is shown."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from gkat.data.memmap import chunks
from gkat.loaders.graph_store import GraphStore, taken
from gkat.nn.embedding import LABEL_HOPS
from gkat.tasks import Objectives

HIDDEN = 0.25
"""The share of the known labels that a training step hides, and learns from."""
BLIND_EVERY = 8
"""One step in so many hides them all, so that the model also serves a graph with no labels."""
FOLDS = 4


class MaskedLabels:
    """For [N, targets] `known` as `Encoded.y`, NaN wherever a label may not be used."""

    def __init__(self, known: np.ndarray, objectives: Objectives, device: torch.device) -> None:
        self.all, self.rows = objectives.as_inputs(known).to(device), labelled_rows(known)

    def without(self, rows: np.ndarray) -> Tensor:
        shown = self.all * boost(len(self.rows), len(rows))
        return shown.index_fill_(0, torch.tensor(rows, device=shown.device), 0.0)

    def draw(self, step: int, share: float = HIDDEN) -> np.ndarray:
        """The rows to hide in a training step."""
        order = self.rows[torch.randperm(len(self.rows)).numpy()]
        return order if step % BLIND_EVERY == 0 else order[: max(1, round(share * len(order)))]


class SpreadLabels:
    """`Embedding.spread_labels` of `MaskedLabels.without(hidden)`, for a graph in a store.

    Labels take no gradient, so they are spread once over the whole graph and never sampled.
    """

    def __init__(
        self, own: np.ndarray, width: int, sides: int, mean: Callable[[int, np.ndarray], np.ndarray]
    ) -> None:
        """From a padded table of the labels that are shown, and a `neighbour_mean`."""
        self.width, self.tables = width, [own]
        for side in range(sides):
            for hop in range(LABEL_HOPS):
                self.tables.append(mean(side, self.tables[-1] if hop else own))

    @staticmethod
    def of(
        store: GraphStore, known: np.ndarray, objectives: Objectives, hidden: np.ndarray
    ) -> "SpreadLabels":
        width = objectives.label_width
        own, factor = store.padded(width), boost(len(labelled_rows(known)), len(hidden))
        for part in chunks(own):
            own[part, :width] = objectives.as_inputs(known[part]) * factor
        own[hidden] = 0
        return SpreadLabels(own, width, len(store.sides), store.neighbour_mean)

    def at(self, nodes: np.ndarray) -> Tensor:
        return torch.cat([taken(table, nodes)[:, : self.width] for table in self.tables], 1)


def labelled_rows(y: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~np.isnan(y).all(axis=1))


def folds(rows: np.ndarray, count: int = FOLDS) -> Iterator[np.ndarray]:
    """The known rows in parts, each to be predicted from the others."""
    return filter(len, np.array_split(np.random.default_rng(0).permutation(rows), count))


def boost(known: int, hidden: int) -> float:
    """Shown labels weigh more, as in dropout, so that a sum over nodes keeps its size."""
    return known / max(known - hidden, 1)
