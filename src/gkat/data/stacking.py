"""Several tables as one, with their rows end to end."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gkat.data.names import find
from gkat.data.origin import Origin
from gkat.data.parse.text import spell
from gkat.errors import InputError


@dataclass(frozen=True, eq=False)
class StackedOrigin(Origin):
    """Sends a message to the file that its row came from."""

    parts: Sequence[Origin] = ()
    rows: np.ndarray | None = None
    """[2, rows]: each row's part, and its row there."""

    def error(self, row: int, cause: str) -> InputError:
        if self.rows is None or row >= self.rows.shape[1]:
            return super().error(row, cause)
        return self.parts[self.rows[0, row]].error(int(self.rows[1, row]), cause)

    def take(self, rows: np.ndarray) -> Origin:
        return self if self.rows is None else replace(self, rows=self.rows[:, rows])


def stacked_origin(origins: Sequence[Origin], heights: Sequence[int]) -> Origin:
    if len(origins) == 1:
        return origins[0]
    part = np.repeat(np.arange(len(heights)), heights)
    rows = np.stack([part, np.concatenate([np.arange(height) for height in heights])])
    return StackedOrigin(names_of(origins), parts=origins, rows=rows)


def names_of(origins: Sequence[Origin]) -> str:
    return " + ".join(origin.name for origin in origins)


def stack(frames: Sequence[pl.DataFrame], parsed: bool = False) -> pl.DataFrame:
    """Columns that differ only in spelling are one, and a table that lacks one has nulls there.

    A column whose type differs between tables becomes text, in which `parsed` numbers keep `.0`.
    """
    types: dict[str, set[pl.DataType]] = defaultdict(set)
    alike = []
    for frame in frames:
        seen = list(types)
        spelt = {name: find(name, seen) or name for name in frame.columns}
        alike.append(frame.rename(spelt) if len(set(spelt.values())) == frame.width else frame)
        for name, dtype in alike[-1].schema.items():
            types[name].add(dtype)
    for i, frame in enumerate(alike):
        mixed = (column for column in frame if len(types[column.name]) > 1)
        alike[i] = frame.with_columns(
            c.cast(pl.String) if parsed and c.dtype.is_float() else spell(c) for c in mixed
        )
    return pl.concat(alike, how="diagonal")
