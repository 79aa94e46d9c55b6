"""The `Features` interface, by which a layout of data becomes a table, and that table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gkat.data.memmap import chunks, release
from gkat.loaders.memory import Memory, Space
from gkat.models.trees.config import TreesConfig
from gkat.models.trees.ridge import Ridge
from gkat.tasks import Task
from gkat.tasks.baselines import Features as Matrix

_CHUNK = 16_384  # rows
Rows = np.ndarray | slice
Block = Callable[[Rows], np.ndarray]
"""Some columns, for any rows. It holds only until the next block is asked for."""


class Features(ABC):
    """One task's."""

    def __init__(self, task: Task, config: TreesConfig, memory: Memory) -> None:
        self.data, self.objectives, self.config = task.encoded, task.objectives, config
        self.weighted = task.encoder.weighted  # A graph with no edges has no weights to show it.
        self.space = Space(memory.for_tables(task.encoded))

    @abstractmethod
    def own(self, rows: Rows) -> Matrix:
        """All that a linear model may read of these examples."""

    @abstractmethod
    def choose(self, sample: Matrix, importance: np.ndarray) -> np.ndarray:
        """The columns of `own` that the trees get, given training rows of it."""

    @abstractmethod
    def plain(self, columns: np.ndarray) -> Iterator[Block]:
        """What follows from the inputs alone."""

    def linear(self, predicted: np.ndarray) -> Iterator[Block]:
        """What follows from the linear model's predictions."""
        yield predicted.__getitem__

    def labelled(self, known: np.ndarray, predicted: np.ndarray) -> Iterator[Block]:
        """What follows from known labels. The last column is 0 where none has arrived."""
        raise NotImplementedError

    def kept(self, block: Block) -> np.ndarray:
        """For every row, on disk if memory is short."""
        out = self.space.table((self.data.num_rows, block(slice(0, 1)).shape[1]))
        for start in range(0, len(out), _CHUNK):
            out[start : start + _CHUNK] = block(slice(start, start + _CHUNK))
            release(out, self.data.x)
        return out


class Table(NamedTuple):
    """A row for each example, in blocks of columns."""

    blind: list[np.ndarray]
    labelled: list[np.ndarray]

    @classmethod
    def of(
        cls,
        features: Features,
        plain: Sequence[np.ndarray],
        ridge: Ridge,
        folds: Sequence[np.ndarray],
        known: np.ndarray | None,
    ) -> "Table":
        """Nothing in a fold's rows follows from the labels of that fold."""

        def blocks(model: int, known: np.ndarray | None) -> tuple[Iterator[Block], Iterator[Block]]:
            predicted = features.kept(lambda rows: ridge.predict(features.own(rows), model))
            labelled = iter(()) if known is None else features.labelled(known, predicted)
            return features.linear(predicted), labelled

        linear, labelled = (list(map(features.kept, own)) for own in blocks(0, known))
        for model, rows in enumerate(folds, 1):
            shown = None if known is None else known.copy()
            if shown is not None:
                shown[rows] = np.nan
            for kept, own in zip((linear, labelled), blocks(model, shown), strict=True):
                for out, block in zip(kept, own, strict=True):
                    for part in chunks(out[: len(rows)], out):
                        out[rows[part]] = block(rows[part])
        return cls([*linear, *plain], labelled)

    @property
    def blind_width(self) -> int:
        return sum(block.shape[1] for block in self.blind)

    @property
    def width(self) -> int:
        return self.blind_width + sum(block.shape[1] for block in self.labelled)

    def reached(self, x: np.ndarray) -> np.ndarray:
        """To which of these rows any label has come."""
        return x[:, -1] > 0 if self.labelled else np.zeros(len(x), bool)

    def rows(self, rows: Rows) -> np.ndarray:
        parts = []
        for block in (*self.blind, *self.labelled):
            parts.append(np.array(block[rows]))
            release(block)
        return np.hstack(parts)


def as_array(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
