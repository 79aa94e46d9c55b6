"""One prediction, with the nodes that it rests on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from gkat.data import Dataset, Encoded, Target
from gkat.data.names import find
from gkat.data.origin import shown
from gkat.data.tables import NodeTable
from gkat.errors import InputError
from gkat.training.display import Display
from gkat.training.ensemble import predict_together
from gkat.training.footprint import whole_graph_bytes
from gkat.training.lookup import atom_names, find_row, node_names, nodes_of
from gkat.training.run import Run
from gkat.training.table import prediction_table
from gkat.training.weighing import Kind, weigh

VIRTUAL = -1


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    name: str
    """The id of the node or graph."""
    prediction: pl.DataFrame
    """Its row of predictions.csv."""
    targets: list[Target]
    kind: Kind
    meaning: list[str]
    table: pl.DataFrame
    """The nodes, the weightiest first: what `Model.explain` returns."""
    places: np.ndarray
    """For each row of `table`, the node's number in `links`, or VIRTUAL."""
    links: csr_array
    """[N, N] with an entry for each edge, a row for each source. Of many graphs, only this one."""
    directed: bool
    hops: np.ndarray | None
    """[N] distances from the node, infinite where no path leads. None if a graph is explained."""
    smiles: str | None
    """The spelling by which the atoms are numbered."""
    notes: list[str]

    @property
    def subject(self) -> str:
        return "node" if self.hops is not None else "molecule" if self.smiles else "graph"

    @property
    def details(self) -> list[str]:
        """The columns that only this kind of weight has."""
        return self.table.columns[self.table.columns.index("kind") + 1 :]


def explain(
    run: Run, data: Dataset, node: object, known_labels: str, display: Display
) -> Explanation:
    encoded, known, notes = run.inputs(data, known_labels, display)
    row, smiles = find_row(_with_inputs(data, run), node)
    place, hops = row, None
    if data.schema.target.level == "graph":
        nodes = nodes_of(data, row)
        if nodes.start == nodes.stop:
            raise InputError(f"The graph {shown(data.keys[row])} has no nodes to list.")
        names = atom_names([smiles]) if smiles else node_names(data)[nodes].to_frame()
        encoded, place = _one_graph(encoded, nodes, row), 0
    elif why := run.memory.shortage(encoded, whole_graph_bytes(run.networks[0], encoded, False)):
        raise InputError(f"{why}. Explain the node on a part of the graph around it.")
    links = _links(encoded)
    if data.graphs is None:
        names = data.keys.alias("node").to_frame()
        hops = dijkstra(links, directed=False, indices=row, unweighted=True)

    targets = run.encoder.targets
    means, spreads = predict_together(run.networks, encoded, targets, known)
    means = [mean[[place]] for mean in means]
    spreads = spreads and [spread[[place]] for spread in spreads]
    weights = weigh(run, encoded, known, place, means)

    order = np.argsort(-np.abs(weights.values), kind="stable")
    order = (
        order
        if (data.schema.target.level == "graph")
        else order[: np.count_nonzero(weights.values)]
    )
    places = np.where(order < encoded.num_nodes, order, VIRTUAL)
    real = pl.Series(np.where(places == VIRTUAL, np.nan, places), nan_to_null=True).cast(pl.Int64)
    columns = [*(name.gather(real) for name in names), pl.Series("weight", weights.values[order])]
    if hops is not None:
        columns.append(pl.Series("hops", hops).cast(pl.Int64, strict=False).gather(real))
    columns.append(pl.repeat(weights.kind, len(order), eager=True).alias("kind"))
    return Explanation(
        name=str(data.keys[row] if data.keys[row] is not None else smiles),
        prediction=prediction_table(_only(data, row), means, spreads, targets),
        targets=targets,
        kind=weights.kind,
        meaning=weights.meaning,
        table=pl.DataFrame([*columns, *(detail.gather(order) for detail in weights.details)]),
        places=places,
        links=links,
        directed=data.directed,
        hops=hops,
        smiles=smiles,
        notes=notes,
    )


def _with_inputs(data: Dataset, run: Run) -> Dataset:
    """At prediction a model finds its inputs among the spare columns."""
    if data.graphs is None:
        return data
    frame = pl.DataFrame([*data.graph_columns, *data.spare_columns])
    used = [find(column.name, frame.columns) for column in run.encoder.graph_columns]
    return replace(
        data,
        graphs=replace(data.graphs, columns=pl.DataFrame([frame[name] for name in used if name])),
    )


def _only(data: Dataset, row: int) -> Dataset:
    """As much of one row as a table of predictions reads."""
    tables = None if data.row_tables is None else data.row_tables[[row]]
    return replace(data, nodes=NodeTable(data.ids[[row]], types=tables), graphs=None)


def _one_graph(data: Encoded, nodes: slice, row: int) -> Encoded:
    """No graph affects another, so the others need not be predicted."""
    edges = (data.edge_index[0] >= nodes.start) & (data.edge_index[0] < nodes.stop)
    size = nodes.stop - nodes.start
    return replace(
        data,
        x=data.x[nodes],
        edge_index=data.edge_index[:, edges] - nodes.start,
        edge_weight=None if data.edge_weight is None else data.edge_weight[edges],
        edge_attr=None if data.edge_attr is None else data.edge_attr[edges],
        batch=np.zeros(size, np.int64),
        num_nodes=size,
        num_rows=1,
        y=data.y[[row]],
    )


def _links(data: Encoded) -> csr_array:
    ends = data.edge_index if data.edge_weight is None else data.edge_index[:, data.edge_weight > 0]
    size = data.num_nodes
    return csr_array((np.ones(ends.shape[1]), tuple(ends.astype(np.int32))), (size, size))
