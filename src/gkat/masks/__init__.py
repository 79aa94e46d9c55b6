"""Masks: how a graph kernel's matrix T is stored and multiplied."""

from gkat.masks.base import Mask
from gkat.masks.dense import DenseMask
from gkat.masks.factored import FactoredMask
from gkat.masks.operator import OperatorMask
from gkat.masks.sparse import SparseMask

__all__ = ["DenseMask", "FactoredMask", "Mask", "OperatorMask", "SparseMask"]
