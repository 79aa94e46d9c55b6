"""Masks that compute the sums of linear attention themselves."""

import copy
from abc import abstractmethod
from collections.abc import Callable

from torch import Tensor

from gkat.masks.base import Mask
from gkat.ops.runtime import is_compiled_for
from gkat.ops.twice import twice_differentiable
from gkat.ops.vector import LANES

Sums = tuple[Tensor, Tensor]

LEAST_NODES = 512  # in a product; with fewer, calling a loop costs more than running it


class BlockMask(Mask):
    """A non-negative T with an op of `gkat.ops.blocks`, which never stores `φ(k) ⊗ v`.

    Attributes:
        _weight: The one tensor of T that may take a gradient.
        _structure: The op's other tensors, or none where it would not pay.
    """

    _weight: Tensor
    _structure: tuple[Tensor, ...]

    @abstractmethod
    def _block_sums(self, phi_q: Tensor, phi_k: Tensor, v: Tensor, weight: Tensor) -> Sums:
        """The op, for the whole, square T."""

    def sums(self, phi_q: Tensor, phi_k: Tensor, v: Tensor, reference: Callable[..., Sums]) -> Sums:
        """What `reference(phi_q, phi_k, v, self)` gives: the numerator and the denominator."""
        fills_lanes = 3 * phi_k.shape[2] >= LANES
        if not (self._structure and self.nodes is None and is_compiled_for(phi_k) and fills_lanes):
            return reference(phi_q, phi_k, v, self)

        def by_reference(phi_q: Tensor, phi_k: Tensor, v: Tensor, weight: Tensor) -> Sums:
            mask = copy.copy(self)
            mask._weight = weight
            return reference(phi_q, phi_k, v, mask)

        return twice_differentiable(self._block_sums, by_reference, phi_q, phi_k, v, self._weight)
