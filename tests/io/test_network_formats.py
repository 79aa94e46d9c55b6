"""GEXF, Pajek and SIF, and what the older graph files used to lose."""

import gzip
import zipfile

import numpy as np
import pytest

from gkat import InputError, read
from gkat.io import read_as


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


def links(data):
    ids, weights = data.ids.to_list(), data.edge_weight
    weights = np.ones(data.edge_index.shape[1]) if weights is None else weights
    return {(ids[u], ids[v]): w for u, v, w in zip(*data.edge_index, weights.tolist(), strict=True)}


def noted(data, text):
    return any(text in note for note in data.notes)


def gexf(body, namespace="http://gexf.net/1.3", graph=""):
    spaces = f'xmlns="{namespace}" xmlns:viz="{namespace}/viz"'
    return f"<gexf {spaces}>\n<graph {graph}>\n{body}\n</graph></gexf>"


GEPHI = """<attributes class="node">
<attribute id="0" title="zip" type="short"><default>01</default></attribute>
<attribute id="1" title="id" type="liststring"/></attributes>
<nodes count="3"><node id="a" label="Zoë"><viz:size value="3"/>
<attvalues><attvalue for="0" value="007"/><attvalue for="1" value="[x]"/></attvalues></node>
<node id="b" label="Zoë"/><node id="c"/></nodes>
<edges><edge id="0" source="a" target="b" weight="2"/>
<edge id="0" source="a" target="b"/></edges>"""


@pytest.mark.parametrize(
    "namespace",
    ["http://www.gexf.net/1.1draft", "http://gexf.net/1.2", "http://gexf.net/1.3", "urn:other"],
)
def test_gexf_of_any_version_keeps_text_defaults_and_parallel_edges(file, namespace):
    data = read(file("g.gexf", gexf(GEPHI, namespace)), directed=True)
    assert data.nodes.columns.to_dict(as_series=False) == {
        "label": ["Zoë", "Zoë", None],
        "zip": ["007", "01", "01"],
        "attribute_id": ["[x]", None, None],
    }
    assert links(data) == {("a", "b"): 3, ("b", "a"): 3} and noted(data, "viz:size")


def test_gexf_in_its_declared_encoding_and_under_another_name(file):
    text = '<?xml version="1.0" encoding="ISO-8859-1"?>' + gexf(GEPHI)
    assert read(file("g.xml", text.encode("latin-1"))).nodes.columns["label"][0] == "Zoë"
    assert read(edges=file("g.txt", gexf(GEPHI).encode("utf-16"))).num_nodes == 3


def test_gexf_with_mixed_directions_groups_and_times(file):
    body = """<attributes class="node" mode="dynamic"><attribute id="s" title="score" type="int"/>
    <attribute id="k" title="kind" type="string"/></attributes>
    <nodes><node id="a"><nodes><node id="b"/></nodes><attvalues><attvalue for="k" value="x"/>
    <attvalue for="s" value="1" start="1"/><attvalue for="s" value="2" start="2"/></attvalues>
    </node><node id="c"/></nodes>
    <edges><edge source="a" target="b" start="2020"/><edge source="b" target="c" type="mutual">
    <spells><spell start="2001" end="2002"/><spell start="2005" end="2006"/></spells></edge></edges>
    """
    data = read(file("g.gexf", gexf(body, graph='defaultedgetype="directed"')), directed=True)
    assert set(links(data)) == {("a", "b"), ("b", "c"), ("c", "b")}
    assert data.nodes.columns.rows() == [(None, "x"), ("a", None), (None, None)]
    assert data.edges.merged.columns["start", "end"].rows()[:2] == [(2020, None), (2001, 2006)]
    assert noted(data, "change over time: 'score'") and noted(data, "several times")


def test_pajek_keeps_arcs_beside_edges_and_every_declared_vertex(file):
    text = """% a comment
*Network town
*Vertices 6
 2 "Bo O'Neil" 0.1 0.2 0.5 ic Red
 1 Ann
*Arcs :1 "pays"
1 2 2.5 c Blue l "rent"
*Edges :2 "knows"
2 3
*Arcslist
4 1 2
*Edgeslist
4 5
"""
    data = read(file("g.net", text), directed=True)
    assert data.ids.to_list() == ["Ann", "Bo O'Neil", "3", "4", "5", "6"]
    bo = "Bo O'Neil"
    pairs = [(bo, "3"), ("3", bo), ("4", "Ann"), ("4", bo), ("4", "5"), ("5", "4")]
    assert links(data) == {("Ann", bo): 2.5} | dict.fromkeys(pairs, 1)
    assert data.edges.merged.columns["relation", "label"].row(0) == ("pays", "rent")
    assert noted(data, "'coordinates', 'ic', 'c'")


def test_pajek_does_not_merge_equal_labels(file):
    data = read(edges=file("g.net", '*Vertices 3\n1 "Li"\n2 "Li"\n3 "Bo"\n*Arcs\n*Edges\n1 2\n1 2'))
    assert (data.ids.to_list(), data.num_edges) == (["1", "2", "3"], 1)
    assert data.nodes.columns["label"].to_list() == ["Li", "Li", "Bo"]
    assert data.edges.merged.count.tolist() == [2, 2] and not noted(data, "is directed")


def test_pajek_matrices_of_one_mode_and_of_two(file):
    data = read(file("g.net", "*Vertices 2\n*Matrix\n0 0.5\n0.000 0"), directed=True)
    assert links(data) == {("1", "2"): 0.5}
    data = read(file("g.net", "*Vertices 5 2\n*Matrix\n1 0 0\n0 1 1"), directed=True)
    assert set(links(data)) == {("1", "3"), ("2", "4"), ("2", "5")}
    assert data.nodes.columns["mode"].to_list() == ["first"] * 2 + ["second"] * 3


def test_a_pajek_project_has_columns_and_signs(file):
    text = "*Network n\n*Vertices 2\n*Arcs\n1 2 -1\n*Partition sex.clu\n*Vertices 2\n1\n2\n"
    text += "*Vector Wealth\n*Vertices 2\n0.5\n7\n*Cluster rich\n2"
    data = read(file("g.paj", text), target="sex")
    assert (data.targets["sex"].to_list(), data.nodes.columns["Wealth"][1]) == (["1", "2"], "7")
    assert data.edges.merged.columns["value"][0] == -1 and noted(data, "*cluster rich")


def test_sif_has_relations_several_targets_and_lone_nodes(file):
    text = "geneA pp geneB\ngeneB pp geneC\ngeneC pd geneD\ngeneD pp geneA\ngeneE pd geneA\n"
    for data in read(file("net.sif", text)), read(edges=file("net.sif", text)):
        assert (data.num_nodes, data.num_edges) == (5, 5)
        assert sorted(data.edges.tables[0].columns["interaction"]) == ["pd"] * 2 + ["pp"] * 3
    data = read(file("net.sif", "a pp b  c d\nlone\n"), directed=True)
    assert (data.num_nodes, set(links(data))) == (5, {("a", "b"), ("a", "c"), ("a", "d")})
    data = read(file("net.sif", "gene a\tbinds to\tgene b\nlone gene\n"))
    assert data.ids.to_list() == ["gene a", "gene b", "lone gene"]
    assert read(file("net.sif", "Zo\u00eb pp a\nb pp Zoe\u0308\n")).num_nodes == 3


def test_a_sif_file_with_a_header(file):
    assert read(file("g.sif", "source\tinteraction\ttarget\na\t1\tb")).ids.to_list() == ["a", "b"]
    path = file("g.sif", "source\ttype\ttarget\tscore\na\tpp\tb\t0.5")
    with pytest.raises(InputError, match="--edge-source source and --edge-target target"):
        read(path)
    assert read(edges=path, edge_source="source", edge_target="target").num_nodes == 2


NODES = '<nodes><node id="a"/></nodes>'
EDGE = '<edges><edge source="a" target="z"/></edges>'


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("gexf", gexf(NODES + "\n" + NODES), "line 4: the node id 'a' is already on line 3"),
        ("gexf", gexf(NODES + EDGE), "line 3: node 'z' .*--unknown-nodes add"),
        ("gexf", gexf(NODES.replace("<nodes", '<nodes count="2"')), "count is 2, but 1"),
        ("gexf", gexf(NODES + "</graph><graph>"), "second graph"),
        ("gexf", '<!DOCTYPE gexf [<!ENTITY a "b">]>' + gexf(NODES), "DOCTYPE"),
        ("gexf", gexf(NODES)[:-9], "ends too early"),
        ("net", "*Vertices 2\n*Edges\n1 3", "line 3: there is no vertex '3'"),
        ("net", "*Vertices 2\n1 a\n1 b", "line 3: vertex 1 is already"),
        ("net", "*Vertices 2\n1 New York City", "line 2: .*double quotes"),
        ("net", "*Vertices 2\n*Edges\n1 2 0,5", "line 3: .*decimal point"),
        ("net", "*Vertices 2\n*Edges 2\n1 2", "declares 2 links, but has 1"),
        ("net", "*Vertices 2\n*Matrix\n0 1", "needs 4 values"),
        ("net", "*Vertices 999999999999", "the limit is"),
        ("paj", "*Vertices 1\n*Network b\n*Vertices 1", "line 2: a second graph"),
        ("sif", "a pp b\nb c", "line 2: .*rename it"),
        ("sif", "a\tpp\tb\nb pp c", "line 2: .*by tabs in every line"),
    ],
    ids=lambda value: value[-24:],
)
def test_refusals(file, suffix, text, message):
    with pytest.raises(InputError, match=message):
        read(file(f"g.{suffix}", text))


def test_a_plain_list_of_edges_is_sent_the_right_way(file):
    with pytest.raises(InputError, match="--edges"):
        read(file("g.net", "1 2\n2 3\n"))
    assert read(edges=file("g.net", "1 2\n2 3\n")).num_edges == 2
    with pytest.raises(InputError, match=r"save it as \.txt"):
        read(edges=file("g.mtx", "1 2\n2 3\n"))
    assert read(edges=file("g.txt", "1 2\n2 3\n")).num_edges == 2


def test_a_graph_file_is_not_one_of_several_tables(file):
    with pytest.raises(InputError, match="whole graph in SIF"):
        read(edges=[file("a.sif", "a pp b"), file("b.csv", "source,target\na,b")])


def test_a_graph_file_in_a_zip_or_gzip(file, tmp_path):
    with zipfile.ZipFile(tmp_path / "g.zip", "w") as archive:
        archive.writestr("g.sif", "a pp b c")
    for path in tmp_path / "g.zip", file("g.sif.gz", gzip.compress(b"a pp b c")):
        assert read(path).num_edges == 2


def graphml(weight):
    return f"""<graphml><key id="w" for="edge" attr.name="weight"/><key id="y" attr.name="year"/>
    <graph><data key="y">1999</data><node id="a"/><node id="b"/><node id="c"/>
    <edge source="a" target="b"><data key="w">2.0</data></edge>
    <edge source="b" target="c"><data key="w">{weight}</data></edge></graph></graphml>"""


GML = """graph [ year 1999 node [ id 0 label "[]" ] node [ id 1 label "()" ] node [ id 2 label "c" ]
edge [ source 0 target 1 weight 2 ] edge [ source 1 target 2 weight NAN ] ]"""


@pytest.mark.parametrize(("name", "text"), [("g.graphml", graphml("nan")), ("g.gml", GML)])
def test_a_nan_weight_is_missing_and_graph_attributes_are_named(file, name, text):
    data = read(file(name, text))
    assert sorted(data.edge_weight) == [1, 1, 2, 2] and noted(data, "no weight for 1 edge")
    assert noted(data, "not used: 'year'")


def test_a_gml_label_may_look_like_an_empty_list(file):
    assert read(file("g.gml", GML)).ids.to_list() == ["[]", "()", "c"]


@pytest.mark.parametrize("weight", ["-1", "inf"])
def test_the_way_past_a_bad_weight(file, weight):
    with pytest.raises(InputError, match="--ignore weight"):
        read(file("g.graphml", graphml(weight)))
    assert read(file("g.graphml", graphml(weight)), ignore="weight").num_edges == 2


BANNER = "%%MatrixMarket matrix coordinate pattern symmetric\n"


def test_matrix_market_sizes_in_a_comment_or_under_another_name(file):
    data = read(file("g.mtx", BANNER + "%5 5 3\n2 1\n3 2\n4 3\n"))
    assert (data.num_nodes, data.num_edges) == (5, 3)
    data = read(edges=file("g.edges", BANNER + "4 4 2\n2 1 5\n3 2 6\n"))
    assert (data.num_nodes, sorted(links(data).values())) == (4, [5, 5, 6, 6])


def test_a_matrix_may_be_two_sets(file):
    square = file("g.mtx", BANNER + "2 2 2\n1 1\n2 1\n")
    data = read(square, bipartite=True, directed=True)
    assert set(links(data)) == {("r1", "c1"), ("r2", "c1"), ("r1", "c2")}
    assert read_as(data.schema, square).num_nodes == read_as(data.schema, np.eye(2)).num_nodes == 4
    assert read(square, bipartite=False).num_nodes == 2
    assert read(np.eye(2), bipartite=True).num_nodes == 4
    with pytest.raises(InputError, match="bipartite=True"):
        read(np.ones((3, 4)))
    assert read(np.ones((3, 4)), bipartite=True).num_edges == 12
    wide = file("wide.mtx", "2 3 1\n1 1\n")
    assert read(wide, bipartite=True).num_nodes == 5
    with pytest.raises(InputError, match="Leave out --no-bipartite"):
        read(wide, bipartite=False)
    with pytest.raises(InputError, match="--bipartite does not apply"):
        read(file("g.gml", GML), bipartite=True)
