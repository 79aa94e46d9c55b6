"""The steps of training on a large graph. Each follows from the seed and its number alone."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from gkat.data import Encoded, Target
from gkat.nn import GKAT
from gkat.training.feed import Part, Step
from gkat.training.label_inputs import BLIND_EVERY, HIDDEN
from gkat.training.large.graph import large_graph
from gkat.training.large.inputs import Spread
from gkat.training.large.sampler import Sampler
from gkat.training.memory import Memory
from gkat.training.recipe import Recipe
from gkat.training.team import Team

MOST_STEPS = 100
"""In an epoch, so that a checkpoint and a validation are never far off."""
MOST_VALIDATED = 10_000
_EDGES_A_STEP = 2_000_000  # over so many, spreading the labels costs less than a step
_ORDER, _NEIGHBOURS, _VALIDATION = range(3)  # streams of random numbers


class SampledFeed:
    """A round shuffles the training rows, hides some of their labels, and learns from those."""

    def __init__(
        self,
        network: GKAT,
        parts: tuple[Part, Part],
        known: np.ndarray | None,
        targets: Sequence[Target],
        recipe: Recipe,
        team: Team,
        memory: Memory,
    ) -> None:
        def sampler(data: Encoded) -> Sampler:
            graph = large_graph(data, network.directed, memory)
            return Sampler(network, data, graph, recipe.fanout)

        (data, self.rows), (val_data, val_rows) = parts
        self.sampler, self.val_sampler = sampler(data), sampler(val_data)
        self.known, self.targets, self.team, self.size = known, targets, team, recipe.batch_nodes
        self.seed = int(torch.randint(2**62, ()))
        self.val_rows = np.sort(self._shuffled(val_rows, _VALIDATION)[:MOST_VALIDATED])
        self.asked = max(1, round(len(self.rows) * (1 if known is None else HIDDEN)))
        self.round_steps = -(-self.asked // (self.size * team.size))
        sweep = -(-len(self.rows) // (self.size * team.size))
        lasting = 1 if known is None else -(-data.edge_index.shape[1] // _EDGES_A_STEP)
        self.steps = max(min(max(sweep, lasting), MOST_STEPS), recipe.passes)
        # With few labels on many edges, a round goes through its rows several times.
        self.lasting = max(self.round_steps, min(lasting, MOST_STEPS))
        self.epoch_rows = self.steps * self.asked / self.round_steps
        self.val_spread = self._spread(self.val_sampler, self.rows[:0])
        self.round, self.hidden = -1, self.rows
        self.spread: Spread | None = None

    def fit_scales(self) -> None:
        sampler, nodes = self.sampler, self.sampler.graph.size
        rows = np.arange(nodes)[:: -(-nodes // MOST_VALIDATED)]
        x, counts, _ = sampler.inputs(rows, None)
        sampler.network.embedding.fit_scales(x, counts)

    def epoch(self, done: int) -> Iterator[Step]:
        for step in range(done, done + self.steps):
            number, part = step // self.lasting, step % self.round_steps
            if number != self.round:
                self.round, self.spread = number, None  # the old tables go before the new come
                self.hidden = self._shuffled(self.rows, _ORDER, number)[: self.asked].copy()
                self.spread = self._spread(self.sampler, self.hidden)
            rows = self.hidden[part :: self.round_steps]
            spread = self.spread if (step + 1) % BLIND_EVERY else None
            seed = [self.seed, _NEIGHBOURS, step, self.team.rank]
            batch = self.sampler.batch(self.team.at_least_one(rows), spread, seed)
            yield Step(batch, None, rows, len(rows))

    def validation(self) -> Iterator[Step]:
        """The same sample in every epoch, so that the epochs can be compared."""
        rows = self.team.share(self.val_rows)
        for start in range(0, len(rows), self.size):
            own, seed = rows[start : start + self.size], [self.seed, _VALIDATION, start]
            yield Step(self.val_sampler.batch(own, self.val_spread, seed), None, own, len(own))

    def _shuffled(self, rows: np.ndarray, *stream: int) -> np.ndarray:
        return np.random.default_rng([self.seed, *stream]).permutation(rows)

    def _spread(self, sampler: Sampler, hidden: np.ndarray) -> Spread | None:
        if self.known is None:
            return None
        return Spread(sampler.graph, self.known, self.targets, hidden)
