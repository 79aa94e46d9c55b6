"""A target for each row of an edge table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl

from gkat.data import TEST, TRAIN, VAL
from gkat.data.pairs import pair_keys
from gkat.errors import InputError
from gkat.tasks.baselines import Baseline, Labels, Predictor, feature_models
from gkat.tasks.pairs.base import PairTask, Shown, View, in_chunks
from gkat.tasks.pairs.graph import PairGraph
from gkat.words import shown

_FOLDS, _FOLD_WORK = (3, 10), 1e7  # the fewest and the most, and rows × folds
_PERIODS, _PERIOD_WORK = (3, 20), 1e6
_PRIOR_ROWS = (3.0, 1.0, 10.0)


@dataclass(frozen=True, eq=False, repr=False)
class EdgeTask(PairTask):
    """An edge is in the graph that it is answered on, and its label is not."""

    level, labelled_edges = "edge", True

    split: np.ndarray | None = None
    """In training under a split by time."""

    def for_training(self, split: np.ndarray, seed: int) -> tuple[Self, np.ndarray]:
        return self if self.data.timeline is None else replace(self, split=split), split

    @property
    def pairs(self) -> np.ndarray:
        return self.whole.graph.index[:, : self.data.num_rows]

    def _views(self, known: np.ndarray | None, rows: np.ndarray) -> Iterator[View]:
        labelled = np.zeros(len(self.y), bool) if known is None else ~np.isnan(known).all(axis=1)
        for graph, asked, given in (self._folds if self.split is None else self._periods)(labelled):
            labels = None if known is None else Shown(self.pairs[:, given], known[given])
            for part in in_chunks(rows[asked[rows]]):
                yield View(graph, part, self.pairs[:, part], labels)

    def _folds(self, labelled: np.ndarray) -> Iterator[tuple[PairGraph, np.ndarray, np.ndarray]]:
        """A graph, the rows to answer on it, and the labels to show."""
        yield self.graph, ~labelled, labelled
        # By their keys and not their order. Twins go together.
        if self.encoder.schema.target.twins:
            keys = pair_keys(self.pairs, self.graph.size, ordered=False)
        else:
            keys = self.label_keys().rank("dense").to_numpy()
        distinct, place = np.unique(keys[labelled], return_inverse=True)
        count, fold = int(np.clip(_FOLD_WORK / max(len(keys), 1), *_FOLDS)), np.full(len(keys), -1)
        fold[labelled] = np.random.default_rng(0).permutation(len(distinct))[place] % count
        for number in range(count):
            yield self.graph, fold == number, labelled & (fold != number)

    def _periods(self, labelled: np.ndarray) -> Iterator[tuple[PairGraph, np.ndarray, np.ndarray]]:
        """Like the held-out parts, a period of training sees the edges up to its end, and the
        labels from before its start."""
        assert self.split is not None
        time, split, every = self.whole.time[: len(self.y)], self.split, np.ones(len(self.y), bool)
        count = int(np.clip(_PERIOD_WORK / len(time), *_PERIODS))
        ends = np.quantile(time[split == TRAIN], np.linspace(0, 1, count + 1)[1:], method="lower")
        for start, end in pairwise([-np.inf, *np.unique(ends)]):
            asked = (split == TRAIN) & (time > start) & (time <= end)
            yield self.whole.seen(~np.isnan(time), end), asked, labelled & (time <= start)
        for asked in (split == VAL, split == TEST):
            if asked.any():
                yield self.whole.seen(~np.isnan(time), time[asked].max()), asked, labelled
        yield self.whole.seen(every), split < TRAIN, labelled

    def about(self, pair: np.ndarray) -> tuple[Self, int, list[str]]:
        for own in (pair, pair[::-1])[: 1 if self.data.directed else 2]:
            if len(rows := np.flatnonzero((self.pairs == own).all(axis=0))):
                remark = f"This is the last of the pair's {len(rows):,} rows."
                return self, int(rows[-1]), [remark] * (len(rows) > 1)
        source, target = map(shown, self.table.nodes.gather(self.whole.nodes[pair[:, 0]]))
        raise InputError(
            f"{self.data.row_origin.name} has no edge from {source} to {target}. To explain a new "
            "edge, give it a row."
        )

    def label_keys(self) -> pl.Series:
        """Rows of one pair are told apart by their inputs, and then by their order."""
        attr = self.encoded.edge_attr
        inputs = np.zeros(len(self.y)) if attr is None else attr.astype(np.float64).round(3)
        if attr is not None:
            inputs = inputs @ np.random.default_rng(0).integers(1, 10**6, attr.shape[1]) * 1000
        keys = self.table.ids + " " + pl.Series(inputs.round().astype(np.int64)).cast(pl.String)
        again = pl.int_range(pl.len()).over("pair").cast(pl.String)
        return keys.to_frame().select(pl.col("pair") + " " + again).to_series()

    def baselines(self, adjacency: Any = None) -> dict[str, Baseline]:
        found: dict[str, Baseline] = {}
        if self.encoder.node_width or self.encoder.edge_width:
            found["features"] = partial(feature_models, self.features())
        return found | {"node_records": self._records}

    def _records(self, labels: Labels) -> Iterator[Predictor]:
        """The mean training label of the source's edges and the target's, shrunk to that of all."""
        votes = labels.objective.votes(labels.y[labels.train]).astype(np.float64)
        sums = np.zeros((2, self.graph.size, votes.shape[1] + 1))
        for total, side in zip(sums, self.pairs, strict=True):
            np.add.at(total, side[labels.train], np.column_stack([votes, np.ones(len(votes))]))

        def predict(prior: float, sides: list[int], rows: np.ndarray) -> np.ndarray:
            own = sums[np.array(sides)[:, None], self.pairs[sides][:, rows]]
            means = (own[..., :-1] + prior * votes.mean(axis=0)) / (own[..., -1:] + prior)
            return labels.objective.tally(means.mean(axis=0), labels.constant()[0])

        return (partial(predict, n, sides) for sides in ([0, 1], [0], [1]) for n in _PRIOR_ROWS)
