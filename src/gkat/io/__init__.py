"""Reading files, frames and graph objects."""

from gkat.io.reading import read
from gkat.io.sources import as_dataset

__all__ = ["as_dataset", "read"]
