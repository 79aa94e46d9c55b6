"""Where the encoded inputs hold node types and relations, and what those are called."""

from collections.abc import Sequence
from typing import Any

from gkat.data import Encoder
from gkat.data.names import find_any
from gkat.data.preprocessing.columns import Category, Column, Relations
from gkat.data.preprocessing.encoder import texts_and_others
from gkat.data.schema import EDGE_TABLE, NODE_TABLE
from gkat.io.pairs.roles import RELATIONS
from gkat.loaders.graphs import FullGraph
from gkat.nn.typed import Typing
from gkat.tasks import Task
from gkat.training.device import CPU

_TYPES = NODE_TABLE, "nodetype", "ntype", "vertextype", "entitytype"
_MOST_ROUTES = 64


def typing_fields(task: Task) -> dict[str, Any]:
    """Those of a config. There are none for one node type and one relation."""
    encoder = task.encoder
    nodes, edges = _categories(encoder)
    merged = (own.name for own in encoder.edge_columns if isinstance(own, Relations))
    types = find_any([*_TYPES, *(own.column for own in encoder.untargeted)], list(nodes))
    relations = find_any([EDGE_TABLE, *RELATIONS, *merged], list(edges))
    columns = list(nodes[types]) if types else [], list(edges[relations]) if relations else []
    if max(map(len, columns)) < 2 or not task.encoded.edge_index.size:
        return {}
    whole = FullGraph(task, CPU)
    typing = Typing(tuple(columns[0]), tuple(columns[1]), encoder.schema.directed)
    routes = typing.commonest(whole.x, whole.graph, whole.edge_attr, _MOST_ROUTES)
    return {"type_columns": columns[0], "relation_columns": columns[1], "routes": routes}


def typing_of(config: Any, encoder: Encoder) -> Typing:
    columns = tuple(config.type_columns), tuple(config.relation_columns)
    return Typing(*columns, encoder.schema.directed, tuple(map(tuple, config.routes)))


def names_of(typing: Typing, encoder: Encoder) -> tuple[list[str], list[str]]:
    """Of the node types and of the relations, as the routes number them."""
    nodes, edges = (
        {slot: value for own in table.values() for slot, value in own.items()}
        for table in _categories(encoder)
    )
    types = [nodes[slot] for slot in typing.types] or ["node"]
    unnamed = next(iter(tables)) if len(tables := encoder.schema.edges) == 1 else "edge"
    return types, [*(edges[slot] for slot in typing.relations), unnamed]


def _categories(encoder: Encoder) -> list[dict[str, dict[int, str]]]:
    """For the nodes and for the edges: each categorical column's slots, with their values."""

    def of_table(columns: Sequence[Column], first: int) -> dict[str, dict[int, str]]:
        found = {}
        for column in columns:
            slots = range(first, first := first + column.width)
            if isinstance(own := getattr(column, "each", column), Category):
                found[column.name] = dict(zip(slots, [*own.values, "other"], strict=False))
        return found

    nodes = texts_and_others(encoder.node_columns)[1]
    first = encoder.node_width - sum(column.width for column in nodes)
    return [of_table(nodes, first), of_table(encoder.edge_columns, 0)]
