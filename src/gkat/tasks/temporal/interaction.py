"""The next link of a source: a row is a pair at a time, which is a link then or is not."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from gkat.data.origin import Origin
from gkat.data.pairs import LINK
from gkat.data.temporal.tables import INTERACTION, LINKED
from gkat.io.temporal.interactions import asking
from gkat.tasks.baselines import Baseline, Labels, Predictor, feature_models
from gkat.tasks.bootstrap import Draws, Ranking, Resamples
from gkat.tasks.classification import Classification, areas
from gkat.tasks.objective import Objective, Objectives, Scores
from gkat.tasks.temporal.example import ExampleTask

_PARTNERS, _FOLLOWED, _POPULAR, _RECENT_LINKS = 32, 8, 100, 0.1
_ALL_PAIRS = 500_000


class _Linked(Classification):
    """With the average precision of the links, by the name that other models of links give it."""

    metrics = (*Classification.metrics, "ap")

    def scores(self, predicted: np.ndarray, y: np.ndarray, train_y: np.ndarray) -> Scores:
        found = super().scores(predicted, y, train_y)
        return found | {"ap": areas(y == 1, predicted[:, 1])[1] if len(set(y)) > 1 else None}

    def resampled(
        self, predicted: np.ndarray, y: np.ndarray, train_y: np.ndarray, resamples: Resamples
    ) -> Draws:
        precision = Ranking.of(y == 1, predicted[:, 1], resamples).average_precision()
        return super().resampled(predicted, y, train_y, resamples) | {"ap": precision}


@dataclass(frozen=True, eq=False, repr=False)
class InteractionTask(ExampleTask):
    level = INTERACTION
    other_level = "The model predicts the next links, so it needs an edge table with their times."

    @cached_property
    def objectives(self) -> Objectives:
        return Objectives(list(map(_Linked, self.encoder.targets)))

    def asking(self, ends: np.ndarray, times: np.ndarray, cells: pl.Series | None = None) -> Self:
        """About other pairs. `cells` are their times as they were given."""
        data, size = asking(self.data, ends, times, cells, Origin("the pairs")), len(times)
        x, y = np.zeros((size, 0), np.float32), np.full((size, 1), np.nan)
        encoded = replace(self.encoded, x=x, y=y, num_rows=size, num_nodes=size)
        return replace(self, data=data, encoded=encoded, ends=ends, times=times)

    @property
    def now(self) -> float:
        """The first time from which every link is known, by a usual gap between two."""
        links = self.history.tables[LINKED]
        times = links.time[self.history.orders[LINKED]]
        gaps = np.diff(np.unique(times[-1000:]))
        usual = 1.0 if links.spec.whole_days or not len(gaps) else float(np.median(gaps))
        return float(times[-1] + usual) if len(times) else 0.0

    def candidates(self, sources: np.ndarray, top: int) -> np.ndarray:
        """[2, P] pairs that may come next: a source's latest partners in either direction, theirs,
        and the targets that were busiest of late. In a small graph, all."""
        order, (starts, ends) = self.history.orders[LINKED], self.history.tables[LINKED].keys
        size, busy = len(self.history.tables[0]), np.bincount(ends[order]).astype(np.float64)
        targets, late = np.flatnonzero(busy), order[-int(_RECENT_LINKS * len(order)) - 1 :]
        if len(targets) * len(np.unique(starts[order])) > _ALL_PAIRS:
            busy = np.bincount(ends[late], minlength=len(busy)) + busy / (1 + busy.max())
            popular = np.argsort(-busy, kind="stable")[: _POPULAR + top]
            near = self._partners(sources, _PARTNERS)
            far = self._partners(
                near[:, [*range(_FOLLOWED), *range(_PARTNERS, _PARTNERS + _FOLLOWED)]].ravel(),
                _FOLLOWED,
            )
            found = np.hstack(
                [near, far.reshape(len(sources), -1), np.tile(popular, (len(sources), 1))]
            )
        else:
            found = np.tile(targets, (len(sources), 1))
        usable = np.isin(found, targets) & (found != sources[:, None])
        return np.stack(np.divmod(np.unique((sources[:, None] * size + found)[usable]), size))

    def describe(self, objective: Objective) -> str:
        return "the next link of a source, against a target that is drawn at random"

    def prediction_table(self, *given: Any, **more: Any) -> pl.DataFrame:
        """With the one probability that other models of links give."""
        table = super().prediction_table(*given, **more).drop(f"{LINK}_prob_0")
        return table.rename({f"{LINK}_prob_1": f"{LINK}_prob"})

    def baselines(self, adjacency: Any = None) -> dict[str, Baseline]:
        return super().baselines() | {"edge_bank": self._edge_bank}

    def _edge_bank(self, labels: Labels) -> Iterator[Predictor]:
        """EdgeBank (Poursafaei et al. 2022): whether the pair has met before."""
        relation, pairs = self.history.of_pairs(self.ends)
        met = relation.before(pairs, self.times)[1] > 0
        return feature_models(met[:, None].astype(np.float32), labels)

    def _partners(self, nodes: np.ndarray, most: int) -> np.ndarray:
        now, own = np.full(len(nodes), np.inf), self.history.relations[:2]
        return np.hstack([relation.partners(0, nodes, now, most) for relation in own])
