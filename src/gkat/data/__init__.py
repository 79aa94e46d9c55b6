"""Graphs in memory, splitting their rows and encoding their columns."""

from gkat.data.dataset import TEST, TRAIN, UNUSED, VAL, Dataset, TargetKind
from gkat.data.preprocessing.encoder import Encoded, Encoder
from gkat.data.preprocessing.targets import Target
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
    "TargetKind",
    "assign_split",
]
