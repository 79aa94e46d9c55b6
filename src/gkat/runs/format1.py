"""The stored parts of a format-1 run, as format 2 has them. The weights' names are the same."""

from typing import Any

from gkat.data.format1 import upgrade
from gkat.models import MODELS


def upgrade_config(config: dict[str, Any]) -> dict[str, Any]:
    schema, encoder = upgrade(config["encoder"], config["reading"])
    subject = config.get("subject") and upgrade_fingerprint(config["subject"])
    own = {"schema": schema, "encoder": encoder, "recipe": _own(config["recipe"])}
    return config | own | {"subject": subject}


def upgrade_fingerprint(old: dict[str, Any]) -> dict[str, Any]:
    """Of a run, a checkpoint or a search."""
    return old | {part: _own(old[part]) for part in ("settings", "recipe") if part in old}


def _own(hyperparameters: dict[str, Any]) -> dict[str, Any]:
    """Format 1 lists the fields of every family, and a model read only its own."""
    fields = MODELS[hyperparameters["model"]].config_type.model_fields
    return {name: value for name, value in hyperparameters.items() if name in fields}
