"""The largest input that is read."""

from gkat.errors import InputError

NODES = 500_000_000
EDGES = 4_000_000_000


def check_graph_size(nodes: int, edges: int, where: str) -> None:
    for count, limit, noun in ((nodes, NODES, "nodes"), (edges, EDGES, "edges")):
        if count > limit:
            raise InputError(f"{where} has {count:,} {noun}, and the limit is {limit:,}.")
