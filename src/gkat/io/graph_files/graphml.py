"""GraphML, read as a stream so that each node and edge keeps its line and its text."""

import re
from dataclasses import dataclass
from xml.parsers import expat

from gkat.errors import InputError
from gkat.io.graph_files import markup
from gkat.io.graph_files.records import (
    SECOND_GRAPH,
    GraphFile,
    Records,
    assemble,
    note_drawing,
    note_graph_attributes,
)
from gkat.notes import note
from gkat.words import counted, shown

_BOOLEANS = {"1": "true", "true": "true", "0": "false", "false": "false"}
_YED_LABELS = ("NodeLabel", "EdgeLabel", "Label", "Label.Text")
_COLOUR, _LAYOUT = {"r", "g", "b"}, {"x", "y", "size"}
# XML attributes of a node or an edge that say nothing about it.
_STRUCTURAL = re.compile(r"id|xmlns|sourceport|targetport|.*[.:].*")


def read_graphml(raw: bytes, name: str) -> GraphFile:
    reader = _Reader(name)
    reader.parse(raw)
    if not reader.graphs:
        raise InputError(f"{name} has no <graph> element. Export the graph again.")
    if reader.nested:
        note(
            f"{name} has {counted(reader.nested, 'nested graph')}. All the nodes form one graph, "
            "and a group is a node like any other."
        )
    drawing = list(reader.drawing)
    for records in (reader.nodes, reader.edges):
        reader.fill(records)
        drawing += records.drop(_gephi_drawing(records, list(reader.keys.values())))
        # Cytoscape's bookkeeping.
        if records.drop(["SUID"]):
            drawing += ["SUID", *records.drop(["selected"])]
    note_drawing(name, drawing)
    note_graph_attributes(name, list(reader.about))
    return assemble(reader.nodes, reader.edges, reader.directed)


@dataclass(eq=False)
class _Key:
    id: str
    name: str
    domain: str = "all"
    type: str = "string"
    default: str | None = None

    def cell(self, text: str) -> str:
        return _BOOLEANS.get(text.strip().lower(), text) if self.type == "boolean" else text


class _Reader:
    def __init__(self, name: str) -> None:
        self.name = name
        self.nodes, self.edges = Records(name, "node"), Records(name, "edge")
        self.keys: dict[tuple[str, str], _Key] = {}
        self.undeclared: set[str] = set()
        self.graphs = self.nested = 0
        self.directed: bool | None = None
        self.drawing: dict[str, None] = {}
        self.about: dict[str, None] = {}
        # Values that count only where no <data> gives one, by noun, name and row.
        self.spare: dict[str, dict[str, dict[int, str]]] = {"node": {}, "edge": {}}
        # The open elements, each with its row if it is a node or an edge.
        self.open: list[tuple[str, int]] = []
        # Inside <data> or <default>: its key, its depth, its text, and whether it holds markup.
        self.key, self.depth, self.markup = _Key("", ""), 0, False
        self.text: list[str] = []
        self.parser = expat.ParserCreate("utf-8")

    def parse(self, raw: bytes) -> None:
        parser = self.parser
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        markup.parse(parser, raw, self.name, "graphml")

    def fill(self, records: Records) -> None:
        """Give each row the spare values and the defaults of the attributes that it lacks."""
        for name, cells in self.spare[records.noun].items():
            for row, value in cells.items():
                if not records.cells.setdefault(name, {}).get(row):
                    records.cells[name][row] = value
        keys = (key for key in self.keys.values() if key.domain in (records.noun, "all"))
        defaults = {key.name: key.default for key in keys if key.default}
        records.check_size(len(defaults))
        for name, default in defaults.items():
            cells = dict.fromkeys(range(len(records.lines)), default)
            records.cells[name] = cells | records.cells.get(name, {})

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.name}, line {self.parser.CurrentLineNumber}: {cause}")

    def _start(self, element: str, attributes: dict[str, str]) -> None:
        tag, row = element.rpartition(":")[2], -1
        parent = self.open[-1][0] if self.open else None
        if self.depth:
            self.markup = self.markup or tag != element
            if tag in _YED_LABELS and "Text" in attributes:
                self._label(attributes["Text"])
        elif parent is None and tag != "graphml":
            raise self._error(
                f"the file is XML that starts with {shown(tag)}, not GraphML. Export it as GraphML."
            )
        elif tag == "data" or (tag == "default" and parent == "key"):
            if tag == "data":
                self.key = self._find_key(attributes.get("key", ""), parent or "")
            self.depth, self.markup, self.text = len(self.open), False, []
        elif tag in ("node", "edge"):
            row = self._record(self.nodes if tag == "node" else self.edges, attributes)
        elif tag == "key":
            self._declare(attributes)
        elif tag == "graph":
            self._graph(attributes.get("edgedefault"), nested=parent != "graphml")
        elif tag == "hyperedge":
            raise self._error(
                "hyperedges are not read. Write each as a node, with an edge to each member."
            )
        elif tag in ("locator", "include"):
            raise self._error("this part of the graph is in another file. Export it as one file.")
        self.open.append((tag, row))

    def _text(self, text: str) -> None:
        if self.depth:
            self.text.append(text)
            if self.markup and self.open[-1][0] in _YED_LABELS:
                self._label(text)

    def _end(self, _: str) -> None:
        self.open.pop()
        if not self.depth or len(self.open) > self.depth:
            return
        self.depth, key, (parent, row) = 0, self.key, self.open[-1]
        if self.markup:
            if row >= 0:
                self.drawing[key.name] = None
        elif parent == "key":
            key.default = key.cell("".join(self.text))
        elif row >= 0:
            records = self.nodes if parent == "node" else self.edges
            records.add(row, key.name, key.cell("".join(self.text)))
        elif "".join(self.text).strip():
            self.about[key.name] = None

    def _label(self, text: str) -> None:
        """yEd keeps a label inside the drawing."""
        parent, row = self.open[self.depth - 1]
        if row >= 0 and text.strip():
            self.spare[parent].setdefault("label", {}).setdefault(row, text)

    def _declare(self, attributes: dict[str, str]) -> None:
        id = attributes.get("id", "")
        name = attributes.get("attr.name", "").strip() or attributes.get("yfiles.type") or id
        if name != id and id in self.undeclared:
            raise self._error(f"key {shown(id)} follows its use. Move it above the <graph>.")
        domain, kind = attributes.get("for", "all"), attributes.get("attr.type", "string")
        self.key = self.keys[domain, id] = _Key(id, name, domain, kind.lower())

    def _find_key(self, id: str, domain: str) -> _Key:
        """Neo4j and Cytoscape use one id for a node key and an edge key, or declare none."""
        for where in (domain, "all", "node", "edge"):
            if key := self.keys.get((where, id)):
                return key
        if not id.strip():
            raise self._error('<data> has no key. Name its attribute with key="...".')
        self.undeclared.add(id)
        return _Key(id, id)

    def _graph(self, edgedefault: str | None, nested: bool) -> None:
        if nested:
            self.nested += 1
            return
        self.graphs += 1
        if self.graphs > 1:
            raise self._error(SECOND_GRAPH)
        self.directed = {"directed": True, "undirected": False}.get((edgedefault or "").lower())

    def _record(self, records: Records, attributes: dict[str, str]) -> int:
        row = records.open(self.parser.CurrentLineNumber)
        for name, value in attributes.items():
            if name in records.own:
                records.own[name][row] = value
            elif not _STRUCTURAL.fullmatch(name):
                self.spare[records.noun].setdefault(name, {})[row] = value
        return row


def _gephi_drawing(records: Records, keys: list[_Key]) -> list[str]:
    """Colour, place and size. Without the whole set, only Gephi's own keys tell them from data."""
    own = {
        key.name
        for key in keys
        if key.id == key.name and key.type == ("int" if key.name in _COLOUR else "float")
    }
    used = set(records.cells)
    if used >= _COLOUR | _LAYOUT:
        names = _COLOUR | _LAYOUT | {"z"}
    elif own & used >= _COLOUR or own & used >= _LAYOUT:
        names = own & (_COLOUR | _LAYOUT | {"z"})
    else:
        return []
    return [name for name in records.cells if name in names]
