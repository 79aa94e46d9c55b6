import json
from pathlib import Path
from typing import Annotated

from typer import Option

from gkat.cli.options import DataFlags, Device, with_data_flags
from gkat.cli.using import KnownLabels, Labels, Overwrite, RunFolder, open_run
from gkat.report.picture_files import free_picture, picture_format
from gkat.training.console import say


@with_data_flags
def explain(
    run: RunFolder,
    data: DataFlags,
    node: Annotated[
        str,
        Option(
            "--node", "--graph", metavar="ID", help="The node, graph or molecule: its id or SMILES."
        ),
    ],
    top: Annotated[
        int | None,
        Option(metavar="N", min=1, help="How many nodes to list. Default: 15, or all in JSON."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="The .png, .svg or .pdf to draw. Default: explain-ID.png."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with each head's weight.")] = False,
    known_labels: Labels = KnownLabels.auto,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """List and draw the nodes, or the atoms, that one prediction attended to.

    The data is read as it was in training, so those flags need not be repeated.
    """
    out = free_picture(node) if out is None else out.expanduser()
    form = picture_format(out)

    from gkat.report.explanation_plot import draw
    from gkat.report.explanation_text import as_lines, as_record
    from gkat.training import explanation
    from gkat.training.display import Display
    from gkat.training.files import write_file

    display = Display(not as_json)
    fitted, dataset = open_run(run, data, out, overwrite, device, display)
    found = explanation.explain(fitted, dataset, node, known_labels.value, display)
    display.notes(found.notes)
    write_file(out, draw(found, top, form))
    if as_json:
        more = {"notes": [*dataset.notes, *found.notes], "picture": str(out)}
        print(json.dumps(as_record(found, top) | more, indent=2))
        return
    for line in as_lines(found, top):
        say(line)
    say(f"Saved   {out}")
