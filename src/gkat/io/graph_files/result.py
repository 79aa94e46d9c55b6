"""What each reader of a whole graph gives: a table of nodes and a table of edges."""

from dataclasses import dataclass

from gkat.io.tables.table import Table


@dataclass(frozen=True, eq=False)
class GraphFile:
    nodes: Table
    """The first column is `id`, which is unique and in the file's order."""
    edges: Table
    """`source`, `target`, `weight` if there is one, then the rest. Repeated edges stay."""
    directed: bool
    """What the file declares."""
    both_ways: bool
    """Each row of `edges` stands for both directions."""
    weight: str | None
    """The column of `edges` that holds the weights."""
    numbered: bool = False
    """The nodes are the rows of a matrix, which a table may list in order."""
