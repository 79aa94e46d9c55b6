"""Mini-batches on one large graph. Each step follows from the seed and its number alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from gkat.loaders.batch import Batch, Loader, Step
from gkat.loaders.footprint import Footprint
from gkat.loaders.masked_labels import BLIND_EVERY, HIDDEN, SpreadLabels
from gkat.loaders.memory import Memory
from gkat.loaders.sampler import Sample, Sampler

MOST_STEPS = 100
"""In an epoch, so that a checkpoint and a validation are never far off."""
MOST_VALIDATED = 10_000
FANOUTS = (32, 16, 8, 4, 2)
FEWEST, ENOUGH, MOST = 16, 512, 4096
"""Nodes in a batch. The fanout is lowered until ENOUGH fit, and then the batch is fitted."""
_EDGES_A_STEP = 2_000_000  # over so many, spreading the labels costs less than a step
_ORDER, _NEIGHBOURS, _VALIDATION = range(3)  # streams of random numbers


@dataclass(eq=False)
class NeighborLoader(Loader):
    """A round shuffles the training rows, hides some of their labels, and learns from those."""

    def __post_init__(self) -> None:
        train, known, size = self.train, self.known, self.batch_size * self.shard.size
        self.sampler, self.val_sampler = self.source_of(train.task), self.source_of(self.val.task)
        self.seed = int(torch.randint(2**62, ()))
        sampled = np.sort(self._shuffled(self.val.rows, _VALIDATION)[:MOST_VALIDATED])
        self.val = self.val._replace(rows=sampled)
        self.asked = max(1, round(len(train.rows) * (1 if known is None else HIDDEN)))
        self.round_steps = -(-self.asked // size)
        sweep = -(-len(train.rows) // size)
        edges = train.task.encoded.edge_index.shape[1]
        lasting = 1 if known is None else -(-edges // _EDGES_A_STEP)
        self.steps = max(min(max(sweep, lasting), MOST_STEPS), self.passes)
        # With few labels on many edges, a round goes through its rows several times.
        self.lasting = max(self.round_steps, min(lasting, MOST_STEPS))
        self.epoch_rows = self.steps * self.asked / self.round_steps
        self.val_labels = self._spread(self.val_sampler, hidden=train.rows[:0])
        self.round, self.hidden = -1, train.rows
        self.labels: SpreadLabels | None = None

    def epoch(self, done: int) -> Iterator[Step]:
        for step in range(done, done + self.steps):
            number, part = step // self.lasting, step % self.round_steps
            if number != self.round:
                self.round, self.labels = number, None  # the old tables go before the new come
                self.hidden = self._shuffled(self.train.rows, _ORDER, number)[: self.asked].copy()
                self.labels = self._spread(self.sampler, self.hidden)
            rows = self.hidden[part :: self.round_steps]
            own = self.shard.at_least_one(rows)
            sample = self.sampler.sample(own, [self.seed, _NEIGHBOURS, step, self.shard.rank])
            labels = self.labels if (step + 1) % BLIND_EVERY else None
            yield Step(self.sampler.batch(own, sample, labels), rows, len(rows))

    def validation(self) -> Iterator[Batch]:
        rows = self.shard.share(self.val.rows)
        for start in range(0, len(rows), self.batch_size):
            own = rows[start : start + self.batch_size]
            sample = self.val_sampler.sample(own, [self.seed, _VALIDATION, start])
            yield self.val_sampler.batch(own, sample, self.val_labels)

    def typical(self) -> Batch:
        size = self.sampler.store.size
        nodes = np.arange(size)[:: -(-size // MOST_VALIDATED)]
        return self.sampler.batch(self.train.rows[:0], Sample(nodes, []), None)

    def _shuffled(self, rows: np.ndarray, *stream: int) -> np.ndarray:
        return np.random.default_rng([self.seed, *stream]).permutation(rows)

    def _spread(self, sampler: Sampler, hidden: np.ndarray) -> SpreadLabels | None:
        if self.known is None:
            return None
        return SpreadLabels.of(sampler.store, self.known, sampler.task.objectives, hidden)


def largest_batches(
    sampler: Sampler,
    rows: np.ndarray,
    footprint: Footprint,
    memory: Memory,
    nodes: int | None,
    fanout: int | None,
) -> tuple[int, int]:
    """The batch size and the fanout that fit the memory, by trial draws, unless they are given."""
    data, trial = sampler.task.encoded, np.random.default_rng(0).permutation(rows)[:MOST]

    def fit(nodes: int, fanout: int) -> bool:
        """Tried from a few nodes up, so that the trial itself stays within the memory."""
        sampler.fanout, sizes = fanout, (FEWEST, 64, 256, 1024, nodes)
        samples = (sampler.sample(trial[:size], [0]) for size in sizes if size <= nodes)
        needed = (footprint.mini_batch(data, len(s.sources), s.layers) for s in samples)
        return all(size <= memory.for_batch(data) for size in needed)

    fanout = fanout or next((f for f in FANOUTS if fit(nodes or ENOUGH, f)), FANOUTS[-1])
    if not nodes:
        nodes = FEWEST
        while nodes < MOST and fit(2 * nodes, fanout):
            nodes *= 2
    return nodes, fanout
