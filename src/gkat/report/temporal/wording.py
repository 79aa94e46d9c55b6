"""A summary of tables in time in words, for the terminal and the report alike."""

from collections.abc import Iterator
from typing import Any

from gkat.data.summary import Summary
from gkat.data.temporal.durations import spelt_duration
from gkat.report.wording import split_line
from gkat.words import counted, shown

MOST_TABLES, UNDATED = 40, "undated"
KINDS = {"nodes": "nodes", "edges": "events", "ids": "ids", "labels": "labels"}


def size(summary: Summary) -> str:
    rows = "" if summary["examples"]["links"] else f", {counted(_rows(summary), 'example')}"
    return f"{counted(summary['nodes'], 'node')}, {counted(summary['events'], 'event')}{rows}"


def row_noun(summary: Summary) -> str:
    return "pair" if summary["examples"]["links"] else "example"


def facts(summary: Summary) -> Iterator[tuple[str, str]]:
    """Labels with their lines, in which a user's text is quoted and escaped."""
    yield "Read", size(summary)
    if summary["examples"]["links"]:
        links = counted(_rows(summary) // 2, "link")
        yield "Rows", f"{links}, each at its time, and beside each a random non-link of its source"
    else:
        nodes = shown(summary["examples"]["of"])
        yield "Rows", f"each asks about a node of {nodes}, and sees only what came before its time"
    if summary["split"]:
        yield "Split", split_line(summary["split"])
    if (delay := summary["label_delay"]) is not None:
        length = spelt_duration(delay, summary["timeline"]["dated"], digits=4)
        when = f"{length} after its example" if delay else "right after its example"
        yield "Delay", f"a label is known {when}, and is an input from then on"


def dating(table: dict[str, Any]) -> str:
    """Where a table's times come from."""
    if table["role"] == "labels":
        return "once known"
    if table["time"]:
        return " and ".join(filter(None, (table["time"], table["clock"])))
    return f"that of {', '.join(table['dated_by'])}" if table["dated_by"] else UNDATED


def caveats(table: dict[str, Any]) -> list[str]:
    dated = table["time"] or table["dated_by"]
    found = ["no file: the ids that keys name"] * (table["role"] == "ids")
    found += [f"{table['undated']:,} undated"] * bool(dated and table["undated"])
    return found + [f"{table['left_out']:,} left out"] * bool(table["left_out"])


def period(own: dict[str, Any]) -> str:
    return own["first"] if own["first"] == own["last"] else f"{own['first']} to {own['last']}"


def late(part: dict[str, Any]) -> str:
    return f"{part['late']:,} more left out for the label delay" if part["late"] else ""


def remarks(summary: Summary) -> Iterator[str]:
    """What the timeline does not show by itself."""
    line = summary["timeline"]
    if len(line["parts"]) > 1 and not line["cuts"]:
        yield "The parts overlap in time, so there are no cuts."
    if strays := sum(lane["earlier"] + lane["later"] for lane in line["tables"]):
        yield f"The axis leaves out {counted(strays, 'row')} far from the others, at < or >."


def _rows(summary: Summary) -> int:
    return summary["examples"]["rows"]
