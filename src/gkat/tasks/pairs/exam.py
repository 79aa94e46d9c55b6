"""The pairs that a held-out part is scored on, its scores, and the baselines' answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gkat.tasks.bootstrap import DRAWS, Draws, Ranking, Resamples, stated
from gkat.tasks.classification import areas
from gkat.tasks.objective import Scores
from gkat.tasks.pairs.base import View
from gkat.tasks.pairs.candidates import RESTART, Candidates
from gkat.tasks.pairs.graph import STEPS
from gkat.tasks.pairs.link_parts import HeldOut
from gkat.tasks.pairs.negatives import among

HITS, TOP, HARD, HARD_HITS = (20, 50, 100), 20, 50, 10
SOURCES = 1000
BASELINES = ("common_neighbours", "resource_allocation", "personalised_pagerank", "popularity")


@dataclass(frozen=True, eq=False, repr=False)
class Exam:
    """First come the links and the non-links, and then a list for each of some sources."""

    part: HeldOut
    listed: np.ndarray
    """[2, L], grouped by source. The rest says what each of these is."""
    link: np.ndarray
    hard: np.ndarray
    candidate: np.ndarray
    """What `predict --top` would score."""
    proposed: np.ndarray
    """Those, and the first choices of the baselines."""
    seed: int = 0

    @classmethod
    def of(cls, part: HeldOut, seed: int) -> "Exam":
        rng, domain = np.random.default_rng(seed), part.graph.domain
        links = part.links if domain.ordered else np.hstack([part.links, part.links[::-1]])
        sources = np.sort(rng.permutation(np.unique(links[0]))[:SOURCES])
        candidates, ordered = Candidates(part.graph), domain._replace(ordered=True)
        near, popular = candidates.walked(sources, HARD), candidates.popular(sources, HARD)
        # Where walks find too few, popular nodes fill up.
        lacking = HARD - np.bincount(near[0], minlength=part.graph.size)
        more = popular[:, ~np.isin(ordered.keys(popular), ordered.keys(near))]
        hard = np.hstack([near, more[:, places_in_runs(more[0]) < lacking[more[0]]]])
        each = links[:, np.isin(links[0], sources)], hard, candidates.of(sources, TOP), popular
        each_keys = [np.sort(ordered.keys(pairs)) for pairs in each]
        keys = rng.permutation(np.unique(np.concatenate(each_keys)))  # which breaks ties fairly
        keys = keys[np.argsort(keys // part.graph.size, kind="stable")]
        link, hard, candidate, liked = (among(keys, own) for own in each_keys)
        listed = ordered.pairs(keys)
        false = ~among(domain.keys(listed), part.every)
        return cls(part, listed, link, hard & false, candidate, hard | candidate | liked, seed)

    @property
    def pairs(self) -> np.ndarray:
        return np.hstack([self.part.links, self.part.non_links, self.listed])

    @property
    def y(self) -> np.ndarray:
        """Of the links and the non-links."""
        return np.repeat([1.0, 0.0], [self.part.links.shape[1], self.part.non_links.shape[1]])

    @cached_property
    def resamples(self) -> Resamples:
        """Of the links and the non-links."""
        return Resamples.of(len(self.y), self.seed)

    def scores(self, values: np.ndarray, baseline: bool = False) -> Scores:
        """With their draws, from a number for each of `pairs`, which is higher for a likelier
        link."""
        y, listed = self.y > 0, values[len(self.y) :]
        own, others = values[: len(y)][y], np.sort(values[: len(y)][~y])
        above, tied_or_above = (
            len(others) - others.searchsorted(own, s) for s in ("right", "left")
        )
        found = {
            **dict(zip(("auc", "ap"), areas(y, values[: len(y)]), strict=True)),
            "mrr": _reciprocal_ranks(above, tied_or_above).mean(),
            **{f"hits@{k}": np.mean(tied_or_above < k) if k < len(others) else None for k in HITS},
        }
        found = {name: None if value is None else float(value) for name, value in found.items()}
        ranking = Ranking.of(y, values[: len(y)], self.resamples)
        draws = {
            "auc": ranking.auc(),
            "ap": ranking.average_precision(),
            "mrr": ranking.mean(1 / (1 + ranking.above + ranking.negatives / 2)),
            **{f"hits@{k}": ranking.mean(ranking.above + ranking.negatives < k) for k in HITS},
        }
        of_sources = self._against_hard(listed)
        of_sources |= self._recommended(listed, self.proposed if baseline else self.candidate)
        about = {"rows": int(y.sum()), "non_links": len(others), "own_non_links": self.part.given}
        return found | stated(of_sources) | about | {DRAWS: draws | of_sources}

    @cached_property
    def _source(self) -> np.ndarray:
        """The number of each listed pair's."""
        return np.unique(self.listed[0], return_inverse=True)[1]

    @cached_property
    def _of_sources(self) -> Resamples:
        return Resamples.of(int(self._source.max()) + 1, self.seed)

    def _against_hard(self, values: np.ndarray) -> Draws:
        """Each link is ranked among the hard negatives of its source."""
        span = len(values) + 1
        keys = self.listed[0] * span + np.unique(values, return_inverse=True)[1]
        own = keys[self.link]
        others = np.sort(keys[self.hard])
        start = self.listed[0, self.link] * span
        end = others.searchsorted(start + span)
        above, tied_or_above = (end - others.searchsorted(own, side) for side in ("right", "left"))
        rivals = end - others.searchsorted(start)
        mean = self._of_sources.take(self._source[self.link][rivals > 0]).mean
        above, tied_or_above, rivals = (own[rivals > 0] for own in (above, tied_or_above, rivals))
        return {
            "hard_auc": 1 - mean((above + tied_or_above) / 2 / rivals),
            "hard_mrr": mean(_reciprocal_ranks(above, tied_or_above)),
            f"hard_hits@{HARD_HITS}": mean(tied_or_above < HARD_HITS),
        }

    def _recommended(self, values: np.ndarray, offered: np.ndarray) -> Draws:
        """Means over the sources."""
        source, mean, order = self._source, self._of_sources.mean, np.flatnonzero(offered)
        order = order[np.lexsort((-values[order], source[order]))]
        place, wanted = places_in_runs(source[order]), np.bincount(source, self.link).astype(int)
        hit, gains = self.link[order] & (place < TOP), 1 / np.log2(np.arange(TOP) + 2)
        found, gained = (
            np.bincount(source[order][hit], own, len(wanted)) for own in (None, gains[place[hit]])
        )
        return {
            f"recall@{TOP}": mean(found / wanted),
            f"ndcg@{TOP}": mean(gained / gains.cumsum()[wanted.clip(max=TOP) - 1]),
        }


def baseline_values(view: View) -> np.ndarray:
    """[P, BASELINES]. Two sets share no neighbours, so there the first two take a step more."""
    graph, pairs, steps = view.graph, view.pairs, view.by_steps
    one, other = graph.strength[pairs]
    common = graph.common(pairs)[:, :2]
    if graph.domain.two_sets:
        common = (
            np.column_stack([view.walked.sums[:, 0, 1, 2], steps[:, 3]]) * (one * other)[:, None]
        )
    pagerank = steps @ (1 - RESTART) ** np.arange(2 * STEPS + 1)
    pagerank *= other if graph.domain.ordered else one + other
    links = graph.links.sum(axis=1)[pairs[0]] + 1, graph.links.sum(axis=0)[pairs[1]] + 1
    return np.column_stack([common, pagerank, links[0] * links[1]])


def places_in_runs(ordered: np.ndarray) -> np.ndarray:
    """For sorted numbers, how many equal ones come before each."""
    return np.arange(len(ordered)) - ordered.searchsorted(ordered)


def _reciprocal_ranks(above: np.ndarray, tied_or_above: np.ndarray) -> np.ndarray:
    """A link stands amid the non-links that it ties with."""
    return 1 / (1 + (above + tied_or_above) / 2)
