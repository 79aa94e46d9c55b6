"""Feature maps: non-negative φ with `K(q, k) = φ(q)·φ(k)`, which makes attention linear."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from gkat.graph import check_count
from gkat.ops.internals import is_recomputing
from gkat.ops.mirror import Mirror
from gkat.ops.seeds import resolve_seed
from gkat.ops.sparse import safe_log

__all__ = ["Elu", "Exp", "Favor", "FeatureMap", "Relu"]


class FeatureMap(nn.Module):
    """A map `[..., D] -> [..., M]` with no negative output. A subclass defines `forward`."""

    def log(self, x: Tensor) -> Tensor:
        """`log φ(x)`, which is what attention uses. Override it where φ itself could overflow."""
        return _checked_log(self, x)

    def query_log(self, x: Tensor) -> Tensor:
        """`log φ(x)` up to a constant for each row, which cancels in attention."""
        return self.log(x)

    def step(self) -> None:
        """Called by a layer before each of its training passes."""


Features = Callable[[Tensor], Tensor]


def log_features(features: Features, q: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """`log φ` of queries, each up to a constant, and of keys."""
    if isinstance(features, FeatureMap):
        return features.query_log(q), features.log(k)
    if isinstance(features, type) or not callable(features):
        raise TypeError(f"features must be a feature map, a function or None, not {features!r}")
    return _checked_log(features, q), _checked_log(features, k)


def _checked_log(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    phi = function(x)
    if phi.shape[:-1] != x.shape[:-1]:
        raise ValueError(f"features must map [..., D] to [..., M], not to {list(phi.shape)}")
    if not torch.compiler.is_compiling() and bool((phi < 0).any()):
        raise ValueError(f"features must be non-negative, but gave {phi.min().item():.3g}")
    return safe_log(phi.to(x.dtype))


class _RandomProjection(FeatureMap):
    """Owns a matrix of Gaussian rows, orthogonal in blocks, and draws it again now and then."""

    projection: Tensor
    seed: Tensor
    draws: Tensor
    passes: Tensor

    def __init__(
        self, dim: int, count: int = 16, seed: int | None = None, redraw_every: int | None = 1000
    ) -> None:
        super().__init__()
        self.dim, self.count = check_count("dim", dim, 1), check_count("count", count, 1)
        if redraw_every is not None:
            check_count("redraw_every", redraw_every, 1)
        self.redraw_every, self._passes = redraw_every, Mirror()
        self.register_buffer("seed", torch.tensor(resolve_seed(seed)))
        self.register_buffer("draws", torch.tensor(0))
        self.register_buffer("passes", torch.tensor(0))
        self.register_buffer("projection", self._draw().to(torch.get_default_dtype()))

    def redraw(self) -> None:
        """Take the seed's next projection. Torch's global generator is not used."""
        self.draws += 1
        # A new tensor: a backward pass that is still to come needs the old one.
        with torch.inference_mode(False):
            self.projection = self._draw().to(self.projection)

    def step(self) -> None:
        if self.redraw_every is None or torch.compiler.is_compiling():
            return
        if is_recomputing():
            return  # the repeated pass needs the same W
        if (passes := self._passes.read(self.passes)) >= self.redraw_every:
            passes = 0
            self.redraw()
        self._passes.write(self.passes, passes + 1)

    def extra_repr(self) -> str:
        return f"dim={self.dim}, count={self.count}"

    def _draw(self) -> Tensor:
        seed = (int(self.seed) + int(self.draws) * 0x9E3779B97F4A7C15) % 2**63
        generator = torch.Generator().manual_seed(seed)
        shape = 2, math.ceil(self.count / self.dim), self.dim, self.dim
        blocks, lengths = torch.randn(shape, generator=generator, dtype=torch.float64, device="cpu")
        q, r = torch.linalg.qr(blocks)
        directions = (q * r.diagonal(dim1=1, dim2=2).sign()[:, None]).mT
        return (directions * lengths.norm(dim=2, keepdim=True)).flatten(0, 1)[: self.count]

    def matrix_for(self, x: Tensor) -> Tensor:
        """`Wᵀ / D^¼`, to multiply `x` by."""
        if x.shape[-1] != self.dim:
            raise ValueError(f"{self} was built for width {self.dim}, but got {x.shape[-1]}")
        return (self.projection.to(x) * self.dim**-0.25).T


class Favor(_RandomProjection):
    """FAVOR+ (Choromanski et al. 2021): an unbiased, positive estimate of `exp(q·k / √D)`.

        φ(x) = exp(Wy − |y|² / 2) / √M,   y = x / D^¼

    Unlike most ports, it adds no epsilon and applies no shift: `attention` shifts exactly.

    Args:
        dim: D, the width of a head's queries and keys.
        count: M, the number of features.
        seed: Of the projection `W`; by default a draw from torch's generator.
        redraw_every: A layer draws a new `W` after this many training passes; None for never.
            Under `torch.compile`, call `redraw()` between steps instead.
    """

    def forward(self, x: Tensor) -> Tensor:
        return self.log(x).exp()

    def log(self, x: Tensor) -> Tensor:
        offset = (x * x).sum(-1, keepdim=True) * self.curve + math.log(self.count) / 2
        return x @ self.matrix_for(x) - offset

    def query_log(self, x: Tensor) -> Tensor:
        return x @ self.matrix_for(x)

    @property
    def curve(self) -> float:
        """The factor of `-|x|²` in `log φ(x)`."""
        return 0.5 * self.dim**-0.5


class Relu(_RandomProjection):
    """`φ(x) = relu(W x / D^¼) / √M`, Performer's generalised attention, built like `Favor`."""

    def forward(self, x: Tensor) -> Tensor:
        return (x @ self.matrix_for(x)).relu() * self.count**-0.5

    def log(self, x: Tensor) -> Tensor:
        return safe_log(self(x))


class Exp(FeatureMap):
    """`φ(x) = exp(x)`, element by element."""

    def forward(self, x: Tensor) -> Tensor:
        return x.exp()

    def log(self, x: Tensor) -> Tensor:
        return x


class Elu(FeatureMap):
    """`φ(x) = elu(x) + 1` (Katharopoulos et al. 2020), without the cancellation below zero."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.where(x > 0, x + 1, x.clamp(max=0).exp())

    def log(self, x: Tensor) -> Tensor:
        return torch.where(x > 0, x.clamp(min=0).log1p(), x)
