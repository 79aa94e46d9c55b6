"""`--model gkat` for rows as of a time: a network that attends over walks to earlier events."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gkat.data import Encoder
from gkat.kernels import Kernel, TemporalWalk
from gkat.loaders.batch import Batch, Part, dense
from gkat.loaders.memory import Memory
from gkat.models.calibrated import CalibratedConfig, CalibratedNetwork
from gkat.models.memo import Memo
from gkat.models.temporal.batches import FANOUTS, Sampler, TemporalLoader, input_width
from gkat.models.temporal.table import canonical, plan_for, summaries
from gkat.nn.temporal import TemporalModel
from gkat.tasks.temporal.history import relations_in
from gkat.training.config import setting
from gkat.training.device import CPU, device_of
from gkat.training.problem import Problem
from gkat.training.trainer import Trainer

_MOST_ROWS, _MOST_VALIDATED, _FEW_ROWS = 400_000, 10_000, 20_000


class TemporalConfig(CalibratedConfig, frozen=True):
    heads: int = setting(4, 1)
    windows: list[float]
    columns: list[list[int]]

    def describe(self) -> str:
        attention = "attention over walks to earlier events" if self.attention else "no attention"
        return f"{self.model} in time with {attention}, {self.channels} channels"


class TemporalNetwork(CalibratedNetwork):
    config_type, in_parallel = TemporalConfig, False
    config: TemporalConfig

    def __init__(self, config: TemporalConfig, encoder: Encoder) -> None:
        super().__init__(config, encoder)
        spec, kernel, self._outputs = encoder.schema.temporal, None, Memo()
        assert spec is not None
        if config.attention and (relations := len(relations_in(spec.tables))):
            scale = float(np.sqrt(config.windows[0] * config.windows[-1])) * 3
            kernel = TemporalWalk(
                config.heads, len(FANOUTS), recent=FANOUTS[0], scale=scale, relations=relations
            )
        tables = [
            (input_width(own.width, len(own.dates)), sum(text.width for text in own.texts))
            for own in encoder.tables
        ]
        self.network = TemporalModel(
            (encoder.node_width, sum(map(len, config.columns))),
            tables,
            (2 if spec.links else 1) + len(spec.tables[spec.asked].keys),
            self.objectives.width,
            config.channels,
            kernel,
            config.dropout,
            config.input_dropout,
        )

    @classmethod
    def candidates(cls, problem: Problem) -> list[TemporalConfig]:
        fields, few = TemporalConfig.schedule(problem), len(problem.train.rows) < _FEW_ROWS
        fields |= {"epochs": 20, "dropout": 0.2 * few, "input_dropout": 0.2 * few}
        return [TemporalConfig(**fields, **plan_for(problem)._asdict())]

    def trainer(self, problem: Problem) -> Trainer:
        task: Any = problem.task
        network, config, rng = self.network, self.config, np.random.default_rng(problem.seed)
        train, val = (
            rng.permutation(canonical(task, part.rows))[:most]
            for part, most in ((problem.train, _MOST_ROWS), (problem.val, _MOST_VALIDATED))
        )
        tables = [summaries(task, config, rows) for rows in (train, val)]
        parts, sizes = (Part(task, train), Part(task, val)), (config.passes, config.batch_size)
        loader = TemporalLoader(
            lambda task: task, *parts, None, problem.group, *sizes, self.sampler(task), tables
        )
        network.scale.fit(dense(tables[0][:_FEW_ROWS], device_of(network)))
        network.head.bias.data.copy_(self.objectives.prior(task.y[train]))
        network.load_state_dict(problem.start, strict=False)
        return Trainer(network, loader, config, calibrated=True)

    def sampler(self, task: Any) -> Sampler:
        attends = int(self.network.attention is not None)
        return Sampler(task, self.config.changed(attention=attends), device_of(self.network))

    def outputs(self, task: Any, known: np.ndarray | None, memory: Memory) -> Tensor:
        return self._outputs.get(task, lambda: self._each(task, self.network))

    def embed(self, task: Any, known: np.ndarray | None, memory: Memory, pool: bool) -> Tensor:
        return self._each(task, self.network.embed)

    def kernels(self) -> dict[str, Kernel]:
        return {} if self.network.attention is None else {"events": self.network.attention.kernel}

    @torch.no_grad()
    def _each(self, task: Any, answer: Callable[..., Tensor]) -> Tensor:
        def answered(batch: Batch) -> Tensor:
            return answer(*batch.inputs).to(CPU)

        order = task.times.argsort(kind="stable")
        found = torch.cat(list(map(answered, self.sampler(task).batches(order))))
        return torch.empty_like(found).index_copy_(0, torch.from_numpy(order), found)
