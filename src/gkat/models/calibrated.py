"""What the networks share that answer for each row from a table, and attend beside it."""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from gkat.errors import InputError
from gkat.models.base import Estimator
from gkat.models.memo import Memo
from gkat.training.callbacks import OnEpoch
from gkat.training.config import Overrides, TrainConfig, setting
from gkat.training.device import device_of
from gkat.training.problem import Problem
from gkat.training.state import FACTORS, History
from gkat.training.trainer import Trainer


class CalibratedConfig(TrainConfig, frozen=True):
    model: str = "gkat"
    channels: int = setting(32, 1)
    heads: int = setting(2, 1)
    attention: int = setting(1, below=2)
    dropout: float = setting(0.0, below=1)
    input_dropout: float = setting(0.0, below=1)
    batch_size: int = setting(512, 1)

    @staticmethod
    def schedule(problem: Problem) -> dict[str, Any]:
        """The defaults of training."""
        rows = len(problem.train.rows)
        return {
            "lr": 0.003,
            "weight_decay": 1e-5,
            "averaging": 1.0,
            "epochs": 40,
            "patience": 4,
            "tolerance": 0.002 * ("patience" not in problem.fixed),
            "batch_size": int(np.clip(rows // 64, 32, 512)),
            "passes": int(np.clip(2000 // rows, 1, 10)),
        }

    @property
    def has_attention(self) -> bool:
        return bool(self.attention)

    def search_space(self) -> dict[str, list[Any]]:
        return {
            "channels": [2 * self.channels],
            "attention": [0, 1],
            "dropout": [0.0, 0.1, 0.3],
            "lr": [self.lr / 3, self.lr * 2],
            "weight_decay": [0.0, 1e-4, 1e-3],
        }

    def overridden(self, overrides: Overrides, layout: str) -> Self:
        if overrides.names_kernel:
            raise InputError(f"A model of {layout} has its own walk kernel, and takes no other.")
        return self.changed(precision=overrides.precision).with_settings(overrides.settings, layout)

    def with_settings(self, settings: Mapping[str, Any], layout: str) -> Self:
        config = super().with_settings(settings, layout)
        if config.attention and config.channels % config.heads:
            raise InputError(
                f"channels ({config.channels}) must be a multiple of heads ({config.heads})."
            )
        return config


class CalibratedNetwork(Estimator):
    """Its `network` has a linear `head`, and an `attention` that may be None."""

    network: Any
    _outputs: Memo

    @abstractmethod
    def trainer(self, problem: Problem) -> Trainer:
        """A `calibrated` one."""

    def fit(self, problem: Problem, on_epoch: OnEpoch) -> History:
        state = None if problem.progress is None else problem.progress.begin(self.config)
        if state is None or not state.finished:
            state = self.trainer(problem).run(state, problem.progress, on_epoch)
        self.take_best(state.tensors)
        return state.history

    def take_best(self, checkpoint: Mapping[str, Tensor]) -> None:
        super().take_best(checkpoint)
        head, factors = self.network.head, checkpoint[FACTORS].to(device_of(self.network))
        head.weight.data *= factors[:, None]
        head.bias.data *= factors

    def without_attention(self) -> Self | None:
        if not self.config.attention:
            return None
        other = copy.copy(self)
        other.network, other._outputs = copy.deepcopy(self.network), Memo()
        other.network.attention = None
        return other

    def starting_point(self) -> Self:
        return self

    def state(self) -> Mapping[str, Tensor]:
        return self.network.state_dict()

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        self.network.eval().load_state_dict(state)

    def to(self, device: torch.device) -> Self:
        self.network.to(device)
        return self
