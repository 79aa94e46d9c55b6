"""True is a word in a table, and 1 in a graph object."""

import networkx as nx
import polars as pl
import pytest

from gkat import InputError
from gkat.data import Encoder
from gkat.io import as_dataset, read

NUMBERS, FLAGS = [0.5, 1.0, 0.0, 2.5], [False, True, False, True]


def frames(on_nodes, on_edges):
    nodes = pl.DataFrame({"id": range(4), "y": list("abab"), "x": on_nodes})
    edges = pl.DataFrame({"source": range(4), "target": [1, 2, 3, 0], "e": on_edges})
    return {"nodes": nodes, "edges": edges, "target": "y"}


def graph(values):
    made = nx.path_graph(4)
    for node, value in enumerate(values):
        made.nodes[node].update(x=value, y=node % 2)
    return as_dataset(made)


@pytest.mark.parametrize(("name", "columns"), [("x", (FLAGS, NUMBERS)), ("e", (NUMBERS, FLAGS))])
def test_a_table_of_booleans_is_refused_where_training_had_numbers(name, columns):
    encoder, _ = Encoder.fit(read(**frames(NUMBERS, NUMBERS)), 0)
    with pytest.raises(InputError, match=f"column '{name}' holds numbers, but 'false' is not one"):
        encoder.transform(read(**frames(*columns)))


def test_a_joined_table_is_a_table_too():
    encoder, _ = Encoder.fit(read(**frames(NUMBERS, NUMBERS)), 0)
    given = frames(FLAGS, NUMBERS)
    given["nodes"] = [given["nodes"].drop("x"), given["nodes"].drop("y")]
    with pytest.raises(InputError, match="'false' is not one"):
        encoder.transform(read(**given))


def test_a_graph_object_may_give_booleans_for_numbers():
    encoder, _ = Encoder.fit(graph(NUMBERS), 0)
    assert (encoder.transform(graph(FLAGS)).x == encoder.transform(graph([0, 1, 0, 1])).x).all()
