"""An odd cell refuses nothing unless the model would use its column."""

import networkx as nx
import numpy as np
import pytest

import gkat
from gkat import InputError
from gkat.data import Encoder
from tests.noting import noted

ROWS = 40


def text(names, rows, separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in [names, *rows])


def with_column(tables, where, name, cells, separator=";", **options):
    """A ring whose nodes or edges have this column."""
    nodes = [["id", "y"], *([f"n{i}", "ab"[i % 2]] for i in range(ROWS))]
    edges = [["source", "target"], *([f"n{i}", f"n{(i + 1) % ROWS}"] for i in range(ROWS))]
    for row, cell in zip(nodes if where == "node" else edges, [name, *cells], strict=True):
        row.append(cell)
    texts = (text(table[0], table[1:], separator) for table in (nodes, edges))
    return tables(*texts, target="y", **options)


def odd(value, cell):
    return [cell if i == 7 else value(i) for i in range(ROWS)]


def fitted(data):
    (encoder, _), notes = noted(Encoder.fit, data, 0)
    return encoder, " ".join([*data.notes, *notes])


@pytest.mark.parametrize("where", ["node", "edge"])
@pytest.mark.parametrize("cell", ["[7001, 7002]", "pending", "1,234"])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("osmid", lambda i: 5000 + 13 * i),
        ("order_id", lambda i: 5000 + 13 * i),
        ("account_no", lambda i: 900_000 - 7 * i),
        ("row", lambda i: i + 1),
    ],
)
def test_ids_and_row_numbers_are_left_out(tables, where, name, value, cell):
    encoder, notes = fitted(with_column(tables, where, name, odd(value, cell)))
    assert not encoder.node_columns + encoder.edge_columns
    assert f"{name!r} is left out" in notes


@pytest.mark.parametrize("where", ["node", "edge"])
@pytest.mark.parametrize("cell", ["01/02/2024", "1,234"])
def test_a_constant_that_reads_two_ways_is_left_out(tables, where, cell):
    _, notes = fitted(with_column(tables, where, "exported", [cell] * ROWS))
    assert "'exported' is left out: it has the same value in every row" in notes


@pytest.mark.parametrize("value", ["2.5", "2024-01-31"])
def test_a_constant_with_a_word_is_a_category(tables, value):
    encoder, _ = fitted(with_column(tables, "edge", "v", odd(lambda i: value, "later")))
    assert [column.values for column in encoder.edge_columns] == [[value, "later"]]


def test_a_copy_of_the_target_is_left_out(tables):
    rows = [[i, i * 1.5, "pending" if i == 7 else i * 150] for i in range(ROWS)]
    _, notes = fitted(tables(text(["id", "euros", "cents"], rows, ","), target="euros"))
    assert "'cents' is left out: it is a copy of the target" in notes


@pytest.mark.parametrize("where", ["node", "edge"])
def test_a_list_among_measurements_is_a_missing_value(tables, where):
    def inputs(cell):
        data = with_column(tables, where, "width", odd(lambda i: 2.5 + i, cell))
        encoder, notes = fitted(data)
        encoded = encoder.transform(data)
        return encoded.x if where == "node" else encoded.edge_attr, notes

    values, notes = inputs("['3.5', '4']")
    assert np.array_equal(values, inputs("")[0])
    assert "'width' holds a list in place of a number in 1 row" in notes


@pytest.mark.parametrize("where", ["node", "edge"])
@pytest.mark.parametrize("name", ["width", "amount_paid"])
def test_the_advice_on_a_word_in_a_used_column_works(tables, where, name):
    def inputs(cell, **options):
        encoder, _ = fitted(with_column(tables, where, name, odd(lambda i: 3 * i, cell), **options))
        return [column.kind for column in encoder.node_columns + encoder.edge_columns]

    with pytest.raises(InputError, match=r"line 9: .*'wide' is not one.*empty the cell; --ignore"):
        inputs("wide")
    assert inputs("21") == inputs("") == ["number"]
    assert inputs("wide", ignore=name) == []


def test_a_street_network_with_lists_trains(tmp_path):
    streets = nx.MultiDiGraph()
    for i in range(30):
        streets.add_node(100 + i, y=i % 2)
        cells = {"osmid": 5000 + 13 * i, "lanes": 1 + i % 3, "maxspeed": 20 + 2 * i}
        cells = {name: [cell, cell + 1] if i == 7 else cell for name, cell in cells.items()}
        streets.add_edge(100 + i, 100 + (i + 1) % 30, **{k: str(v) for k, v in cells.items()})
    nx.write_graphml(streets, tmp_path / "streets.graphml")
    data = gkat.read(tmp_path / "streets.graphml", target="y")
    assert (data.num_nodes, data.num_edges) == (30, 30)
    kinds = {column.name: column.kind for column in fitted(data)[0].edge_columns}
    assert kinds == {"lanes": "category", "maxspeed": "number"}
    assert gkat.fit(data, epochs=1, model="paper", progress=False).predict(data).height == 30


def test_a_graph_object_may_have_a_list_among_its_ids():
    streets = nx.cycle_graph(30)
    nx.set_node_attributes(streets, {node: node % 2 for node in streets}, "y")
    for i, (*_, cells) in enumerate(streets.edges(data=True)):
        cells["osmid"] = [7001, 7002] if i == 7 else 5000 + 13 * i
    assert "'osmid' is left out" in fitted(gkat.read(streets))[1]
