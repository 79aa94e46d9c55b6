import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gkat.data import TEST, TRAIN, UNUSED, VAL
from gkat.data.edges import EdgeTable, merge_edges
from gkat.errors import InputError
from gkat.io import read

NODES = "id,age,kind\na,1,x\nb,2,y\nc,3,\n"
EDGES = "source,target\na,b\nb,c\n"


def test_ids_stay_as_typed(tables):
    ids = ["007", "7", "NA", "9007199254740993", "9007199254740992", "Zoë", "=1+1"]
    data = tables(" Node ID \n" + "\n".join(ids), "src,dst\n7,NA\n9007199254740993,Zoe\u0308\n")
    assert (data.ids.name, data.ids.to_list()) == ("Node ID", ids)
    assert data.edge_index.tolist() == [[1, 3, 2, 5], [2, 5, 1, 3]]


def test_without_a_target_the_columns_are_listed(tables):
    data = tables(NODES, EDGES)
    assert (data.targets.width, data.row_columns.columns) == (0, ["age", "kind"])


@pytest.mark.parametrize(
    "edges",
    [
        "a b\nb c\n",
        "a,b\nb,c\n",
        "# Nodes: 3\n# FromNodeId\tToNodeId\na\tb\nb\tc\n",
        "% sym\na  b\nb\tc\n",
        "To,From\nb,a\nc,b\n",
        "fan,idol\na,b\nb,c\n",
        "when,fan,idol\n5,a,b\n6,b,c\n",
    ],
)
def test_edge_lists_with_and_without_a_header(tables, edges):
    assert tables(NODES, edges, directed=True).edge_index.tolist() == [[0, 1], [1, 2]]


def test_edges_alone_give_nodes_in_order_of_appearance(tables):
    data = tables(edges="9 4 0.5\n2 9 3\n")
    assert data.ids.to_list() == ["9", "4", "2"]
    assert data.edge_weight.tolist() == [0.5, 3, 0.5, 3]
    with pytest.raises(InputError, match="may be a header or an edge"):
        tables(edges="ann,bob\ncy,di\n")


def test_a_node_table_without_a_header(tables):
    data = tables("a,x\nb,y\nc,x\n", EDGES, target="column_2")
    assert (data.ids.to_list(), data.targets["column_2"].to_list()) == (list("abc"), list("xyx"))


def test_repeats_merge(tables):
    edges = "source,target,weight,fee,way\na,b,1,2,\nb,a,2,4,card\nb,c,5,,cash\nc,c,1,1,cash\n"
    data = tables(NODES, edges)
    assert data.edge_index.tolist() == [[0, 1, 2, 1, 2], [1, 2, 2, 0, 1]]
    assert data.edge_weight.tolist() == [3, 5, 1, 3, 5]
    assert data.edges.merged.count.tolist() == [2, 1, 1, 2, 1]
    assert data.edges.merged.columns.rows()[:2] == [(3, "card"), (None, "cash")]
    assert tables(NODES, edges, directed=True).edges.merged.count is None
    assert tables(NODES, edges, ignore=["Weight", "fee"]).edges.merged.columns.columns == ["way"]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(1, 9)), min_size=1))
def test_listing_every_edge_both_ways_changes_nothing(rows):
    a, b, weight = np.array([*rows, (0, 5, 1)]).T
    once = merge_edges(EdgeTable(np.stack([a, b]), weight), directed=False)
    twice = merge_edges(EdgeTable(np.block([[a, b], [b, a]]), np.tile(weight, 2)), directed=False)
    dense = np.zeros((6, 6))
    np.add.at(dense, (a, b), weight)
    dense += dense.T - np.diag(dense.diagonal())
    assert once.weight.tolist() == dense[tuple(once.index)].tolist()
    assert len(once.weight) == np.count_nonzero(dense)
    for part in "index", "weight", "count":
        np.testing.assert_array_equal(getattr(once, part), getattr(twice, part))


def test_unknown_nodes(tables):
    edges = EDGES + "\nc,B\n"
    with pytest.raises(InputError, match=r"edges.csv, line 5: node 'B'.*'b'.*--unknown-nodes"):
        tables(NODES, edges)
    dropped = tables(NODES, edges, unknown_nodes="drop")
    assert (dropped.num_nodes, dropped.num_edges) == (3, 2)
    added = tables(NODES, edges, '{"z": [1]}', unknown_nodes="add", target="kind")
    assert (added.ids.to_list(), added.num_edges) == (list("abcBz"), 3)
    assert added.targets["kind"].to_list() == ["x", "y", None, None, None]


def test_edges_that_fit_another_column(tables):
    nodes, edges = "id,new_id\n70,0\n80,1\n90,2\n", "from,to\n0,1\n1,2\n"
    with pytest.raises(InputError, match="pass --id new_id"):
        tables(nodes, edges, unknown_nodes="drop")
    assert tables(nodes, edges, id="new_id").ids.to_list() == list("012")


def test_split_column(tables):
    nodes = "id,part\na,Train\nb,validation\nc,test\nd,\n"
    for data in tables(nodes, split_column="part"), tables(nodes.replace("part", "Split")):
        assert (data.split.tolist(), data.row_columns.columns) == ([TRAIN, VAL, TEST, UNUSED], [])
    with pytest.raises(InputError, match=r"line 4: .*'tset'"):
        tables(nodes.replace("test", "tset"), split_column="part")


def test_feature_ids_stay_sparse(tables):
    data = tables(NODES, EDGES, '{"c": [10, 2, 2.0], "a": ["10", 99999999999999999999]}')
    assert data.nodes.feature_ids == ("2", "10", "99999999999999999999")
    assert data.nodes.matrix.toarray().tolist() == [[0, 1, 1], [0, 0, 0], [1, 1, 0]]
    assert "no features for 1 node" in data.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "knid"}, "Did you mean 'kind'"),
        ({"ignore": "agee"}, "Did you mean 'age'"),
        ({"target": "kind", "ignore": "kind"}, "only one of"),
        ({"split": 0}, "--split does not apply"),
        ({"task": "rank"}, "--task is"),
        ({"unknown_nodes": "keep"}, "--unknown-nodes is"),
        ({"nodes": None, "target": "kind"}, "--target does not apply"),
        ({"nodes": NODES + ",4,x\n"}, "line 5: the id .* is empty"),
        ({"edges": EDGES + "a,\n"}, "line 4: the edge has no node"),
        ({"edges": "a\nb\n"}, "line 1: an edge needs two cells"),
        ({"edges": "a b {'weight': w}\n"}, "line 1: .* not a dict of plain values"),
        ({"edges": "from,to,weight\na,b,1\nb,c,-2\n"}, "line 3: the weight is '-2'"),
        ({"edges": "from,to,weight\na,b,1\nb,c,\n"}, "line 3: the weight is empty"),
        ({"features": '{"a": [1],\n"z": [2]}'}, "features.json, line 2: node 'z'"),
        ({"features": '{"a": [1],\n"a": [2]}'}, "line 2: node 'a' is listed twice"),
        ({"features": '{"a": [0.5]}'}, "a feature id is a whole number"),
        ({"features": '{"a": [0, 1, 0], "b": [1, 1, 0]}'}, "vector of 3 values"),
        ({"edges": "target,weight,way\na,1,car\nb,2,bus\n"}, "Name them source and target"),
        ({"features": '{"a": [1, 2, 3, 4, 5, "n/a"]}'}, "'n/a' is not a feature id"),
        ({"features": '{"a": 1}'}, "needs a list"),
        ({"features": "[1]"}, "one object"),
        ({"features": '{\n"a": [1,]}'}, "line 2, column .* not valid JSON"),
    ],
)
def test_bad_input_is_named(tables, options, message):
    with pytest.raises(InputError, match=message):
        tables(**{"nodes": NODES, "edges": EDGES} | options)


@pytest.mark.parametrize("text", [EDGES, "# a graph\na\tb\nb\tc\n"])
def test_a_lone_table_of_edges_needs_no_flag(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert read(tmp_path / "a.txt", directed=True).edge_index.tolist() == [[0, 1], [1, 2]]


def test_paths_that_hold_no_graph(tmp_path):
    (tmp_path / "a.csv").write_text(NODES)
    for path, message in [
        (None, "No graph"),
        (tmp_path / "b.npz", "does not exist"),
        (tmp_path / "a.csv", "--edges"),
        (tmp_path, "not a TU set"),
    ]:
        with pytest.raises(InputError, match=message):
            read(path)


@pytest.mark.parametrize(
    ("edges", "options"),
    [
        ("to_account,amount,from_account\nb,3,a\n", {}),
        ("dst_ip,src_ip\nb,a\n", {}),
        ("nameDest,nameOrig\nb,a\n", {}),
        ("Payee Name,Payer Name\nb,a\n", {}),
        ("target_item,source_user\nb,a\n", {}),
        ("to_bank,from_bank,receiver_key,sender_key\np,q,b,a\n", {}),
        ("valid_from,valid_to,buyer,seller\n2020,2021,a,b\n", {}),
        ("seller,buyer\nb,a\n", {"edge_source": "Buyer"}),
        ("from,to\nb,a\n", {"edge_target": "from"}),
        ("from,to,x,y\nc,c,b,a\n", {"edge_source": "y", "edge_target": "x"}),
        ("b,a\n", {"edge_source": "column_2"}),
    ],
)
def test_the_direction_follows_the_names(tables, edges, options):
    assert tables(NODES, edges, directed=True, **options).edge_index.tolist() == [[0], [1]]


def test_worded_ends_need_no_node_table_but_ids_are_not_a_header(tables):
    assert tables(edges="to_acct,fee,from_acct\nb,x,a\n").ids.to_list() == ["a", "b"]
    assert tables(edges="src_1,dst_1\nsrc_1,dst_2\n").num_edges == 2


def test_a_named_weight(tables):
    data = tables(NODES, "from,to,weight,amount\na,b,-1,2\na,b,-3,5\n", edge_weight="amount")
    assert (data.edge_weight.tolist(), data.edges.merged.columns.rows()) == ([7, 7], [(-2,), (-2,)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edge_source": "form"}, "--edge-source. Did you mean 'from'"),
        ({"edge_source": "to", "edge_target": "to"}, "only one of"),
        ({"edge_weight": "weight", "ignore": "weight"}, "weight and ignored"),
        ({}, "'3e38', but it must be a number from 0 to 1e30"),
    ],
)
def test_bad_edge_columns_are_named(tables, options, message):
    with pytest.raises(InputError, match=message):
        tables(NODES, "from,to,weight\na,b,3e38\n", **options)
