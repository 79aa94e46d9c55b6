"""Finding the few items that matter among many, where each measurement takes a pass of a model."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def measure_singly(
    groups: Sequence[Sequence[T]], measure: Callable[[list[list[T]]], Iterable[float]], budget: int
) -> dict[T, float]:
    """The effect of each item alone, if the `budget` of measurements allows.

    Otherwise sets of items are measured together, never across `groups`, and the most telling set
    is halved each time. The items that are left out then lay in sets that had little effect.
    """
    if (total := sum(map(len, groups))) <= budget:
        sets = [[item] for group in groups for item in group]
    else:
        size = -(-total // max(budget // 3, 1))
        sets = [list(own[i : i + size]) for own in groups for i in range(0, len(own), size)]
    found, left = list(zip(sets, measure(sets) if sets else (), strict=True)), budget - len(sets)
    while several := [i for i, (items, _) in enumerate(found) if len(items) > 1]:
        place = max(several, key=lambda i: abs(found[i][1]) / np.sqrt(len(found[i][0])))
        if left < 2 and len(several) < len(found):
            break
        items = found.pop(place)[0]
        halves, left = [items[: len(items) // 2], items[len(items) // 2 :]], left - 2
        if left < 0:  # Nothing is alone yet, so only this set is followed further.
            found = []
        found += zip(halves, measure(halves), strict=True)
    return {items[0]: float(effect) for items, effect in found if len(items) == 1}
