"""Layers and models, in PyG's vocabulary."""

from gkat.nn.conv import GKATConv
from gkat.nn.model import GKAT

__all__ = ["GKAT", "GKATConv"]
