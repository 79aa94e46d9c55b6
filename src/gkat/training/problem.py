"""All that a model is given to learn from: the task, its split, and the means."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from gkat.data import TRAIN, VAL
from gkat.data.ids import by_id
from gkat.errors import InputError
from gkat.loaders.batch import Part
from gkat.loaders.id_order import Order
from gkat.loaders.masked_labels import labelled_rows
from gkat.loaders.memory import Memory
from gkat.notes import collect_notes
from gkat.tasks import Task
from gkat.training.config import AUTO, Config
from gkat.training.device import CPU
from gkat.training.distributed import ALONE, ProcessGroup
from gkat.training.state import Progress
from gkat.words import counted


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    task: Task
    """On all the data. A model learns from `train`, and is chosen on `val`."""
    split: np.ndarray
    train: Part
    val: Part
    seed: int = 0
    device: torch.device = CPU
    memory: Memory = field(default_factory=Memory.of)
    group: ProcessGroup = ALONE
    progress: Progress | None = None
    """Where a training keeps its state, if the run can be resumed."""
    to_beat: float = math.inf
    """The lowest validation error of the candidates so far."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The user's settings, which may make other defaults worth trying."""
    start: Mapping[str, Tensor] = field(default_factory=dict)
    """Weights and scales of an earlier network, which replace those that a new one begins with."""

    @classmethod
    def of(cls, task: Task, split: np.ndarray) -> Self:
        labelled = labelled_rows(task.y)
        train, val = (labelled[split[labelled] == part] for part in (TRAIN, VAL))
        if len(train) == 0:
            raise InputError("No training row has a label. Check the target column and the split.")
        earliest = task.graph_for(split == TRAIN)
        later = task.graph_for((split == TRAIN) | (split == VAL))
        return cls(task, split, Part(earliest, train), Part(later, val))

    def under(self, config: Config) -> Self:
        """With the numeric targets on the scales of the config's `target_transform`."""
        if config.target_transform == AUTO:
            return self
        task = self.task
        logs = [word.strip() == "log" for word in config.target_transform.split(",")]
        now = [target.tail is not None for target in task.encoder.targets if target.classes is None]
        if not now:
            raise InputError("The setting target_transform applies only to numeric targets.")
        if len(logs) not in (1, len(now)):
            raise InputError(
                f"target_transform has {len(logs)} words for "
                f"{counted(len(now), 'numeric target')}. Give one for all, or one for each."
            )
        if (logs := logs * (len(now) // len(logs))) == now:
            return self
        encoder = task.encoder.rescaled(task.data, self.split, logs)
        with collect_notes():  # They were made already.
            y = encoder.labels(task.data)
        # Parts that shared a task go on sharing one.
        tasks = {
            own: replace(own, encoder=encoder, encoded=replace(own.encoded, y=y))
            for own in (task, self.train.task, self.val.task)
        }
        train, val = (Part(tasks[part.task], part.rows) for part in (self.train, self.val))
        return replace(self, task=tasks[task], train=train, val=val)

    def in_id_order(self) -> Self:
        """The same problem, whatever the order of the rows was."""
        order, parts = Order.of_ids(self.task), (self.train, self.val)
        # Parts that shared a task go on sharing one.
        tasks = {t: order.task(t, self.memory) for t in (self.task, *(p.task for p in parts))}
        train, val = (
            Part(tasks[task], order.places(rows[by_id(task.data.keys.gather(rows))]))
            for task, rows in parts
        )
        split = order.taken(self.split)
        return replace(self, task=tasks[self.task], split=split, train=train, val=val)

    @property
    def validated(self) -> bool:
        return len(self.val.rows) > 0

    def known_to(self, config: Config) -> np.ndarray | None:
        return self.training_labels() if config.takes_labels else None

    def training_labels(self) -> np.ndarray:
        """As `Encoded.y`, but NaN outside the training rows: all that may serve as an input."""
        return np.where(self.split[:, None] == TRAIN, self.task.y, np.nan)
