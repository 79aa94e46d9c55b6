"""Run folders of format 1, whose encoder and reading options held what is now the schema."""

from typing import Any

Json = dict[str, Any]
_MOVED = ("id_name", "graph_level", "directed", "edge_roles", "molecules", "tables")


def upgrade(encoder: Json, reading: Json) -> tuple[Json, Json]:
    """The schema and the encoder. Early folders have no `tables`, `molecules` or `edge_roles`."""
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
