"""Graph kernels: each is a module that turns a `Graph` into a mask."""

from gkat.kernels.adjacency import Adjacency
from gkat.kernels.base import Kernel
from gkat.kernels.complete import Complete
from gkat.kernels.grid import Grid
from gkat.kernels.laplacian import Laplacian
from gkat.kernels.learned_walk import LearnedWalk
from gkat.kernels.multi_scale import MultiScale
from gkat.kernels.random_walk import RandomWalk
from gkat.kernels.shortest_path import ShortestPath
from gkat.kernels.spectral import Diffusion, PStepWalk, RegularizedLaplacian
from gkat.kernels.temporal_walk import TemporalWalk
from gkat.kernels.tree import Tree

__all__ = [
    "Adjacency",
    "Complete",
    "Diffusion",
    "Grid",
    "Kernel",
    "Laplacian",
    "LearnedWalk",
    "MultiScale",
    "PStepWalk",
    "RandomWalk",
    "RegularizedLaplacian",
    "ShortestPath",
    "TemporalWalk",
    "Tree",
]
