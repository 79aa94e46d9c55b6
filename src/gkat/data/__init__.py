"""Graphs in memory: their tables and schema, the split of their rows, and their encoding."""

from gkat.data.dataset import TEST, TRAIN, UNUSED, VAL, Dataset
from gkat.data.preprocessing.encoder import Encoded, Encoder
from gkat.data.preprocessing.targets import Target
from gkat.data.schema import Schema

__all__ = ["TEST", "TRAIN", "UNUSED", "VAL", "Dataset", "Encoded", "Encoder", "Schema", "Target"]
