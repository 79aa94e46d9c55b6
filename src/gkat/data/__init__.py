"""Reading graphs, splitting their rows and encoding their columns."""

from gkat.data.dataset import TEST, TRAIN, UNUSED, VAL, Dataset, Task
from gkat.data.encoding.encoder import Encoded, Encoder
from gkat.data.encoding.targets import Target
from gkat.data.reading import read
from gkat.data.sources import as_dataset
from gkat.data.splits import assign_split

__all__ = [
    "TEST",
    "TRAIN",
    "UNUSED",
    "VAL",
    "Dataset",
    "Encoded",
    "Encoder",
    "Target",
    "Task",
    "as_dataset",
    "assign_split",
    "read",
]
