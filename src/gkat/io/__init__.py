"""Reading files, frames and graph objects."""

from gkat.io.reading import as_dataset, read, read_as, read_labelled

__all__ = ["as_dataset", "read", "read_as", "read_labelled"]
