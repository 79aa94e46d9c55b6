"""GML: nested lists of keys and values, of which `node` and `edge` inside `graph` are read."""

import re
from collections.abc import Iterator
from html.entities import html5

from gkat.errors import InputError
from gkat.io.graph_files.records import (
    SECOND_GRAPH,
    GraphFile,
    Records,
    assemble,
    note_drawing,
    note_graph_attributes,
    weigh_by_value,
)
from gkat.notes import note
from gkat.words import shown

_SKIP = r"(?:\s++|#[^\n]*+)*+"
_WORD = r'[^\s\[\]"]++'
# A `]`, a key with its value, or anything else. An unquoted word stands on its key's line, so that
# a key without a value cannot swallow the next key.
_STRICT, _ESCAPED = (
    re.compile(
        rf"{_SKIP}(?:(?P<close>\])|(?P<key>(?![-+.\d]++(?:\s|$)){_WORD})"
        rf'(?:{_SKIP}(?:(?P<open>\[)|"(?P<text>{text})"(?![^\s\]#])|(?P<number>(?=[-+.\d]){_WORD}))'
        rf"|[ \t]++(?P<word>{_WORD}))|(?P<bad>[^\n]++)|\Z)"
    )
    for text in (r'[^"]*+', r'(?:[^"\\]|\\[\s\S])*+')
)
_DEEPEST = 32
_DRAWING = ("graphics", "LabelGraphics", "edgeAnchor", "viz")
# What yEd and Cytoscape add beside the drawing.
_BOOKKEEPING = ("isGroup", "gid", "root_index")
_OF_THE_FILE = ("creator", "version", "directed", "multigraph", "hierarchic")
# How networkx writes an empty list, and starts a list of one.
_NO_VALUE = ("[]", "()", "_networkx_list_start")

Pair = tuple[list[str], str, str | None, int]


def read_gml(raw: bytes, name: str) -> GraphFile:
    text = raw.decode()
    try:
        nodes, edges, about, drawing = _collect(text, _STRICT, name)
    except InputError:
        # GML has no escapes, so a Windows path may end in \". Some writers mean a quote by it.
        if '\\"' not in text:
            raise
        nodes, edges, about, drawing = _collect(text, _ESCAPED, name)

    creator = about.get("creator", "").lower()
    if creator.startswith(("yfiles", "cytoscape")):
        drawing += nodes.drop(_BOOKKEEPING) + edges.drop(_BOOKKEEPING)
    if creator.startswith("gephi"):
        drawing += edges.drop(["fill"])
    note_drawing(name, drawing)
    edges.drop(["id"])
    if "multigraph" in about:
        edges.drop_counter("key")
    if not creator:
        _name_by_labels(nodes, edges)
    weigh_by_value(edges)
    note_graph_attributes(name, [key for key in about if key not in _OF_THE_FILE])
    directed = about.get("directed", "0").lower()
    if directed not in ("0", "1", "true", "false"):
        raise InputError(f"{name}: the graph's 'directed' is {shown(directed)}. Write 1 or 0.")
    return assemble(nodes, edges, directed in ("1", "true"))


def _pairs(text: str, pattern: re.Pattern[str], name: str) -> Iterator[Pair]:
    """The lists around each key, the key, its value (None if it opens a list), and its place."""
    path: list[str] = []
    for match in pattern.finditer(text):
        kind = match.lastgroup
        if kind is None:
            break
        if kind == "close" and path:
            path.pop()
        elif kind == "open" and len(path) < _DEEPEST:
            yield path, match["key"], None, match.start("key")
            path.append(match["key"])
        elif kind == "text":
            value = match[kind].replace('\\"', '"') if pattern is _ESCAPED else match[kind]
            yield path, match["key"], _unescape(value) if "&" in value else value, match.end()
        elif kind in ("number", "word"):
            value = "NaN" if kind == "word" and match[kind].upper() == "NAN" else match[kind]
            yield path, match["key"], value, match.end()
        else:
            causes = {
                "close": "this ] closes nothing. Remove it, or add the missing [.",
                "open": f"lists are nested over {_DEEPEST} deep. Add the missing ].",
                "bad": f"{shown(match[kind].strip())} is not a GML key with its value. "
                "Put text in double quotes, and write a quote inside it as &quot;.",
            }
            raise _error(text, match.start(kind), name, causes[kind])
    if path:
        cause = f"the file ends inside {shown(path[-1])}. Export it again, or add the missing ]."
        raise _error(text, len(text.rstrip()), name, cause)


def _error(text: str, place: int, name: str, cause: str) -> InputError:
    line = text.count("\n", 0, place) + 1
    return InputError(f"{name}, line {line}: {cause}")


def _collect(
    text: str, pattern: re.Pattern[str], name: str
) -> tuple[Records, Records, dict[str, str], list[str]]:
    """The nodes, the edges, what is said of the whole graph, and the keys of the drawing."""
    nodes, edges = Records(name, "node"), Records(name, "edge")
    by_key = {"node": nodes, "edge": edges}
    about: dict[str, str] = {}
    drawing: dict[str, None] = {}
    records: Records | None = None
    graphs, row, line, counted_to = 0, 0, 1, 0
    for path, key, value, place in _pairs(text, pattern, name):
        if len(path) < 2:
            inside, records = not path or path[0].lower() == "graph", None
            if inside and value is not None:
                about[key.lower()] = value
            elif not path and key.lower() == "graph" and (graphs := graphs + 1) > 1:
                raise _error(text, place, name, SECOND_GRAPH)
            elif inside and (records := by_key.get(key.lower())) is not None:
                if not path:
                    raise _error(text, place, name, f"the {key} must be inside graph [ ... ].")
                line, counted_to = line + text.count("\n", counted_to, place), place
                row = records.open(line)
            elif path and inside and key not in _DRAWING:
                about[key.lower()] = ""
        elif records is None:
            continue
        elif len(path) > 2 and path[2] in _DRAWING:
            drawing[path[2]] = None
        elif value is None:
            if key.lower() in by_key and len(path) < 4 and path[-1].lower() in (*by_key, "graph"):
                cause = f"{shown(key)} is inside the {path[1]} of line {line}. Close that with ]."
                raise _error(text, place, name, cause)
        elif len(path) == 2 and key in records.own and row not in records.own[key]:
            records.own[key][row] = value
        elif value not in _NO_VALUE or (key == "label" and value != _NO_VALUE[-1]):
            records.add(row, key if len(path) == 2 else ".".join([*path[2:], key]), value)
    if not graphs:
        raise InputError(f"{name} has no graph [ ... ], so it is not GML. Export it again.")
    return nodes, edges, about, list(drawing)


def _unescape(text: str) -> str:
    """Only whole entities, since html.unescape would also read `&copy` in a link."""

    def character(match: re.Match[str]) -> str:
        if match[3]:
            return html5.get(match[3], match[0])
        number = int(match[1]) if match[1] else int(match[2], 16)
        return chr(number) if 0 < number <= 0x10FFFF else match[0]

    text = re.sub(r"&(?:#([0-9]{1,7});|#[xX]([0-9a-fA-F]{1,6});|(\w+;))", character, text)
    # Java writes an emoji as two surrogates.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _name_by_labels(nodes: Records, edges: Records) -> None:
    """networkx numbers the nodes from 0 as it writes them, and keeps their ids as labels."""
    count, labels = len(nodes.lines), nodes.series(nodes.cells.get("label", {}))
    numbers = [str(row) for row in range(count)]
    if list(nodes.own["id"].values()) != numbers or labels.drop_nulls().n_unique() < count:
        return
    ids = dict(zip(numbers, labels, strict=True))
    pair = edges.own["source"], edges.own["target"]
    if labels.to_list() == numbers or any(set(side.values()) - ids.keys() for side in pair):
        return
    for cells in (nodes.own["id"], *pair):
        cells.update({row: ids[number] for row, number in cells.items()})
    note(f"{nodes.file} numbers its nodes as networkx does, so their labels are the ids.")
