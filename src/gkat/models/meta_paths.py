"""The meta-paths that a `RelationWalk` has learned, in words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gkat.data import Encoder
from gkat.kernels.relation_walk import RelationWalk
from gkat.models.typed import names_of, typing_of
from gkat.nn.typed import OTHERS

_BEAM = 256


@torch.no_grad()
def meta_paths(kernel: RelationWalk, config: Any, encoder: Encoder) -> list[tuple[str, float]]:
    """From each node type that has a target, the likeliest first, with their shares of its walks.

    The shares are means over the heads, for nodes that have every relation of their type.
    """
    typing, preferences = typing_of(config, encoder), kernel.preferences().cpu().double()
    types, relations = names_of(typing, encoder)
    untargeted = [own.types for own in encoder.untargeted]

    def step(relation: int, back: int, source: int, _: int) -> str:
        # Messages run along an edge, so a walk to their sources runs against it.
        arrow = "–{}–" if not typing.directed else "–{}→" if back else "←{}–"
        return f" {arrow.format(relations[relation])} {types[source]}"

    found = []
    for start, name in enumerate(types):
        if len(untargeted) < len(encoder.targets) or not all(name in own for own in untargeted):
            for path, share in _shares(preferences, typing.routes, start).items():
                steps = "".join(step(*typing.routes[route]) for route in path)
                found.append((name + (steps or " itself"), float(share.mean())))
    return sorted(found, key=lambda own: -own[1])


def _shares(
    preferences: Tensor, routes: Sequence[tuple[int, ...]], start: int
) -> dict[tuple[int, ...], Tensor]:
    """Each sequence of routes with its [heads] probabilities, whenever the walk stays."""
    shares = {tuple[int, ...](): torch.ones_like(preferences[0, 0])}
    for logits in preferences:
        longer = defaultdict[tuple[int, ...], Any](float)
        for path, share in shares.items():
            here = routes[path[-1]][2] if path else start
            onward = [i for i, route in enumerate(routes) if route != OTHERS and route[3] == here]
            paths = [*((*path, route) for route in onward), path]
            for own, part in zip(paths, share * logits[[*onward, -1]].softmax(0), strict=True):
                longer[own] += part
        shares = dict(sorted(longer.items(), key=lambda own: -float(own[1].sum()))[:_BEAM])
    return shares
