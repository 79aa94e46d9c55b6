"""Link prediction. The rows of this task are pairs that are asked about, each on some graph."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from scipy.special import expit

from gkat.data import TRAIN, VAL
from gkat.data.pairs import LINK, pair_names
from gkat.errors import InputError
from gkat.notes import collect_notes, note
from gkat.tasks.objective import Objective
from gkat.tasks.pairs.base import PairTask, View, in_chunks
from gkat.tasks.pairs.graph import PairGraph
from gkat.tasks.pairs.link_parts import FOLDS, LinkParts, Question
from gkat.tasks.pairs.negatives import among, log_rate
from gkat.words import counted, shown

NEGATIVE_SHARE = 0.5
ASSUMED = "link_prob assumes that half of all pairs are links, and the others drawn at random."


@dataclass(frozen=True, eq=False, repr=False)
class LinkTask(PairTask):
    level = LINK

    questions: Sequence[Question] = ()
    kept: bool = False
    """Whether what is prepared for a graph stays. Training has too many graphs for that."""
    parts: LinkParts | None = None
    """In training."""

    def for_training(self, split: np.ndarray, seed: int) -> tuple[Self, np.ndarray]:
        parts = LinkParts(
            self.whole, self.table.linked, split, self.data.timeline is not None, seed
        )
        parts.require_room()
        if not (train := list(parts.training())):
            raise InputError(
                "Every later training link brings a new node, as citations do, so none can be "
                "predicted from earlier edges. Leave out --split-by."
            )
        task = replace(
            self._with([*train, *filter(None, [parts.validation()])], False), parts=parts
        )
        return task, np.where(np.arange(len(task.y)) < sum(len(own.y) for own in train), TRAIN, VAL)

    def asking(self, graph: PairGraph, pairs: np.ndarray, y: np.ndarray | None = None) -> Self:
        """About these pairs, none of which is a link of `graph`."""
        y = np.full(pairs.shape[1], np.nan) if y is None else y
        return self._with([Question(graph, pairs, y)], kept=True)

    @cached_property
    def pairs(self) -> np.ndarray:
        return np.hstack([np.zeros((2, 0), np.int64), *(own.pairs for own in self.questions)])

    def _views(self, known: np.ndarray | None, rows: np.ndarray) -> Iterator[View]:
        every = self.kept and len(rows) == len(self.y)
        return iter(self._kept_views) if every else self._fresh_views(rows)

    def log_odds(self, probabilities: np.ndarray) -> np.ndarray:
        """From a model's, to the odds where links and evenly drawn non-links are equally many."""
        logs = np.log(probabilities.astype(np.float64).clip(1e-30))
        rates = self.of_views(lambda view: log_rate(view.graph, view.pairs, view.by_steps))
        return logs[:, 1] - logs[:, 0] + rates

    def low_rank(self) -> np.ndarray:
        return self.of_views(lambda view: view.graph.low_rank(view.pairs))

    def of_views(self, values: Callable[[View], np.ndarray]) -> np.ndarray:
        """For every row."""
        return np.concatenate(list(map(values, self.views(None, np.arange(len(self.y))))))

    def unseen(self, pairs: np.ndarray) -> Iterator[tuple[PairGraph, np.ndarray, np.ndarray]]:
        """A graph, pairs that are no links of it, and their places among the `pairs`. As in
        training, links are taken out of the graph a fold at a time."""
        domain, linked = self.whole.graph.domain, self.table.linked
        if (same := pairs[0] == pairs[1]).any():
            id = self.table.nodes[int(self.whole.nodes[pairs[0, same.argmax()]])]
            raise InputError(f"A link joins two nodes, but a pair names {shown(id)} twice.")
        pairs = self.in_order(pairs)
        keys, of_rows = domain.keys(pairs), domain.keys(self.whole.graph.index[:, : len(linked)])
        known = among(keys, np.sort(of_rows[linked]))
        if not known.all():
            yield self.graph, pairs[:, ~known], np.flatnonzero(~known)
        if known.any():
            note(
                f"The graph already links {known.sum():,} of {counted(len(known), 'pair')}. Such a "
                "pair is scored as if its link were unknown."
            )
        links = np.unique(keys[known])
        for fold in range(min(FOLDS, len(links))):
            rows = np.flatnonzero(among(keys, links[fold::FOLDS]))
            hidden = among(of_rows, links[fold::FOLDS])
            yield self.whole.seen(linked & ~hidden), pairs[:, rows], rows

    def in_order(self, pairs: np.ndarray) -> np.ndarray:
        """Of two sets with no direction between them, a source goes first."""
        sides = self.whole.graph.domain.sides
        if not self.whole.graph.domain.two_sets or self.data.directed:
            return pairs
        return np.where(sides[1, pairs[0]] | sides[0, pairs[1]], pairs[::-1], pairs)

    def about(self, pair: np.ndarray) -> tuple[Self, int, list[str]]:
        with collect_notes() as notes:
            ((graph, own, _),) = self.unseen(pair)
        return (
            self.asking(graph, own),
            0,
            ["They are linked, and this is as if they were not."] * len(notes),
        )

    def link_table(self, pairs: np.ndarray, log_odds: np.ndarray) -> pl.DataFrame:
        ids = (self.data.nodes.ids.gather(self.whole.nodes[side]) for side in pairs)
        columns = map(pl.Series.alias, ids, self.table.names)
        return pl.DataFrame([*columns, pl.Series(f"{LINK}_prob", expit(log_odds))])

    def row_names(self, rows: np.ndarray) -> pl.Series:
        return pair_names(self.table.nodes, self.whole.nodes[self.pairs[:, rows]])

    def describe(self, objective: Objective) -> str:
        relations = self.encoder.schema.target.relations
        return "link prediction" + (f", for the relation {relations[0]}" if relations else "")

    def part_sizes(self, split: np.ndarray) -> list[int]:
        assert self.parts is not None
        return self.parts.sizes

    @cached_property
    def sizes(self) -> np.ndarray:
        """In the graph that each pair is asked on."""
        ends = (
            np.bincount(graph.index.ravel(), None, graph.size)[own]
            for graph, own, _ in self.questions
        )
        return np.concatenate([own.min(axis=0) for own in ends])

    def check_columns(self, spread: bool) -> None:
        """Their names are fixed."""

    def _with(self, questions: Sequence[Question], kept: bool) -> Self:
        y = np.concatenate([own.y for own in questions]).astype(np.float64)[:, None]
        encoded = replace(self.encoded, y=y, num_rows=len(y))
        return replace(self, encoded=encoded, questions=questions, kept=kept, given=None)

    def _fresh_views(self, rows: np.ndarray) -> Iterator[View]:
        starts = np.cumsum([0, *(len(own.y) for own in self.questions)])
        for (graph, pairs, _), (start, end) in zip(self.questions, pairwise(starts), strict=True):
            graph = graph if self.kept else graph.unprepared()
            for part in in_chunks(rows[(rows >= start) & (rows < end)]):
                yield View(graph, part, _oriented(graph, pairs[:, part - start]))

    @cached_property
    def _kept_views(self) -> list[View]:
        return list(self._fresh_views(np.arange(len(self.y))))


def _oriented(graph: PairGraph, pairs: np.ndarray) -> np.ndarray:
    """An unordered pair has its weaker node first, so that both spellings get one answer."""
    if graph.domain.ordered and not graph.domain.either_way:
        return pairs
    one, other = graph.strength[pairs]
    return np.where((one > other) | ((one == other) & (pairs[0] > pairs[1])), pairs[::-1], pairs)
