"""Formats that are known and not read. Each is named, with a way out."""

import re
from typing import Any, NamedTuple

from gkat.data.endpoints import names_endpoints
from gkat.errors import InputError
from gkat.io.graph_files.markup import PROLOG
from gkat.io.source import Preview, preview


class Known(NamedTuple):
    name: str
    suffixes: str
    start: bytes | None
    """A pattern that tells the format whatever the suffix."""
    advice: str


def _python(call: str) -> str:
    return f"In Python, pass `{call}` to gkat.read or gkat.fit."


def _rdkit(call: str) -> str:
    return f"Convert it to SDF, or to SMILES with RDKit: `Chem.MolToSmiles(Chem.{call})`."


_GEPHI = "Open it in Gephi, and export it as GraphML."
_CYTOSCAPE = "Open it in Cytoscape, and export the network as GraphML."
_TABLES = "Write its edges as a CSV file with the columns source and target, for --edges."
_LOAD = "It can run code, so it is never loaded. If you trust it, load it in Python yourself, and"
_LOAD += " pass the graph to gkat.fit."
_TRIPLES = "Write its triples as a CSV file with the columns source, relation and target."
_XML = PROLOG + b"<"
_JSON = rb'(?s)\s*(?:\{\s*"[^"]*"\s*:|\[\s*[{\[])'
_DOT = rb"(?s)(?:\s|//[^\n]*|/\*.*?\*/|#[^\n]*)*+(?i:(?:strict\s+)?(?:di)?graph)\b[^{\n,;]*\s*\{"
_NODE_LINK = _python("networkx.node_link_graph(json.load(open(path)), edges=key)")

KNOWN = [
    Known("a Graphviz DOT file", ".dot .gv", _DOT, _GEPHI),
    Known(
        "Cytoscape's CX",
        ".cx .cx2",
        rb'\s*\[\s*\{\s*"(?:numberVerif|CXVersion|metaData)',
        _CYTOSCAPE,
    ),
    Known(
        "Cytoscape's JSON",
        ".cyjs",
        rb'(?s)\s*\{\s*".*?(?<=")elements"\s*:',
        _python("networkx.cytoscape_graph(json.load(open(path)))"),
    ),
    Known(
        "JSON",
        ".json .jsonl .ndjson",
        _JSON,
        f"{_TABLES} Or is it node-link JSON, whose `key` is 'edges' or 'links'? {_NODE_LINK}",
    ),
    Known("XGMML", ".xgmml", _XML + rb"graph\s[^>]*(?i:xgmml)", _CYTOSCAPE),
    Known("a Cytoscape session", ".cys", None, _CYTOSCAPE),
    Known("a Gephi project", ".gephi", None, _GEPHI),
    Known("graph6", ".g6 .graph6", rb">>graph6<<", _python("networkx.read_graph6(path)")),
    Known("sparse6", ".s6 .sparse6", rb">>sparse6<<", _python("networkx.read_sparse6(path)")),
    Known(
        "a LEDA graph",
        ".gw .lgr .leda",
        rb"(?:\s|#.*)*+LEDA\.GRAPH",
        _python("networkx.read_leda(path)"),
    ),
    Known(
        "UCINET's DL", ".dl", rb"(?i)\s*dl[\s,]+(?:n[rcm]?\s*=|n\s+\d+\s+format|format\s*=)", _GEPHI
    ),
    Known("GDF", ".gdf", rb"(?i)\s*nodedef>", _GEPHI),
    Known("Netdraw's VNA", ".vna", rb"(?i)\s*\*(?:node|tie) (?:data|properties)", _GEPHI),
    Known("a Tulip graph", ".tlp", rb"\s*\(tlp\b", _GEPHI),
    Known("the Trivial Graph Format", ".tgf", None, "Open it in yEd, and save it as GraphML."),
    Known(
        "a DIMACS graph",
        ".dimacs .col .clq .gr",
        rb"(?:\s|c\b.*)*+p +[a-z]+ +\d+ +\d+\s*\n(?:[acen]\s|\d+ \d+\n)",
        "Keep the lines that start with e or a, without that letter, as a .txt file for --edges.",
    ),
    Known("a METIS graph", ".metis .graph", None, _TABLES),
    Known("an LGL graph", ".lgl", None, "Read it with igraph, and write it as GraphML."),
    Known(
        "an adjacency list",
        ".adjlist .adj",
        rb"#.*\n# GMT .*\n#",
        _python("networkx.read_adjlist(path)")
        + " A list with edge data needs read_multiline_adjlist.",
    ),
    Known(
        "RDF",
        ".ttl .nt .nq .n3 .trig .rdf .owl .jsonld",
        rb"(?:\s|#.*)*+(?:(?i:@?prefix\s+[\w-]*:|@base)\s*<|"
        rb"(?:<\S+>|_:\S+)\s+<\S+>\s.*\.\s*\n)|" + _XML + rb"rdf:RDF",
        _TRIPLES,
    ),
    Known("a MATLAB file", ".mat", rb"MATLAB \d", _python("scipy.io.loadmat(path)[name]")),
    Known("a NumPy array", ".npy", rb"\x93NUMPY", _python("numpy.load(path)")),
    Known("a PyTorch file", ".pt .pth", rb"(?s)PK\x03\x04.{26}[^/]*/data\.pkl", _LOAD),
    Known("a pickle", ".pkl .pickle .gpickle .joblib", rb"\x80[\x02-\x05]", _LOAD),
    Known(
        "HDF5",
        ".h5 .hdf5 .h5ad .loom",
        rb"\x89HDF\r?\n",
        "Read it with h5py, and save the arrays as an .npz.",
    ),
    Known(
        "R data",
        ".rds .rda .rdata",
        rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]",
        "In R, save the graph with igraph::write_graph(g, 'g.graphml', format = 'graphml').",
    ),
    Known(
        "a graph-tool file",
        ".gt",
        rb"\xe2\x9b\xbe gt",
        "In graph-tool, save it with g.save('g.graphml').",
    ),
    Known("a DGL file", ".dgl", None, "In Python, pass `dgl.to_networkx(graph)` to gkat.fit."),
    Known(
        "a Tripos Mol2 file", ".mol2", rb"(?:\s|#.*)*+@<TRIPOS>", _rdkit("MolFromMol2File(path)")
    ),
    Known(
        "a PDB file",
        ".pdb .ent .pdbqt",
        rb"HEADER {4}\S|COMPND {4}|(?:ATOM  |HETATM) {4}1 ",
        _rdkit("MolFromPDBFile(path)"),
    ),
    Known("a list of InChIs", ".inchi", rb"InChI=1", _rdkit("MolFromInchi(line)")),
    Known(
        "a chemical structure file",
        ".xyz .cif .mmcif .cml .cdx .cdxml .mae .maegz .mrv",
        None,
        "Convert it to SDF, with Open Babel or the program that wrote it.",
    ),
    Known(
        "a file of reactions",
        ".rxn",
        rb"\$(?:RXN|RDFILE)",
        "Save the molecules to learn from as SDF.",
    ),
    Known(
        "XML, and neither GraphML nor GEXF",
        ".gxl .kgml .sbml .osm",
        rb"\s*<\?xml",
        "Export it as GraphML.",
    ),
]
"""A special kind of JSON or XML comes before the general one."""
_ROWS_LIKE_EDGES = (".lgl", ".tgf", ".metis", ".nt", ".nq", ".xyz", ".gr")
_ADJACENCY = (".adjlist", ".adj")


def refuse_known(given: Any) -> None:
    seen = preview(given)
    named = [each for each in KNOWN if seen.suffix in each.suffixes.split()]
    shown = [
        each
        for each in KNOWN
        if each.start and (re.match(each.start, seen.head) or re.match(each.start, seen.text))
    ]
    if shown or (named and not _lists_edges(seen)):
        known = min(shown + named, key=KNOWN.index)
        raise InputError(f"{given} is {known.name}, which gkat does not read. {known.advice}")


def _lists_edges(seen: Preview) -> bool:
    """Whether a file is an edge table all the same, under a suffix that another format uses."""
    lines = seen.text.decode(errors="replace").split("\n")
    lines = [line for line in lines[:-1] or lines if line.strip() and line[0] not in "#%"]
    rows = [re.split(r"\s*[,;\t|]\s*|\s+", line.strip()) for line in lines]
    if not rows or names_endpoints(rows[0]):
        return bool(rows)
    width = len(rows[0])
    # METIS starts with the number of nodes, and then has a line for each.
    metis = seen.suffix == ".graph" and rows[0][0] == str(len(rows) - 1)
    if seen.suffix in _ROWS_LIKE_EDGES or metis or (seen.suffix in _ADJACENCY and width > 2):
        return False
    return len(rows) > 1 and width > 1 and all(len(row) == width for row in rows)
