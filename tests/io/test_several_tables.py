import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from gkat.data import Encoder
from gkat.errors import InputError
from gkat.io import read

ACCOUNTS = "id,level,fraud\na,1,no\nb,2,yes\nc,3,no\n"
SHOPS = "ID;level;rating\nx;gold;1,5\ny;tin;2,25\n"
PAYMENTS = "source,target\na,x\nb,x\nc,y\n"


def pairs(data):
    keys = data.nodes.ids if data.graphs else data.keys
    return sorted((keys[int(a)], keys[int(b)]) for a, b in data.edge_index.T if a < b)


def test_kinds_of_node_keep_their_own_columns(files):
    a, s, e = files(accounts=ACCOUNTS, shops=SHOPS, payments=PAYMENTS)
    data = read(nodes=[a, s], edges=e, target="fraud")
    assert pairs(data) == [("a", "x"), ("b", "x"), ("c", "y")]
    assert data.targets["fraud"].to_list() == ["no", "yes", "no", None, None]
    assert data.nodes.columns.to_dict(as_series=False) == {
        "accounts.level": ["1", "2", "3", None, None],
        "node table": ["accounts"] * 3 + ["shops"] * 2,
        "shops.level": [None] * 3 + ["gold", "tin"],
        "shops.rating": [None] * 3 + ["1.5", "2.25"],
    }


def test_a_message_names_the_file_of_its_row(files):
    shops = "id,size\n" + "".join(f"s{i},{i}.5\n" for i in range(9)) + "x,big\ny,1\n"
    a, s, e = files(accounts=ACCOUNTS, shops=shops, payments=PAYMENTS)
    with pytest.raises(InputError, match=r"shops.csv, line 11: .*'big'"):
        Encoder.fit(read(nodes=[a, s], edges=e, target="fraud"), 0)


def test_parts_of_one_table_read_like_the_whole(files):
    a, b, e = files(a="id,x,y\na,1,p\nb,2,q\n", b="X,ID\n3,c\n", e="from,to\na,c\n")
    data = read(nodes=[a, b], edges=e, target="y")
    assert (data.ids.to_list(), data.row_tables) == (list("abc"), None)
    assert data.nodes.columns.to_dict(as_series=False) == {"x": ["1", "2", "3"]}


@pytest.mark.parametrize(
    ("second", "labels"),
    [("node,y\nc,q\na,p\n", ["p", None, "q"]), ("id,y,z\nc,q,1\nb,r,2\na,p,3\n", ["p", "r", "q"])],
)
def test_tables_about_the_same_nodes_are_joined(files, second, labels):
    a, b, e = files(a="id,x\na,1\nb,2\nc,3\n", b=second, e="from,to\na,c\n")
    data = read(nodes=[a, b], edges=e, target="y")
    assert (data.ids.to_list(), data.targets["y"].to_list()) == (list("abc"), labels)


@pytest.mark.parametrize(
    ("ids", "header"),
    [
        (("account_id", "shop_id"), "account_id,amount,shop_id"),
        (("id", "id"), "from_account,amount,to_shop"),
    ],
)
def test_the_edge_columns_tell_equal_ids_apart(files, ids, header):
    a, s, e = files(
        accounts=f"{ids[0]},age\n1,30\n2,40\n",
        shops=f"{ids[1]},size\n1,5\n2,6\n",
        e=f"{header}\n1,2,1\n1,1,2\n2,1,3\n",
    )
    data = read(nodes=[a, s], edges=e, unknown_nodes="add")
    assert data.ids.to_list() == list("12123")
    assert pairs(data) == [
        ("accounts:1", "shops:1"),
        ("accounts:1", "shops:2"),
        ("accounts:2", "shops:3"),
    ]
    with pytest.raises(InputError, match="line 4: node '3' of 'shops'"):
        read(nodes=[a, s], edges=e)


def test_equal_ids_that_nothing_tells_apart_are_refused(files):
    a, s, e = files(accounts=ACCOUNTS, shops=SHOPS + "a;tin;1\n", payments=PAYMENTS)
    with pytest.raises(InputError, match=r"shops.csv, line 4: the id 'a' is also in .*accounts"):
        read(nodes=[a, s], edges=e)


def test_several_edge_tables(files):
    a, one, two = files(
        a=ACCOUNTS, calls="from,to,weight\na,b,3\n", gifts="giver,taker,sum\nb,c,7\n"
    )
    data = read(nodes=a, edges=[one, two], directed=True)
    assert (pairs(data), data.edge_weight.tolist()) == ([("a", "b"), ("b", "c")], [3, 1])
    assert data.edges.merged.columns.rows() == [("calls", None), ("gifts", 7)]


GRAPHS = "graph,y,heat\ng1,p,1\ng2,q,2\ng3,p,3\n"


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [
        ("id,graph,x\nc,g2,3\na,g1,1\nd,g2,4\nb,g1,2\n", "source,target\nd,c\na,b\n"),
        ("Graph,id,x,y\ng2,0,3,q\ng1,0,1,p\ng2,1,4,q\ng1,1,2,p\n", "graph,u,v\ng2,1,0\ng1,0,1\n"),
    ],
)
def test_many_graphs(files, nodes, edges):
    g, n, e = files(g=GRAPHS, n=nodes, e=edges)
    data = read(graphs=g, nodes=n, edges=e, target="y")
    assert (data.ids.to_list(), data.batch.tolist()) == (["g1", "g2", "g3"], [0, 0, 1, 1])
    assert data.edge_index.tolist() == [[0, 2, 1, 3], [1, 3, 0, 2]]
    assert data.nodes.columns.to_dict(as_series=False) == {"x": list("1234")}
    assert data.graphs.columns.columns == ["heat"]
    assert data.targets["y"].to_list() == ["p", "q", None]
    assert "no nodes" in data.notes[-1]


def test_many_graphs_need_no_node_table(files):
    g, e = files(g="mol_id,y\nm,1\nn,0\n", e="mol_id,source,target\nn,0,1\nm,0,1\nm,1,2\n")
    data = read(graphs=g, edges=e, target="y")
    assert (data.batch.tolist(), data.nodes.ids.to_list()) == ([0, 0, 0, 1, 1], list("01201"))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("id,graph\na,g1\nb,g2\n", "e.csv, line 2: the edge joins graph 'g1' to graph 'g2'"),
        ("id,graph\na,g1\nb,G1\n", "n.csv, line 3: graph 'G1' is not in .* It has 'g1'"),
        ("id,graph\na,g1\nb,\n", "n.csv, line 3: column 'graph' names no graph"),
        ("id,part\na,g1\nb,g1\n", "--graph-column"),
        ("id,graph\na,g1\nb,g1\na,g2\n", "line 4: .* give the edge table the column 'graph'"),
    ],
)
def test_bad_graphs_are_named(files, nodes, message):
    g, n, e = files(g=GRAPHS, n=nodes, e="source,target\na,b\n")
    with pytest.raises(InputError, match=message):
        read(graphs=g, nodes=n, edges=e, target="y")


GML = """graph [ node [ id 5 label "ann" ] node [ id 7 label "bob" ] node [ id 9 label "cy" ]
edge [ source 7 target 9 ] ]"""


def test_a_graph_file_takes_columns_from_a_table(files, tmp_path):
    (tmp_path / "g.gml").write_text(GML)
    (labels,) = files(labels="label,y\ncy,1\nann,0\n")
    data = read(tmp_path / "g.gml", nodes=labels, id="label", target="y", directed=True)
    assert (data.ids.to_list(), data.targets["y"].to_list()) == (
        ["ann", "bob", "cy"],
        ["0", None, "1"],
    )
    assert data.edge_index.tolist() == [[1, 2], [2, 1]]


@pytest.mark.parametrize(
    ("frame", "ids"),
    [
        ({"y": ["p", "q", "r"]}, "012"),
        ({"id": ["u", "v", "w"], "y": ["p", "q", "r"]}, "uvw"),
        ({"id": [2, 0, 1], "y": ["r", "p", "q"]}, "012"),
    ],
)
def test_a_matrix_with_a_frame_and_features(frame, ids):
    matrix = csr_array(([2.0], ([0], [2])), (3, 3))
    data = read(matrix, nodes=pl.DataFrame(frame), features=np.eye(3), target="y")
    assert (data.ids.to_list(), data.targets["y"].to_list()) == (list(ids), list("pqr"))
    assert (pairs(data), data.edge_weight.tolist()) == ([(ids[0], ids[2])], [2, 2])
    np.testing.assert_array_equal(data.nodes.matrix, np.eye(3))


@pytest.mark.parametrize(
    ("people", "shops", "edges", "ids"),
    [
        ("user_id,x\nu,k\nv,l", "shop_id,z\ns,m\nt,n", "user_id,shop_id\nu,s\nv,t", "u v s t"),
        ("user,age\nu,1\nv,2", "shop,z\ns,m\nt,n", "user,shop\nu,s\nv,t", "u v s t"),
        ("u,1\nv,2", "s,m,3\nt,n,4", "u,s\nv,t", "u v s t"),
        ("u1,k\nu2,l", "s1,m\ns2,n", "u1,s1\nu2,s2", "u1 u2 s1 s2"),
        ("user,x\nu,k\nv,l", "shop,z\ns,m\nt,n", "user,shop\nu,s\nv,t", None),
    ],
)
def test_a_first_edge_that_names_the_first_rows_of_the_node_tables(
    tmp_path, people, shops, edges, ids
):
    paths = [tmp_path / name for name in ("people.csv", "shops.csv", "edges.csv")]
    for path, text in zip(paths, (people, shops, edges), strict=True):
        path.write_text(text)
    if ids is None:
        with pytest.raises(InputError, match="may be a header or an edge"):
            read(nodes=paths[:2], edges=paths[2])
    else:
        data = read(nodes=paths[:2], edges=paths[2])
        assert (data.ids.to_list(), data.num_edges) == (ids.split(), 2)
