"""Cytoscape's simple interaction format: a node, then a relation and any number of targets."""

import re
import unicodedata

from gkat.errors import InputError
from gkat.io.graph_files.records import GraphFile, Records, assemble
from gkat.notes import note
from gkat.words import counted, shown

_HEADERS = {
    (source, relation, target)
    for source, target in (("source", "target"), ("from", "to"), ("node1", "node2"))
    for relation in ("interaction", "relation", "type", "sign")
} | {("participant_a", "interaction_type", "participant_b")}


def read_sif(raw: bytes, name: str) -> GraphFile:
    nodes, edges = Records(name, "node"), Records(name, "edge")
    rows, comments = _rows(unicodedata.normalize("NFC", raw.decode()))
    if comments:
        note(f"{name}: skipped {counted(comments, 'comment line')}.")
    if rows and (top := [word.lower() for word in rows[0][1]])[:3] in map(list, _HEADERS):
        if len(top) > 3:
            raise InputError(
                f"{name} has a header and more than three columns, so it is a table and not SIF. "
                f"Pass it with --edges, --edge-source {rows[0][1][0]} and "
                f"--edge-target {rows[0][1][2]}."
            )
        note(f"{name}: line {rows.pop(0)[0]} is a header.")
    first_lines: dict[str, int] = {}
    for line, (source, *rest) in rows:
        if len(rest) == 1 or not source:
            raise InputError(
                f"{name}, line {line}: {shown(' '.join([source, *rest]))} is neither a lone node "
                "nor a node, a relation and a target. If names hold spaces, separate them by "
                "tabs. If the file is a plain list of edges, rename it to end in .txt."
            )
        first_lines.setdefault(source, line)
        for target in filter(None, rest[1:]):
            first_lines.setdefault(target, line)
            row = edges.open(line)
            edges.own["source"][row], edges.own["target"][row] = source, target
            edges.add(row, "interaction", rest[0])
    for id, line in first_lines.items():
        nodes.own["id"][nodes.open(line)] = id
    _check_not_a_table([words for _, words in rows], name)
    _check_relations(rows, first_lines, name)
    return assemble(nodes, edges, directed=None)


def _rows(text: str) -> tuple[list[tuple[int, list[str]]], int]:
    """The words of each line, and the number of comments."""
    lines = [(i, line.rstrip()) for i, line in enumerate(text.split("\n"), 1) if line.strip()]
    kept = [(i, line) for i, line in lines if not line.startswith("# ") or "\t" in line]
    # As in Cytoscape, one tab anywhere makes spaces part of the names.
    separator = "\t" if any("\t" in line for _, line in kept) else None
    rows = [(i, [word.strip() for word in line.split(separator)]) for i, line in kept]
    return rows, len(lines) - len(kept)


def _check_relations(rows: list[tuple[int, list[str]]], nodes: dict[str, int], name: str) -> None:
    """A relation among the nodes shows a line that was split in the wrong places."""
    # Signed networks have the relations 1 and -1, and may well number their nodes.
    relations = {words[1] for _, words in rows if words[1:] and not words[1].lstrip("-").isdigit()}
    for id, line in nodes.items():
        if id in relations or not relations.isdisjoint(id.split()[1:-1]):
            raise InputError(
                f"{name}, line {line}: the node {shown(id)} is named like a relation, or holds "
                "one. Separate the source, the relation and the targets by tabs in every line."
            )


def _check_not_a_table(rows: list[list[str]], name: str) -> None:
    """`a,b` would be a lone node, and `a b 0.5` an edge to a number."""
    commas = all(len(words) == 1 and re.search("[,;]", words[0]) for words in rows)
    numbers = ([bool(re.fullmatch(r"[\d.]+", word)) for word in words] for words in rows)
    if rows and (commas or all(row == [False, False, True] for row in numbers)):
        raise InputError(
            f"{name} looks like a table of edges, and not like SIF, whose lines are a node, a "
            "relation and a target. Pass it with --edges, and name its columns, as in "
            "--edge-source column_1 --edge-target column_2."
        )
