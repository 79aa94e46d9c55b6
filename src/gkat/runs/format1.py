"""The stored parts of a format-1 run, as format 2 has them. The weights' names are the same."""

from typing import Any

from gkat.models import MODELS

Json = dict[str, Any]
_MOVED = ("id_name", "graph_level", "directed", "edge_roles", "molecules", "tables")


def upgrade_config(config: Json) -> Json:
    schema, encoder = schema_and_encoder(config["encoder"], config["reading"])
    subject = config.get("subject") and upgrade_fingerprint(config["subject"])
    own = {"schema": schema, "encoder": encoder, "recipe": _own(config["recipe"])}
    return config | own | {"subject": subject}


def upgrade_fingerprint(old: Json) -> Json:
    """Of a run, a checkpoint or a search."""
    return old | {part: _own(old[part]) for part in ("settings", "recipe") if part in old}


def _own(hyperparameters: Json) -> Json:
    """Format 1 lists the fields of every family, and a model read only its own."""
    fields = MODELS[hyperparameters["model"]].config_type.model_fields
    return {name: value for name, value in hyperparameters.items() if name in fields}


def schema_and_encoder(encoder: Json, reading: Json) -> tuple[Json, Json]:
    """Early folders have no `tables`, `molecules` or `edge_roles`."""
    id_name, per_graph, directed, roles, molecules, tables = map(encoder.get, _MOVED)
    tables = tables or {"nodes": [], "edges": [{"name": "edges", "columns": []}] if roles else []}
    relations = tables["edges"]
    if len(relations) == 1:  # Only `edge_roles` says whether training had edges and weights.
        relations = [relations[0] | {"roles": roles or {}}]
    table = "graph" if per_graph else "node"
    schema = {
        "nodes": {t["name"]: {"columns": t["columns"], "id": t["id"]} for t in tables["nodes"]},
        "edges": {t["name"]: {"columns": t["columns"], **t["roles"]} for t in relations},
        "target": {
            "level": table,
            "table": table,
            "columns": [target["name"] for target in encoder["targets"]],
            "named": reading.get("target", []),
        },
        "molecules": molecules,
        "id_name": id_name,
        "graph_column": tables.get("graph_column"),
        "edge_inputs": [column["name"] for column in encoder["edge_columns"]],
        "directed": directed,
        "ignore": reading.get("ignore", []),
        "unknown_nodes": reading.get("unknown_nodes", "error"),
    }
    gone = (*_MOVED, "version")
    return schema, {key: value for key, value in encoder.items() if key not in gone}
