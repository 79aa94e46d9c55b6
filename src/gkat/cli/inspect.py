import json
import sys
from typing import Annotated

from typer import Option

from gkat.cli.options import DataFlags, with_flags
from gkat.report.terminal import answer


@with_flags
def inspect(
    data: DataFlags,
    seed: Annotated[
        int, Option(metavar="N", min=0, max=2**32 - 1, help="Draws the split, as in training.")
    ] = 0,
    as_json: Annotated[bool, Option("--json", help="Print everything as JSON.")] = False,
) -> None:
    """Show how the data is read, without training."""
    from gkat.data.summary import summarise
    from gkat.report import wording
    from gkat.report.temporal import drawing

    summary = summarise(data.read(), seed)
    if as_json:
        print(json.dumps(summary, indent=2, allow_nan=False))  # ASCII, so safe in a terminal
    elif "timeline" in summary:
        for line in drawing.summary_lines(summary, getattr(sys.stdout, "encoding", None)):
            answer(line)
    else:
        for line in wording.summary_lines(summary):
            answer(line)
