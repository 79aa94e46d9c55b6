"""Pajek's networks and projects.

Given a file as it is, networkx merges equal labels, needs a line for each vertex, reads one section
of links and knows no lists. So it is given the network as numbered vertices and one list of arcs.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from gkat.data.limits import check_graph_size
from gkat.errors import InputError
from gkat.io.graph_files.records import (
    SECOND_GRAPH,
    GraphFile,
    Records,
    assemble,
    note_drawing,
    weigh_by_value,
)
from gkat.notes import note
from gkat.words import listed, shown

_NUMBER = r"(?i:[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf))(?!\S)"
_PERIOD = r"(?:\[(?P<period>[-\d,*\s]*)\])?"
_VERTEX = re.compile(
    rf'(?P<number>\d+)(?:\s+(?:"(?P<quoted>.*?)"|(?P<label>[^"\s]\S*))(?!\S))?'
    rf"(?P<coordinates>(?:\s+{_NUMBER}){{0,3}})"
    rf"(?P<shape>\s+(?i:ellipse|box|diamond|triangle|cross|empty|house|man|woman)(?!\S))?"
    rf"(?P<rest>(?:\s.*?)?){_PERIOD}"
)
_LINK = re.compile(
    rf"(?:(?P<relation>\d+):\s*)?(?P<source>\d+)\s+(?P<target>\d+)(?:\s+(?P<value>{_NUMBER}))?"
    rf"(?P<rest>(?:\s.*?)?){_PERIOD}"
)
_LINKS = ("arcs", "edges", "arcslist", "edgeslist", "matrix")
_OF_VERTICES = ("partition", "vector", "permutation", "cluster", "hierarchy")
_PREFIX = "_"
_STYLE = "lc la lr lphi fos font"
_DRAWING = {
    "node": f"s_size x_fact y_fact phi r q ic bc bw {_STYLE}".split(),
    "edge": f"w c p s a ap lp h1 h2 a1 a2 k1 k2 {_STYLE}".split(),
}


@dataclass(eq=False)
class _Section:
    file: str
    line: int
    kind: str
    title: str
    lines: list[tuple[int, str]] = field(default_factory=list)

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{self.file}, line {line or self.line}: {cause}")


def read_pajek(raw: bytes, name: str) -> GraphFile:
    network, unread = _Network(name), []
    sections = iter(_sections(raw.decode(), name))
    for section in sections:
        if section.kind in _OF_VERTICES:
            # Its values follow a *Vertices line of its own.
            values = section if section.lines else next(sections, section)
            if not network.add_values(section, values):
                unread.append(f"*{section.kind} {section.title}".strip())
        elif section.kind in ("network", "vertices") and network.size:
            raise section.error(SECOND_GRAPH)
        elif section.kind == "vertices":
            network.add_vertices(section)
        elif section.kind in _LINKS and network.size:
            network.add_links(section)
        elif section.kind != "network" or section.lines:
            raise section.error(
                f"*{section.kind} is not read here. A network is *Vertices, and then *Arcs, "
                "*Edges, *Arcslist, *Edgeslist or *Matrix. Rename or remove the section."
            )
    if unread:
        note(f"{name}: left out {listed(unread)}. Only a value for each vertex makes a column.")
    return network.graph()


def _sections(text: str, name: str) -> list[_Section]:
    sections: list[_Section] = []
    for line, content in enumerate(map(str.strip, text.split("\n")), 1):
        if head := re.match(r"\*\s*([a-zA-Z]+)(.*)", content):
            sections.append(_Section(name, line, head[1].lower(), head[2].strip()))
        elif content and not content.startswith(("%", "#")):
            if not sections:
                raise InputError(
                    f"{name}, line {line}: a Pajek network starts with *Vertices, not "
                    f"{shown(content)}. If the file is a plain list of edges, pass it with --edges."
                )
            sections[-1].lines.append((line, content))
    return sections


class _Network:
    def __init__(self, name: str) -> None:
        self.nodes, self.edges = Records(name, "node"), Records(name, "edge")
        self.size = self.first_mode = 0
        self.drawing: list[str] = []
        self.vertices: list[str] = []
        self.arcs: list[str] = []

    def add_vertices(self, section: _Section) -> None:
        sizes = re.fullmatch(r"(\d{1,18})(?:\s+(\d{1,18}))?", section.title)
        if not sizes or not int(sizes[1]) >= max(int(sizes[2] or 0), 1):
            raise section.error(
                "write the number of vertices after *Vertices, and then, in a two-mode network, "
                "how many of them are in the first mode."
            )
        nodes, self.size, self.first_mode = self.nodes, int(sizes[1]), int(sizes[2] or 0)
        check_graph_size(self.size, 0, section.file)
        nodes.lines += [section.line] * self.size
        for line, text in section.lines:
            if not (parts := _VERTEX.fullmatch(text)):
                cause = f'{shown(text)} is not a vertex. Write its number and then its "label".'
                raise section.error(cause, line)
            row = self._row(parts["number"], section, line)
            if nodes.lines[row] != section.line:
                cause = f"vertex {row + 1} is already on line {nodes.lines[row]}. Remove one."
                raise section.error(cause, line)
            nodes.lines[row] = line
            if label := (parts["quoted"] or parts["label"] or "").strip():
                nodes.add(row, "label", label)
            drawn = [name for name in ("coordinates", "shape") if parts[name]]
            self.drawing += drawn
            if parts["rest"] and not drawn and parts["label"]:
                cause = f"{shown(text)} has a label of several words. Put it in double quotes."
                raise section.error(cause, line)
            self.vertices.append(f"{row} {row} 0 0 box {self._pairs(parts, 'node', section, line)}")
        if self.first_mode:
            modes = ("first" if row < self.first_mode else "second" for row in range(self.size))
            nodes.add_column("mode", dict(enumerate(modes)))

    def add_links(self, section: _Section) -> None:
        edges, before = self.edges, len(self.edges.lines)
        named = re.fullmatch(r':\s*(\d+)\s*"?(.*?)"?', section.title)
        for line, text in self._link_lines(section):
            if not (parts := _LINK.fullmatch(text)):
                cause = f"{shown(text)} is not a link. Write the numbers of its two vertices."
                raise section.error(cause, line)
            row = edges.open(line)
            source, target = (
                self._row(parts[side], section, line) for side in ("source", "target")
            )
            edges.own["directed"][row] = str(not section.kind.startswith("edges"))
            if relation := parts["relation"] or (named and (named[2] or named[1])):
                edges.add(row, "relation", relation)
            pairs = self._pairs(parts, "edge", section, line)
            self.arcs.append(f"{source} {target} {parts['value'] or 'none'} key {row} {pairs}")
        count = len(edges.lines) - before
        if section.title.isdecimal() and int(section.title) != count:
            raise section.error(
                f"the section declares {section.title} links, but has {count:,}. "
                "Fetch the whole file again, or remove the count."
            )

    def _link_lines(self, section: _Section) -> Iterator[tuple[int, str]]:
        """A line for each link, however the section lists them."""
        if section.kind.endswith("list"):
            for line, text in section.lines:
                source, *targets = text.split()
                yield from ((line, f"{source} {target}") for target in targets)
        elif section.kind == "matrix":
            height, width = self.first_mode or self.size, self.size - self.first_mode
            cells = [(line, cell) for line, text in section.lines for cell in text.split()]
            if len(cells) != height * width:
                raise section.error(
                    f"a matrix of {height:,} by {width:,} needs {height * width:,} values, "
                    f"but {len(cells):,} follow. Correct it, or the sizes after *Vertices."
                )
            for i, (line, cell) in enumerate(cells):
                if not re.fullmatch(r"[-+]?[0.]+(?:[eE][-+]?\d+)?", cell):
                    yield line, f"{i // width + 1} {i % width + self.first_mode + 1} {cell}"
        else:
            yield from section.lines

    def _row(self, number: str, section: _Section, line: int) -> int:
        if len(number) > 18 or not 1 <= int(number) <= self.size:
            raise section.error(
                f"there is no vertex {shown(number)}: they are numbered 1 to {self.size:,}. "
                "Correct the line, or the number after *Vertices.",
                line,
            )
        return int(number) - 1

    def _pairs(self, parts: re.Match[str], noun: str, section: _Section, line: int) -> str:
        """The names and values that end a line. A prefix keeps them apart from networkx's own."""
        words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', parts["rest"])]
        if len(words) % 2:
            raise section.error(
                f"{shown(parts['rest'].strip())} is not pairs of a name and a value. Put text that "
                "holds spaces in double quotes, and write numbers with a decimal point.",
                line,
            )
        words += ["period", parts["period"]] if parts["period"] else []
        kept = []
        for name, value in zip(words[::2], words[1::2], strict=True):
            if name in _DRAWING[noun]:
                self.drawing.append(name)
            else:
                kept += [_PREFIX + ("label" if name == "l" else name), value]
        return shlex.join(kept)

    def add_values(self, section: _Section, values: _Section) -> bool:
        """A partition or a vector as a column, if it is of this network."""
        if values is not section and values.kind != "vertices":
            raise section.error(f"*{section.kind} has no values. Remove it.")
        cells = [cell for _, text in values.lines for cell in text.split()]
        if section.kind not in ("partition", "vector") or not 0 < len(cells) == self.size:
            return False
        name = re.sub(r"(?i)\.(?:clu|vec)$", "", section.title.strip('"')) or section.kind
        # Pajek writes 9999998 for a missing class.
        known = {row: cell for row, cell in enumerate(cells) if cell != "9999998"}
        self.nodes.add_column(name, known)
        return True

    def graph(self) -> GraphFile:
        import networkx as nx

        nodes, edges, ids = self.nodes, self.edges, self._ids()
        nodes.own["id"] = dict(enumerate(ids))
        graph = nx.parse_pajek(
            [f"*vertices {len(self.vertices)}", *self.vertices, "*arcs", *self.arcs]
        )
        for row, data in graph.nodes(data=True):
            _add(nodes, int(row), data)
        for source, target, key, data in graph.edges(keys=True, data=True):
            row = int(key)
            edges.own["source"][row], edges.own["target"][row] = ids[int(source)], ids[int(target)]
            if "weight" in data:
                edges.add(row, "value", str(data["weight"]))
            _add(edges, row, data)
        note_drawing(nodes.file, self.drawing)
        weigh_by_value(edges)
        return assemble(nodes, edges, directed=False, mirror_undirected=True)

    def _ids(self) -> list[str]:
        labels, numbers = self.nodes.cells.get("label", {}), range(1, self.size + 1)
        named = [labels.get(number - 1, str(number)) for number in numbers]
        if len(set(named)) == self.size:
            self.nodes.drop(["label"])
            return named
        note(f"{self.nodes.file} repeats labels, so the numbers of its vertices are the ids.")
        return list(map(str, numbers))


def _add(records: Records, row: int, data: dict[str, str]) -> None:
    for name, value in data.items():
        if name.startswith(_PREFIX):
            records.add(row, name.removeprefix(_PREFIX), value)
