"""Relations that the user named stay apart, and a cell may hold a vector."""

import numpy as np
import polars as pl
import pytest

from gkat.data import Encoder
from gkat.errors import InputError
from gkat.io import read, read_as
from gkat.notes import collect_notes
from tests.datasets import through_json

NODES = pl.DataFrame({"id": list("abcd"), "y": list("pqpq")})
PAYS, BLOCKS = "source,target\na,b\nb,c\n", "source,target\nc,d\n"


def relations(data, encoder=None):
    """The one-hot or multi-hot relation of each edge."""
    encoder = encoder or through_json(Encoder.fit(data, 0)[0])
    encoded, ids = encoder.transform(data), data.ids.to_list()
    edges = zip(encoded.edge_index.T, encoded.edge_attr[:, :2].tolist(), strict=True)
    return {ids[a] + ids[b]: values for (a, b), values in edges if a < b}


def test_tables_with_the_same_columns_are_relations(files):
    pays, blocks = files(pays=PAYS, blocks=BLOCKS)
    data = read(nodes=NODES, edges=[pays, blocks], target="y")
    assert relations(data) == {"ab": [0, 1], "bc": [0, 1], "cd": [1, 0]}
    encoder = Encoder.fit(data, 0)[0]
    later = files(blocks_june=BLOCKS, pays_june=PAYS)
    assert relations(read_as(encoder.schema, nodes=NODES, edges=later), encoder) == relations(data)
    unnamed = read_as(encoder.schema, nodes=NODES, edges=files(x=BLOCKS))
    assert "is taken as 'pays'" in unnamed.notes[0]


def test_the_keys_of_a_dict_name_relations(files):
    edges = dict(zip(["r1", "r2"], files(one=PAYS, two=BLOCKS), strict=True))
    assert list(read(nodes=NODES, edges=edges).schema.edges) == ["r1", "r2"]


@pytest.mark.parametrize("names", [("pays_2023", "pays_2024"), ("jan", "feb"), ("e", "e_new")])
def test_parts_of_one_relation_stay_one(files, names):
    data = read(nodes=NODES, edges=files(**dict(zip(names, [PAYS, BLOCKS], strict=True))))
    assert not data.edges.merged.columns.width and "parts of one relation" in data.notes[0]


@pytest.mark.parametrize("order", [1, -1])
def test_a_pair_in_two_tables_has_both_relations(files, order):
    edges = files(pays=PAYS, blocks=BLOCKS + "b,a\n")[::order]
    data = read(nodes=NODES, edges=edges, target="y")
    assert relations(data) == {"ab": [1, 1], "bc": [0, 1], "cd": [1, 0]}


def test_a_column_of_relations_keeps_all_of_a_pair(files):
    rows = "a,b,pays\nb,c,pays\nc,d,blocks\n"
    one, both, other = files(
        one="from,to,relation\n" + rows,
        both="from,to,relation\n" + rows + "a,b,blocks\n",
        other="from,to,way\n" + rows + "a,b,blocks\n",
    )
    data = read(nodes=NODES, edges=both, target="y")
    assert relations(data)["ab"] == [1, 1]
    assert "differ in 'way', its edge has the first" in read(edges=other).notes[-1]
    encoder = Encoder.fit(read(nodes=NODES, edges=one, target="y"), 0)[0]
    with collect_notes() as notes:
        assert relations(data, encoder)["ab"] == [0, 1]
    assert "gets the first" in notes[0].text


@pytest.mark.parametrize("form", ["{}, {}, {}", "[{} {} {}]", "{};{};{}", "tensor([{}, {}, {}])"])
def test_a_vector_in_a_cell_is_as_many_inputs(form):
    values = np.random.default_rng(0).random((30, 3)).round(3)
    nodes = pl.DataFrame({"id": range(30), "y": np.arange(30) % 2})
    edges = pl.DataFrame({"src_id": [0], "dst_id": [1]})
    cells = pl.Series([form.format(*row) for row in values])
    data = read(nodes=nodes.with_columns(feat=cells), edges=edges, target="y")
    encoder = through_json(Encoder.fit(data, 0)[0])
    wanted = (values - values.mean(axis=0)) / values.std(axis=0)
    np.testing.assert_allclose(encoder.transform(data).x, wanted, atol=1e-5)

    def new(*cells):
        rows = nodes.head(2).with_columns(feat=pl.Series(cells))
        return encoder.transform(read_as(encoder.schema, nodes=rows, edges=edges)).x

    np.testing.assert_allclose(new(None, cells[0]), [[0, 0, 0], wanted[0]], atol=1e-5)
    with pytest.raises(InputError, match=r"row 2: .* 3 numbers a cell"):
        new(cells[0], "1.5, 2")
