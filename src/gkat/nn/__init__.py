"""Layers and models, in PyG's vocabulary."""

from gkat.nn.conv import GKATConv
from gkat.nn.graphormer import Graphormer
from gkat.nn.label_attention import LabelAttention
from gkat.nn.model import GKAT
from gkat.nn.pair_attention import PairAttention
from gkat.nn.paper import PaperGKAT

__all__ = ["GKAT", "GKATConv", "Graphormer", "LabelAttention", "PairAttention", "PaperGKAT"]
