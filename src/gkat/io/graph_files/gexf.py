"""GEXF, which networkx reads once the file holds nothing that it would merge, skip or refuse."""

import io
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, tostring
from xml.parsers import expat

from gkat.errors import InputError
from gkat.io.graph_files import markup
from gkat.io.graph_files.records import SECOND_GRAPH, GraphFile, Records, assemble, note_drawing
from gkat.notes import note
from gkat.words import listed, shown

_NAMESPACE = "http://www.gexf.net/1.2draft"  # The newest that every networkx reads.
_DRAWING = ("color", "position", "size", "shape", "thickness")
_KINDS = ("directed", "undirected", "mutual")
_TIMES = ("spells", "slices")
_DEEPEST = 64


def read_gexf(raw: bytes, name: str) -> GraphFile:
    import networkx as nx

    file = _File(raw, name)
    nodes, edges = Records(name, "node"), Records(name, "edge")
    graph = nx.read_gexf(io.BytesIO(file.for_networkx(nodes, edges)))
    file.fill(nodes, graph.nodes(data=True), graph.graph["node_default"])
    links = ((data["id"], data) for *_, data in graph.edges(data=True))
    file.fill(edges, links, graph.graph["edge_default"])
    edges.drop_counter("networkx_key")
    note_drawing(
        name, [f"viz:{tag}" for tag in _DRAWING if file.graph.find(f".//{tag}") is not None]
    )
    directed = file.graph.get("defaultedgetype", "").lower() == "directed"
    return assemble(nodes, edges, directed, mirror_undirected=True)


class _File:
    def __init__(self, raw: bytes, name: str) -> None:
        self.name = name
        self.lines: dict[Element, int] = {}
        self.titles: dict[str, str] = {}
        root = self._tree(raw)
        if root.tag != "gexf":
            raise self._error(root, f"the file starts with {shown(root.tag)}. Export it as GEXF.")
        graphs = root.findall("graph")
        if not graphs:
            raise InputError(f"{name} has no <graph> element. Export the graph again.")
        if len(graphs) > 1:
            raise self._error(graphs[1], SECOND_GRAPH)
        self.graph = graphs[0]

    def _tree(self, raw: bytes) -> Element:
        """Without namespaces, which differ between versions and between writers."""
        builder, parser, depth = TreeBuilder(), expat.ParserCreate("utf-8"), 0

        def start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal depth
            element = builder.start(tag.rpartition(":")[2], attributes)
            self.lines[element] = parser.CurrentLineNumber
            if (depth := depth + 1) > _DEEPEST:
                raise self._error(element, f"elements are nested over {_DEEPEST} deep. Close them.")

        def end(tag: str) -> None:
            nonlocal depth
            depth -= 1
            builder.end(tag.rpartition(":")[2])

        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler = builder.data
        markup.parse(parser, raw, self.name, "gexf")
        return builder.close()

    def _error(self, element: Element, cause: str) -> InputError:
        return InputError(f"{self.name}, line {self.lines[element]}: {cause}")

    def for_networkx(self, nodes: Records, edges: Records) -> bytes:
        """A static graph of text attributes, whose ids are row numbers.

        networkx would merge repeated ids, invent unknown nodes, refuse mixed directions, and let
        an attribute called `label` or `id` be overwritten. So the ids go straight to the records.
        """
        root = Element("gexf", xmlns=_NAMESPACE)
        plain = SubElement(root, "graph")
        for records in (nodes, edges):
            noun = records.noun
            keys = self._declare(SubElement(plain, "attributes", {"class": noun}), noun)
            members, changing = SubElement(plain, f"{noun}s"), set()
            for element in self.graph.iter(noun):
                row = str(self._open(records, element))
                member = SubElement(members, noun, id=row, source=row, target=row)
                changing |= self._copy_values(element, SubElement(member, "attvalues"), keys)
            if changing:
                names = listed(sorted(self.titles.pop(key) for key in changing))
                note(
                    f"{self.name}: left out the {noun} attributes that change over time: {names}. "
                    "To use them, export the graph at one time."
                )
            self._check_count(records)
        rows = {element: row for row, element in enumerate(self.graph.iter("node"))}
        for parent in rows:
            for child in parent.iterfind("nodes/node"):
                nodes.add(rows[child], "pid", parent.get("id", ""))
        return tostring(root)

    def _declare(self, into: Element, noun: str) -> dict[str, str]:
        """The key under which networkx is given each attribute."""
        keys = {"weight": "edge weight"} if noun == "edge" else {}  # Gephi does not declare it.
        self.titles["edge weight"] = "weight"
        for group in self.graph.iterfind("attributes"):
            for attribute in group if group.get("class", "node") == noun else ():
                id = attribute.get("id", "")
                if id != "weight" and id in keys:
                    raise self._error(
                        attribute, f"two attributes have the id {shown(id)}. Rename one."
                    )
                keys[id] = key = f"{noun} {id}"
                self.titles[key] = attribute.get("title", "").strip() or id
                copy = SubElement(into, "attribute", id=key, title=key, type="string")
                if default := attribute.findtext("default"):
                    SubElement(copy, "default").text = default
        if noun == "edge":
            SubElement(into, "attribute", id="edge weight", title="edge weight", type="string")
        return keys

    def _open(self, records: Records, element: Element) -> int:
        row = records.open(self.lines[element])
        for name, value in element.items():
            if name in records.own:
                records.own[name][row] = value
            elif name == "type" and records.noun == "edge" and value.lower() in _KINDS:
                records.own["directed"][row] = str(value.lower() == "directed")
            elif name != "id" and ":" not in name:
                records.add(row, name.removesuffix("open"), value)
        for parent in element.iterfind("parents/parent"):
            records.add(row, "pid", parent.get("for", ""))
        for spell in (spell for tag in _TIMES for spell in element.iterfind(f"{tag}/*")):
            for name, value in spell.items():
                records.add(row, name.removesuffix("open"), value)
        return row

    def _copy_values(self, element: Element, into: Element, keys: dict[str, str]) -> set[str]:
        """Gives the keys that have several values."""
        seen: dict[str, str] = {}
        changing = set()
        for each in element.iterfind("attvalues/attvalue"):
            id, value = each.get("for", each.get("id", "")), each.get("value", "")
            if id not in keys:
                cause = f"no attribute has the id {shown(id)}. Declare it under <attributes>."
                raise self._error(each, cause)
            if seen.setdefault(keys[id], value) != value:
                changing.add(keys[id])
            SubElement(into, "attvalue", {"for": keys[id], "value": value})
        return changing

    def _check_count(self, records: Records) -> None:
        for group in self.graph.iter(f"{records.noun}s"):
            count, found = group.get("count", ""), len(group.findall(records.noun))
            if count.isdecimal() and int(count) not in (found, len(records.lines)):
                cause = f"the count is {int(count):,}, but {found:,} follow. Correct or remove it."
                raise self._error(group, cause)

    def fill(
        self, records: Records, read: Iterator[tuple[str, Any]], defaults: dict[str, str]
    ) -> None:
        """Add what networkx has read to the records."""
        records.check_size(len(defaults))
        columns: dict[str, dict[int, str]] = {}
        for row, data in read:
            for key, value in (defaults | data).items() if int(row) < len(records.lines) else ():
                if key in self.titles:
                    columns.setdefault(key, {})[int(row)] = value
        self._span(records)
        if records.cells.get("label") == records.own.get("id"):
            records.drop(["label"])
        for key, cells in columns.items():
            title = self.titles[key]
            if title.lower() == "weight" and records.noun == "edge":
                cells = records.cells.pop("weight", {}) | cells
            records.add_column(title, cells)

    def _span(self, records: Records) -> None:
        """Spells are listed in order of time."""
        several = False
        for name, place in (("start", 0), ("timestamp", 0), ("end", -1)):
            for row, values in records.repeats.pop(name, {}).items():
                records.cells[name][row], several = values[place], True
        if several:
            note(
                f"{self.name}: some {records.noun}s come and go several times. Only the first "
                "start and the last end of each are kept."
            )
