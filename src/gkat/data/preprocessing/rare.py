"""The categories beyond the most frequent. The fields are stored with a model: never rename one."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from gkat.data.parse.text import as_text
from gkat.data.preprocessing.columns import Category, by_frequency, positions

MOST = 50_000


@dataclass(frozen=True)
class RareCategories:
    """Sparse and one-hot. Only those of training rows are listed, as no other has a label."""

    name: str
    table: str
    values: list[str]

    @classmethod
    def fit(cls, frequent: Category, table: str, training: pl.Series) -> "RareCategories":
        rare = as_text(training).filter(positions(training, frequent.values) == -1)
        return cls(frequent.name, table, [value for value, _ in by_frequency(rare)[:MOST]])

    def encode(self, column: pl.Series, rows: np.ndarray, count: int) -> csr_array:
        """[count, values], where each cell belongs to the example that `rows` names."""
        slots = positions(column, self.values)
        places = rows[slots >= 0], slots[slots >= 0].astype(np.int64)
        return csr_array((np.ones(len(places[0]), np.float32), places), (count, len(self.values)))
