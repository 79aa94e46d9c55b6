"""Non-links: drawn evenly to score against, and also along walks to learn from.

Evenly drawn pairs are nearly all far apart, and teach little about the near ones that compete for
the top of a list. The walk kernel says how likely a walk is to draw a pair, so `log_rate` takes
that favour out of a model's odds again, as in case-control sampling.
"""

import numpy as np

from gkat.tasks.pairs.graph import Domain, PairGraph

WALKS = {2: 1.0, 3: 1.0}
"""For each positive, besides one even draw: how many walks of each length."""
_LISTED = 4  # A domain is listed if it is at most so many times as large as what is asked of it.


def distinct(keys: np.ndarray) -> np.ndarray:
    """As `np.unique`, which hashes integers and then takes ten times as long."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) != 0]


def among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Which keys are in a sorted list."""
    if not len(ordered):
        return np.zeros(len(keys), bool)
    return ordered[ordered.searchsorted(keys).clip(max=len(ordered) - 1)] == keys


def distinct_non_links(
    domain: Domain, links: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """[2, count] pairs whose keys are not among the sorted `links`; fewer if there are no more."""
    if domain.size <= _LISTED * (len(links) + count):
        every = np.stack(np.meshgrid(*map(np.flatnonzero, domain.sides))).reshape(2, -1)
        keys = distinct(domain.keys(every[:, domain.holds(every)]))
        keys = keys[~among(keys, links)]
    else:
        keys = np.zeros(0, np.int64)
        while len(keys) < count:
            keys = distinct(
                np.append(keys, domain.keys(_kept(domain, _even(domain, count, rng), links)))
            )
    return domain.pairs(rng.permutation(keys)[:count])


def to_learn_from(
    graph: PairGraph, links: np.ndarray, positives: int, given: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The user's `given` non-links take the place of as many even draws."""
    given = given[:, rng.permutation(given.shape[1])[:positives]]
    drawn = [_even(graph.domain, positives - given.shape[1], rng)]
    drawn += [_walked(graph, steps, round(each * positives), rng) for steps, each in WALKS.items()]
    return np.hstack([given, _kept(graph.domain, np.hstack(drawn), links)])


def log_rate(graph: PairGraph, pairs: np.ndarray, by_steps: np.ndarray) -> np.ndarray:
    """How much more often `to_learn_from` draws each pair than one even non-link a link would."""
    domain, strength = graph.domain, graph.strength
    each = 1 if domain.ordered else 2
    free = max(domain.size - graph.links.nnz // each, 1)
    volume = strength[domain.sides[0] & (graph.degree > 0)].sum() or 1
    walks = sum(count * by_steps[:, steps] for steps, count in WALKS.items())
    walks = walks * strength[pairs[0]] * strength[pairs[1]] * each / volume
    return np.log(free * (1 / max(domain.size, 1) + walks))


def _even(domain: Domain, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.stack([rng.choice(np.flatnonzero(side), count) for side in domain.sides])


def _walked(graph: PairGraph, steps: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """From sources that are drawn by their strength."""
    adjacency, mass = graph.adjacency, graph.strength * (graph.domain.sides[0] & (graph.degree > 0))
    if not mass.any():
        return np.zeros((2, 0), np.int64)
    start = here = rng.choice(graph.size, count, p=mass / mass.sum())
    running, ptr = np.concatenate([[0], adjacency.data.cumsum()]), adjacency.indptr
    for _ in range(steps):
        entry = running.searchsorted(rng.uniform(running[ptr[here]], running[ptr[here + 1]])) - 1
        here = adjacency.indices[entry.clip(ptr[here], ptr[here + 1] - 1)]
    return np.stack([start, here])


def _kept(domain: Domain, pairs: np.ndarray, links: np.ndarray) -> np.ndarray:
    return pairs[:, domain.holds(pairs) & ~among(domain.keys(pairs), links)]
