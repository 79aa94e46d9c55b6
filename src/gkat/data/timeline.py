"""When each row and each edge came, for a split by time."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from gkat.data.coalesce.in_memory import EdgeRows


@dataclass(frozen=True, eq=False)
class Timeline:
    name: str
    times: np.ndarray
    """One a row, NaN where unknown."""
    dated: bool
    """Whether times are days since 1970, or else numbers in a unit of the user's."""
    edges: EdgeRows | None = None
    """Before they are merged, since a pair's later rows must not add to its weight."""
    edge_times: np.ndarray | None = None

    def end(self, rows: np.ndarray) -> float:
        """The time of the last of these rows."""
        return float(np.nanmax(self.times[rows]))

    def shown(self, time: float) -> str:
        if not self.dated:
            return f"{time:.15g}"
        moment = datetime(1970, 1, 1) + timedelta(seconds=round(time * 86_400))
        return moment.isoformat(" ").removesuffix(" 00:00:00")
