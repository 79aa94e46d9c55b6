"""The steps of training on a whole graph, or on batches of whole graphs."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gkat.data import Encoded, Target
from gkat.training.batches import WholeGraph
from gkat.training.label_inputs import LabelInputs
from gkat.training.prediction import device_of, source_for
from gkat.training.recipe import Recipe
from gkat.training.team import Team


class Part(NamedTuple):
    """The labelled rows of training or of validation, and the data as that may see it."""

    data: Encoded
    rows: np.ndarray


class Step(NamedTuple):
    batch: Any
    """This process's."""
    labels: Tensor | None
    rows: np.ndarray
    """Those of all the processes together."""
    progress: int
    """How many of the feed's `epoch_rows` it stands for."""


class WholeFeed:
    """It draws from torch's global generator, which is the same in every process."""

    def __init__(
        self,
        network: Any,
        parts: tuple[Part, Part],
        known: np.ndarray | None,
        targets: Sequence[Target],
        recipe: Recipe,
        team: Team,
    ) -> None:
        (data, self.rows), (val_data, self.val_rows) = parts
        self.network, self.recipe, self.team = network, recipe, team
        self.source = source_for(network, data)
        self.grown = val_data is not data
        val_source = source_for(network, val_data) if self.grown else self.source
        self.val_batches = list(val_source.batches(team.share(self.val_rows)))
        self.labels = None if known is None else LabelInputs(known, targets, device_of(network))
        self.epoch_rows = float(recipe.passes * len(self.rows))

    def fit_scales(self) -> None:
        sample = next(self.source.batches(self._shuffled()))
        self.network.fit_scales(sample.x, sample.graph, sample.edge_attr)

    def epoch(self, done: int) -> Iterator[Step]:
        """`done` steps have been taken before it."""
        source, team, labels = self.source, self.team, self.labels
        for number in range(done + 1, done + 1 + self.recipe.passes):
            drawn = labels.draw(number) if labels else self._shuffled()
            for rows in source.plan(drawn, self.recipe.batch_size, team.size):
                batch = source.batch(team.at_least_one(rows))
                shown = labels.without(rows) if labels else None
                yield Step(batch, shown, rows, len(self.rows if labels else rows))

    def validation(self) -> Iterator[Step]:
        labels = self.labels.all if self.labels else None
        return (Step(batch, labels, batch.rows, len(batch.rows)) for batch in self.val_batches)

    def teacher(self, validated: Tensor, labels: Tensor | None) -> Tensor:
        """Every node's output. It trains the network, so it must not know later edges."""
        assert isinstance(self.source, WholeGraph)
        return self.source.batch(self.rows).whole(self.network, labels) if self.grown else validated

    def _shuffled(self) -> np.ndarray:
        return self.rows[torch.randperm(len(self.rows)).numpy()]
