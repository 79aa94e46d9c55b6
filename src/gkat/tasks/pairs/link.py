"""Link prediction. The rows of this task are pairs that are asked about, each on some graph."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import expit

from gkat.data import TEST, TRAIN, UNUSED, VAL
from gkat.data.pairs import LINK, pair_names
from gkat.errors import InputError
from gkat.notes import collect_notes, note
from gkat.tasks.objective import Objective
from gkat.tasks.pairs.base import PairTask, View, in_chunks
from gkat.tasks.pairs.graph import PairGraph
from gkat.tasks.pairs.negatives import among, distinct_non_links, log_rate, to_learn_from
from gkat.words import counted, shown

FOLDS = 10
"""One in so many training links is taken out of the graph at a time, to serve as positives."""
NEGATIVE_SHARE = 0.5
ASSUMED = "link_prob assumes that half of all pairs are links, and the others drawn at random."
_POSITIVES, _VALIDATED, _SCORED = 150_000, 20_000, 200_000
_VIEW_WORK, _MOST_VIEWS = 3e6, 30  # (edges + 10 · nodes) × views
_PERIODS, _BLIND = 6, 5000


class Question(NamedTuple):
    graph: PairGraph
    pairs: np.ndarray
    y: np.ndarray


class HeldOut(NamedTuple):
    """A part's new links, as many non-links, and the graph of the parts before it."""

    graph: PairGraph
    links: np.ndarray
    non_links: np.ndarray
    given: bool
    """Whether the non-links are the user's."""
    every: np.ndarray
    """The sorted keys of the links of all parts."""


@dataclass(frozen=True, eq=False, repr=False)
class LinkTask(PairTask):
    level = LINK

    questions: Sequence[Question] = ()
    kept: bool = False
    """Whether what is prepared for a graph stays. Training has too many graphs for that."""

    def for_training(self, split: np.ndarray, seed: int) -> tuple[Self, np.ndarray]:
        rng, links = np.random.default_rng([seed, 1]), self._first_rows(split)
        self._require_room(split[links], links)
        questions = [*self._lessons(split, links[split[links] == TRAIN], rng)]
        if not questions:
            raise InputError("No training link is between nodes that have an earlier edge.")
        parts = [TRAIN] * len(questions)
        if (val := self.held_out(split, VAL, seed)) is not None:
            own = val.links[:, rng.permutation(val.links.shape[1])[:_VALIDATED]]
            given = val.non_links if val.given else val.non_links[:, :0]
            barred = self._keys(links[split[links] <= VAL])
            # Few links are each set against more non-links.
            own = np.tile(own, int(np.clip(1000 / own.shape[1], 1, 5)))
            questions.append(_contest(val.graph, own, barred, given, rng))
            parts.append(VAL)
        sizes = [len(question.y) for question in questions]
        return self._with(questions, kept=False), np.repeat(parts, sizes)

    def held_out(self, split: np.ndarray, part: int, seed: int) -> HeldOut | None:
        """Its non-links are links of no part."""
        links, linked, rng = self._first_rows(split), self.table.linked, _generator(seed, part)
        graph = self._before((split >= TRAIN) & (split < part))
        own = self._ends(links[split[links] == part])
        name = "test" if part == TEST else "validation"
        if strangers := int((~graph.domain.holds(own)).sum()):
            lost = counted(strangers, f"{name} link")
            note(f"{lost} cannot be scored, as one of the two nodes has no earlier edge.")
        own = own[:, graph.domain.holds(own)]
        if not own.size:
            return None
        own = own[:, np.sort(rng.permutation(own.shape[1])[:_SCORED])]
        barred = np.unique(graph.domain.keys(self._ends(linked)))
        given = self._non_links(split, part, barred)
        drawn = given if given.size else distinct_non_links(graph.domain, barred, own.shape[1], rng)
        return HeldOut(graph, own, drawn, bool(given.size), barred) if drawn.size else None

    def blind(self, val: HeldOut, split: np.ndarray, seed: int) -> Question:
        """Validation's links and non-links, drawn without a look at the test links."""
        barred = self._keys(self.table.linked & (split >= TRAIN) & (split <= VAL))
        rng, links, others = _generator(seed, UNUSED), val.links, val.non_links
        if not val.given:
            others = distinct_non_links(val.graph.domain, barred, max(links.shape[1], _BLIND), rng)
        y = np.repeat([1.0, 0.0], [links.shape[1], others.shape[1]])
        return Question(val.graph, np.hstack([links, others]), y)

    def asking(self, graph: PairGraph, pairs: np.ndarray, y: np.ndarray | None = None) -> Self:
        """About these pairs, none of which is a link of `graph`."""
        y = np.full(pairs.shape[1], np.nan) if y is None else y
        return self._with([Question(graph, pairs, y)], kept=True)

    @cached_property
    def pairs(self) -> np.ndarray:
        return np.hstack([np.zeros((2, 0), np.int64), *(own.pairs for own in self.questions)])

    def views(self, known: np.ndarray | None, rows: np.ndarray) -> Iterator[View]:
        if not self.kept:
            return self._views(rows)
        return iter(self._kept_views) if len(rows) == len(self.y) else self._views(rows)

    def log_odds(self, probabilities: np.ndarray) -> np.ndarray:
        """From a model's, to the odds where links and evenly drawn non-links are equally many."""
        logs = np.log(probabilities.astype(np.float64).clip(1e-30))
        rates = self.of_views(lambda view: log_rate(view.graph, view.pairs, view.by_steps))
        return logs[:, 1] - logs[:, 0] + rates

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
        if domain.two_sets and not self.data.directed:
            pairs = np.where(
                domain.sides[1, pairs[0]] | domain.sides[0, pairs[1]], pairs[::-1], pairs
            )
        keys, of_rows = domain.keys(pairs), domain.keys(self._ends(np.arange(len(linked))))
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
            rows, hidden = (
                np.flatnonzero(among(keys, links[fold::FOLDS])),
                among(of_rows, links[fold::FOLDS]),
            )
            yield self.whole.seen(linked & ~hidden), pairs[:, rows], rows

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
        return np.bincount(split[self._first_rows(split)], minlength=3).tolist()

    def check_columns(self, spread: bool) -> None:
        """Their names are fixed."""

    def _with(self, questions: Sequence[Question], kept: bool) -> Self:
        y = np.concatenate([own.y for own in questions]).astype(np.float64)[:, None]
        encoded = replace(self.encoded, y=y, num_rows=len(y))
        return replace(self, encoded=encoded, questions=questions, kept=kept)

    def _views(self, rows: np.ndarray) -> Iterator[View]:
        starts = np.cumsum([0, *(len(own.y) for own in self.questions)])
        for (graph, pairs, _), (start, end) in zip(self.questions, pairwise(starts), strict=True):
            graph = graph if self.kept else replace(graph)
            for part in in_chunks(rows[(rows >= start) & (rows < end)]):
                yield View(graph, part, _oriented(graph, pairs[:, part - start]))

    @cached_property
    def _kept_views(self) -> list[View]:
        return list(self._views(np.arange(len(self.y))))

    def _ends(self, rows: np.ndarray) -> np.ndarray:
        return self.whole.graph.index[:, : len(self.table.linked)][:, rows]

    def _keys(self, rows: np.ndarray) -> np.ndarray:
        return np.unique(self.whole.graph.domain.keys(self._ends(rows)))

    def _first_rows(self, split: np.ndarray) -> np.ndarray:
        """The earliest row of each link, in the order of their keys."""
        rows = np.flatnonzero(self.table.linked & (split != UNUSED))
        keys = self.whole.graph.domain.keys(self._ends(rows))
        order = np.lexsort((self.whole.time[rows], split[rows], keys))
        return rows[order[np.diff(keys[order], prepend=-1) != 0]]

    def _non_links(self, split: np.ndarray, part: int, links: np.ndarray) -> np.ndarray:
        keys = self._keys(~self.table.linked & (split == part))
        return self.whole.graph.domain.pairs(keys[~among(keys, links)])

    def _before(self, rows: np.ndarray) -> PairGraph:
        if self.data.timeline is None:
            return self.whole.seen(rows & self.table.linked)
        return self.whole.seen(rows & self.table.linked, self.data.timeline.end(rows)).among_seen()

    def _require_room(self, parts: np.ndarray, links: np.ndarray) -> None:
        size, needed = self.whole.graph.domain.size, max(int((parts > TRAIN).sum()), 1)
        if (free := size - len(links)) < needed:
            raise InputError(
                f"The graph is too full to give negatives: {len(links):,} of its {size:,} pairs "
                f"are links, which leaves {counted(free, 'non-link')}, and its held-out links "
                f"need {needed:,}. To predict a column of its edges, name that with --target."
            )

    def _lessons(
        self, split: np.ndarray, links: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Question]:
        """Positives are absent from their graph: a random fold at a time, or the next period."""
        barred, train, whole = self._keys(links), split == TRAIN, self.whole.graph
        given, wanted = self._non_links(split, TRAIN, barred), _POSITIVES
        most = int(np.clip(_VIEW_WORK / (len(whole.kind) + 10 * whole.size), 1, _MOST_VIEWS))
        hiding = self._periods if len(self._cuts(links)) > 1 else self._folds
        for _, (graph, own) in zip(range(most), hiding(train, links, rng), strict=False):
            pairs = self._ends(rng.permutation(own))
            pairs = pairs[:, graph.domain.holds(pairs)][:, :wanted]
            if pairs.size:
                yield _contest(graph, pairs, barred, given, rng)
            if (wanted := wanted - pairs.shape[1]) <= 0:
                return

    def _folds(
        self, train: np.ndarray, links: np.ndarray, rng: np.random.Generator
    ) -> Iterator[tuple[PairGraph, np.ndarray]]:
        keys = self.whole.graph.domain.keys(self._ends(np.arange(len(train))))
        until = self.data.timeline.end(train) if self.data.timeline else np.inf
        while True:
            for own in np.array_split(rng.permutation(links), min(FOLDS, len(links))):
                rest = train & self.table.linked & ~among(keys, np.sort(keys[own]))
                yield self.whole.seen(rest, until), own

    def _periods(
        self, train: np.ndarray, links: np.ndarray, _: object
    ) -> Iterator[tuple[PairGraph, np.ndarray]]:
        time = self.whole.time[: len(train)]
        for end, start in pairwise(self._cuts(links)[::-1]):
            own = links[(time[links] > start) & (time[links] <= end)]
            yield self._before(train & (time <= start)), own

    def _cuts(self, links: np.ndarray) -> np.ndarray:
        """The times that part the later training links into periods; none without times."""
        if self.data.timeline is None:
            return np.zeros(0)
        shares = 1 - np.arange(_PERIODS + 1) / FOLDS
        return np.unique(np.quantile(self.whole.time[links], shares, method="lower"))


def _generator(seed: int, part: int) -> np.random.Generator:
    return np.random.default_rng([seed, 1 + part])


def _contest(
    graph: PairGraph,
    links: np.ndarray,
    barred: np.ndarray,
    given: np.ndarray,
    rng: np.random.Generator,
) -> Question:
    others = to_learn_from(graph, barred, links.shape[1], given, rng)
    y = np.repeat([1.0, 0.0], [links.shape[1], others.shape[1]])
    return Question(replace(graph), np.hstack([links, others]), y)


def _oriented(graph: PairGraph, pairs: np.ndarray) -> np.ndarray:
    """An unordered pair has its weaker node first, so that both spellings get one answer."""
    if graph.domain.ordered:
        return pairs
    one, other = graph.strength[pairs]
    return np.where((one > other) | ((one == other) & (pairs[0] > pairs[1])), pairs[::-1], pairs)
