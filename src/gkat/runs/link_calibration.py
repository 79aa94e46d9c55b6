"""From a model's log-odds of a link to those that are reported, as validation suggests.

Some of the non-links that a model learns from are links that it has not been told of. So it
cannot rank the pairs that are nearly certain, of which a dense graph has many. The graph's low-rank
reconstruction can, and is added where that clearly helps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from gkat.tasks.objective import FEWEST_TO_CALIBRATE
from gkat.tasks.pairs.exam import HITS

_WEIGHTS = (0, 4, 16, 64, 256)
_CLEARLY, _FEWEST_TO_WEIGH = 0.03, 1000  # in Hits@K; links


class Calibration(NamedTuple):
    scale: float = 1.0
    low_rank: float = 0.0
    shift: float = 0.0

    @staticmethod
    def fit(odds: np.ndarray, low_rank: Callable[[], np.ndarray], y: np.ndarray) -> "Calibration":
        if (fewest := min(y.sum(), (1 - y).sum())) < FEWEST_TO_CALIBRATE:
            return Calibration()
        weight = 0
        if fewest >= _FEWEST_TO_WEIGH:
            more = low_rank()
            hits = {own: _hits(odds + own * more, y) - _CLEARLY * (own > 0) for own in _WEIGHTS}
            weight = max(hits, key=hits.__getitem__)
            odds = odds + weight * more
        platt = LogisticRegression(class_weight="balanced").fit(odds[:, None], y)
        slope = float(platt.coef_[0, 0])
        # Validation may find no signal at all, and the order is kept even then.
        scale = max(slope, 0.05 / (1 + weight))
        shift = platt.intercept_[0] + (slope - scale) * odds.mean()
        return Calibration(scale, scale * weight, float(shift))

    def __call__(self, odds: np.ndarray, low_rank: Callable[[], np.ndarray]) -> np.ndarray:
        return self.scale * odds + self.shift + (self.low_rank * low_rank() if self.low_rank else 0)


def _hits(values: np.ndarray, y: np.ndarray) -> float:
    """The mean of the reported Hits@K."""
    thresholds = np.sort(values[y == 0])[np.negative(HITS)]
    return float(np.mean(values[y == 1, None] > thresholds))
