import json
from pathlib import Path
from typing import Annotated

from typer import Option

from gkat.cli.options import DataFlags, Device, with_flags
from gkat.cli.using import KnownLabels, Labels, Overwrite, RunFolder
from gkat.report.picture_files import free_picture, picture_format
from gkat.report.terminal import say


@with_flags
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

    from gkat import api
    from gkat.atomic import write_file
    from gkat.report.explanation_plot import draw
    from gkat.report.explanation_text import as_lines, as_record
    from gkat.report.progress import NoteKeeper

    files, keeper = data.files(), NoteKeeper() if as_json else None
    model = api.load_for_command(
        run, files, out, overwrite=overwrite, device=device, callbacks=keeper
    )
    found = api.explanation(model, files, node, known_labels.value)
    write_file(out, draw(found, top, form))
    if keeper:
        more = {"notes": keeper.notes, "picture": str(out)}
        print(json.dumps(as_record(found, top) | more, indent=2))
        return
    for line in as_lines(found, top):
        say(line)
    say(f"Saved   {out}")
