"""Work that is done once for as long as the data that it is about lives."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from gkat.data.digests import digest

T = TypeVar("T")


class Memo:
    """It keeps the latest result for each owner. A result must not refer to its owner."""

    def __init__(self) -> None:
        self._kept: WeakKeyDictionary[Any, tuple[tuple, Any]] = WeakKeyDictionary()

    def get(self, owner: Any, make: Callable[[], T], *given: np.ndarray | Hashable) -> T:
        """`given` is whatever else decides the result."""
        key = tuple(digest(own) if isinstance(own, np.ndarray) else own for own in given)
        kept = self._kept.get(owner)
        if kept is None or kept[0] != key:
            kept = self._kept[owner] = key, make()
        return kept[1]
