"""The rows of a task about pairs: the edges that carry targets, or the links to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np
import polars as pl

from gkat.data.edges import EdgeTable
from gkat.data.origin import Origin

LINK = "link"
LINKS: Final = "links"
"""The target of link prediction, and its kind."""
ARROW = " → "


@dataclass(frozen=True, eq=False)
class PairTable:
    edges: EdgeTable
    """A row for each row that was read, repeated pairs too."""
    nodes: pl.Series
    """The keys of the nodes."""
    names: tuple[str, str]
    """What a table of predictions calls the source and the target."""
    others: Sequence[EdgeTable]
    """The other relations, which are only walked along."""
    linked: np.ndarray
    """[rows] bool: false where the user says that a pair is no link."""
    sides: np.ndarray
    """[2, N] bool: the nodes that may be a source, and a target."""

    @property
    def columns(self) -> pl.DataFrame:
        return self.edges.columns

    @property
    def origin(self) -> Origin:
        return self.edges.origin

    @cached_property
    def ids(self) -> pl.Series:
        return pair_names(self.nodes, self.edges.index)


def pair_names(nodes: pl.Series, pairs: np.ndarray) -> pl.Series:
    source, target = (nodes.cast(pl.String).gather(side) for side in pairs)
    return (source + ARROW + target).alias("pair")


def pair_keys(pairs: np.ndarray, size: int, ordered: bool) -> np.ndarray:
    """One number for each of [2, P] pairs among `size` nodes."""
    source, target = pairs.astype(np.int64, copy=False)
    if not ordered:
        source, target = np.minimum(source, target), np.maximum(source, target)
    return source * size + target
