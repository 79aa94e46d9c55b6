"""Reading new data the way that the training data was read."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gkat.data import Dataset, Encoder
from gkat.io import read_as


@dataclass(frozen=True)
class Reading:
    """The options of training that the encoder does not hold. Stored: never rename a field."""

    target: Sequence[str] = ()
    ignore: Sequence[str] = ()
    unknown_nodes: str = "error"


def read_files(encoder: Encoder, reading: Reading, **options: Any) -> Dataset:
    return read_as(encoder.schema, **options)


def read_object(encoder: Encoder, reading: Reading, data: Any) -> Dataset:
    dataset = read_as(encoder.schema, data)
    if dataset.unreadable is not None and not isinstance(data, Dataset):
        warnings.warn("\n".join(dataset.notes), stacklevel=3)
    return dataset
