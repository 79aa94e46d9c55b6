"""Reading files, frames and graph objects."""

from gkat.io.as_trained import read_as, read_labelled
from gkat.io.reading import as_dataset, read

__all__ = ["as_dataset", "read", "read_as", "read_labelled"]
