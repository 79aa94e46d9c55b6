"""The pairs that a held-out part is scored on, its scores, and the baselines' answers."""

from dataclasses import dataclass

import numpy as np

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
        return cls(part, listed, link, hard & false, candidate, hard | candidate | liked)

    @property
    def pairs(self) -> np.ndarray:
        return np.hstack([self.part.links, self.part.non_links, self.listed])

    @property
    def y(self) -> np.ndarray:
        """Of the links and the non-links."""
        return np.repeat([1.0, 0.0], [self.part.links.shape[1], self.part.non_links.shape[1]])

    def scores(self, values: np.ndarray, baseline: bool = False) -> Scores:
        """From a number for each of `pairs`, which is higher for a likelier link."""
        y, listed = self.y > 0, values[len(self.y) :]
        own, others = values[: len(y)][y], np.sort(values[: len(y)][~y])
        above, tied_or_above = (
            len(others) - others.searchsorted(own, s) for s in ("right", "left")
        )
        found = {
            **dict(zip(("auc", "ap"), areas(y, values[: len(y)]), strict=True)),
            "mrr": _mrr(above, tied_or_above),
            **{f"hits@{k}": np.mean(tied_or_above < k) if k < len(others) else None for k in HITS},
            **self._against_hard(listed),
            **self._recommended(listed, self.proposed if baseline else self.candidate),
        }
        return {name: None if value is None else float(value) for name, value in found.items()}

    def _against_hard(self, values: np.ndarray) -> Scores:
        """Each link is ranked among the hard negatives of its source."""
        span = len(values) + 1
        keys = self.listed[0] * span + np.unique(values, return_inverse=True)[1]
        own, others, start = (
            keys[self.link],
            np.sort(keys[self.hard]),
            self.listed[0, self.link] * span,
        )
        end = others.searchsorted(start + span)
        above, tied_or_above = (end - others.searchsorted(own, side) for side in ("right", "left"))
        rivals = end - others.searchsorted(start)
        if not rivals.any():
            return dict.fromkeys(("hard_auc", "hard_mrr", f"hard_hits@{HARD_HITS}"))
        above, tied_or_above, rivals = (own[rivals > 0] for own in (above, tied_or_above, rivals))
        return {
            "hard_auc": 1 - np.mean((above + tied_or_above) / 2 / rivals),
            "hard_mrr": _mrr(above, tied_or_above),
            f"hard_hits@{HARD_HITS}": np.mean(tied_or_above < HARD_HITS),
        }

    def _recommended(self, values: np.ndarray, offered: np.ndarray) -> Scores:
        """Means over the sources."""
        source = np.unique(self.listed[0], return_inverse=True)[1]
        order = np.flatnonzero(offered)
        order = order[np.lexsort((-values[order], source[order]))]
        place, wanted = places_in_runs(source[order]), np.bincount(source, self.link).astype(int)
        hit, gains = self.link[order] & (place < TOP), 1 / np.log2(np.arange(TOP) + 2)
        found, gained = (
            np.bincount(source[order][hit], own, len(wanted)) for own in (None, gains[place[hit]])
        )
        return {
            f"recall@{TOP}": np.mean(found / wanted),
            f"ndcg@{TOP}": np.mean(gained / gains.cumsum()[wanted.clip(max=TOP) - 1]),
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


def _mrr(above: np.ndarray, tied_or_above: np.ndarray) -> float:
    """A link stands amid the non-links that it ties with."""
    return float(np.mean(1 / (1 + (above + tied_or_above) / 2)))
