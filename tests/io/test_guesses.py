"""A guess about a table is checked against the rest of it: it holds and is noted, or it stops."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from gkat.data import TEST, TRAIN, VAL, Encoder
from gkat.errors import InputError
from gkat.io import read, read_as

RING = np.roll(np.eye(8, dtype=int), 1, axis=1) + np.roll(np.eye(8, dtype=int), -1, axis=1)


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def pairs(data):
    ids = data.keys.to_list()
    return sorted({tuple(sorted((ids[a], ids[b]))) for a, b in data.edge_index.T})


def sizes(data):
    return data.num_nodes, data.num_edges


def noted(data, text):
    return any(text in note for note in data.notes)


NAMES = "id,y\nAl,a\nBo,b\n# 1 Pizza,a\n% Arabica,b\n"
LIKES = "source,target\nAl,Bo\n# 1 Pizza,Al\n% Arabica,Bo\n"


@pytest.mark.parametrize("nodes", [NAMES, None])
def test_names_that_start_like_a_comment_are_rows(tables, nodes):
    data = tables(nodes, LIKES + "# that is all\n")
    assert pairs(data) == [("# 1 Pizza", "Al"), ("% Arabica", "Bo"), ("Al", "Bo")]
    assert data.num_nodes == 4
    assert noted(data, "kept 2 rows") and noted(data, "skipped 1 comment")


def test_a_sheet_keeps_such_names_too(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "e.xlsx") as book:
        sheet = book.add_worksheet()
        for i, line in enumerate([*LIKES.splitlines(), "# that is all"]):
            sheet.write_row(i, 0, line.split(","))
    data = read(edges=tmp_path / "e.xlsx")
    assert sizes(data) == (4, 3) and noted(data, "skipped 1 comment")


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [
        (None, "source,target\n1,2\n# 7,8\n#8,9\n2,3\n"),
        (None, "source,target\nn1,n2\n# n7,n8\nn2,n3\n"),
        (None, "source,target\nann,bob\n# ann,carol\n# by hand, in May\nbob,carol\n"),
        ("id,y\nann,a\n# dave,b\nbob,b\ncarol,a\n", "from,to\nann,bob\n# eve,bob\nbob,carol\n"),
        (None, "#made by hand today\n1 2\n2 3\n"),
        (None, "%%MatrixMarket matrix coordinate pattern symmetric\n%3 3 2\n2 1\n3 2\n"),
    ],
)
def test_rows_that_were_put_aside_are_comments(tables, nodes, edges):
    data = tables(nodes, edges)
    assert sizes(data) == (3, 2) and noted(data, "comment") and not noted(data, "kept")


@pytest.mark.parametrize("header", ["source target kind span\n", "who whom kind span\n", ""])
@pytest.mark.parametrize("span", ['"[1, 9]"', "[1, 9]", '"a, b, c"', "1,5"])
def test_a_comma_inside_a_cell_is_no_separator(tables, header, span):
    rows = ["ann bo call", "bo cy mail", "cy ann call", "ann di mail"]
    text = header + "".join(f"{row} {span}\n" for row in rows)
    named = {"edge_source": "who", "edge_target": "whom"} if "who" in header else {}
    data = tables(edges=text, **named)
    assert pairs(data) == [("ann", "bo"), ("ann", "cy"), ("ann", "di"), ("bo", "cy")]


def test_ids_in_braces_keep_their_separator(tables):
    assert pairs(tables(edges="{A-1},{B-2}\n{B-2},{C-3}\n"))[0] == ("{A-1}", "{B-2}")


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize("names", [("from", "to"), ("V1", "V2")])
def test_r_writes_no_name_above_its_row_names(tables, separator, names):
    rows = [(f'"{i + 1}"', f'"v{i}"', f'"v{i + 1}"', i % 3 + 1) for i in range(8)]
    data = tables(edges=lines([[f'"{n}"' for n in (*names, "weight")], *rows], separator))
    assert sizes(data) == (9, 8) and data.edge_weight[:3].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "header",
    ["#node1\tnode2\tnode1_string_id", "node1\tnode2\tnode1_string_id", "protein1\tprotein2\tx"],
)
def test_the_headers_of_string(tables, header):
    rows = [(f"G{i}", f"G{i + 1}", f"9.P{i}", f"0.70{i}") for i in range(6)]
    assert sizes(tables(edges=f"{header}\tcombined_score\n" + lines(rows, "\t"))) == (7, 6)


def test_a_long_quoted_cell(tables):
    text = "word, " * 40_000
    data = tables(f'id,text\na,"{text}x"\nb, "y"\n', "source,target\na,b\n")
    assert data.nodes.columns["text"].to_list() == [text + "x", "y"]


TRIPLES = [("A", "pp", "B"), ("B", "pp", "C"), ("C", "pd", "D"), ("D", "pp", "A"), ("E", "pd", "A")]


LETTERS = "id\nA\nB\nC\nD\nE\n"


@pytest.mark.parametrize(
    ("nodes", "order"), [(None, (0, 1, 2)), (LETTERS, (0, 1, 2)), (LETTERS, (1, 0, 2))]
)
def test_a_relation_is_no_node(tables, nodes, order):
    data = tables(nodes, lines(([row[i] for i in order] for row in TRIPLES), " "))
    assert pairs(data) == [("A", "B"), ("A", "D"), ("A", "E"), ("B", "C"), ("C", "D")]
    assert noted(data, "to column 'column_3'")


def test_a_relation_in_the_first_column_is_asked_about(tables, advised):
    data = advised(tables, edges=lines(((r, a, b) for a, r, b in TRIPLES), " "))
    assert pairs(data) == [("A", "B"), ("A", "D"), ("A", "E"), ("B", "C"), ("C", "D")]


def test_an_arrow_and_a_leading_date_are_no_nodes(tables):
    for text in "a -> b\nb -> c\n", "2024-01-30,a,b\n2024-01-31,b,c\n", "1 -- 2\n2 -- 3\n":
        assert sizes(tables(edges=text)) == (3, 2)


def test_columns_that_may_as_well_be_the_nodes_are_asked_about(tables, advised):
    rng = np.random.default_rng(0)
    ends = rng.integers(30, size=(2, 200))
    numbered = lines(zip(ends[0], rng.integers(3, size=200), ends[1], strict=True))
    counted = lines(zip(range(200), *ends, strict=True))
    for text in numbered, counted:
        assert advised(tables, edges=text).num_nodes == 30
    drugs = lines((f"d{i}", ["treats", "causes"][i % 2], f"s{i // 2}") for i in range(12))
    assert sizes(advised(tables, edges=drugs)) == (18, 12)
    assert sizes(advised(tables, edges=drugs, offer=1)) == (14, 12)
    weighted = lines(zip(*ends, rng.integers(1, 30, size=200), strict=True))
    assert tables(edges=weighted).edge_weight is not None


def test_words_before_two_columns_of_like_words_are_asked_about(tables, advised):
    text = "ann,Rome,Oslo\nbob,Oslo,Oslo\ncy,Rome,Paris\n"
    assert [advised(tables, edges=text, offer=i).num_nodes for i in (0, 1)] == [3, 5]


def test_later_columns_that_share_their_values_are_features(tables):
    rng = np.random.default_rng(0)
    rows = [(f"u{i % 9}", f"i{i % 11}", *rng.integers(1, 30, size=2)) for i in range(99)]
    assert sizes(tables(edges=lines(rows))) == (20, 99)
    weighted = [(i % 50, 50 + i % 51, rng.integers(1, 50)) for i in range(300)]
    assert sizes(tables(edges=lines(weighted))) == (101, 300)


def test_a_few_words_before_numbers_are_noted(tables):
    data = tables(edges=lines((f"D{i}", ["treats", "causes"][i % 2], i // 2) for i in range(12)))
    assert noted(data, "If those are relations, pass --edge-source column_1 --edge-target column_3")


@pytest.mark.parametrize(
    "header", ["home,away,goals1,goals2", "tf,score_a,score_b,n", "x1,x2,x3,y"]
)
def test_numbered_columns_are_not_always_the_nodes(tables, header):
    with pytest.raises(InputError, match="--edge-source"):
        tables(edges=f"{header}\n" + lines((i, i + 1, i % 3, i % 2) for i in range(9)))


def test_numbered_columns_may_follow_an_id(tables):
    rows = lines((90 + i, i, i + 1) for i in range(9))
    assert sizes(tables(edges="Interaction ID,Gene A,Gene B\n" + rows)) == (10, 9)


def test_an_adjacency_list_is_named(tables, advised):
    text = lines((i, (i + 1) % 30, (i + 7) % 30) for i in range(30))
    with pytest.raises(InputError, match="adjacency list"):
        tables(edges=text)
    assert sizes(advised(tables, edges=text)) == (30, 30)


@pytest.mark.parametrize(
    "save",
    [
        lambda m, path: np.savetxt(path, m, "%d", ","),
        lambda m, path: np.savetxt(path, m),
        lambda m, path: pd.DataFrame(m).to_csv(path),
        lambda m, path: pd.DataFrame(m).to_csv(path, index=False),
    ],
)
@pytest.mark.parametrize("scale", [1, 2.5])
def test_an_adjacency_matrix(tmp_path, save, scale):
    matrix = np.pad(RING, (0, 1)) * int(2 * scale) // 2
    save(matrix, tmp_path / "a.csv")
    data = read(edges=tmp_path / "a.csv")
    assert data.ids.to_list() == list("012345678") and data.num_edges == 8
    assert data.edge_weight is None if scale == 1 else set(data.edge_weight) == {2}
    assert noted(data, "adjacency matrix of 9 nodes")


ROW_NAMES = [[f'"{i + 1}"', *row] for i, row in enumerate(RING)]


@pytest.mark.parametrize(
    "text",
    [
        lines([['""', *(f'"V{i + 1}"' for i in range(8))], *ROW_NAMES]),
        lines([[f'"X{i + 1}"' for i in range(8)], *ROW_NAMES], " "),
        lines(ROW_NAMES),
        lines(RING.astype(bool)),
    ],
)
def test_a_matrix_from_r_with_row_names_or_of_booleans(tables, text):
    assert sizes(tables(edges=text)) == (8, 8)


def test_a_matrix_takes_its_numbers_from_the_node_table(tables):
    assert ("1", "8") in pairs(tables(lines([["id"], *zip(range(1, 9))]), lines(RING)))
    with pytest.raises(InputError, match="first row and a first column"):
        tables("id\n" + "\n".join("abcdefgh"), lines(RING))
    rows = [["", *"abcdefgh"], *([id, *row] for id, row in zip("abcdefgh", RING, strict=True))]
    assert ("a", "h") in pairs(tables("id\n" + "\n".join("abcdefgh"), lines(rows)))


@pytest.mark.parametrize(
    ("rows", "form"),
    [
        (RING[:5], "no adjacency matrix"),
        (RING[:5] * np.arange(1, 9), "no adjacency matrix"),
        (np.arange(1, 50).reshape(7, 7), "may be an adjacency matrix"),
        ([range(12), range(1, 13), [5] * 12], "edge index"),
        ([range(4), range(1, 5)], "edge index"),
    ],
)
def test_other_shapes_are_named(tables, advised, rows, form):
    with pytest.raises(InputError, match=form):
        tables(edges=lines(rows))
    data = advised(tables, edges=lines(rows))
    assert len(data.edges.tables[0]) == len(rows)
    assert (
        read_as(data.schema, pl.DataFrame(np.array(rows).astype(str))).num_nodes == data.num_nodes
    )


def test_an_edge_index(tables, tmp_path):
    assert sizes(tables(edges=lines([range(8), range(1, 9)]))) == (9, 8)
    np.savetxt(tmp_path / "e.txt", [range(8), range(1, 9)])
    assert read(edges=tmp_path / "e.txt").ids.to_list() == list("012345678")


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_an_edge_list_of_networkx(tmp_path, delimiter):
    graph = nx.Graph([(0, 1, {"weight": np.float64(2.5)}), (1, 2, {"way": "by bus"}), (2, 3)])
    nx.write_edgelist(graph, tmp_path / "g.edgelist", delimiter=delimiter)
    data = read(edges=tmp_path / "g.edgelist", directed=True)
    assert sizes(data) == (4, 3) and data.edge_weight.tolist() == [2.5, 1, 1]
    assert data.edges.merged.columns["way"].to_list() == [None, "by bus", None]


@pytest.mark.parametrize("data", [True, False])
def test_a_grid_of_networkx(tmp_path, data):
    nx.write_edgelist(nx.grid_2d_graph(2, 3), tmp_path / "g.txt", data=data)
    assert sizes(read(edges=tmp_path / "g.txt")) == (6, 7)


def test_names_with_spaces_in_an_edge_list_of_networkx(tmp_path):
    graph, path = nx.davis_southern_women_graph(), tmp_path / "g.txt"
    nx.write_edgelist(graph, path)
    with pytest.raises(InputError, match="delimiter=','"):
        read(edges=path)
    nx.write_edgelist(graph, path, delimiter=",")
    assert sizes(read(edges=path)) == (32, 89)


@pytest.mark.parametrize("text", ["a,b,1\nb,c,2\n", "a\tb\t1\nb\tc\t2\n"])
def test_a_table_that_is_named_like_sif(tmp_path, advised, text):
    (tmp_path / "g.sif").write_text(text)
    assert sizes(advised(read, edges=tmp_path / "g.sif")) == (3, 2)


def test_the_edge_table_of_cytoscape(files):
    rows = [(90 + i, "pp", f"G{i} (pp) G {i}", "false") for i in range(3)]
    data = read(*files(e=lines([("SUID", "interaction", "name", "selected"), *rows])))
    assert pairs(data)[0] == ("G 0", "G0")
    assert data.edges.merged.columns.columns == ["interaction"]


def test_the_one_table_of_neo4j(files):
    text = "_id,_labels,age,_start,_end,_type\n0,:U,20,,,\n1,:U,21,,,\n2,:U,9,,,\n,,,0,1,KNOWS\n"
    data = read(*files(all=text), target="age")
    assert sizes(data) == (3, 1) and data.edges.merged.columns.columns == ["_type"]


def test_the_typed_headers_of_neo4j(tables):
    nodes = "personId:ID,age:int,vip:boolean,:LABEL\np0,20,true,P\np1,27,false,P\n"
    data = tables(nodes, ":START_ID(P),weight:float,:END_ID(P),:TYPE\np0,1.5,p1,K\n", target="vip")
    assert data.edge_weight.tolist() == [1.5, 1.5] and data.targets.columns == ["vip:boolean"]


@pytest.mark.parametrize(
    "time",
    [
        lambda i: 1_500_000_000 + 3600 * i,
        lambda i: 1_500_000_000 + 3600 * i if i else 0,
        lambda i: 20240101 + i,
        lambda i: 202001 + i % 12,
        lambda i: 20240101120000 + 100 * i,
    ],
)
def test_times_are_not_weights(tables, time):
    text = lines(((i % 20, (i + 1) % 20, time(i)) for i in range(25)), " ")
    data = tables(edges=text)
    assert data.edge_weight is None and noted(data, "holds times")
    assert data.edges.merged.columns["column_3"].dtype.is_temporal()
    (weighted,) = tables(edges=text, edge_weight="column_3").edges.tables
    assert weighted.weight.tolist() == [time(i) for i in range(25)]
    nodes = lines([("id", "y"), *((i, i % 2) for i in range(20))])
    assert tables(nodes, text, target="y", split_by="column_3").timeline.dated


def test_a_model_that_learnt_from_years_reads_a_single_one(files):
    years = lines((i, (i + 1) % 9, 2010 + i) for i in range(9))
    labels = lines([("id", "y"), *((i, i % 2) for i in range(9))])
    nodes, old, new = files(nodes=labels, old=years, new="1,2,2021\n2,3,2021\n")
    encoder = Encoder.fit(read(nodes=nodes, edges=old, target="y"), 0)[0]
    assert encoder.transform(read_as(encoder.schema, nodes=nodes, edges=new)).edge_attr[0, 0] > 2


def test_a_column_called_weight_stays_one(tables):
    data = tables(edges="source,target,weight\na,b,1500000000\n")
    assert data.edge_weight is not None and noted(data, "look like Unix times")


@pytest.mark.parametrize(
    ("edges", "doubt"),
    [
        ("source,target\n0,1.0\n1,2.0\n2,0.0\n", "'1.0' and '1' are kept apart, as are 2 more"),
        ('"","from","to"\n"1",99999,1e+05\n"2",100000,100001\n', "'1e+05' and '100000'"),
        ("source,target\nAnn,bo\nann,cy\n", "'Ann' and 'ann'"),
        ("0,1\n5,6\n6,7\n", "header 0, 1"),
        ("# Nodes: 9 Edges: 7\n1 2\n2 3\n", "declares 7 edges, but has 2 rows"),
        ("4 4 2\n1 2 7\n3 4 7\n", "If it declares 4 nodes and 2 edges"),
    ],
)
def test_a_note_names_the_doubt(tables, edges, doubt):
    assert noted(tables(edges=edges), doubt)


def test_a_plain_edge_list_gets_no_note(tables):
    assert not tables(edges="0 1\n1 2\n2 0\n").notes


def test_the_header_that_pandas_writes_is_no_edge(tables):
    assert sizes(tables(edges="0,1\nann,bo\nbo,cy\n")) == (3, 2)
    assert sizes(tables("id\n5\n6\n7\n", "0,1\n5,6\n6,7\n")) == (3, 2)
    assert sizes(tables(edges=",0,1\n0,5,6\n1,6,7\n")) == (3, 2)
    assert sizes(tables("0,1\n5,x\n6,y\n7,x\n", "5,6\n6,7\n")) == (3, 2)


def test_a_line_of_sizes_is_no_edge(tables):
    edges = list(nx.complete_graph(7).edges)
    assert sizes(tables(edges=lines([(7, 21), *edges], " "))) == (7, 21)
    assert sizes(tables(edges=lines([(7, 7, 21), *((a, b, 2) for a, b in edges)], " "))) == (7, 21)


def test_a_first_edge_may_look_like_sizes(tables):
    assert sizes(tables(edges=lines((i, i // 2) for i in range(30, 0, -1)))) == (31, 30)
    assert sizes(tables(edges=lines((i, i - 1) for i in range(30, 0, -1)))) == (31, 30)
    assert tables(edges=lines([(40, 3, 25), *((i, i + 15, 2) for i in range(25))])).num_edges == 26
    text = lines([(7, 21), *nx.complete_graph(7).edges])
    assert noted(tables(edges=text), "--edge-source column_1 --edge-target column_2")
    assert tables(edges=text, edge_source="column_1", edge_target="column_2").num_edges == 22


def test_a_header_may_be_among_its_own_values(tables):
    data = tables("account,fraud\nann,fraud\nbob,ok\ncy,ok\n", "from,to\nann,bob\n")
    assert data.num_nodes == 3 and data.nodes.columns.columns == ["fraud"]


def test_columns_called_train_and_test_may_be_inputs(tables):
    data = tables("id,train,test,y\na,1,1,x\nb,0,1,y\nc,1,0,x\n", target="y")
    assert data.split is None and data.nodes.columns.columns == ["train", "test"]


@pytest.mark.parametrize("nodes", ["n0,3,x\nn1,4,y\nn2,5,z\n", "ann,x\nn1,y\nn2,x\n"])
def test_a_first_node_without_edges_is_no_header(tables, nodes):
    assert sizes(tables(nodes, "from,to\nn1,n2\n")) == (3, 1)


def masked(val="val_mask", true="True", false="False"):
    flags = [
        [true if i % 6 in part else false for part in ({0, 1}, {2}, {3, 4, 5})] for i in range(30)
    ]
    rows = [(i, i % 5 % 2, *row) for i, row in enumerate(flags)]
    return lines([("node_id", "label", "train_mask", val, "test_mask"), *rows])


@pytest.mark.parametrize("nodes", [masked(), masked("valid_mask", 1, 0)])
def test_masks_give_the_split(tables, nodes):
    encoder, split = Encoder.fit(tables(nodes, "src_id,dst_id\n0,1\n", target="label"), 0)
    assert [(split == part).sum() for part in (TRAIN, VAL, TEST)] == [10, 5, 15]
    assert not encoder.node_columns


def test_masks_that_overlap_are_refused_or_set_aside(tables):
    nodes = masked().replace("True,False,False", "True,False,True")
    with pytest.raises(InputError, match=r"line 2: .* two parts .* --ignore train_mask"):
        tables(nodes, target="label")
    data = tables(nodes, target="label", ignore="train_mask")
    assert data.split is None and not data.nodes.columns.width


@pytest.mark.parametrize("unknown_nodes", ["error", "drop", "add"])
def test_columns_that_fit_the_nodes_are_suggested(tables, advised, unknown_nodes):
    edges = "source,target,b_key,a_key\nAnn,Bo,k1,k2\nBo,Cy,k2,k3\n"
    data = advised(tables, "id\nk1\nk2\nk3\n", edges, unknown_nodes=unknown_nodes)
    assert pairs(data) == [("k1", "k2"), ("k2", "k3")]


def test_edges_that_fit_no_node_are_never_all_dropped(tables):
    for unknown_nodes in "error", "drop":
        with pytest.raises(InputError, match=r"2 of 2 edges .* Spell them alike") as refusal:
            tables("id\nk1\nk2\n", "from,to\n1,2\n2,1\n", unknown_nodes=unknown_nodes)
        assert "drop" not in str(refusal.value).partition("line")[2]
    with pytest.raises(InputError, match="pass --unknown-nodes add"):
        tables("id\nk1\nk2\n", "from,to\nk1,x\nk2,y\n")
    assert sizes(tables("id\nk1\nk2\n", "from,to\nk1,x\nk2,y\n", unknown_nodes="add")) == (4, 2)


@pytest.mark.parametrize("name", ["pays.column_3", "edges.column_3", "pays.csv:column_3"])
def test_a_column_is_named_with_its_table(files, name):
    nodes, edges = files(people="1,5,x\n2,6,y\n3,8,x\n4,8,y\n", pays="1,2,7\n2,3,9\n")
    data = read(nodes=nodes, edges=edges, target="column_3", ignore=[name, "people.column_2"])
    assert data.targets.to_series().to_list() == list("xyxy")
    assert (data.edge_weight, data.nodes.columns.width) == (None, 0)
    again = read_as(Encoder.fit(data, 0)[0].schema, nodes=nodes, edges=edges)
    assert again.edge_weight is None


def test_the_target_of_one_of_two_tables_without_headers(files):
    *nodes, edges = files(people="1,x\n2,y\n", shops="7,big\n8,small\n", pays="1,7\n2,8\n")
    data = read(nodes=nodes, edges=edges, target="people.column_2")
    assert data.targets.to_series().to_list() == ["x", "y", None, None]


@pytest.mark.parametrize("nodes", [None, "id\nZoë A\nb\nc\n"])
@pytest.mark.parametrize("other", ["Zoë\u00a0A", "Zoe\u0308 A", "Zoë A\u200b"])
def test_ids_that_look_the_same_are_one_node(tables, nodes, other):
    data = tables(nodes, f"source,target\nZoë A,b\n{other},c\n")
    assert pairs(data) == [("Zoë A", "b"), ("Zoë A", "c")] and data.num_nodes == 3
