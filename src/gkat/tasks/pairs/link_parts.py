"""The pairs that each part of a split asks about, and the graphs that it asks them on."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gkat.data import TEST, TRAIN, UNUSED, VAL
from gkat.errors import InputError
from gkat.notes import note
from gkat.tasks.pairs.base import Whole
from gkat.tasks.pairs.graph import PairGraph
from gkat.tasks.pairs.negatives import among, distinct, distinct_non_links, to_learn_from
from gkat.words import counted

FOLDS = 10
"""One in so many training links is taken out of the graph at a time, to serve as positives."""
_POSITIVES, _VALIDATED, _SCORED = (12_000, 150_000), 20_000, 200_000
_VIEW_WORK, _MOST_VIEWS = 3e6, 30  # (edges + 10 · nodes) × views
_PERIODS, _BLIND = 6, 5000


class Question(NamedTuple):
    graph: PairGraph
    pairs: np.ndarray
    y: np.ndarray

    @staticmethod
    def of(graph: PairGraph, links: np.ndarray, others: np.ndarray) -> "Question":
        y = np.repeat([1.0, 0.0], [links.shape[1], others.shape[1]])
        return Question(graph, np.hstack([links, others]), y)


class HeldOut(NamedTuple):
    """A part's new links, as many non-links, and the graph of the parts before it."""

    graph: PairGraph
    links: np.ndarray
    non_links: np.ndarray
    given: bool
    """Whether the non-links are the user's."""
    every: np.ndarray
    """The sorted keys of the links of all parts."""


class LinkParts:
    """`linked` and `split` have an entry for each of the task's own rows."""

    def __init__(
        self, whole: Whole, linked: np.ndarray, split: np.ndarray, timed: bool, seed: int
    ) -> None:
        self.whole = whole
        self.linked = linked
        self.split = split
        self.timed = timed
        self.seed = seed
        self.domain, self.time = whole.graph.domain, whole.time[: len(split)]
        self.keys = self.domain.keys(whole.graph.index[:, : len(split)])
        rows = np.flatnonzero(linked & (split != UNUSED))
        rows = rows[np.lexsort((self.time[rows], split[rows], self.keys[rows]))]
        self.firsts = rows[np.diff(self.keys[rows], prepend=-1) != 0]
        """The earliest row of each link, in the order of their keys."""

    @property
    def sizes(self) -> list[int]:
        return np.bincount(self.split[self.firsts], minlength=3).tolist()

    def require_room(self) -> None:
        size, links, needed = self.domain.size, len(self.firsts), max(sum(self.sizes[VAL:]), 1)
        if size - links < needed:
            pairs = "pairs of a source and a target" if self.domain.two_sets else "pairs"
            raise InputError(
                f"The graph is too full to give negatives: {links:,} of its {size:,} {pairs} are "
                f"links, which leaves {counted(size - links, 'non-link')}, and its held-out links "
                f"need {needed:,}. To predict a column of its edges, name that with --target."
            )

    def training(self) -> Iterator[Question]:
        """Positives are absent from their graph: a random fold at a time, or the next period."""
        rng, barred, whole = self._generator(TRAIN), self._up_to(TRAIN), self.whole.graph
        given, wanted = self._non_links(TRAIN, barred), int(np.clip(1.5 * len(barred), *_POSITIVES))
        most = int(np.clip(_VIEW_WORK / (len(whole.kind) + 10 * whole.size), 1, _MOST_VIEWS))
        hiding = self._periods() if len(self._cuts()) > 1 else self._folds(rng)
        for _, (graph, own) in zip(range(most), hiding, strict=False):
            links = self._ends(rng.permutation(own))
            links = links[:, graph.domain.holds(links)][:, :wanted]
            if links.size:
                yield _contest(graph, links, barred, given, rng)
            if (wanted := wanted - links.shape[1]) <= 0:
                return

    def validation(self) -> Question | None:
        """For early stopping, with negatives like those of training."""
        graph, links = self._new(VAL)
        if not links.size:
            return None
        rng, barred = np.random.default_rng([self.seed, 4]), self._up_to(VAL)
        links = rng.permutation(links, axis=1)[:, :_VALIDATED]
        # Few links are each set against more non-links.
        links = np.tile(links, int(np.clip(1000 / links.shape[1], 1, 5)))
        return _contest(graph, links, barred, self._non_links(VAL, barred), rng)

    def held_out(self, part: int) -> HeldOut | None:
        """For the scores. Its non-links are links of no part."""
        (graph, links), rng = self._new(part), self._generator(part)
        if strangers := self.sizes[part] - links.shape[1]:
            lost = counted(strangers, "test link" if part == TEST else "validation link")
            note(f"{lost} cannot be scored, as one of the two nodes has no earlier edge.")
        if not links.size:
            return None
        links = links[:, np.sort(rng.permutation(links.shape[1])[:_SCORED])]
        given = self._non_links(part, every := distinct(self.keys[self.linked]))
        others = _filled(given, graph, every, links.shape[1], links.shape[1], rng)
        if given.size and others.shape[1] > given.shape[1]:
            few, many = counted(given.shape[1], "non-link"), counted(links.shape[1], "link")
            note(f"A held-out part has only {few} for {many}, so random ones are added.")
        return HeldOut(graph, links, others, others is given, every) if others.size else None

    def blind(self, val: HeldOut) -> Question:
        """For calibration: validation's links, and non-links that owe nothing to the test links."""
        barred, links, rng = self._up_to(VAL), val.links.shape[1], self._generator(UNUSED)
        others = _filled(
            self._non_links(VAL, barred), val.graph, barred, links, max(links, _BLIND), rng
        )
        return Question.of(val.graph, val.links, others)

    def _generator(self, part: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1 + part])

    def _ends(self, rows: np.ndarray) -> np.ndarray:
        return self.whole.graph.index[:, rows]

    def _of(self, part: int) -> np.ndarray:
        return self.firsts[self.split[self.firsts] == part]

    def _up_to(self, part: int) -> np.ndarray:
        """The sorted keys of the links that are known by then."""
        return self.keys[self.firsts[self.split[self.firsts] <= part]]

    def _non_links(self, part: int, links: np.ndarray) -> np.ndarray:
        keys = distinct(self.keys[~self.linked & (self.split == part)])
        return self.domain.pairs(keys[~among(keys, links)])

    def _new(self, part: int) -> tuple[PairGraph, np.ndarray]:
        """The graph before a part, and the part's links that could be asked on it."""
        graph = self._before((self.split >= TRAIN) & (self.split < part))
        links = self._ends(self._of(part))
        return graph, links[:, graph.domain.holds(links)]

    def _before(self, rows: np.ndarray) -> PairGraph:
        if not self.timed:
            return self.whole.seen(rows & self.linked)
        return self.whole.seen(rows & self.linked, self.time[rows].max()).among_seen()

    def _folds(self, rng: np.random.Generator) -> Iterator[tuple[PairGraph, np.ndarray]]:
        train, links = self.split == TRAIN, self._of(TRAIN)
        until = self.time[train].max() if self.timed else np.inf
        while True:
            for own in np.array_split(rng.permutation(links), min(FOLDS, len(links))):
                rest = train & self.linked & ~among(self.keys, np.sort(self.keys[own]))
                yield self.whole.seen(rest, until), own

    def _periods(self) -> Iterator[tuple[PairGraph, np.ndarray]]:
        links = self._of(TRAIN)
        for end, start in pairwise(self._cuts()[::-1]):
            own = links[(self.time[links] > start) & (self.time[links] <= end)]
            yield self._before((self.split == TRAIN) & (self.time <= start)), own

    def _cuts(self) -> np.ndarray:
        """The times that part the later training links into periods; none without times."""
        if not self.timed:
            return np.zeros(0)
        shares = 1 - np.arange(_PERIODS + 1) / FOLDS
        return np.unique(np.quantile(self.time[self._of(TRAIN)], shares, method="lower"))


def new_links(graph: PairGraph, pairs: np.ndarray, seed: int) -> HeldOut:
    """Those of the pairs that could be links and are not yet, with as many non-links."""
    domain, rng = graph.domain, np.random.default_rng(seed)
    old = distinct(domain.keys(graph.index[:, graph.kind == 0]))
    keys = distinct(domain.keys(pairs[:, domain.holds(pairs)]))
    links = domain.pairs(np.sort(rng.permutation(keys[~among(keys, old)])[:_SCORED]))
    every = distinct(np.append(old, keys))
    others = distinct_non_links(domain, every, links.shape[1], rng) if links.size else links
    if not others.size:
        raise InputError(
            "No pair is a new link between two nodes of the graph. Give the graph without them."
        )
    return HeldOut(graph, links, others, False, every)


def _contest(
    graph: PairGraph,
    links: np.ndarray,
    barred: np.ndarray,
    given: np.ndarray,
    rng: np.random.Generator,
) -> Question:
    others = to_learn_from(graph, barred, links.shape[1], given, rng)
    return Question.of(graph.unprepared(), links, others)


def _filled(
    given: np.ndarray,
    graph: PairGraph,
    barred: np.ndarray,
    links: int,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The user's non-links if they are half as many as the links, or else `count` in all."""
    if 2 * given.shape[1] >= links:
        return given
    barred = distinct(np.append(barred, graph.domain.keys(given)))
    return np.hstack([given, distinct_non_links(graph.domain, barred, count - given.shape[1], rng)])
