"""The model families. Each is a file or package that defines an `Estimator`, and an entry here."""

from collections.abc import Mapping
from typing import Any

from gkat.data import Encoder
from gkat.errors import InputError
from gkat.models.base import Estimator, Predictor
from gkat.models.blend import Blend, BlendConfig
from gkat.models.gkat import GKATEstimator
from gkat.models.graphormer import GraphormerEstimator
from gkat.models.pairs.network import PairNetwork
from gkat.models.pairs.trees import PairTrees
from gkat.models.paper import PaperEstimator
from gkat.models.temporal.network import TemporalNetwork
from gkat.models.temporal.trees import TemporalTrees
from gkat.models.trees.estimator import TreesEstimator
from gkat.tasks import IN_TIME, PAIRS, task_type

__all__ = ["BLENDS", "DEFAULT_MODEL", "MODELS", "Estimator", "Predictor", "family_for", "untrained"]

MODELS: dict[str, type[Estimator]] = {
    "gkat": GKATEstimator,
    "trees": TreesEstimator,
    "paper": PaperEstimator,
    "graphormer": GraphormerEstimator,
}
_BY_LAYOUT: dict[str, dict[str, type[Estimator]]] = {
    PAIRS: {"gkat": PairNetwork, "trees": PairTrees},
    IN_TIME: {"gkat": TemporalNetwork, "trees": TemporalTrees},
}
"""The layouts that have their own kind of each family."""
BLENDS = {"auto": ("gkat", "trees")}
"""The families that each blend is made of."""
DEFAULT_MODEL = "auto"


def family_for(name: str, layout: str) -> type[Estimator]:
    families = _BY_LAYOUT.get(layout, MODELS)
    if name in MODELS and name not in families:
        raise InputError(f"The {name} model does not predict for {layout}. Leave out --model.")
    return families[name]


def untrained(stored: Mapping[str, Any], encoder: Encoder) -> Predictor:
    """The model of a stored config, ready for its state."""
    if stored["model"] in BLENDS:
        members = [untrained(own, encoder) for own in stored["members"]]
        configs = {"members": [member.config for member in members]}
        return Blend(BlendConfig.model_validate({**stored, **configs}), members)
    family = family_for(stored["model"], task_type(encoder.schema).layout)
    return family(family.config_type.model_validate(stored), encoder)
