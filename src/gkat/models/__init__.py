"""The model families. Each is a file or package that defines an `Estimator`, and an entry here."""

from collections.abc import Mapping
from typing import Any

from gkat.data import Encoder
from gkat.models.base import Estimator, Predictor
from gkat.models.blend import Blend, BlendConfig
from gkat.models.gkat import GKATEstimator
from gkat.models.graphormer import GraphormerEstimator
from gkat.models.paper import PaperEstimator
from gkat.models.trees.estimator import TreesEstimator

__all__ = ["BLENDS", "DEFAULT_MODEL", "MODELS", "Estimator", "Predictor", "untrained"]

MODELS: dict[str, type[Estimator]] = {
    "gkat": GKATEstimator,
    "trees": TreesEstimator,
    "paper": PaperEstimator,
    "graphormer": GraphormerEstimator,
}
BLENDS = {"auto": ("gkat", "trees")}
"""The families that each blend is made of."""
DEFAULT_MODEL = "auto"


def untrained(stored: Mapping[str, Any], encoder: Encoder) -> Predictor:
    """The model of a stored config, ready for its state."""
    if stored["model"] in BLENDS:
        members = [untrained(own, encoder) for own in stored["members"]]
        configs = {"members": [member.config for member in members]}
        return Blend(BlendConfig.model_validate({**stored, **configs}), members)
    family = MODELS[stored["model"]]
    return family(family.config_type.model_validate(stored), encoder)
