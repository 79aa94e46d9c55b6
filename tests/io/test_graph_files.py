import bz2
import gzip
import io
import lzma
import random
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from gkat.data import limits
from gkat.errors import InputError
from gkat.io.graph_files import is_graph_file, is_matrix, read_graph_file, read_matrix
from tests.io.saving import cells
from tests.noting import noted

GRAPHML = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="d0" for="node" attr.name="city" attr.type="string"><default>Köln</default></key>
<key id="d1" for="node" attr.name="open" attr.type="boolean"/>
<key id="d2" for="edge" attr.name="Weight" attr.type="double"/>
<key id="since" for="edge"/>
<graph edgedefault="undirected">
<node id="007"><data key="d0">R&amp;D</data><data key="d1">True</data></node>
<node id="7"><data key="d1">0</data></node>
<node id="Zoë"><data key="d0"/></node>
<edge id="e0" source="007" target="7"><data key="since">2019</data><data key="d2">2.5</data></edge>
<edge id="e0" source="007" target="7"/>
<edge source="Zoë" target="NA"><data key="d2">0</data></edge>
</graph>
</graphml>
"""
GML = """# written by a script
Creator "Zoë"
graph [
  directed 1 multigraph 1
  node [ id 007 label "R&amp;D &#233; &uuml; a?b&copy=1" score NAN pos 1 pos 2.5 ]
  node [ id 7 label "same" score -INF home [ city "Köln # [1]" ] ]  # a comment
  node [ id "x" label "same" tag "a" tag "b" graphics [ x 1.0 fill "#ff0000" ] ]
  edge [ id 0 source 007 target 7 key 0 value 2 ]
  edge [ id 1 source 007 target 7 key 1 value 1.E-07 ]
]
"""
MTX = """%%MatrixMarket matrix coordinate real symmetric
% by Zoë

4 4 3
2 1 0.5
3 3 2
3 2 1.5D+03
"""
SAMPLES = {"graphml": GRAPHML, "gml": GML, "mtx": MTX}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")

    def write_and_read(suffix, content):
        path = folder / f"g.{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        graph, notes = noted(read_graph_file, path)
        assert graph.nodes.frame["id"].is_unique().all()
        assert len(graph.edges.origin.lines) == graph.edges.frame.height
        return graph, " ".join(notes)

    return write_and_read


def rows(table):
    return list(zip(*cells(table).values(), strict=True))


def xml(body, keys="", graph='edgedefault="directed"'):
    return f"<graphml>{keys}\n<graph {graph}>\n{body}\n</graph></graphml>"


def dense(graph):
    places = {id: row for row, id in enumerate(graph.nodes.frame["id"])}
    matrix = np.zeros((len(places), len(places)))
    for source, target, *value in rows(graph.edges):
        matrix[places[source], places[target]] += float(value[0]) if value else 1
    return matrix


def test_what_counts_as_a_graph_file_or_a_matrix():
    assert all(is_graph_file(Path(n)) for n in ("a.GraphML", "a.b.gml.gz", "a.mtx.xz", "a.xml"))
    assert not any(is_graph_file(Path(n)) for n in ("a.csv", "a.gz", "gml", "a.gml.csv"))
    assert all(map(is_matrix, (np.eye(2), sp.eye(2), sp.eye_array(2))))
    assert not any(map(is_matrix, (np.ones(2), [[1]], nx.Graph())))


def test_graphml(load):
    graph, notes = load("graphml", GRAPHML)
    assert cells(graph.nodes) == {
        "id": ["007", "7", "Zoë"],
        "city": ["R&D", "Köln", None],
        "open": ["true", "false", None],
    }
    assert graph.edges.frame.columns == ["source", "target", "weight", "since"]
    assert rows(graph.edges) == [
        ("007", "7", "2.5", "2019"),
        ("007", "7", "1", None),
        ("Zoë", "NA", "0", None),
    ]
    assert list(graph.nodes.origin.lines) == [8, 9, 10]
    assert list(graph.edges.origin.lines) == [11, 12, 13]
    assert (graph.directed, graph.both_ways, graph.weight) == (False, True, "weight")
    assert "no weight for 1 edge" in notes


def test_gml(load):
    graph, notes = load("gml", GML)
    assert cells(graph.nodes) == {
        "id": ["007", "7", "x"],
        "label": ["R&D é ü a?b&copy=1", "same", "same"],
        "score": ["NaN", "-INF", None],
        "pos_0": ["1", None, None],
        "pos_1": ["2.5", None, None],
        "home.city": [None, "Köln # [1]", None],
        "tag": [None, None, "a; b"],
    }
    assert rows(graph.edges) == [("007", "7", "2"), ("007", "7", "1.E-07")]
    assert list(graph.nodes.origin.lines) == [5, 6, 7]
    assert (graph.directed, graph.both_ways, graph.weight) == (True, False, "weight")
    assert "'value' is their weight" in notes and "'graphics'" in notes


def test_matrix_market(load):
    graph, notes = load("mtx", MTX)
    assert cells(graph.nodes) == {"id": ["1", "2", "3", "4"]}
    assert rows(graph.edges) == [("2", "1", "0.5"), ("3", "3", "2"), ("3", "2", "1500")]
    assert list(graph.edges.origin.lines) == [5, 6, 7]
    assert (graph.directed, graph.both_ways, graph.weight, notes) == (False, True, "weight", "")


@pytest.mark.parametrize("suffix", SAMPLES)
def test_every_way_of_saving_reads_alike(load, suffix):
    text = SAMPLES[suffix]
    clean, _ = load(suffix, text)
    saved = [text.replace("\n", end).encode() for end in ("\r\n", "\r")]
    saved += [text.encode(code) for code in ("utf-8-sig", "utf-16", "utf-16-be", "latin-1")]
    saved += [pack(text.encode()) for pack in (gzip.compress, bz2.compress, lzma.compress)]
    saved += [text.replace("UTF-8", "ISO-8859-1").encode(code) for code in ("latin-1", "utf-8")]
    for content in [*saved, text.rstrip(), " " + text]:
        graph, _ = load(suffix, content)
        assert (cells(graph.nodes), cells(graph.edges)) == (cells(clean.nodes), cells(clean.edges))
        assert list(graph.edges.origin.lines) == list(clean.edges.origin.lines)


@pytest.mark.parametrize(("code", "name"), [("Shift_JIS", "東京"), ("windows-1251", "Москва")])
def test_xml_is_read_in_the_encoding_that_it_declares(load, code, name):
    text = f'<?xml version="1.0" encoding="{code}"?>' + xml(f'<node id="{name}"/>')
    assert cells(load("xml", text.encode(code))[0].nodes) == {"id": [name]}


def test_graphml_with_a_prefix_a_doctype_or_the_suffix_of_gml(load):
    text = '<!DOCTYPE graphml SYSTEM "graphml.dtd">\n' + xml('<node id="a"/>')
    prefixed = '<g:graphml xmlns:g="g"><g:graph><g:node id="a"/></g:graph></g:graphml>'
    for content in (text, prefixed):
        assert cells(load("gml", content)[0].nodes) == {"id": ["a"]}


@pytest.mark.parametrize(
    ("names", "gephi", "kept"),
    [
        ("size r g b x y age", True, "age"),
        ("size r g b x y age", False, "age"),
        ("r g b age", True, "age"),
        ("size x y z", True, ""),
        ("r g b x y", False, "r g b x y"),
        ("x y", True, "x y"),
        ("SUID selected age", False, "age"),
    ],
)
def test_only_a_plain_drawing_is_left_out(load, names, gephi, kept):
    keys = data = ""
    for i, name in enumerate(names.split()):
        id, kind = name if gephi else f"d{i}", "int" if name in "rgb" else "float"
        keys += f'<key id="{id}" for="node" attr.name="{name}" attr.type="{kind}"/>'
        data += f'<data key="{id}">1</data>'
    graph, notes = load("graphml", xml(f'<node id="a">{data}</node>', keys))
    assert graph.nodes.frame.columns == ["id", *kept.split()]
    assert ("drawing" in notes) == (names != kept)


def test_yed_keeps_labels_and_flattens_groups(load):
    keys = """<key for="node" id="d4" attr.name="url"/><key for="graphml" id="d7"/>
    <key for="node" id="d6" yfiles.type="nodegraphics"/><key for="edge" id="d9"/>"""
    body = """<node id="n0" yfiles.foldertype="group"><data key="d4"/><data key="d6">
      <y:GroupNode><y:NodeLabel>Team</y:NodeLabel><y:NodeLabel>Folder</y:NodeLabel></y:GroupNode>
    </data><graph id="n0:"><node id="n0::n0"><data key="d6"><y:ShapeNode><y:Geometry x="1"/>
      <y:NodeLabel hasText="false"/><y:NodeLabel>Ann &amp; Bo<y:LabelModel/>
      </y:NodeLabel></y:ShapeNode></data></node></graph><data key="age">3</data></node>
    <node id="n1"><port name="p"><data key="age">9</data></port>
      <data key="d6"><x:List><y:Label Text="Cy"/></x:List></data></node>
    <edge source="n1" sourceport="p" target="n0::n0">
      <data key="d9"><y:PolyLineEdge><y:EdgeLabel>pays</y:EdgeLabel></y:PolyLineEdge></data></edge>
    <data key="d7"><y:Resources/></data>"""
    graph, notes = load("graphmlz", gzip.compress(xml(body, keys).encode()))
    assert cells(graph.nodes) == {
        "id": ["n0", "n0::n0", "n1"],
        "age": ["3", None, None],
        "label": ["Team", "Ann & Bo", "Cy"],
    }
    assert rows(graph.edges) == [("n1", "n0::n0", "pays")]
    assert "1 nested graph" in notes and "'nodegraphics'" in notes


def test_neo4j_and_attributes_named_like_the_structure(load):
    keys = '<key id="k" for="node" attr.name="id"/><key id="k" for="edge" attr.name="source"/>'
    body = """<node id="n0" labels=":A"><data key="labels">:A</data><data key="labels">:A</data>
    <data key="k">41</data><data key="name">n0</data></node>
    <node id="n1" labels=":B"><data key="name">n1</data></node>
    <edge source="n0" target="n1" label="PAYS" weight="3"><data key="k">web</data></edge>"""
    graph, notes = load("graphml", xml(body, keys))
    assert cells(graph.nodes) == {
        "id": ["n0", "n1"],
        "labels": [":A", ":B"],
        "attribute_id": ["41", None],
    }
    assert graph.edges.frame.columns == ["source", "target", "weight", "attribute_source", "label"]
    assert rows(graph.edges) == [("n0", "n1", "3", "web", "PAYS")]
    assert "'attribute_id'" in notes and "'attribute_source'" in notes


@pytest.mark.parametrize(
    ("default", "own", "expected"),
    [
        ("directed", ["", ""], (True, False, [])),
        ("directed", ["false", "false"], (False, True, [])),
        ("undirected", ["true", ""], (True, False, ["directed"])),
        ("", ["", ""], (False, False, [])),
    ],
)
def test_edges_may_have_their_own_direction(load, default, own, expected):
    flags = [flag and f'directed="{flag}"' for flag in own]
    body = "".join(f'<edge source="b" target="a" {flag}/>' for flag in flags)
    graph, notes = load("graphml", xml(body, graph=default and f'edgedefault="{default}"'))
    assert (graph.directed, graph.both_ways, graph.edges.frame.columns[2:]) == expected
    assert cells(graph.nodes) == {"id": ["b", "a"]} and "declares no nodes" in notes


@pytest.mark.parametrize(
    ("text", "nodes", "edges"),
    [
        ('graph[node[id 1]node[id 2 label "b"]edge[source 1 target 2]]', "id label", ""),
        ('Creator "Cytoscape" graph [ node [ root_index -1 id -1 ] ]', "id", ""),
        ('graph [ Creator Gephi edge [ source 1 target 2 fill "#fff" value 1 ] ]', "id", "weight"),
        ("graph [ edge [ source 1 target 2 value 3 weight 1 ] ]", "id", "weight value"),
        ("graph [ edge [ source 1 target 2 value -1 ] ]", "id", "value"),
        (
            'graph [ node [ id 1 source "blog" ] edge [ source 1 target 1 key 4 ] ]',
            "id source",
            "key",
        ),
    ],
)
def test_gml_dialects(load, text, nodes, edges):
    graph, _ = load("gml", text)
    assert graph.nodes.frame.columns == nodes.split()
    assert graph.edges.frame.columns[2:] == edges.split()


@pytest.mark.parametrize(
    ("written", "read"),
    [("C:\\", "C:\\"), ('say \\"hi\\" ', 'say "hi"'), ("&#55357;&#56832;", "😀"), ("a\nb", "a\nb")],
)
def test_gml_text(load, written, read):
    graph, _ = load("gml", f'graph [ node [ id 1 label "{written}" ] ]')
    assert graph.nodes.frame["label"][0] == read


def test_gml_labels_are_ids_only_as_networkx_writes_them(load):
    text = 'graph [ node [ id 0 label "1" ] node [ id 1 label "0" ] edge [ source 0 target 0 ] ]'
    graph, notes = load("gml", text)
    assert cells(graph.nodes) == {"id": ["1", "0"]} and "labels are the ids" in notes
    assert rows(graph.edges) == [("1", "1")]
    assert cells(load("gml", 'Creator "me" ' + text)[0].nodes)["id"] == ["0", "1"]


@pytest.mark.parametrize(
    ("text", "edges", "both_ways", "note"),
    [
        ("%MatrixMarket matrix coordinate pattern symmetric\n3 3 1\n2 1", ["2 1"], True, ""),
        ("%%matrixmarket PATTERN Symmetric\n3 3 1\n2 1 4", ["2 1 4"], True, ""),
        ("%%MatrixMarket matrix coordinate real\n3 3 1\n\t2\t1 % x\n\n", ["2 1"], False, "banner"),
        ("3 3 1\n2, 1, 4", ["2 1 4"], False, "no banner"),
        ("%%MatrixMarket symmetric\n3 3 2\n2 1\n1 2", ["2 1", "1 2"], False, ""),
        ("%%MatrixMarket general\n3 3 2\n2 1\n2 1", ["2 1", "2 1"], False, ""),
        ("%%MatrixMarket general\n3 3 1\n0 2", ["0 2"], False, "from 0"),
        ("%%MatrixMarket general\n3 3 2\n1 2 0\n1 3 1", ["1 3 1"], False, "1 zero"),
        ("%%MatrixMarket skew-symmetric\n3 3 1\n2 1 -4", ["2 1 -4"], True, "feature 'value'"),
        ("%%MatrixMarket general\n2 3 1\n2 3", ["r2 c3"], False, "bipartite"),
        ("%%MatrixMarket general\n3 3 0", [], False, ""),
    ],
)
def test_matrix_market_dialects(load, text, edges, both_ways, note):
    graph, notes = load("mtx", text)
    assert [" ".join(row) for row in rows(graph.edges)] == edges
    assert graph.both_ways == both_ways
    assert note in notes if note else not notes


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("graphml", xml('<node id="a"/>\n<node id="a"/>'), "line 4: .*'a' is already on line 3"),
        ("graphml", xml("<node/>"), "line 3: the node has no id"),
        ("graphml", xml('<edge source="a"/>'), "line 3: the edge has no target"),
        ("graphml", xml('<edge source="a" target="a" directed="up"/>'), "line 3: 'directed'"),
        ("graphml", xml("</graph><graph>"), "line 3: a second graph"),
        ("graphml", xml("<hyperedge/>"), "line 3: hyperedges"),
        ("graphml", xml('<locator href="part.graphml"/>'), "line 3: .*another file"),
        ("graphml", xml('<node id="a" n="1"><data key="^a$">1</data></node>'), "cannot be named"),
        ("graphml", xml('<node id="a"><data key="k"/></node><key id="k" attr.name="n"/>'), "use"),
        ("graphml", xml('<node id="R&D"/>'), "line 3: this is not valid XML.*&amp;"),
        ("graphml", GRAPHML[:-40], "line 13: .*ends too early"),
        (
            "graphml",
            '<!DOCTYPE g [<!ENTITY a "b">]>' + xml('<node id="&a;"/>'),
            "line 1: a DOCTYPE",
        ),
        ("graphml", '<!DOCTYPE g SYSTEM "g.dtd">' + xml('<node id="a&b;"/>'), "undefined entity"),
        ("graphml", xml(""), "has no nodes"),
        ("graphml", "<graphml/>", "no <graph>"),
        ("graphml", "", "is empty"),
        ("xml", "<gxl/>", "'gxl', not GraphML"),
        ("gml", "graph [\nnode [ id 1 ]\nnode [ id 1 ] ]", "line 3: .*already on line 2"),
        ("gml", 'graph [\nnode [ label "a" ] ]', "line 2: the node has no id"),
        ("gml", "graph [\nnode [ id 1 label\nx 2 ] ]", "line 2: 'label' is not a GML key"),
        ("gml", 'graph [\nnode [ id 1 label "a ]\nnode [ id 2 label "b" ] ]', "line 2: 'label"),
        ("gml", "graph [\nnode [ id 1\nnode [ id 2 ] ]", "line 3: .*inside the node of line 2"),
        ("gml", "graph [ node [ id 1 ] ]\nnode [ id 2 ]", "line 2: the node must be inside"),
        ("gml", "graph [ ]\ngraph [ ]", "line 2: a second graph"),
        ("gml", "graph [ ]\n]", "line 2: this ] closes nothing"),
        ("gml", "graph [\nnode [ id 1 ]\n", "line 2: the file ends inside 'graph'"),
        ("gml", "graph [ directed 2 ]", "'directed' is '2'"),
        ("gml", "a [ " * 100, "nested over"),
        ("gml", "source target", "not GML"),
        ("mtx", "%%MatrixMarket complex\n2 2 1\n1 1 1 1", "complex"),
        ("mtx", "%%MatrixMarket coordinate\n% 3 3 2\n1 2", "line 3: .*counts of rows.*--edges"),
        ("mtx", "%%MatrixMarket symmetric\n2 3 0", "line 2: .*square"),
        ("mtx", "%%MatrixMarket\n", "ends here"),
        ("mtx", "1 2\n2 3\n", "line 2: .*--edges"),
        ("mtx", "3 3 2\n1 2\n", "line 1: .*2 values, but the file lists 1"),
        ("mtx", "3 3 1\n1 2\n2 3", "line 1: .*1 value, but the file lists 2"),
        ("mtx", "3 3 2\n1 2\n\n1 4", "line 4: the column is '4', but columns run from 1 to 3"),
        ("mtx", "3 3 2\n0 1\n3 1", "line 2: the row is '0'"),
        ("mtx", "3 3 1\n1.5 2", "line 2: the row is '1.5'"),
        ("mtx", "3 3 2\n1 2 1\n2 3", "line 3: the entry '2 3'"),
        ("mtx", "3 3 1\n1 2 0,5", "line 2: the value '0,5'"),
        ("mtx", "3 3 1\n1 2 nan", "line 2: the value 'nan'"),
        ("mtx", "99999999999 99999999999 0", "the limit is"),
        ("mtx", "99999999999 99999999999\n1", "the file lists 1"),
    ],
)
def test_bad_files_are_named(load, suffix, text, message):
    with pytest.raises(InputError, match=rf"g\.{suffix}.*{message}"):
        load(suffix, text)


def test_a_table_that_is_too_wide_is_refused(load, monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 3)
    for attributes in ("a 1 b 1 c 1 d 1", "a 1 " * 4):
        with pytest.raises(InputError, match="4 columns, and the limit is 3"):
            load("gml", f"graph [ node [ id 1 {attributes} ] ]")


@pytest.mark.parametrize("suffix", SAMPLES)
def test_damage_gives_a_graph_or_a_message(load, suffix):
    raw, rng, refused = SAMPLES[suffix].encode(), random.Random(0), 0
    for _ in range(60):
        start = rng.randrange(len(raw))
        end = start + rng.choice([0, 1, 1, 8, len(raw)])
        try:
            load(suffix, raw[:start] + bytes([rng.choice(b'<>[]"&#% \n-09e\0\xff')]) + raw[end:])
        except InputError:
            refused += 1
    assert 0 < refused < 60


WORDS = st.text("aZ07é東😀&<>\"'#[]\\; ", min_size=1, max_size=5).filter(
    lambda s: s == s.strip() and s != "[]"  # networkx writes an empty list to GML as that text.
)


@pytest.mark.parametrize("suffix", ["graphml", "gml"])
@given(data=st.data(), ids=st.lists(WORDS, min_size=1, max_size=5, unique=True))
def test_round_trip_from_networkx(load, suffix, data, ids):
    graph = data.draw(st.sampled_from([nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]))()
    for id in ids:
        graph.add_node(id, text="t" + data.draw(WORDS), count=data.draw(st.integers()))
    end = st.sampled_from(ids)
    graph.add_weighted_edges_from(
        data.draw(st.lists(st.tuples(end, end, st.floats(0, 1e20)), min_size=1, max_size=6))
    )
    file = io.BytesIO()
    getattr(nx, f"write_{suffix}")(graph, file)
    read, _ = load(suffix, file.getvalue())
    assert read.nodes.frame.select("id", "text", "count").rows() == [
        (id, node["text"], str(node["count"])) for id, node in graph.nodes(data=True)
    ]
    edges = read.edges.frame.cast({"weight": pl.Float64})
    assert edges.rows() == list(graph.edges(data="weight"))
    assert (read.directed, read.both_ways) == (graph.is_directed(), not graph.is_directed())


@pytest.mark.parametrize("layout", [np.asarray, sp.coo_array])
@pytest.mark.parametrize("sign", [0, 1, -1])
def test_round_trip_from_scipy(load, layout, sign):
    rng = np.random.default_rng(0)
    for size in range(2, 8):
        matrix = rng.choice([0, 0, 1, 3, 0.1] if size % 2 else [0, 2, -7], (size, size))
        matrix[1, 0], matrix[0, 1] = 5, 0
        matrix, file = matrix + sign * matrix.T, io.BytesIO()
        symmetry = ["general", "symmetric", "skew-symmetric"][sign]
        scipy.io.mmwrite(file, layout(matrix), symmetry=symmetry)
        graph, _ = load("mtx", file.getvalue())
        read = dense(graph)
        np.testing.assert_allclose(read + sign * np.tril(read, -1).T, matrix)
        assert (graph.directed, graph.both_ways) == (not sign, bool(sign))


@pytest.mark.parametrize("kind", ["coo", "csr", "csc", "bsr", "dia", "dok", "lil"])
def test_every_kind_of_matrix(kind):
    array = np.array([[0, 2, 0], [0, 0, 0.1], [0, 0, 0]], np.float32)
    for matrix in (array, sp.coo_array(array).asformat(kind), sp.coo_matrix(array).asformat(kind)):
        graph, notes = noted(read_matrix, matrix)
        assert cells(graph.nodes) == {"id": ["0", "1", "2"]}
        assert rows(graph.edges) == [("0", "1", "2"), ("1", "2", "0.1")]
        assert (graph.directed, graph.both_ways, graph.weight, notes) == (True, False, "weight", [])


def test_matrix_values():
    assert not read_matrix(np.array([[0, 0.1 + 0.2], [0.3, 0]])).directed
    assert read_matrix(np.eye(2, dtype=bool)).edges.frame.columns == ["source", "target"]
    assert read_matrix(-np.eye(2, dtype=np.float16)).edges.frame["value"][0] == -1
    assert read_matrix(np.zeros((2, 2))).edges.frame.is_empty()
    stored = sp.coo_array((np.int8([100, 100, 0]), ([0, 0, 1], [1, 1, 0])))
    graph, notes = noted(read_matrix, stored)
    assert rows(graph.edges) == [("0", "1", "200")]
    assert "1 zero" in notes[0] and stored.nnz == 3


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((2, 5)), "square.*list of edges"),
        (sp.coo_array(np.ones(3)), "square"),
        (np.ones((0, 0)), "no nodes"),
        (np.eye(2) * 1j, "must hold numbers"),
        (np.array([["a"]]), "must hold numbers"),
        (np.array([[0, np.nan], [1, 0]]), "nan in row 0, column 1"),
        (sp.coo_array((10**10, 10**10)), "the limit is"),
    ],
)
def test_bad_matrices_are_named(matrix, message):
    with pytest.raises(InputError, match=message):
        read_matrix(matrix)


def pairs(frame):
    return {frozenset(row[:2]) for row in frame.rows() if row[0] != row[1]}


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "weight"),
    [
        ("political-books-network.graphml", 105, 441, "weight"),
        ("polbooks.gml", 105, 441, None),
        ("lesmis.gml", 77, 254, "weight"),
        ("dwt_592.mtx", 592, 2256, None),
    ],
)
def test_real_files(real_data, name, nodes, edges, weight):
    graph = read_graph_file(real_data / "formats" / name)
    assert (graph.nodes.frame.height, len(pairs(graph.edges.frame))) == (nodes, edges)
    assert (graph.directed, graph.both_ways, graph.weight) == (False, True, weight)
    if "books" in name:
        books, links = (
            pl.read_csv(real_data / f"tables/political_books/political-books-{part}.csv")
            for part in ("nodes", "edges")
        )
        assert pairs(graph.edges.frame) == pairs(links.cast(pl.String))
        titles = books.select("Id", "Label").cast(pl.String).rows()
        assert sorted(graph.nodes.frame.select("id", "label").rows()) == sorted(titles)
