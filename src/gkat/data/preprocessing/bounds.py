"""Censored values of a target, such as `>30`: reading them, and carrying them in `Encoded.y`."""

from typing import Any

import numpy as np
import polars as pl

_ABOVE = r"(?i)^(?:>>|>=|=>|[>≥⩾≧]|over|above|(?:more|greater) than|at least)\s*|\s*\+$"
_BELOW = r"(?i)^(?:<<|<=|=<|[<≤⩽≦]|under|below|less than|at most)\s*"
# A bound is its standardised value z as ±_UNIT · exp(asinh z), far beyond any measured value.
# So it passes through batches, samples and stored labels as one float, and keeps its digits.
_UNIT, _LEAST, _FARTHEST = 2.0**80, 2.0**50, 2.0**28


def split_bounds(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The cells without their signs, and for each 1 if the truth is above, -1 if below, else 0."""
    if column.dtype not in (pl.String, pl.Categorical):
        return column, np.zeros(len(column))
    text = column.cast(pl.String).str.normalize("NFKC").str.strip_chars()
    bare = text.str.replace(rf"{_ABOVE}|{_BELOW}|^=\s*", "")
    numeric = bare.str.contains(r"^[^\pL]*\d").fill_null(False)  # and so not `<NA>` or `<LOD`
    above, below = ((text.str.contains(own) & numeric).to_numpy() for own in (_ABOVE, _BELOW))
    sides = np.where(below, -1.0, above)
    return bare.zip_with(numeric, column.cast(pl.String)) if sides.any() else column, sides


def pack(values: np.ndarray, sides: np.ndarray) -> np.ndarray:
    bounds = sides * _UNIT * np.exp(np.arcsinh(values.clip(-_FARTHEST, _FARTHEST)))
    return np.where(sides == 0, values.clip(-_LEAST / 2, _LEAST / 2), bounds)


def unpack(y: Any) -> tuple[Any, Any]:
    """The standardised values and the sides, of an array or a tensor."""
    sides, size = (y > _LEAST) * 1.0 - (y < -_LEAST) * 1.0, abs(y).clip(min=_LEAST) / _UNIT
    return y * (sides == 0) + (size - 1 / size) / 2 * (sides != 0), sides


def nearest(predicted: Any, values: Any, sides: Any) -> Any:
    """The truth that is closest to a prediction: the prediction itself, if a bound allows it."""
    allowed = (predicted - values) * sides > 0
    return predicted * allowed + values * ~allowed
