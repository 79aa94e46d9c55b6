"""The model families. Each is one file that defines an `Estimator`, and one entry here."""

from gkat.models.base import Estimator
from gkat.models.gkat import GKATEstimator
from gkat.models.graphormer import GraphormerEstimator
from gkat.models.paper import PaperEstimator

__all__ = ["DEFAULT_MODEL", "MODELS", "Estimator"]

MODELS: dict[str, type[Estimator]] = {
    "gkat": GKATEstimator,
    "paper": PaperEstimator,
    "graphormer": GraphormerEstimator,
}
DEFAULT_MODEL = "gkat"
