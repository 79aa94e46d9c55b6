"""Graph kernels: each is a module that turns a `Graph` into a mask."""

from gkat.kernels.adjacency import Adjacency
from gkat.kernels.base import Kernel
from gkat.kernels.complete import Complete
from gkat.kernels.random_walk import RandomWalk

__all__ = ["Adjacency", "Complete", "Kernel", "RandomWalk"]
