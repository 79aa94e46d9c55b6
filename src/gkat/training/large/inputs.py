"""The first layer's inputs, for any nodes of a large graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.data import Encoded, Target
from gkat.data.memmap import chunks
from gkat.nn.embedding import LABEL_HOPS
from gkat.training.batches import as_features
from gkat.training.label_inputs import boost, known_rows, label_columns, label_width
from gkat.training.large.graph import LargeGraph


class Spread:
    """The known labels but for the `hidden` rows, and their means over one hop, two and so on.

    They take no gradient, so they are spread once over the whole graph and never sampled.
    """

    def __init__(
        self, graph: LargeGraph, known: ndarray, targets: Sequence[Target], hidden: ndarray
    ) -> None:
        self.width = label_width(targets)
        own, factor = graph.padded(self.width), boost(len(known_rows(known)), len(hidden))
        for part in chunks(own):
            own[part, : self.width] = label_columns(known[part], targets) * factor
        own[hidden] = 0
        self.tables = [own]
        for side in range(len(graph.sides)):
            for hop in range(LABEL_HOPS):
                self.tables.append(graph.neighbour_mean(side, self.tables[-1] if hop else own))

    def at(self, nodes: ndarray) -> Tensor:
        return torch.cat([taken(table, nodes)[:, : self.width] for table in self.tables], 1)


class Inputs(NamedTuple):
    """The arguments of `Embedding.of_rows`."""

    x: Tensor
    counts: Tensor
    spread: Tensor | None

    @staticmethod
    def of(
        data: Encoded,
        graph: LargeGraph,
        nodes: ndarray,
        steps: int,
        spread: Spread | None,
        device: torch.device,
    ) -> "Inputs":
        x = data.x.take(nodes, axis=0) if isinstance(data.x, np.ndarray) else data.x[nodes]
        return Inputs(
            as_features(x, device),
            torch.from_numpy(graph.counts(nodes, steps)).to(device),
            None if spread is None else spread.at(nodes).to(device),
        )


def taken(table: ndarray, nodes: ndarray) -> Tensor:
    """Unlike numpy, torch gathers on all its threads."""
    return torch.from_numpy(table).index_select(0, torch.from_numpy(nodes))
